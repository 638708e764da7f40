"""Makes a classifier as sure as it is right, on held-out rows."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from emotorch.models.folds import balanced_weights

_SEARCH_OCTAVES = (3, 1.5, 0.75, 0.4, 0.2, 0.1)  # steps of the search for a slope, up or down from 1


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
    for octaves in _SEARCH_OCTAVES:
        for trial in (slopes * 2**octaves, slopes / 2**octaves):
            tried = -(log_probabilities(trial) * targets).sum((1, 2))
            slopes, losses = torch.where(tried < losses, trial, slopes), losses.minimum(tried)
    return slopes, losses
