"""The pitch network and the speech detector. Their weights are all that is read from the product."""

import functools
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file
from scipy.ndimage import convolve1d, maximum_filter1d
from scipy.special import expit

from benchmarks.reference.signal import log

Weights = dict[str, np.ndarray]


@functools.cache
def weights(network: str) -> Weights:
    stored = load_file(Path(__file__).parents[2] / "emotorch/functional/weights" / f"{network}.safetensors")
    return {name: x.astype(float) for name, x in stored.items()}


def _dense(x: np.ndarray, w: Weights, layer: str) -> np.ndarray:
    return x @ w[f"{layer}.weight"] + w[f"{layer}.bias"]


def _convolutions(x: np.ndarray, w: Weights, last_taps: tuple[int, ...]) -> np.ndarray:
    hidden = _dense(x, w, "input").clip(0)
    for n, taps in enumerate([(-1, 0, 1), (-2, 0, 2), (-4, 0, 4), last_taps]):
        padded = np.pad(hidden, ((16, 16), (0, 0)))
        around = np.hstack([padded[16 + tap :][: len(x)] for tap in taps])
        hidden = hidden + _dense(around, w, f"convolution{n}").clip(0)
    return hidden


def _level_cues(level: np.ndarray) -> list[np.ndarray]:
    level = (level - level.max()).clip(-12)
    depth = np.where(level > -12, -level, 0)
    return [
        level / 3,
        (level - maximum_filter1d(level, 9, mode="nearest")).clip(-3),
        (level - maximum_filter1d(level, 61, mode="nearest")).clip(-6) / 2,
        (level + maximum_filter1d(depth, 61, mode="nearest")).clip(0, 3),
        (level + depth.max()).clip(0, 3),
        2 * np.diff(level, prepend=level[0]).clip(-1, 1),
    ]


def pitch_odds(octaves: np.ndarray, depth: np.ndarray, low_level: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """(T, 5) log odds of each dip against no voice."""
    octaves, depth, peak, low_cues = octaves - 7.5, depth.clip(max=1), bands.max(1), _level_cues(low_level)
    before, after = np.ones((2, *depth.shape))
    toll = 4 * np.abs(octaves[2:, :, None] - octaves[:-2, None])
    before[2:], after[:-2] = (toll + depth[:-2, None]).min(2), (toll + depth[2:, :, None]).min(1)
    before, after, best, deepest = before.clip(max=1), after.clip(max=1), octaves[:, 0], depth.min(1)
    trust = (0.7 - depth[:, 0]).clip(0) * np.exp(3 * low_cues[0])
    weighted, weight = convolve1d([best * trust, trust], np.full(61, 1 / 61), mode="constant")
    voice = weighted / weight.clip(1e-12)
    frames = np.column_stack(
        [
            *low_cues,
            *_level_cues(peak),
            (low_level - peak + 10).clip(-6, 6) / 2,
            3 * np.column_stack([depth[:, [0, 1, 4]], deepest, before[:, 0], after[:, 0]]) - 1.5,
            best,
            np.abs(best - voice),
            np.log(np.abs(np.diff(best, prepend=best[0])).clip(max=0.3) + 0.002) / 2 + 2,
            (bands - peak[:, None]).clip(-6) / 2 + 1,
        ]
    )
    from_voice = octaves - voice[:, None]
    of_depth = [3 * depth - 1.5, 5 * (depth - deepest[:, None]), 3 * before - 1.5, 3 * after - 1.5]
    dips = np.stack([*of_depth, octaves, octaves - best[:, None], from_voice, np.abs(from_voice)], -1)
    w = weights("pitch")
    context = _dense(_convolutions(frames, w, (-8, 0, 8)), w, "context")
    return context[:, :1] + (_dense(dips, w, "dip") + context[:, None, 1:]).clip(0) @ w["choice"][:, 0]


def speech_probability(spectra: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """(T,) from (T, 257) spectra and (T, 23) mel bands."""
    padded = np.pad(np.hstack([bands, log(spectra[:, 3:35])]), ((0, -len(bands) % 4), (0, 0)), constant_values=-50)
    peak = padded[:, :23].max(1, keepdims=True)
    shape = ((padded - peak).clip(-7) / 2 + 1) * (peak > -30)
    level = peak.clip(-30).reshape(-1, 4)
    loudest = level.max(1, keepdims=True)
    lately = maximum_filter1d(loudest, 41, axis=0, mode="nearest", origin=20)
    steps = np.hstack([shape.reshape(len(level), -1), (level - lately).clip(-9) / 2, 2 * (level - loudest).clip(-2)])
    w = weights("speech")
    return expit(_dense(_convolutions(steps, w, (-16, -8, 0)), w, "output").ravel()[: len(bands)])


def speaking(probability: np.ndarray) -> np.ndarray:
    result = np.zeros(len(probability), bool)
    possible = np.flatnonzero(probability >= 0.05)
    for phrase in filter(len, np.split(possible, np.flatnonzero(np.diff(possible) > 41) + 1)):
        run = slice(phrase[0], phrase[-1] + 1)
        result[run] = (probability[run] > 0.9).sum() >= 15
    return result
