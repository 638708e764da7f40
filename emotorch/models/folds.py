"""Folds, class weights and scores for tuning inside a training fold."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

INNER_FOLDS = 5


class Labels(NamedTuple):
    """What is known of N training rows.

    Attributes:
        y: (N,) classes, counted from 0.
        speaker: (N,) integers.
        original: (N,) integers, equal for rows that are copies of one recording and so count as one.
        classes: how many there are.
        family: (N,) integers, equal for rows that no fold may part. By default they are those of one `original`.
        damaged: (N,) True on the rows that augmentation made. By default there are none.
    """

    y: np.ndarray
    speaker: np.ndarray
    original: np.ndarray
    classes: int
    family: np.ndarray | None = None
    damaged: np.ndarray | None = None

    @property
    def inseparable(self) -> np.ndarray:
        return self.original if self.family is None else self.family

    @property
    def as_recorded(self) -> np.ndarray:
        """(N,) True on the rows that are not `damaged`."""
        return np.ones(len(self.y), bool) if self.damaged is None else ~self.damaged

    def take(self, rows: np.ndarray) -> "Labels":
        family, damaged = self.inseparable[rows], ~self.as_recorded[rows]
        return Labels(self.y[rows], self.speaker[rows], self.original[rows], self.classes, family, damaged)


def deal(groups: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """(N,) folds that keep each group whole, and hold equally many groups."""
    names, index = np.unique(groups, return_inverse=True)
    return (rng.permutation(len(names)) % folds)[index]


def stratify(labels: Labels, folds: int, rng: np.random.Generator) -> np.ndarray:
    """(N,) folds with equal shares of each class and speaker, that keep the copies of a recording together."""
    _, first, index = np.unique(labels.inseparable, return_index=True, return_inverse=True)
    order = np.lexsort((rng.random(len(first)), labels.speaker[first], labels.y[first]))
    return (order.argsort() % folds)[index]


def inner_folds(labels: Labels, *, seed: int, partitions: int = 1) -> np.ndarray:
    """(partitions, N) speaker-disjoint folds: five, or one a speaker. A single speaker's are stratified."""
    rng, speakers = np.random.default_rng(seed), len(np.unique(labels.speaker))
    if speakers == 1:
        return np.stack([stratify(labels, INNER_FOLDS, rng) for _ in range(partitions)])
    return np.stack([deal(labels.speaker, INNER_FOLDS, rng) for _ in range(partitions)])


def sample_rows(labels: Labels, most: int, *, seed: int) -> np.ndarray:
    """At most `most` rows, sorted by class. Where some must go, the largest classes lose them."""
    order = np.lexsort((np.random.default_rng(seed).random(len(labels.y)), labels.y))
    rank = np.arange(len(order)) - np.searchsorted(labels.y[order], labels.y[order])
    kept = np.sort(order[np.argsort(rank, kind="stable")[:most]])
    return kept[np.argsort(labels.y[kept], kind="stable")]


def balanced_weights(y: Tensor, included: Tensor, classes: int) -> Tensor:
    """(..., N) float64 weights with a mean of 1 and the same sum for each class; 0 where not `included`."""
    counts = included.double() @ torch.eye(classes, dtype=torch.float64, device=y.device)[y]
    share = counts.sum(-1, keepdim=True) / (counts > 0).sum(-1, keepdim=True).clamp(min=1)
    return (share / counts.clamp(min=1))[..., y] * included


def mean_recall(predicted: Tensor, y: Tensor, classes: int) -> Tensor:
    """(...) unweighted average recall of (..., N) predictions."""
    return ((predicted == y) * balanced_weights(y, torch.ones_like(y), classes)).mean(-1)
