"""The streams that follow from the measured ones: regions, relative levels, filled contours and dynamics."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn.functional import pad

from emotorch import functional as F
from emotorch.features.contours import Contours, streams
from emotorch.features.measured import BAND_ENERGIES, FORMANTS, MELS, MFCCS
from emotorch.functional.context import nearby_mean, to_frames
from emotorch.functional.mel import BAND_SIZES
from emotorch.functional.precision import literal
from emotorch.functional.runs import first_run, last_run
from emotorch.functional.smoothing import norm

BAND_LEVELS = tuple(f"{band}_level" for band in BAND_ENERGIES)
FILLED = tuple(f"filled_{name}" for name in ("pitch_hz", *FORMANTS))
ABOVE_PITCH = tuple(f"{name[:2]}_above_pitch_hz" for name in FORMANTS)

DEEPEST = -9.0  # nepers below the clip's level, where digital silence is put
_LOW_MELS = 8  # they end near 1 kHz


@streams({"speech": "flag"})
def _speech(c: Contours) -> Iterable[Tensor]:
    return [F.endpoints(c["sound"], c["voiced"])]


@streams({"first_voiced": "flag", "last_voiced": "flag"})
def _voiced_ends(c: Contours) -> Iterable[Tensor]:
    return first_run(c["voiced"]), last_run(c["voiced"])


@streams({"mean_energy": "ln", "reference": "ln", "energy_level": "ln"})
def _level(c: Contours) -> Iterable[Tensor]:
    energy = c["log_energy"]
    # Frames count by their amplitude, so that it hardly matters which faint ones pass for sound.
    weight = (energy.clamp(max=40) - 10).exp() * c["sound"]
    mean = to_frames(nearby_mean(energy, weight), energy.shape[-1])
    reference = mean * c.settings.relative_level
    return mean, reference, energy.maximum(mean + DEEPEST) - reference


@streams(dict.fromkeys(BAND_LEVELS, "ln"))
def _band_levels(c: Contours) -> Iterable[Tensor]:
    sizes = literal(c["reference"], BAND_SIZES)[:, None, None]
    return (c.stack(BAND_ENERGIES).maximum(sizes * (c["mean_energy"] + DEEPEST)) - sizes * c["reference"]).unbind()


@streams({"low_band_level": "ln", "high_band_level": "ln"})
def _low_and_high(c: Contours) -> Iterable[Tensor]:
    levels = (c.stack(MELS) - c["mean_energy"]).clamp(DEEPEST, -DEEPEST).exp()
    return levels[:_LOW_MELS].sum(0).log(), levels[_LOW_MELS:].sum(0).log()


@streams({"pitch_velocity": "Hz/frame", "pitch_acceleration": "Hz/frame²"})
def _pitch_dynamics(c: Contours) -> Iterable[Tensor]:
    return F.velocity(c["pitch_hz"], c["voiced"]), F.acceleration(c["pitch_hz"], c["voiced"])


@streams({"spectral_change": "ln/frame", "spectral_acceleration": "ln/frame²", "mfcc_distance": "ln"})
def _spectral_dynamics(c: Contours) -> Iterable[Tensor]:
    cepstra = c.stack(MFCCS)
    change = F.spectral_change(cepstra, c["valid"])
    return change, F.velocity(change, c["valid"]), pad(norm(cepstra.diff()), (1, 0))


@streams(
    dict.fromkeys(FILLED + ABOVE_PITCH, "Hz")
    | {"filled_pitch_velocity": "Hz/frame", "filled_pitch_acceleration": "Hz/frame²"}
)
def _filled(c: Contours) -> Iterable[Tensor]:
    filled = F.interpolate(c.stack(("pitch_hz", *FORMANTS)), c["voiced"])
    above = filled[1:] - F.Statistics(filled[0], c["speech"]).mean[:, None]
    velocity = F.velocity(filled[0], c["speech"])
    return *filled, *above, velocity, F.velocity(velocity, c["speech"])


@streams({"mean_mfcc_distance": "ln", "frames_per_mfcc_distance": "frames/ln"})
def _duration(c: Contours) -> Iterable[Tensor]:
    """One value a clip."""
    distance = F.Statistics(c["mfcc_distance"], c["speech"] & pad(c["speech"], (1, -1))).mean
    return distance, c["speech"].sum(-1) / torch.clamp(distance, min=0.1)
