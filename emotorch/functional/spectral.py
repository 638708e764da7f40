"""Descriptions of a magnitude spectrum's shape, none of which depends on gain."""

import torch
from torch import Tensor

from emotorch.functional.activity import DB_PER_NEPER
from emotorch.functional.framing import SAMPLE_RATE
from emotorch.functional.mel import floored_log
from emotorch.functional.precision import constant, precise

_BALANCES_HZ = ((50, 1000, 5000), (50, 500, 1500), (50, 2000, 5000), (50, 4000, 7500), (50, 250, 650))
_TOP_HZ = 7500  # what lies higher depends on the resampler that a file went through


@constant
def _shape_weights(bins: int) -> Tensor:
    hz = torch.linspace(0, SAMPLE_RATE / 2, bins, dtype=torch.float64)
    moments = [(hz / 1000) ** power * (hz < _TOP_HZ) for power in range(3)]
    below = [(hz >= low) & (hz < split) for low, split, _ in _BALANCES_HZ]
    above = [(hz >= split) & (hz < high) for _, split, high in _BALANCES_HZ]
    return torch.stack(moments + below + above)


@precise
def spectral_shape(spectra: Tensor) -> Tensor:
    """(8, B, T) from (B, T, bins): centroid and spread in Hz, peakiness in dB, and five balances in dB.

    A balance is the power above 1000, 500, 2000, 4000 or 250 Hz over that below. Peakiness is the power
    over that of a flat spectrum with the same mean magnitude.
    """
    sums = (spectra.square() @ _shape_weights(spectra, spectra.shape[-1]).T).movedim(-1, 0).contiguous() + 1e-12
    centroid = sums[1] / sums[0]
    spread = (sums[2] / sums[0] - centroid.square()).clamp(min=1e-6).sqrt()
    decibels = sums.log() * (DB_PER_NEPER / 2)
    peakiness = decibels[0] - DB_PER_NEPER * (spectra.sum(-1) / spectra.shape[-1] ** 0.5 + 1e-6).log()
    below, above = decibels[3:].chunk(2)
    return torch.cat([torch.stack([1000 * centroid, 1000 * spread, peakiness]), above - below])


@precise
def levels_at(spectra: Tensor, hz: Tensor) -> Tensor:
    """(K, B, T) decibels of (B, T, bins) spectra at (K, B, T) frequencies, interpolated between bins."""
    bins = spectra.shape[-1]
    place = (hz.movedim(0, -1) * (2 * (bins - 1) / SAMPLE_RATE)).clamp(0, bins - 2)
    low, high = spectra.gather(-1, torch.cat([place, place + 1], -1).long()).chunk(2, -1)
    return DB_PER_NEPER * floored_log(low.lerp(high, place.frac())).movedim(-1, 0)
