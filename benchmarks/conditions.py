"""The conditions that pitch and recognition are tested in. None shares code or recordings with any training."""

import functools
import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from scipy.signal import butter, fftconvolve, resample_poly, sosfilt, sosfiltfilt

from benchmarks import common

RATE = 16000


def read(path: Path) -> np.ndarray:
    """(N,) mono samples at 16 kHz."""
    x, rate = soundfile.read(path, always_2d=True)
    return x[:, 0] if rate == RATE else resample_poly(x[:, 0], RATE, rate)


def everyday_sounds(data: Path, *, held_out: bool) -> pd.DataFrame:
    """Every other source recording of each category of ESC-10, with the columns `path`, `category` and `human`."""
    table = pd.read_csv(common.corpus(data, "sounds") / "manifest.csv")
    table["path"] = [data / "sounds" / file for file in table.file]
    table["human"] = table.category.str.contains("baby|sneez")
    return table[(table.groupby("category").recording.rank(method="dense") % 2 == 0) == held_out]


def _room(rng: np.random.Generator) -> np.ndarray:
    """The impulse response of an office by the image method: 0.5 s by Eyring's formula, 1 m from the speaker."""
    size = rng.uniform([4, 3, 2.5], [7, 5, 3.2])
    source, angle = size / 2 + rng.uniform(-0.3, 0.3, 3), rng.uniform(0, 2 * np.pi)
    microphone = source + np.array([np.cos(angle), np.sin(angle), 0])
    surface = 2 * sum(a * b for a, b in itertools.combinations(size, 2))
    reflected = np.exp(-0.161 * size.prod() / surface / 0.5 / 2)
    orders = np.arange(-25, 26)
    x, y, z = (
        (orders * s + np.where(orders % 2, s - at, at) - to) for s, at, to in zip(size, source, microphone, strict=True)
    )
    metres = np.sqrt(x[:, None, None] ** 2 + y[:, None] ** 2 + z**2)
    bounces = np.abs(orders)[:, None, None] + np.abs(orders)[:, None] + np.abs(orders)
    delays = np.round((metres - 1) / 343 * RATE).astype(int)
    response = np.bincount(delays.ravel(), (reflected**bounces / metres).ravel())[: RATE // 2]
    return sosfilt(butter(2, 80, "high", fs=RATE, output="sos"), response)  # images pile up at 0 Hz


class Conditions:
    """Each method damages (N,) samples at 16 kHz. Levels are in dB under the clean clip's power."""

    def __init__(self, data: Path, seed: int = 0) -> None:
        self.data, self.rng = data, np.random.default_rng(seed)

    def _added(self, x: np.ndarray, noise: np.ndarray, under_db: float) -> np.ndarray:
        return x + noise * x.std() / noise.std() / 10 ** (under_db / 20)

    def _looped(self, noise: np.ndarray, size: int) -> np.ndarray:
        return noise.take(self.rng.integers(len(noise)) + np.arange(size), mode="wrap")

    @functools.cached_property
    def _sounds(self) -> list[np.ndarray]:
        return [np.trim_zeros(read(path).round(4)) for path in everyday_sounds(self.data, held_out=True).path]

    @functools.cached_property
    def _talk(self) -> np.ndarray:
        clips = [read(path) for path in sorted(common.corpus(self.data, "nemo").rglob("*.opus"))[::6]]
        return np.concatenate([x / x.std() for x in clips])

    @functools.cached_property
    def _rooms(self) -> list[np.ndarray]:
        return [_room(self.rng) for _ in range(8)]

    def clean(self, x: np.ndarray) -> np.ndarray:
        return x

    def white_noise(self, x: np.ndarray, under_db: float = 0) -> np.ndarray:
        return self._added(x, self.rng.normal(size=len(x)), under_db)

    def everyday_sounds(self, x: np.ndarray, under_db: float = 5) -> np.ndarray:
        """Another sound every five seconds."""
        chosen = self.rng.integers(len(self._sounds), size=len(x) // (5 * RATE) + 1)
        noise = np.concatenate([self._looped(self._sounds[n] / self._sounds[n].std(), 5 * RATE) for n in chosen])
        return self._added(x, noise[: len(x)], under_db)

    def babble(self, x: np.ndarray, under_db: float = 10) -> np.ndarray:
        """Eight streams of nEMO."""
        return self._added(x, sum(self._looped(self._talk, len(x)) for _ in range(8)), under_db)

    def hum(self, x: np.ndarray, under_db: float = 15) -> np.ndarray:
        phase = 2 * np.pi * self.rng.choice([50, 60]) * np.arange(len(x)) / RATE
        return self._added(x, sum(np.sin(k * phase + self.rng.uniform(0, 7)) / k for k in range(1, 9)), under_db)

    def room(self, x: np.ndarray) -> np.ndarray:
        return fftconvolve(x, self._rooms[self.rng.integers(len(self._rooms))])[: len(x)]

    def telephone(self, x: np.ndarray) -> np.ndarray:
        """300 to 3400 Hz, at 8 kHz, in eight bits of mu-law."""
        narrow = resample_poly(sosfiltfilt(butter(4, [300, 3400], "band", fs=RATE, output="sos"), x), 1, 2)
        peak = np.abs(narrow).max()
        codes = np.round(127 * np.log1p(255 * np.abs(narrow) / peak) / np.log(256))
        return resample_poly(np.sign(narrow) * peak * (256 ** (codes / 127) - 1) / 255, 2, 1)[: len(x)]

    def knock(self, x: np.ndarray) -> np.ndarray:
        """A thud of 50 ms at a random time, whose peak is 20 dB over the clip's."""
        thud = sosfilt(butter(1, 1000, fs=RATE, output="sos"), self.rng.normal(size=800)) * np.exp(
            -np.arange(800) / 200
        )
        start = self.rng.integers(len(x) - len(thud))
        return x + np.pad(thud, (start, len(x) - len(thud) - start)) * 10 * np.abs(x).max() / np.abs(thud).max()

    def beep(self, x: np.ndarray) -> np.ndarray:
        """A tone of 0.3 s before the clip, from 400 to 1000 Hz, and from 40 dB under its peak up to the peak."""
        tone = np.sin(2 * np.pi * self.rng.uniform(400, 1000) * np.arange(3 * RATE // 10) / RATE)
        return np.concatenate([tone * np.abs(x).max() * 10 ** -self.rng.uniform(0, 2), np.zeros(RATE // 10), x])

    def two_microphones(self, x: np.ndarray) -> np.ndarray:
        """(N, 2): the second channel is 0.5 ms late."""
        return np.stack([x, np.roll(x, RATE // 2000)], 1)
