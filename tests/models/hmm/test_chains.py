import itertools

import pytest
import torch

from emotorch.kernels.chain import IMPOSSIBLE
from emotorch.models.hmm.chains import Chains


def random_chains(moves, seed):
    torch.manual_seed(seed)
    steps = torch.rand(moves, 4, 3, dtype=torch.float64).log()
    start, end = torch.rand(2, 4, 3, dtype=torch.float64).log()
    start[2:], end[:2] = IMPOSSIBLE, IMPOSSIBLE
    return Chains(2 * torch.randn(4, 5, 3, dtype=torch.float64), steps, start, end, torch.tensor([5, 3, 4]))


def all_paths(chains, row):
    for path in itertools.product(range(4), repeat=int(chains.lengths[row])):
        if all(0 <= b - a < len(chains.moves) for a, b in itertools.pairwise(path)):
            moves = sum(chains.moves[b - a, b, row] for a, b in itertools.pairwise(path))
            heard = sum(chains.emission[state, t, row] for t, state in enumerate(path))
            yield path, chains.start[path[0], row] + moves + heard + chains.end[path[-1], row]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("moves", [2, 3])
def test_scores_posteriors_and_viterbi_match_the_enumeration_of_all_paths(moves, seed):
    chains = random_chains(moves, seed)
    alpha, scores = chains.forward()
    posteriors, (best, best_scores) = chains.posteriors(alpha), chains.viterbi()
    for row, length in enumerate(chains.lengths.tolist()):
        paths, weights = zip(*all_paths(chains, row), strict=True)
        paths, weights = torch.tensor(paths), torch.stack(weights)
        torch.testing.assert_close(scores[row], weights.logsumexp(0))
        torch.testing.assert_close(best_scores[row], weights.max())
        assert best[:length, row].tolist() == paths[weights.argmax()].tolist()
        expected = torch.einsum("p,pts->st", weights.softmax(0), torch.eye(4).double()[paths])
        torch.testing.assert_close(posteriors[:, :length, row], expected)
        assert not posteriors[:, length:, row].any()


def test_gradcheck_of_the_score():
    chains = random_chains(2, 0)
    fields = [field.requires_grad_() for field in chains[:4]]
    assert torch.autograd.gradcheck(lambda *x: Chains(*x, chains.lengths).score(), fields)
