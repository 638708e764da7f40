"""Formant tracking: three of each frame's LPC poles, chosen by a best path through each voiced run."""

import itertools
import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from emotorch.functional.context import nearby_mean, to_frames
from emotorch.functional.lpc import CEILING_STEP_HZ, autocorrelation, levinson, newton_step, roots
from emotorch.functional.path import FORBIDDEN, best_path
from emotorch.functional.precision import literal, precise

_ORDER = 12
_POLES = 5
_TRIPLES = tuple(itertools.combinations(range(_POLES), 3))
_SKIPPED = tuple(tuple(float(k < t[2] and k not in t) for t in _TRIPLES) for k in range(_POLES))
_TAKEN = tuple(tuple(float(t[slot] == k) for t in _TRIPLES) for k in range(_POLES) for slot in range(3))

# A voice's formants and its ceiling scale with the fifth root of its mean pitch; these hold at 120 Hz.
_CEILING_HZ = 5300.0
_NEUTRAL_HZ = (500.0, 1500.0, 2300.0)
_NEUTRAL_COST = (0.35, 0.7, 1.1)  # for the squared log distance from them
_BROAD_HZ = 1000.0
_BROAD_COST = 0.1  # for a chosen pole's log bandwidth
_SKIP_COST = 1.0  # for the log sharpness of a pole that is passed over
_JUMP_COST = 10.0  # for a formant's log change between frames


class Formants(NamedTuple):
    """(3, B, T) frequencies and bandwidths of F1 to F3 in Hz; 0 where unvoiced."""

    hz: Tensor
    bandwidth_hz: Tensor


def _in_hz(real: Tensor, imag: Tensor, ceiling_hz: Tensor) -> tuple[Tensor, Tensor]:
    scale = ceiling_hz[..., None] / math.pi
    return torch.atan2(imag, real) * scale, (-(real.square() + imag.square() + 1e-6).log() * scale).clamp(min=1)


def _choose(poles: Tensor, ceiling_hz: Tensor, voice: Tensor, voiced: Tensor) -> tuple[Tensor, Tensor]:
    """(B, T, 3) indices of the poles that are formants, and whether each is a resonance at all."""
    hz, width = _in_hz(poles.real.contiguous(), poles.imag.contiguous(), ceiling_hz)
    top = ceiling_hz[..., None] - 50
    hz, order = torch.where(hz > 100, hz, top).minimum(top).topk(_POLES, largest=False)
    resonant = hz < top
    octaves = hz.log()
    broadness = (width.gather(-1, order) / _BROAD_HZ).log().clamp(-1.5, 3).masked_fill(~resonant, 3)

    neutral = literal(hz, _NEUTRAL_HZ).log() + voice.log()[..., None]
    strain = (octaves[..., None] - neutral[..., None, :]).square() * literal(hz, _NEUTRAL_COST)
    cost = (strain + _BROAD_COST * broadness[..., None]).flatten(-2) @ literal(hz, _TAKEN)
    cost = cost + _SKIP_COST * (-broadness).clamp(min=0) @ literal(hz, _SKIPPED)
    rest = FORBIDDEN * voiced[..., None].to(hz.dtype)
    triples = literal(hz, (_TRIPLES[0], *_TRIPLES))
    position = (_JUMP_COST * octaves).gather(-1, triples.flatten().expand(*voiced.shape, -1)).unflatten(-1, (-1, 3))
    chosen = triples[best_path(torch.cat([rest, cost + (FORBIDDEN - rest)], -1), position, 0.0)]
    return order.gather(-1, chosen), resonant.gather(-1, chosen)


@precise
def formants(
    spectra: Tensor, pitch_hz: Tensor, *, ceiling_hz: float | None = None, order: int | None = None
) -> Formants:
    """F1 to F3 of the voiced frames.

    The poles are found and chosen without gradient; one Newton step makes them differentiable.

    Args:
        spectra: (B, T, 257), from `spectrum`.
        pitch_hz: (B, T), 0 where unvoiced.
        ceiling_hz: top of the band that is modelled, to the nearest 50 Hz. None adapts it to the voice.
        order: of the linear prediction. None gives twelve poles, or about two for each kHz of a given ceiling.
    """
    order = order or (_ORDER if ceiling_hz is None else 2 * int(ceiling_hz / 1000 + 0.75))
    voiced, count = pitch_hz > 0, pitch_hz.shape[-1]
    with torch.no_grad():
        voice = (0.2 * nearby_mean((pitch_hz.clamp(60, 400) / 120).log(), voiced.to(spectra.dtype))).exp()
        wanted = _CEILING_HZ * voice if ceiling_hz is None else torch.full_like(voice, ceiling_hz)
        ceilings = (wanted / CEILING_STEP_HZ).round().long() * CEILING_STEP_HZ
        top = to_frames(ceilings, count).to(spectra.dtype)
    coefficients = levinson(autocorrelation(spectra, ceilings, order=order))
    # Where there is nothing to measure, a polynomial stands in whose roots are found at once.
    idle = pad(coefficients.new_full((1,), 0.9**order), (order - 1, 0))
    coefficients = torch.where(voiced[..., None], coefficients, idle)
    with torch.no_grad():
        poles = roots(coefficients)
        index, resonant = _choose(poles, top, to_frames(voice, count), voiced)
        poles = torch.where(resonant, poles.gather(-1, index), -0.5 + 0.01j)
    if coefficients.requires_grad:
        poles = poles - newton_step(coefficients, poles) * resonant
    hz, width = _in_hz(poles.real, poles.imag, top)
    return Formants(hz.movedim(-1, 0) * voiced, width.movedim(-1, 0) * voiced)
