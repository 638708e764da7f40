"""The recordings that may train a shipped network, and the damage that is done to them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy.signal import oaconvolve

from benchmarks.conditions import everyday_sounds, read
from emotorch import functional as F
from emotorch.functional.framing import SAMPLE_RATE
from emotorch.training import acoustics
from emotorch.training.acoustics import DELAY, log_uniform, unit_power

Clips = list[np.ndarray]

_LIKE_A_VOICE = "dog|rooster|chainsaw"  # these are heard twice as often as the other sounds


class Recordings(NamedTuple):
    """Clips at 16 kHz and unit power. The cries and the other sounds are the half that the benchmark does not use."""

    emodb: Clips
    crema: Clips
    cries: Clips
    sounds: Clips

    @staticmethod
    def of(data: Path) -> "Recordings":
        sounds, crema = everyday_sounds(data, held_out=False), pd.read_csv(data / "crema-d/manifest.csv").file[::5]
        paths = (
            sorted((data / "emodb/wav").glob("*.wav")),
            [data / "crema-d" / file for file in crema],
            sounds.path[sounds.human & sounds.category.str.contains("baby")],
            [*sounds.path[~sounds.human], *sounds.path[sounds.category.str.contains(_LIKE_A_VOICE)]],
        )
        return Recordings(*([unit_power(read(path)).astype(np.float32) for path in own] for own in paths))


def pick(rng: np.random.Generator, clips: Clips, most_speed: float) -> np.ndarray:
    """One of the clips, played faster or slower by up to that factor."""
    rate = 400 * round(log_uniform(rng, 1 / most_speed, most_speed) * SAMPLE_RATE / 400)
    clip = torch.from_numpy(clips[rng.integers(len(clips))])
    return F.resample(clip[None], sample_rate=rate, target_rate=SAMPLE_RATE)[0].numpy()


def looped(rng: np.random.Generator, x: np.ndarray, size: int) -> np.ndarray:
    return x.take(rng.integers(len(x)) + np.arange(size), mode="wrap")


def gain(rng: np.random.Generator, low_db: float, high_db: float) -> float:
    return 10 ** (rng.uniform(low_db, high_db) / 20)


def filtered(x: np.ndarray, taps: np.ndarray, delay: int = DELAY) -> np.ndarray:
    return oaconvolve(x.astype(np.float32), taps.astype(np.float32))[delay : delay + len(x)]


def babble(rng: np.random.Generator, recordings: Recordings, size: int) -> np.ndarray:
    clips = recordings.emodb if rng.random() < 0.6 else recordings.crema
    return unit_power(sum(looped(rng, clips[n], size) for n in rng.integers(len(clips), size=rng.integers(4, 13))))


def everyday_sound(rng: np.random.Generator, recordings: Recordings, size: int) -> np.ndarray:
    return looped(rng, pick(rng, recordings.sounds, 1.6), size)


def through_a_line(rng: np.random.Generator, x: np.ndarray) -> np.ndarray:
    """Another microphone, and now and then a telephone or an overdriven input."""
    if rng.random() < 0.5:
        x = filtered(x, acoustics.equaliser(rng, rng.uniform(0, 6)))
    if rng.random() < 0.22:
        x = filtered(x, acoustics.telephone_band(rng))
    if rng.random() < 0.04:
        x = x.clip(*np.array([-1, 1]) * np.abs(x).max() * rng.uniform(0.15, 0.7))
    if rng.random() < 0.5:
        step = np.abs(x).max() * gain(rng, -90, -50) + 1e-12
        x = np.round(x / step) * step
    return x


def damaged(rng: np.random.Generator, x: np.ndarray, recordings: Recordings, *, talk: bool = True) -> np.ndarray:
    """A foreground whose loudest turn has unit power, in a random place. With `talk`, it may get babble too."""
    size = len(x)
    if rng.random() < 0.25:
        x = filtered(x, acoustics.room(rng), delay=0)
    noises = [
        (0.2, lambda: acoustics.coloured_noise(rng, size) * gain(rng, -14, 4)),
        (0.45, lambda: acoustics.coloured_noise(rng, size) * gain(rng, -60, -14)),
        (0.14, lambda: acoustics.hum(rng, size) * gain(rng, -40, -8)),
        (0.05, lambda: acoustics.clatter(rng, size) * gain(rng, -25, 0)),
        (0.17, lambda: everyday_sound(rng, recordings, size) * gain(rng, -22, -2)),
        (0.15 * talk, lambda: babble(rng, recordings, size) * gain(rng, -24, -7)),
    ]
    x = x + sum(noise() for chance, noise in noises if rng.random() < chance)
    if rng.random() < 0.12:
        start = rng.integers(size)
        knock = acoustics.knock(rng)[: size - start]
        x[start : start + len(knock)] += knock * gain(rng, 10, 55)
    return through_a_line(rng, x)
