"""Scores with 95 % intervals, and paired differences between runs."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import accuracy_score, balanced_accuracy_score, confusion_matrix

from emotorch.evaluation.intervals import Interval, can_resample, difference_interval, share_interval


class Tested(NamedTuple):
    """(N,) true classes, predicted classes and speakers of tested clips, all as text."""

    truth: np.ndarray
    predicted: np.ndarray
    speaker: np.ndarray

    @property
    def hits(self) -> np.ndarray:
        return np.asarray(self.truth == self.predicted)

    @property
    def class_index(self) -> np.ndarray:
        return np.unique(self.truth, return_inverse=True)[1]


def uar(truth: np.ndarray, predicted: np.ndarray) -> float:
    """Unweighted average recall, over the classes that have clips."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # of classes that were only predicted
        return float(balanced_accuracy_score(truth, predicted))


def _binomial_interval(share: float, count: int) -> list[float]:
    """The first paper's, which takes all clips as independent."""
    margin = 1.96 * (share * (1 - share) / count) ** 0.5
    return [max(0.0, share - margin), min(1.0, share + margin)]


def metrics(tested: Tested, classes: Sequence[str]) -> dict[str, Any]:
    """Scores as fractions, their intervals, the confusion matrix, and recall by class and by speaker."""
    truth, predicted, speaker = tested
    accuracy, confusion = float(accuracy_score(truth, predicted)), confusion_matrix(truth, predicted, labels=classes)
    clips_of = {name: speaker == name for name in sorted(set(speaker)) if name}
    return {
        "uar": uar(truth, predicted),
        "uar_interval": list(share_interval(tested.hits, tested.class_index, speaker)),
        "accuracy": accuracy,
        "accuracy_interval": list(share_interval(tested.hits, np.zeros(len(truth), int), speaker)),
        "accuracy_binomial_interval": _binomial_interval(accuracy, len(truth)),
        "intervals_resample": "speakers" if can_resample(speaker) else "clips",
        "tested_clips": len(truth),
        "classes": list(classes),
        "confusion": confusion.tolist(),
        "recall_by_class": {
            name: float(confusion[k, k] / confusion[k].sum()) for k, name in enumerate(classes) if confusion[k].any()
        },
        "uar_by_speaker": {name: uar(truth[own], predicted[own]) for name, own in clips_of.items()},
    }


def uar_difference(run: Tested, other: Tested) -> tuple[float, Interval]:
    """A run's UAR less that of another on the same clips in the same order, with its paired interval."""
    difference = uar(run.truth, run.predicted) - uar(other.truth, other.predicted)
    return difference, difference_interval(run.hits, other.hits, run.class_index, run.speaker)
