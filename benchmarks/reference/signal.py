"""Waveform to energy, activity and the ETSI spectra."""

import functools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import uniform_filter1d
from scipy.signal import lfilter

RATE, FRAME, HOP, SCALE = 16000, 400, 160, 32768


def frames(x: np.ndarray, size: int = FRAME, hop: int = HOP) -> np.ndarray:
    return sliding_window_view(x, size)[::hop]


def log(x: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(x, np.exp(-50)))


def runs(mask: np.ndarray) -> list[slice]:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [slice(start, stop) for start, stop in edges.reshape(-1, 2)]


def anchored(x: np.ndarray) -> np.ndarray:
    """From the phase of the 100 Hz component of its power on."""
    middles = frames(x)[:, HOP : 2 * HOP + 8]
    turn = np.fft.rfft(((middles[:, 8:] - middles[:, :-8]) ** 2).sum(0))[1]
    return x[min(round(-np.angle(turn) * HOP / (2 * np.pi)) % HOP, len(x) - FRAME) :]


def remove_offset(x: np.ndarray) -> np.ndarray:
    return lfilter([1, -1], [1, -0.999], x - x[:FRAME].mean())


def wiener(x: np.ndarray) -> np.ndarray:
    window = np.sin(np.pi * (np.arange(2 * HOP) + 0.5) / (2 * HOP))
    spectra = np.fft.rfft(frames(np.pad(x, (HOP, HOP + -len(x) % HOP)), 2 * HOP) * window)
    power = np.abs(spectra) ** 2
    whole = power[1 : len(x) // HOP]
    total = whole.sum(1)
    heard = total > 1e-9 * total.max()
    quiet = heard & (total < 4 * total[heard].min(initial=np.inf)) & (total < 0.05 * total.max())
    noise = whole[quiet].sum(0) / max(1, quiet.sum())
    gain = np.maximum(1 - noise / (uniform_filter1d(power, 3, axis=0, mode="constant").clip(0) + 1e-18), 0.1)
    pieces = np.fft.irfft(spectra * gain) * window
    return (pieces[:-1, HOP:] + pieces[1:, :HOP]).ravel()[: len(x)]


def energy_and_crossings(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return log(SCALE * frames(np.abs(x)).sum(1)), frames(np.abs(np.diff(np.sign(x))), FRAME - 1).mean(1) / 2


def activity(energy: np.ndarray, crossings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which frames are not silent, and which of those are voiced."""
    decibels, hissing = 20 / np.log(10) * (energy - energy.max()), crossings > 0.22
    sound = (energy > -40) & (decibels > np.where(hissing, -42, -32))
    return sound, sound & ~hissing & (decibels > -25)


def endpoints(sound: np.ndarray, voiced: np.ndarray) -> slice:
    core = np.flatnonzero(voiced if voiced.any() else sound)
    before, after = sound[: core[0]][::-1][:25], sound[core[-1] + 1 :][:25]
    return slice(core[0] - before.cumprod().sum(), core[-1] + 1 + after.cumprod().sum())


def spectrum(x: np.ndarray) -> np.ndarray:
    return np.abs(np.fft.rfft(frames(np.append(x[0], x[1:] - 0.97 * x[:-1])) * (SCALE * np.hamming(FRAME)), 512))


@functools.cache
def _filter_bank() -> np.ndarray:
    mels = np.linspace(*2595 * np.log10(1 + np.array([64, RATE / 2]) / 700), 25)
    edges = np.round(700 * (10 ** (mels / 2595) - 1) * 512 / RATE).astype(int)
    bank = np.zeros((257, 23))
    for k, (left, centre, right) in enumerate(sliding_window_view(edges, 3)):
        bank[left : centre + 1, k] = np.arange(1, centre - left + 2) / (centre - left + 1)
        bank[centre + 1 : right + 1, k] = 1 - np.arange(1, right - centre + 1) / (right - centre + 1)
    return bank


def mel_bands(spectra: np.ndarray) -> np.ndarray:
    return log(spectra @ _filter_bank())


def mfcc(bands: np.ndarray) -> np.ndarray:
    return bands @ np.cos(np.pi * np.outer(np.arange(23) + 0.5, np.arange(13)) / 23)
