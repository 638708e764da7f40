"""Training speed of the HMM beside hmmlearn and pomegranate, and of selection beside scikit-learn."""

import functools
import time

import numpy as np
import torch
from sklearn.svm import SVC

import emotorch
from benchmarks import common, peers
from emotorch.models.folds import Labels, inner_folds
from emotorch.models.hmm import baum_welch
from emotorch.models.hmm.model import HMM
from emotorch.models.selection.sequential import Ranking, rank

STATES, MIXTURES, COLUMNS, FRAMES = 5, 16, 15, 300


def _sequences(count: int) -> torch.Tensor:
    torch.manual_seed(0)
    return torch.randn(count, FRAMES, COLUMNS) + torch.randn(STATES, COLUMNS).repeat_interleave(FRAMES // STATES, 0)


def our_em(count: int, device: str) -> float:
    """Frames a second in one iteration, both steps."""
    model = HMM(columns=COLUMNS, classes=1, states=STATES, mixtures=1, full=False).to(device)
    batches = baum_welch.class_batches(model, list(_sequences(count)), np.zeros(count), mixtures=MIXTURES)
    baum_welch.flat_start(model, batches, variance_floor=0.01)
    baum_welch.baum_welch(model, batches, mixtures=MIXTURES, iterations=1, variance_floor=0.01)
    return (
        count
        * FRAMES
        / common.seconds(
            lambda: baum_welch.maximise(model, baum_welch.expect(model, batches), variance_floor=0.01), repeats=7
        )
    )


def _left_to_right() -> np.ndarray:
    moves = 0.9 * np.eye(STATES) + 0.1 * np.eye(STATES, k=1)
    return moves / moves.sum(1, keepdims=True)


def hmmlearn_em(count: int) -> float:
    from hmmlearn.hmm import GMMHMM

    x, model = _sequences(count).flatten(0, 1).double().numpy(), GMMHMM(STATES, MIXTURES, n_iter=1, random_state=0)
    model.fit(x[: 5 * FRAMES], [FRAMES] * 5)
    model.startprob_, model.transmat_ = np.eye(STATES)[0], _left_to_right()
    # The two steps alone: `fit` would also run k-means each time.
    return (
        count
        * FRAMES
        / common.seconds(lambda: model._do_mstep(model._do_estep(x, [FRAMES] * count)[0]), repeats=1, warm=False)
    )


def pomegranate_em(count: int) -> float:
    from pomegranate.distributions import Normal
    from pomegranate.gmm import GeneralMixtureModel
    from pomegranate.hmm import DenseHMM

    def mixture() -> GeneralMixtureModel:
        """With inertia, since pomegranate has no variance floor and a starved component would stop it."""
        return GeneralMixtureModel(
            [Normal(0.3 * torch.randn(COLUMNS), torch.ones(COLUMNS), "diag", inertia=0.5) for _ in range(MIXTURES)]
        )

    x, edges = _sequences(count), torch.tensor(0.99 * _left_to_right(), dtype=torch.float32)
    model = DenseHMM([mixture() for _ in range(STATES)], edges, torch.eye(STATES)[0], torch.full((STATES,), 0.01))
    return count * FRAMES / common.seconds(lambda: (model.summarize(x), model.from_summaries()))


@functools.cache
def paper_sized_problem() -> tuple[np.ndarray, Labels, list[np.ndarray], np.ndarray]:
    """3,534 x 59 in the 13 groups, with 5 classes and 20 speakers, about as hard as the first paper's."""
    rng, groups = (
        np.random.default_rng(0),
        np.array([column.group for column in emotorch.Extractor("utterance59").columns]),
    )
    y, speaker = np.sort(rng.integers(5, size=3534)), rng.integers(20, size=3534)
    x = rng.normal(size=(3534, 59)) + 0.13 * rng.normal(size=(5, 59))[y] + 0.3 * rng.normal(size=(20, 59))[speaker]
    labels = Labels(y, speaker, np.arange(3534), 5)
    return (
        (x - x.mean(0)) / x.std(0),
        labels,
        [np.flatnonzero(groups == group) for group in dict.fromkeys(groups)],
        inner_folds(labels, seed=0, partitions=5),
    )


def our_selection(device: str) -> tuple[list[Ranking], float]:
    x, labels, units, folds = paper_sized_problem()
    z = torch.tensor(x, dtype=torch.float32, device=device)
    rank(z, labels, units[:2], folds, forward=True)
    start = time.perf_counter()
    return [rank(z, labels, units, folds, forward=forward) for forward in (True, False)], time.perf_counter() - start


def _one_fit(job: tuple[list[int], int, int]) -> None:
    (x, labels, units, folds), (chosen, partition, fold) = paper_sized_problem(), job
    x, held = x[:, np.concatenate([units[unit] for unit in chosen])], folds[partition] == fold
    SVC(gamma="auto", class_weight="balanced").fit(x[~held], labels.y[~held]).predict(x[held])


def sklearn_selection(rankings: list[Ranking], every: int) -> tuple[float, int, int]:
    """Seconds for the fits that those searches made, from timing every nth of them; and how many of how many."""
    jobs = []
    for ranking, forward in zip(rankings, (True, False), strict=True):
        for partition, order in enumerate(ranking.orders.tolist()):
            for n in range(1, len(order)):
                sets = (
                    [[*order[: n - 1], unit] for unit in order[n - 1 :]]
                    if forward
                    else [[u for u in order[: n + 1] if u != unit] for unit in order[: n + 1]]
                )
                jobs += [(chosen, partition, fold) for chosen in sets for fold in range(5)]
    sample = [jobs[n] for n in np.random.default_rng(0).permutation(len(jobs))[::every]]
    return peers.on_all_cores(_one_fit, sample)[1] * len(jobs) / len(sample), len(sample), len(jobs)


def _svc_rows() -> list[list[str]]:
    rng, rows = np.random.default_rng(0), []
    for count in (100, 500, 3000, 20000):
        y = rng.integers(5, size=count)
        x = rng.normal(size=(count, 59)) + 0.3 * rng.normal(size=(5, 59))[y]
        times = [
            common.seconds(lambda: kind().fit(x, y), repeats=1 if count > 5000 else 5, warm=count < 5000)
            for kind in (emotorch.SVC, SVC)
        ]
        rows.append([f"{count:,} x 59", *(f"{1000 * t:,.1f}" for t in times)])
    return rows


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--every", type=int, default=30, help="time one in so many of scikit-learn's fits; 1 times all")
    parser.add_argument("--only", choices=("hmm", "svm"))
    args = parser.parse_args()
    print(common.machine())
    if args.only != "svm":
        rates = {"emotorch": our_em(500, "cpu"), "hmmlearn": hmmlearn_em(500), "pomegranate": pomegranate_em(500)}
        rows = [[name, f"{rate:,.0f}", f"{rates['emotorch'] / rate:.0f}x"] for name, rate in rates.items()]
        common.table(
            "One EM iteration: 5 states, 16 mixtures, 150,000 frames", ["", "Frames a second", "Ours over it"], rows
        )
    if args.only != "hmm":
        rankings, ours = our_selection("cpu")
        theirs, timed, fits = sklearn_selection(rankings, args.every)
        rows = [
            ["emotorch", f"{ours:.0f}", ""],
            [f"scikit-learn, from {timed} of {fits:,} fits", f"{theirs:,.0f}", f"{theirs / ours:.1f}x"],
        ]
        common.table(
            "Group selection of the first paper's size, both directions", ["", "Seconds", "Ours over it"], rows
        )
        common.table("One `SVC.fit`, ms", ["Rows", "emotorch", "scikit-learn"], _svc_rows())


if __name__ == "__main__":
    main()
