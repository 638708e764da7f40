"""The second paper's measures of features: information gain, significance factor and summed Fisher criterion."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from emotorch.functional.runs import next_true, previous_true
from emotorch.models.svm.solver import block_rows


def _bits(counts: Tensor) -> Tensor:
    """(...) entropy of (..., K) class counts, times their total."""
    total = counts.sum(-1)
    return (torch.xlogy(total, total) - torch.xlogy(counts, counts).sum(-1)) / math.log(2)


def _split(below: Tensor, cuts: Tensor, possible: Tensor) -> Tensor:
    """(D, N + 1) the best new cut of each interval, where Fayyad and Irani's rule accepts it.

    Args:
        below: (D, N + 1, K) class counts before each place in sorted order.
        cuts, possible: (D, N + 1) the cuts so far, both ends among them, and the places between unequal values.
    """
    start, stop = previous_true(cuts), next_true(cuts)
    left, right = below - below.take_along_dim(start[..., None], 1), below.take_along_dim(stop[..., None], 1) - below
    open_ = possible & ~cuts
    bits_left, bits_right = _bits(left), _bits(right)
    after = (bits_left + bits_right).masked_fill(~open_, torch.inf)
    lowest = torch.full_like(after, torch.inf).scatter_reduce(1, start, after, "amin").gather(1, start)
    ties = (open_ & (after <= lowest + 1e-9)).cumsum(-1)
    best = open_ & (after <= lowest + 1e-9) & (ties - ties.gather(1, start) == 1)

    # As in Weka's InfoGainAttributeEval, a cut costs the bits that name it among the possible ones.
    seen = open_.cumsum(-1)
    choices = (seen.gather(1, stop) - seen.gather(1, start))[best].double()
    sides = torch.stack([left[best] + right[best], left[best], right[best]])
    bits, kinds = _bits(sides), (sides > 0).sum(-1).double()
    spread = kinds * bits / sides.sum(-1)
    price = choices.log2() + (3 ** kinds[0] - 2).log2() - (spread[0] - spread[1] - spread[2])
    gain = bits[0] - bits[1] - bits[2]
    return best.masked_scatter(best, (gain > 0) & (gain > price))


def _gain(x: Tensor, y: Tensor, classes: int) -> Tensor:
    values, order = x.sort(-1)
    below = pad(one_hot(y[order], classes).double().cumsum(1), (0, 0, 1, 0))
    possible = pad(values.diff() > 0, (1, 1))
    cuts = pad(torch.zeros_like(possible[:, 2:]), (1, 1), value=True)
    active = torch.arange(len(x), device=x.device)
    while len(active):
        new = _split(below[active], cuts[active], possible[active])
        cuts[active] |= new
        active = active[new.any(-1)]
    bins = below[:, 1:] - below.take_along_dim(previous_true(cuts)[:, :-1, None], 1)
    return (_bits(below[:, -1]) - (_bits(bins) * cuts[:, 1:]).sum(-1)) / len(y)


def information_gain(x: Tensor, y: Tensor, classes: int) -> Tensor:
    """(D,) bits that each column of (N, D) rows tells about (N,) classes, once it is cut by the MDL rule."""
    blocks = x.T.contiguous().split(block_rows(x, 4 * len(x) * classes))
    return torch.cat([_gain(block, y, classes) for block in blocks]).clamp(min=0)


def significance_factor(gain: np.ndarray, member: np.ndarray, top: int) -> float:
    """The share that the (D,) bool `member` has of the `top` features by gain, over its share of all."""
    return float(member[np.argsort(-gain, kind="stable")[:top]].mean() / member.mean())


def summed_fisher_criterion(x: Tensor, y: Tensor) -> float:
    """Sum over the columns of (N, D) rows and over pairs of classes of |mean difference| / sum of deviations."""
    deviation, mean = map(
        torch.stack, zip(*(torch.std_mean(x[y == k], 0, correction=0) for k in y.unique()), strict=True)
    )
    spread = deviation[:, None] + deviation
    return float(torch.where(spread > 0, (mean[:, None] - mean).abs() / spread, 0).sum() / 2)
