"""Scores with 95 % intervals, and paired differences between runs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, stdtrit

FEWEST_SPEAKERS = 5  # to resample

_RESAMPLES = 4000


class Tested(NamedTuple):
    """(N,) true classes, predicted classes and speakers of tested clips, all as text."""

    emotion: np.ndarray
    predicted: np.ndarray
    speaker: np.ndarray

    @property
    def resamples_speakers(self) -> bool:
        return len(set(self.speaker)) >= FEWEST_SPEAKERS


def _scores(right: np.ndarray, total: np.ndarray) -> np.ndarray:
    """(2, ...) UAR and accuracy from (..., K) counts. A class without clips does not count."""
    recall = right / np.maximum(total, 1)
    return np.stack([recall.sum(-1) / (total > 0).sum(-1), right.sum(-1) / total.sum(-1)])


def _resampled(runs: Sequence[Tested]) -> tuple[np.ndarray, np.ndarray]:
    """(runs, 2) scores and (runs, 2, R) of them under one set of resamples: of speakers, or of each class's clips."""
    rng, y = np.random.default_rng(0), np.unique(runs[0].emotion, return_inverse=True)[1]
    hits, member = np.array([run.emotion == run.predicted for run in runs]), np.eye(y.max() + 1)[y]
    if runs[0].resamples_speakers:
        speaker = np.unique(runs[0].speaker, return_inverse=True)[1]
        counts = np.zeros((speaker.max() + 1, len(runs) + 1, member.shape[1]))
        np.add.at(counts, speaker, np.c_[hits.T, np.ones(len(y))][..., None] * member[:, None])
        draws = rng.multinomial(len(counts), np.full(len(counts), 1 / len(counts)), _RESAMPLES)
        *right, total = np.tensordot(draws, counts, 1).swapaxes(0, 1)
    else:
        right, total = list(np.zeros((len(runs), _RESAMPLES, member.shape[1]))), np.tile(member.sum(0), (_RESAMPLES, 1))
        for k in range(member.shape[1]):
            patterns, counts = np.unique(hits[:, y == k], axis=1, return_counts=True)
            for run, drawn in zip(
                right, patterns @ rng.multinomial(counts.sum(), counts / counts.sum(), _RESAMPLES).T, strict=True
            ):
                run[:, k] = drawn
    return _scores(hits @ member, member.sum(0)[None].repeat(len(runs), 0)).T, np.stack(
        [_scores(run, total) for run in right]
    )


def _interval(samples: np.ndarray, tested: Tested) -> list[float]:
    """Percentiles, widened as Student's t is: plain ones are too narrow for a few speakers."""
    units = max(2, len(set(tested.speaker)) if tested.resamples_speakers else len(tested.speaker))
    tail = ndtr(stdtrit(units - 1, 0.025) * (units / (units - 1)) ** 0.5)
    return [float(bound) for bound in np.quantile(samples, [tail, 1 - tail])]


def uar(emotion: np.ndarray, predicted: np.ndarray) -> float:
    """Unweighted average recall."""
    return float(np.mean([(predicted[emotion == name] == name).mean() for name in np.unique(emotion)]))


def metrics(tested: Tested, classes: Sequence[str]) -> dict[str, Any]:
    """Scores as fractions, their intervals, the confusion matrix, and recall by class and by speaker."""
    ((mean_recall, accuracy),), (samples,) = _resampled([tested])
    emotion, predicted, speaker = tested
    margin = 1.96 * (accuracy * (1 - accuracy) / len(emotion)) ** 0.5
    index = {name: n for n, name in enumerate(classes)}
    confusion = np.zeros((len(classes), len(classes)), int)
    np.add.at(confusion, ([index[name] for name in emotion], [index[name] for name in predicted]), 1)
    return {
        "uar": float(mean_recall),
        "uar_interval": _interval(samples[0], tested),
        "accuracy": float(accuracy),
        "accuracy_interval": _interval(samples[1], tested),
        "accuracy_binomial_interval": [max(0.0, float(accuracy - margin)), min(1.0, float(accuracy + margin))],
        "intervals_resample": "speakers" if tested.resamples_speakers else "clips",
        "tested_clips": len(emotion),
        "classes": list(classes),
        "confusion": confusion.tolist(),
        "recall_by_class": {
            name: float(row[n] / row.sum())
            for n, (name, row) in enumerate(zip(classes, confusion, strict=True))
            if row.any()
        },
        "uar_by_speaker": {
            name: uar(emotion[speaker == name], predicted[speaker == name]) for name in sorted(set(speaker)) if name
        },
    }


def uar_differences(runs: Sequence[Tested]) -> list[tuple[float, list[float]]]:
    """Each run's UAR less the first's, with an interval from the same resamples. The runs' clips are in one order."""
    scores, samples = _resampled(runs)
    return [
        (float(score[0] - scores[0, 0]), _interval(own[0] - samples[0, 0], runs[0]))
        for score, own in zip(scores, samples, strict=True)
    ]
