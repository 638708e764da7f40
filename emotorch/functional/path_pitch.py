"""The default pitch tracker: AMDF dips of the low band, joined by a best path."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from emotorch.functional.activity import zero_crossing_rate
from emotorch.functional.context import nearby_max, nearby_mean, sliding_max, to_frames
from emotorch.functional.filters import resample, resample_batch
from emotorch.functional.framing import FRAME, HOP, SAMPLE_RATE, frame_count, frames, length_mask, window, zero_padding
from emotorch.functional.smoothing import velocity
from emotorch.kernels.amdf import BLOCK, NO_DIP, AtLags, deepest_dips, vertex, weighted_differences
from emotorch.kernels.path import FORBIDDEN, best_path
from emotorch.kernels.products import product
from emotorch.runtime.constants import constant
from emotorch.runtime.precision import precise

FLOOR_HZ, CEILING_HZ = 50.0, 800.0

_RATE = 8000
_STEP = HOP // 2 // BLOCK
_LEAD = 6 * BLOCK  # a frame's blocks start this many samples before the frame
_BLOCKS = 15
_CANDIDATES = 5
_RESOLUTION = 0.125  # a short period between two lags may dip no deeper, so deeper dips at its multiples must not win
_INAUDIBLE = -9.0  # nepers below the loudest frame


class Costs(NamedTuple):
    """Of the path search, in units of the normalised AMDF: 0 is a perfect period and 1 is noise."""

    octave: float = 0.01  # for each octave below the frame's best candidate
    subharmonic: float = 0.45  # for a candidate under a higher one, by how far that dips below `good_period`
    good_period: float = 0.25
    below_voice: float = 0.3  # for each octave beyond half an octave below the voice's mean pitch
    above_voice: float = 0.45  # for each octave beyond one octave above it
    jump: float = 1.35  # for each octave between frames
    switch: float = 0.34  # between voiced and unvoiced
    unvoiced: float = 1.31  # at full level; the rest are added to it
    level: float = 0.18  # for each neper relative to the loudest frame
    faint: float = -0.06  # for each neper more than 2.5 below it
    shoulder: float = 0.05  # for each neper relative to the loudest frame within 50 ms
    rise: float = -0.12  # for each neper that the level gains in a frame
    crossings: float = -0.1  # for the zero-crossing rate
    masked: float = -0.35  # for each neper less than `margin` above the noise floor
    margin: float = 2.6
    around: float = -0.5  # for the depth of the neighbouring frames' best dips


COSTS = Costs()


class Pitch(NamedTuple):
    """(B, T) contours: pitch in Hz (0 where unvoiced), periodicity in [0, 1], and a voicing flag."""

    hz: Tensor
    periodicity: Tensor
    voiced: Tensor


def check_pitch_range(floor_hz: float, ceiling_hz: float) -> None:
    """Raises ValueError unless the trackers can search that range."""
    if not 40 <= floor_hz <= ceiling_hz / 1.25 <= 1600 / 1.25:
        raise ValueError(
            f"the pitch range must lie within 40 to 1600 Hz with its ceiling at least 1.25 times its floor, "
            f"got {floor_hz:g} to {ceiling_hz:g} Hz"
        )


def _low_band(hz: Tensor) -> Tensor:
    """Keeps the first few harmonics, leans towards the lowest, and drops rumble."""
    return -torch.expm1(-0.7 * (hz / 50) ** 2) / (1 + (hz / 300) ** 2).sqrt() / (1 + (hz / 1400) ** 8)


@constant
def _windows(lags: int) -> Tensor:
    """(blocks, lags) Hann windows of three periods, from 30 to 60 ms, centred on the pairs' midpoints."""
    lag = torch.arange(lags, dtype=torch.float64)
    centres = (torch.arange(_BLOCKS)[:, None] + 0.5) * BLOCK - _LEAD + lag / 2 - FRAME / 4
    phase = centres / (3 * lag).clamp(0.03 * _RATE, 0.06 * _RATE)
    weights = torch.cos(math.pi * phase).square() * (phase.abs() < 0.5)
    return weights / (weights.sum(0) * BLOCK)


@constant
def _lag_bias(lags: int, ceiling_hz: float) -> Tensor:
    """Ranks a period above its multiples, which dip as deeply."""
    lag = torch.arange(lags, dtype=torch.float64)
    return torch.where(lag >= int(_RATE / ceiling_hz), 0.06 * lag.log2(), NO_DIP)


def _choose(octaves: Tensor, depth: Tensor, level: Tensor, crossings: Tensor, mask: Tensor, costs: Costs) -> Tensor:
    """(B, T) 0 for unvoiced, or 1 + the index of the chosen candidate, whose log2 pitch is `octaves`."""
    confidence = (0.5 - depth[..., 0]).clamp(min=0) * level.exp() * mask
    distance = octaves - to_frames(nearby_mean(octaves[..., 0], confidence), mask.shape[-1])[..., None]
    below_best = octaves[..., :1] - octaves
    voiced = (
        depth
        + costs.octave * below_best
        + costs.subharmonic * (costs.good_period - depth[..., :1]).clamp(min=0) * below_best.clamp(0, 1)
        + costs.below_voice * (-distance - 0.5).clamp(min=0)
        + costs.above_voice * (distance - 1).clamp(0, 1)
        + FORBIDDEN * (level <= _INAUDIBLE)[..., None]
    )
    floor = (-nearby_max(-level, level > _INAUDIBLE)).clamp(max=-3)
    best = depth[..., 0].clamp(max=1).masked_fill(~mask, 1)
    unvoiced = (
        costs.unvoiced
        + costs.level * level
        + costs.faint * (-level - 2.5).clamp(min=0)
        + costs.shoulder * (level - sliding_max(level, 5))
        + costs.rise * velocity(level, mask).clamp(-1, 1)
        + costs.crossings * crossings
        + costs.masked * (costs.margin + floor - level).clamp(min=0)
        + costs.around * (pad(best, (1, -1), value=1) + pad(best, (-1, 1), value=1) - 1)
    )
    position = pad(costs.jump * octaves, (1, 0))[..., None]
    return best_path(torch.cat([unvoiced[..., None], voiced], -1), position, costs.switch)


@precise
def track(waveform: Tensor, lengths: Tensor, crossings: Tensor, *, floor_hz: float, ceiling_hz: float) -> Pitch:
    """`pitch` of a batch at 16 kHz, with zeros for padding, whose `zero_crossing_rate` is at hand."""
    count, lags = frame_count(waveform.shape[-1]), math.ceil(_RATE / floor_hz) + 2
    mask = length_mask(frame_count(lengths), count)
    band = resample(waveform, sample_rate=SAMPLE_RATE, target_rate=_RATE, response=_low_band)
    band = zero_padding(band, (lengths + 1) // 2)
    weights = _windows(band, lags)
    padded = pad(band, (_LEAD, _BLOCKS * BLOCK + lags))
    size = padded.abs()

    with torch.no_grad():
        amdf = weighted_differences(padded, weights, _STEP, count)
        lag, depth = deepest_dips(amdf, _lag_bias(band, lags, ceiling_hz), _CANDIDATES, _RESOLUTION)
        level = frames(size[:, _LEAD:], size=FRAME // 2, hop=HOP // 2)[:, :count]
        level = product(level, window(band, "hann", FRAME // 2)[:, None])[..., 0]
        level = (level * mask / nearby_max(level, mask).clamp(min=1e-20)).log().clamp(min=_INAUDIBLE)
        state = _choose((_RATE / lag).log2(), depth, level, crossings, mask, COSTS)
        chosen = lag.gather(-1, (state[..., None] - 1).clamp(min=0)).round().long().clamp(max=lags - 2)

    blocks = size[:, : ((count - 1) * _STEP + _BLOCKS) * BLOCK].unflatten(1, (-1, BLOCK)).sum(-1)
    scale = (blocks.unfold(1, _BLOCKS, _STEP) * weights[:, 0]).sum(-1, keepdim=True).clamp(min=1e-15)
    three = AtLags.apply(padded, amdf, weights, _STEP, chosen + torch.arange(-1, 2, device=band.device))
    offset, lowest = vertex(*(three / scale).square().unbind(-1))
    voiced = state > 0
    hz = (_RATE / (chosen[..., 0] + offset).clamp(min=1)).clamp(floor_hz, ceiling_hz)
    periodicity = (1 - lowest / 2).clamp(0, 1) * ((level > _INAUDIBLE) & (depth[..., 0] < NO_DIP))
    return Pitch(hz * voiced, periodicity, voiced)


@precise
def pitch(
    waveform: Tensor,
    lengths: Tensor | None = None,
    *,
    sample_rate: int,
    floor_hz: float = FLOOR_HZ,
    ceiling_hz: float = CEILING_HZ,
) -> Pitch:
    """Tracks the fundamental frequency on the 10 ms frame grid.

    Voicing and the lag are decided without gradient. Pitch and periodicity come from a parabola through
    the AMDF at that lag and its two neighbours, and are differentiable.

    Args:
        waveform: (B, N) without offset, at least 25 ms long.
        lengths: (B,) samples.
    """
    check_pitch_range(floor_hz, ceiling_hz)
    waveform, lengths = resample_batch(waveform, lengths, sample_rate=sample_rate)
    return track(waveform, lengths, zero_crossing_rate(waveform), floor_hz=floor_hz, ceiling_hz=ceiling_hz)
