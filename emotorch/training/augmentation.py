"""Damaged copies of training clips, made on the device: another voice, room, microphone, background and line."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy.fft import next_fast_len
from scipy.signal import fftconvolve
from torch import Tensor
from torch.nn.functional import pad

from emotorch.data.synthetic import EMOTIONS, sentence
from emotorch.features.segments import Segments
from emotorch.functional.filters import resample
from emotorch.functional.framing import SAMPLE_RATE, zero_padding
from emotorch.runtime.constants import constant
from emotorch.training import acoustics

VERSION = 2  # raise it with any change to what a seed gives, since copies are cached

_SPEEDS = (0.9, 0.95, 1.0, 1.05, 1.1)  # each scales tempo, pitch and formants alike
_ROOM_CHANCE, _TELEPHONE_CHANCE, _MU_LAW_CHANCE, _NOISE_CHANCE = 0.35, 0.25, 0.7, 0.8
_EQUALISER_DB = 3.0  # deviation of its gains
_NOISE_DB = (8.0, 32.0)  # under the clip's power
_GAIN_DB = 6.0
_NOISE_SAMPLES = 6 * SAMPLE_RATE
_MU, _CODES = 255, 127
_NARROW_RATE = 8000


def _babble(rng: np.random.Generator, size: int) -> np.ndarray:
    voices = [sentence(rng, EMOTIONS["neutral"], pitch_hz=rng.uniform(90, 250))[0] for _ in range(6)]
    return acoustics.unit_power(np.sum([np.resize(x, size) for x in voices], 0))


_NOISES = (acoustics.coloured_noise,) * 14 + (acoustics.hum,) * 18 + (acoustics.clatter,) * 20 + (_babble,) * 6


@functools.cache
def _noise_samples() -> np.ndarray:
    rng = np.random.default_rng(0)
    return np.concatenate([make(rng, _NOISE_SAMPLES).astype(np.float32) for make in _NOISES])


@constant
def _noises() -> Tensor:
    return torch.from_numpy(_noise_samples())


class _Place(NamedTuple):
    """What one clip goes through.

    Attributes:
        response: taps of its room and microphone.
        noise, noise_start, noise_gain: which of `_NOISES` is added, from which sample on, and how loud.
        line: taps of its telephone line, if it has one.
    """

    speed: float
    response: np.ndarray
    noise: int
    noise_start: int
    noise_gain: float
    line: np.ndarray | None
    mu_law: bool
    gain: float

    @staticmethod
    def drawn(seed: int) -> "_Place":
        rng = np.random.default_rng(seed)
        speed, response = rng.choice(_SPEEDS), acoustics.equaliser(rng, _EQUALISER_DB)
        return _Place(
            speed=float(speed),
            response=fftconvolve(response, acoustics.room(rng)) if rng.random() < _ROOM_CHANCE else response,
            noise=int(rng.integers(len(_NOISES))),
            noise_start=int(rng.integers(_NOISE_SAMPLES)),
            noise_gain=10 ** (-rng.uniform(*_NOISE_DB) / 20) * (rng.random() < _NOISE_CHANCE),
            line=acoustics.telephone_band(rng) if rng.random() < _TELEPHONE_CHANCE else None,
            mu_law=rng.random() < _MU_LAW_CHANCE,
            gain=10 ** (rng.uniform(-_GAIN_DB, _GAIN_DB) / 20),
        )


def _column(like: Tensor, values: Sequence[float]) -> Tensor:
    return torch.tensor(values, device=like.device)[:, None]


def _at_speeds(x: Tensor, lengths: Tensor, speeds: Sequence[float]) -> tuple[Tensor, Tensor]:
    rates = [round(speed * SAMPLE_RATE) for speed in speeds]
    lengths = lengths * SAMPLE_RATE // torch.tensor(rates)
    result = x.new_zeros(len(x), int(lengths.max()))
    for rate in set(rates):
        rows = [row for row, own in enumerate(rates) if own == rate]
        played = resample(x[rows], sample_rate=rate, target_rate=SAMPLE_RATE)
        result[rows] = pad(played, (0, result.shape[1] - played.shape[1]))
    return result, lengths


def _filtered(x: Tensor, taps: Sequence[np.ndarray]) -> Tensor:
    """Each row of (B, N) through its own filter, whose delay is taken out."""
    longest = max(map(len, taps))
    filters = torch.from_numpy(np.stack([np.pad(own, (0, longest - len(own))) for own in taps])).to(x)
    size = next_fast_len(x.shape[1] + longest, real=True)
    result = torch.fft.irfft(torch.fft.rfft(x, size) * torch.fft.rfft(filters, size), size)
    return result[:, acoustics.DELAY : acoustics.DELAY + x.shape[1]]


def _with_noise(x: Tensor, lengths: Tensor, places: Sequence[_Place]) -> Tensor:
    level = (x.square().sum(-1) / lengths).sqrt()[:, None] * _column(x, [place.noise_gain for place in places])
    within = _column(x, [place.noise_start for place in places]) + torch.arange(x.shape[1], device=x.device)
    index = _column(x, [place.noise * _NOISE_SAMPLES for place in places]) + within % _NOISE_SAMPLES
    return x.addcmul(level.to(x.dtype), _noises(x).take(index))


def _telephoned(x: Tensor, lengths: Tensor, lines: Sequence[np.ndarray], mu_law: Sequence[bool]) -> Tensor:
    """At 8 kHz, where some rows are rounded to eight bits of mu-law, and back."""
    narrow = resample(zero_padding(_filtered(x, lines), lengths), sample_rate=SAMPLE_RATE, target_rate=_NARROW_RATE)
    narrow = zero_padding(narrow, lengths // 2)
    peak, span = narrow.abs().amax(-1, keepdim=True).clamp(min=1e-12), math.log1p(_MU)
    codes = ((_MU * narrow.abs() / peak).log1p() * (_CODES / span)).round()
    rounded = narrow.sign() * peak / _MU * (codes * (span / _CODES)).expm1()
    narrow = torch.where(_column(x, mu_law), rounded, narrow)
    return zero_padding(resample(narrow, sample_rate=_NARROW_RATE, target_rate=SAMPLE_RATE)[:, : x.shape[1]], lengths)


@dataclass(frozen=True)
class Damage:
    """One random copy of each clip. It follows from the seed of the clip's row alone, whatever its batch."""

    seeds: Mapping[int, int]

    def __post_init__(self) -> None:
        _noise_samples()  # once, for the workers to inherit

    def apply(self, waveforms: Tensor, lengths: Tensor, rows: Sequence[int]) -> tuple[Tensor, Tensor]:
        """Changes a (B, N) batch at 16 kHz, and its (B,) lengths on the CPU."""
        places, sizes = [_Place.drawn(self.seeds[row]) for row in rows], lengths.to(waveforms.device)
        x = zero_padding(waveforms, sizes)
        x = zero_padding(x - (x.sum(-1) / sizes)[:, None], sizes)
        x, lengths = _at_speeds(x, lengths, [place.speed for place in places])
        sizes = lengths.to(x.device)
        x = zero_padding(_filtered(zero_padding(x, sizes), [place.response for place in places]), sizes)
        x = zero_padding(_with_noise(x, sizes, places), sizes)
        if lines := {n: place.line for n, place in enumerate(places) if place.line is not None}:
            calls = list(lines)
            x[calls] = _telephoned(x[calls], sizes[calls], list(lines.values()), [places[n].mu_law for n in calls])
        return x * _column(x, [place.gain for place in places]).to(x.dtype), lengths

    def frames(self, frames: slice, *, row: int, origin: int) -> slice:
        """Where a chunk's frames lie after the change. `origin` is its first frame in the clip, so none slips."""
        speed = _Place.drawn(self.seeds[row]).speed
        start, stop = (n and round((origin + n) / speed) - round(origin / speed) for n in (frames.start, frames.stop))
        return slice(start, stop)

    def retime(self, segments: Segments, *, row: int) -> Segments:
        return segments._replace(times=segments.times / _Place.drawn(self.seeds[row]).speed)
