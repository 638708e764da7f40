"""The log-space recursion of left-to-right HMMs, and the shares of a mixture's components."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from emotorch.kernels import fused

IMPOSSIBLE = -1e30  # a log probability; finite, so that sums and differences of it are too
LEAST_EXPONENT = -24.0  # a smaller share counts for nothing, and would be a slow subnormal number further on


@fused(lambda emission, *_: (emission.new_empty(emission.shape), emission.new_empty(emission.shape[1:])))
def recursion(emission: Tensor, moves: Tensor, start: Tensor, begin: Tensor, maximise: bool) -> tuple[Tensor, Tensor]:
    """Forward variables of R chains.

    Args:
        emission: (S, T, R) log densities.
        moves: (J, S, R) log probability of arriving in state s from state s - j.
        start: (S, R) log probability of each first state.
        begin: (R,) the frame at which each chain starts.
        maximise: keep the best path into each state, not the sum of all.

    Returns:
        (S, T, R) variables less their maximum in each frame, and (T, R) those maxima.
    """
    alphas, scales, alpha = [], [], start
    for t in range(emission.shape[1]):
        offers = (
            torch.stack([pad(alpha, (0, 0, j, 0), value=IMPOSSIBLE)[: len(alpha)] for j in range(len(moves))]) + moves
        )
        alpha = torch.where(t <= begin, start, offers.amax(0) if maximise else offers.logsumexp(0)) + emission[:, t]
        scales.append(alpha.amax(0))
        alpha = (alpha - scales[-1]).clamp(min=IMPOSSIBLE)
        alphas.append(alpha)
    return torch.stack(alphas, 1), torch.stack(scales)


def _tops_and_sums(logits: Tensor) -> tuple[Tensor, Tensor]:
    states, _, count = logits.shape
    return logits.new_empty(states, count), logits.new_empty(states, count)


@fused(_tops_and_sums, overwrites=["logits"])
def exponentiate(logits: Tensor) -> tuple[Tensor, Tensor]:
    """Overwrites (S, M, N) `logits` with exp(logits - top). Returns the (S, N) top, and the (S, N) sum of the rest."""
    top = logits.amax(1)
    return top, logits.sub_(top[:, None]).clamp_(min=LEAST_EXPONENT).exp_().sum(1)
