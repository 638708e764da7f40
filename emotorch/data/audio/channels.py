"""Mixes a recording's channels to one."""

import numpy as np

Mix = tuple[int, ...]  # the channels that are added up

_BLOCK_S = 0.03  # of the envelope: long against the delay between two microphones, and short against a syllable
_ALIKE = 0.75  # correlation of two channels' envelopes or samples, from which they hold the same sound
_DROPPED_OUT, _MOST_MISSED = 0.01, 0.01  # a channel's power against another's, and the share of that one's it may miss
_CLEARLY_BETTER = 1.25  # by which a channel must beat an earlier one, so that near ties go to the first


def _correlations(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(C, C) correlations and (C,) deviations of (C, N) rows without offset. A constant row is like no other."""
    products = (rows @ rows.T).astype(float)
    deviations = np.sqrt(products.diagonal())
    return products / (np.outer(deviations, deviations) + 1e-30), deviations


def _covers(envelopes: np.ndarray) -> np.ndarray:
    """(C, C) whether the row's channel is live wherever the column's is, from (C, blocks) envelopes."""
    power = envelopes.astype(float) ** 2
    shares = power / (power.sum(1, keepdims=True) + 1e-30)
    return np.array([(shares * (own < _DROPPED_OUT * shares)).sum(1) < _MOST_MISSED for own in shares])


def choose_mix(samples: np.ndarray, sample_rate: int) -> Mix:
    """Of (N, C) samples, one channel for each different sound.

    Two microphones on one voice would comb-filter it or cancel it, so only the one that follows it most strongly is
    kept, unless it drops out. The two sides of a call are both kept, at their own levels.
    """
    channels = np.ascontiguousarray(samples.T)
    channels = channels - channels.mean(1, keepdims=True)
    block = min(len(samples), round(_BLOCK_S * sample_rate))
    envelopes = np.abs(channels[:, : len(samples) // block * block]).reshape(len(channels), -1, block).mean(-1)
    by_envelope, swing = _correlations(envelopes - envelopes.mean(1, keepdims=True))
    alike = (by_envelope > _ALIKE) | (np.abs(_correlations(channels)[0]) > _ALIKE)
    stands_for = (alike & _covers(envelopes)) | np.eye(len(channels), dtype=bool)
    kept, left = [], np.ones(len(channels), bool)
    while left.any():
        counts = (stands_for & left).sum(1) * left
        fullest = counts == counts.max()
        best = int((fullest & (_CLEARLY_BETTER * swing >= swing[fullest].max())).argmax())
        kept.append(best)
        left &= ~stands_for[best]
    return tuple(sorted(kept))


def mixed(samples: np.ndarray, mix: Mix) -> np.ndarray:
    """(N,) from (N, C)."""
    return np.ascontiguousarray(sum((samples[:, channel] for channel in mix[1:]), samples[:, mix[0]]))
