"""Puts columns on one scale."""

import torch
from torch import Tensor

_MOST_DEVIATIONS = 3.0
_CONSTANT = 1e-6  # a column that varies by less than this, relative to its size, varies only by rounding


def moments(x: Tensor) -> tuple[Tensor, Tensor]:
    """(D,) means and deviations of (N, D) rows. A constant column's deviation is infinite, so it counts for nothing."""
    deviation, mean = torch.std_mean(x.double(), 0, correction=0)
    return mean.float(), deviation.masked_fill(deviation <= _CONSTANT * mean.abs() + 1e-12, torch.inf).float()


def standardise(x: Tensor, mean: Tensor, deviation: Tensor) -> Tensor:
    """Standard scores, soft-clipped with tanh at three deviations: no single outlying feature can swamp a distance."""
    return _MOST_DEVIATIONS * ((x - mean) / (_MOST_DEVIATIONS * deviation)).tanh()
