"""What the fitted classifiers share."""

from collections.abc import Callable
from typing import Any, Self

import torch
from torch import Tensor, nn

from emotorch.models.folds import balanced_weights


class Fitted(nn.Module):
    """A module whose learnt values keep their precision under `.half()`, and that can be saved as plain data.

    Attributes:
        config: the constructor's arguments, which JSON can hold.
    """

    config: dict[str, Any]

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        def keep_precision(x: Tensor) -> Tensor:
            moved = fn(x)
            return x.to(moved.device) if moved.element_size() < x.element_size() else moved

        return super()._apply(keep_precision, recurse)


def calibrate(log_probabilities: Callable[[Tensor], Tensor], y: Tensor, candidates: int = 1) -> tuple[Tensor, Tensor]:
    """For each candidate, the slope under which held-out rows are likeliest, and their balanced log loss.

    As in Platt's method the targets are softened a little, so that a perfect held-out score does not
    promise certainty.

    Args:
        log_probabilities: maps (C,) slopes to (C, N, K).
        y: (N,) classes.
    """
    slopes = torch.ones(candidates, device=y.device)
    first = log_probabilities(slopes)
    classes, doubt = first.shape[-1], 1 / (len(y) / 2 + 2)
    targets = nn.functional.one_hot(y, classes) * (1 - doubt) + doubt / classes
    targets = (targets * balanced_weights(y, torch.ones_like(y), classes)[:, None] / len(y)).to(first.dtype)
    losses = -(first * targets).sum((1, 2))
    for octaves in (3, 1.5, 0.75, 0.4, 0.2, 0.1):
        for trial in (slopes * 2**octaves, slopes / 2**octaves):
            tried = -(log_probabilities(trial) * targets).sum((1, 2))
            slopes, losses = torch.where(tried < losses, trial, slopes), losses.minimum(tried)
    return slopes, losses


def moments(x: Tensor) -> tuple[Tensor, Tensor]:
    """(D,) means and deviations of (N, D) rows. A constant column's deviation is infinite, so it counts for nothing."""
    deviation, mean = torch.std_mean(x.double(), 0, correction=0)
    return mean.float(), deviation.masked_fill(deviation <= 1e-6 * mean.abs() + 1e-12, torch.inf).float()
