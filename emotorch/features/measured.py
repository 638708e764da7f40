"""The streams that are read off the signal."""

from collections.abc import Iterable

import torch
from torch import Tensor

from emotorch import functional as F
from emotorch.features.contours import Contours, streams
from emotorch.functional.mel import BANDS
from emotorch.functional.spectral import levels_at, spectral_shape

FORMANTS = ("f1_hz", "f2_hz", "f3_hz")
BANDWIDTHS = ("b1_hz", "b2_hz", "b3_hz")
MELS = tuple(f"mel{k}" for k in range(1, BANDS + 1))
BAND_ENERGIES = ("band1", "band2", "band3", "band4")
MFCCS = tuple(f"mfcc{k}" for k in range(1, 13))
BALANCES = tuple(f"balance{hz}_db" for hz in (1000, 500, 2000, 4000, 250))
HARMONICS = ("h1_h2_db", "h2_h4_db", "harmonic_depth_db")


@streams({"valid": "flag"}, measured=True)
def _valid(c: Contours) -> Iterable[Tensor]:
    return [c.signal.valid]


@streams({"log_energy": "ln", "zero_crossing_rate": "share", "sound": "flag"}, measured=True)
def _activity(c: Contours) -> Iterable[Tensor]:
    return c.signal.energy, c.signal.crossings, c.signal.activity != F.SILENT


@streams({"pitch_hz": "Hz", "periodicity": "share", "voiced": "flag", "raw_pitch_hz": "Hz"}, measured=True)
def _pitch(c: Contours) -> Iterable[Tensor]:
    return *c.signal.pitch, c.signal.raw_pitch.hz


@streams(dict.fromkeys(FORMANTS + BANDWIDTHS, "Hz"), measured=True)
def _formants(c: Contours) -> Iterable[Tensor]:
    return *c.signal.formants.hz, *c.signal.formants.bandwidth_hz


@streams(dict.fromkeys(MELS, "ln"), measured=True)
def _mels(c: Contours) -> Iterable[Tensor]:
    return c.signal.bands.movedim(-1, 0).contiguous().unbind()


@streams(dict.fromkeys((*BAND_ENERGIES, "mfcc0", *MFCCS), "ln"), measured=True)
def _cepstra(c: Contours) -> Iterable[Tensor]:
    return torch.cat([F.band_energies(c.signal.bands), F.mfcc(c.signal.bands)], -1).movedim(-1, 0).contiguous().unbind()


@streams({"centroid_hz": "Hz", "spread_hz": "Hz", "peakiness_db": "dB", **dict.fromkeys(BALANCES, "dB")}, measured=True)
def _shape(c: Contours) -> Iterable[Tensor]:
    return spectral_shape(c.signal.spectra).unbind()


@streams(dict.fromkeys(HARMONICS, "dB"), measured=True)
def _harmonics(c: Contours) -> Iterable[Tensor]:
    multiples = torch.arange(2, 12, device=c["voiced"].device)[:, None, None] / 2
    levels = levels_at(c.signal.spectra, multiples * c["pitch_hz"]) * c["voiced"]
    return levels[0] - levels[2], levels[2] - levels[6], (levels[::2] - levels[1::2]).mean(0)
