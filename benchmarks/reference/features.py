"""The contours, and the first paper's two feature sets."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.reference import networks, signal
from benchmarks.reference.formants import formants
from benchmarks.reference.pitch import greedy_pitch, path_pitch

Streams = dict[str, np.ndarray]

FORMANTS = ("f1_hz", "f2_hz", "f3_hz")
BAND_SIZES = (5, 5, 5, 8)


class Settings(NamedTuple):
    greedy: bool
    pitch_range: tuple[float, float]
    formant_ceiling: float | None
    order: int
    denoise: bool
    smoothing: int
    relative_level: bool
    detect_speech: bool


DEFAULT = Settings(False, (50, 800), None, 12, False, 3, True, True)
PAPER = Settings(True, (50, 500), 8000, 18, True, 7, False, False)


def _around(x: np.ndarray, mask: np.ndarray, width: int) -> np.ndarray:
    """(T, ..., width) neighbours of each frame within its run of `mask`, whose ends repeat."""
    index = np.repeat(np.arange(len(x))[:, None], width, 1)
    for run in signal.runs(mask):
        index[run] = (index[run] + np.arange(width) - width // 2).clip(run.start, run.stop - 1)
    return np.moveaxis(x[index], 1, -1)


def median(x: np.ndarray, mask: np.ndarray, width: int) -> np.ndarray:
    return np.sort(_around(x, mask, width))[..., width // 2]


def velocity(x: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
    around = sliding_window_view(np.concatenate([x[:1], x, x[-1:]]), 3, axis=0) if mask is None else _around(x, mask, 3)
    return (around[..., 2] - around[..., 0]) / 2


def contours(x: np.ndarray, settings: Settings = DEFAULT, *, over_speech: bool = False) -> Streams:
    """(T,) streams of 16 kHz samples, and the (T, 23) `mel` bands. `over_speech` silences all that is not speech."""
    x = signal.wiener(signal.remove_offset(x)) if settings.denoise else signal.remove_offset(x)
    energy, crossings = signal.energy_and_crossings(x)
    sound, voiced = signal.activity(energy, crossings)
    spectra = signal.spectrum(x)
    bands = signal.mel_bands(spectra)
    probability = networks.speech_probability(spectra, bands) if settings.detect_speech else np.zeros(len(bands))
    speaking = networks.speaking(probability)
    speech = speaking if speaking.any() else ~speaking
    pitch, periodicity = (
        greedy_pitch(x, voiced, *settings.pitch_range)
        if settings.greedy
        else path_pitch(x, bands, *settings.pitch_range)
    )
    pitch = median(pitch, (pitch > 0) | settings.greedy, settings.smoothing)
    resonances = formants(spectra, pitch, speech, settings.formant_ceiling, settings.order, settings.greedy)
    resonances = median(resonances, pitch > 0, settings.smoothing)
    if over_speech:
        pitch, resonances = pitch * speech, resonances * speech[:, None]
        sound, _ = signal.activity(np.where(speech, energy, -50), crossings)
        if speaking.any():
            likely = np.flatnonzero(probability > 0.5)
            sound[: likely[0]] = sound[likely[-1] + 1 :] = False
    voiced = pitch > 0
    cepstra = signal.mfcc(bands)
    change, glide = np.linalg.norm(velocity(cepstra[:, 1:]), axis=1), velocity(pitch, voiced)
    return {
        "pitch_hz": pitch,
        **dict(zip((*FORMANTS, "b1_hz", "b2_hz", "b3_hz"), resonances.T, strict=True)),
        "voiced": voiced,
        "periodicity": periodicity,
        "pitch_velocity": glide,
        "pitch_acceleration": velocity(glide, voiced),
        "log_energy": energy,
        "zero_crossing_rate": crossings,
        "sound": sound,
        **{f"band{k + 1}": band for k, band in enumerate(np.add.reduceat(bands, [0, 5, 10, 15], 1).T)},
        **{f"mfcc{k}": cepstrum for k, cepstrum in enumerate(cepstra.T)},
        "spectral_change": change,
        "spectral_acceleration": velocity(change),
        "mel": bands,
    }


def _levels(c: Streams, settings: Settings) -> tuple[float, np.ndarray, list[np.ndarray]]:
    """The clip's mean log energy, and its energy and band contours, relative to that if the settings say so."""
    mean = np.average(c["log_energy"], weights=np.exp(c["log_energy"]) * (c["sound"] + 1e-9))
    reference = mean * settings.relative_level
    bands = [np.maximum(c[f"band{k + 1}"], n * (mean - 9)) - n * reference for k, n in enumerate(BAND_SIZES)]
    return mean, np.maximum(c["log_energy"], mean - 9) - reference, bands


def frame15(x: np.ndarray, settings: Settings = DEFAULT) -> np.ndarray:
    """(T, 15)."""
    c = contours(x, settings, over_speech=True)
    _, energy, bands = _levels(c, settings)
    rest = ("mfcc1", "mfcc2", "pitch_velocity", "pitch_acceleration", "spectral_change", "spectral_acceleration")
    return np.column_stack(
        [energy, c["pitch_hz"], *(c[name] for name in FORMANTS), *bands, *(c[name] for name in rest)]
    )


def _skewness(x: np.ndarray) -> float:
    return ((x - x.mean()) ** 3).mean() / (x.var() + 1e-8 * (1 + x.mean() ** 2)) ** 1.5


def _slope(x: np.ndarray) -> float:
    time = np.arange(len(x)) - (len(x) - 1) / 2
    return time @ x / max(time @ time, 0.1)


def utterance59(x: np.ndarray, settings: Settings = DEFAULT) -> np.ndarray:
    """(59,) of a clip that has voiced frames."""
    c = contours(x if settings.greedy else signal.anchored(x), settings, over_speech=True)
    speech, voiced, runs = (
        signal.endpoints(c["sound"], c["voiced"]),
        np.flatnonzero(c["voiced"]),
        signal.runs(c["voiced"]),
    )
    mean_energy, energy, bands = _levels(c, settings)
    pitch, *resonances = (
        np.interp(np.arange(len(energy)), voiced, c[name][voiced])[speech] for name in ("pitch_hz", *FORMANTS)
    )
    glide, mels = velocity(pitch), np.exp(np.clip(c["mel"][speech] - mean_energy, -9, 9))
    spoken = (c[name][speech] for name in ("mfcc1", "mfcc2", "spectral_change", "spectral_acceleration"))
    streams = np.stack([pitch, energy[speech], *resonances, *spoken, glide, velocity(glide)])
    mean, deviation, size, (low, high) = (
        streams.mean(1),
        streams.std(1),
        np.abs(streams).mean(1),
        np.percentile(streams, [10, 90], axis=1),
    )
    levels, spread = np.column_stack([mean, deviation, high, high - low]), high - low
    distance = np.linalg.norm(np.diff([c[f"mfcc{k}"][speech] for k in range(1, 13)]), axis=0).mean()
    return np.hstack(
        [
            [*levels[0], _skewness(pitch), pitch[0], pitch[-1]],
            *([c["pitch_hz"][run].mean(), _slope(c["pitch_hz"][run])] for run in (runs[0], runs[-1])),
            [
                spread[1],
                deviation[1],
                _skewness(energy[speech]),
                np.log(mels[:, :8].sum(1)).mean(),
                np.log(mels[:, 8:].sum(1)).mean(),
            ],
            [_slope(energy[runs[0]]), _slope(energy[runs[-1]])],
            *([*levels[k], mean[k] - mean[0]] for k in (2, 3, 4)),
            *levels[5:7],
            [band[speech].mean() for band in bands],
            *([high[k], spread[k], size[k], deviation[k]] for k in (9, 7)),
            *([spread[k], size[k]] for k in (10, 8)),
            [distance, len(pitch) / max(distance, 0.1)],
        ]
    )
