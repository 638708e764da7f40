"""95 % intervals of a score that is a weighted mean over clips, such as UAR, accuracy or a difference of two.

Two things are sampled: speakers, and each speaker's clips. Resampling speakers covers both when they are many. A few
may score alike by chance, so an interval is never narrower than the sampling of clips alone makes it.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

FEWEST_SPEAKERS = 5  # to resample

_Z = 1.96


class Interval(NamedTuple):
    low: float
    high: float

    def joined(self, other: "Interval") -> "Interval":
        return Interval(min(self.low, other.low), max(self.high, other.high))

    def within(self, least: float, most: float) -> "Interval":
        return Interval(max(self.low, least), min(self.high, most))


def can_resample(speaker: np.ndarray) -> bool:
    return len(set(speaker)) >= FEWEST_SPEAKERS


def _class_totals(values: np.ndarray, stratum: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(K,) sums of (N,) values in each stratum, and (K,) its clips."""
    return np.bincount(stratum, values), np.bincount(stratum)


def _over_speakers(values: np.ndarray, stratum: np.ndarray, speaker: np.ndarray) -> Interval:
    """Student's interval from a jackknife of speakers. For eight speakers a bootstrap's covers only about 92 %."""
    names, who = np.unique(speaker, return_inverse=True)
    speakers = len(names)
    sums, clips = np.zeros((2, speakers, stratum.max() + 1))
    np.add.at(sums, (who, stratum), values)
    np.add.at(clips, (who, stratum), 1)
    score = np.mean(sums.sum(0) / clips.sum(0))

    others_sums, others_clips = sums.sum(0) - sums, clips.sum(0) - clips
    others_means = others_sums / np.maximum(others_clips, 1)
    without_each = others_means.sum(-1) / (others_clips > 0).sum(-1)  # a stratum with no clips left does not count
    margin = stdtrit(speakers - 1, 0.975) * np.sqrt((speakers - 1) * without_each.var())
    return Interval(float(score - margin), float(score + margin))


def _share_over_clips(hits: np.ndarray, stratum: np.ndarray) -> Interval:
    """Wilson's interval, for as many independent clips as would make a share vary as much as this one does."""
    right, clips = _class_totals(hits, stratum)
    share = np.mean(right / clips)
    recalls = (right + 0.5) / (clips + 1)  # a stratum without a mistake is not free of doubt
    variance = np.sum(recalls * (1 - recalls) / clips) / len(clips) ** 2
    count = min(recalls.mean() * (1 - recalls.mean()) / variance, len(clips) ** 2 / np.sum(1 / clips))

    centre = (count * share + _Z**2 / 2) / (count + _Z**2)
    margin = _Z * np.sqrt(count * share * (1 - share) + _Z**2 / 4) / (count + _Z**2)
    return Interval(float(centre - margin), float(centre + margin))


def _difference_over_clips(gains: np.ndarray, stratum: np.ndarray) -> Interval:
    """A normal interval for (N,) gains of -1, 0 or 1, with half a gain and half a loss more, after Agresti and Min."""
    net, clips = _class_totals(gains, stratum)
    changed = (np.bincount(stratum, np.abs(gains)) + 1 / len(clips)) / clips
    variance = np.sum((changed - (net / clips) ** 2) / clips) / len(clips) ** 2
    difference, margin = np.mean(net / clips), _Z * np.sqrt(variance)
    return Interval(float(difference - margin), float(difference + margin))


def share_interval(hits: np.ndarray, stratum: np.ndarray, speaker: np.ndarray) -> Interval:
    """Of the mean over strata of their shares of (N,) hits: UAR if the strata are classes, accuracy if there is one.

    Args:
        stratum: (N,) integers from 0, with none left out.
    """
    interval = _share_over_clips(hits, stratum)
    if can_resample(speaker):
        interval = interval.joined(_over_speakers(hits, stratum, speaker))
    return interval.within(0.0, 1.0)


def difference_interval(hits: np.ndarray, other_hits: np.ndarray, stratum: np.ndarray, speaker: np.ndarray) -> Interval:
    """Of that mean less another's on the same clips."""
    gains = hits.astype(float) - other_hits
    if not gains.any():
        return Interval(0.0, 0.0)
    interval = _difference_over_clips(gains, stratum)
    if can_resample(speaker):
        interval = interval.joined(_over_speakers(gains, stratum, speaker))
    return interval.within(-1.0, 1.0)
