"""What the fitted classifiers share."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

import torch
from torch import Tensor, nn

from emotorch.functional.weights import AtLeastFloat32
from emotorch.models.folds import balanced_weights

MOST_CLASSES = 50

Built = TypeVar("Built")


class Fitted(AtLeastFloat32):
    """A module of learnt values that can be saved as plain data.

    Attributes:
        config: the constructor's arguments, which JSON can hold.
    """

    config: dict[str, Any]


def _conforms(value: object, kind: Any) -> bool:
    """Whether a value from JSON is of an annotated type. A float must be finite, and may be written as an integer."""
    if isinstance(kind, UnionType):
        return any(_conforms(value, option) for option in get_args(kind))
    if get_origin(kind) in (list, Sequence):
        return isinstance(value, list) and all(_conforms(item, get_args(kind)[0]) for item in value)
    if kind is float:
        return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)
    return kind is Any or type(value) is kind


def built(kind: type[Built], config: Mapping[str, Any]) -> Built:
    """`kind(**config)` for a config that was read from a file, once its values have the annotated types."""
    for name, argument in inspect.signature(kind).parameters.items():
        if name in config and not _conforms(config[name], argument.annotation):
            raise ValueError(f"{name} cannot be {str(config[name])[:40]}")
    return kind(**config)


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
