"""`aligner`: the frames that the forced aligner listens to."""

from collections.abc import Iterable

import torch
from torch import Tensor

from emotorch import functional as F
from emotorch.features.contours import Column, Contours, streams
from emotorch.features.derived import DEEPEST
from emotorch.features.measured import MELS

_STATIC = ("level", *(f"c{k}" for k in range(1, 13)))
_NAMES = [f"aligner_{name}{order}" for order in ("", "_velocity", "_acceleration") for name in _STATIC]
_FLOOR = -5.0  # nepers below the clip's level: all quieter silences sound alike


@streams(dict.fromkeys(_NAMES, "1"))
def _normalised(c: Contours) -> Iterable[Tensor]:
    """Cepstra and their dynamics, standardised over the clip's own sound, which takes out speaker and channel."""
    bands = (c.stack(MELS) - c["mean_energy"]).clamp(min=DEEPEST).logaddexp(c["mean_energy"].new_tensor(_FLOOR))
    static = F.mfcc(bands.movedim(0, -1)).movedim(-1, 0)
    velocity = F.velocity(static, c["valid"])
    x = torch.cat([static, velocity, F.velocity(velocity, c["valid"])])
    summary = F.Statistics(x, c["sound"])
    return ((x - summary.mean[..., None]) / (summary.std[..., None] + 0.01)).clamp(-6, 6).unbind()


ALIGNER_FRAMES = [Column(name, "1", "aligner", name) for name in _NAMES]
