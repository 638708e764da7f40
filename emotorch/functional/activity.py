"""Energy, zero crossings, and what follows from them: silent, unvoiced and voiced frames, and endpoints."""

import math

import torch
from torch import Tensor

from emotorch.functional.context import nearby_max
from emotorch.functional.framing import FRAME, HOP, frames
from emotorch.functional.mel import FULL_SCALE, floored_log
from emotorch.functional.runs import frame_index, next_true, previous_true, span
from emotorch.runtime.precision import precise

SILENT, UNVOICED, VOICED = 0, 1, 2
DB_PER_NEPER = 20 / math.log(10)

_BLOCK = math.gcd(FRAME, HOP)
_AUDIBLE = -40.0  # log energy; anything lower is digital silence
_VOICED_DB, _SOUND_DB, _FRICATIVE_DB = -25.0, -32.0, -42.0  # relative to the loudest frame
_VOICED_CROSSINGS = 0.22
_EDGE_FRAMES = 25  # how far consonants may reach beyond the outermost voiced frames


def _block_sums(x: Tensor) -> Tensor:
    return x[..., : x.shape[-1] // _BLOCK * _BLOCK].unflatten(-1, (-1, _BLOCK)).sum(-1)


@precise
def log_energy(waveform: Tensor) -> Tensor:
    """(B, T) natural logarithm of each frame's sum of absolute samples, on the 16-bit scale."""
    return floored_log(
        frames(_block_sums(waveform.abs()), size=FRAME // _BLOCK, hop=HOP // _BLOCK).sum(-1) * FULL_SCALE
    )


@precise
def zero_crossing_rate(waveform: Tensor) -> Tensor:
    """(B, T) share of a frame's neighbouring samples that differ in sign. No gradient flows."""
    return frames(waveform.detach().sign().diff().abs_(), size=FRAME - 1).sum(-1) / (2 * (FRAME - 1))


@torch.no_grad()
def classify_frames(energy: Tensor, crossings: Tensor, mask: Tensor) -> Tensor:
    """(B, T) SILENT, UNVOICED or VOICED, from `log_energy` and `zero_crossing_rate` on the frames in `mask`."""
    level_db = (energy - nearby_max(energy, mask)) * DB_PER_NEPER
    hissing = crossings > _VOICED_CROSSINGS
    sound = mask & (energy > _AUDIBLE) & ((level_db > _SOUND_DB) | (hissing & (level_db > _FRICATIVE_DB)))
    return sound.long() + (sound & ~hissing & (level_db > _VOICED_DB))


def endpoints(sound: Tensor, voiced: Tensor) -> Tensor:
    """(B, T) True from the start of speech to its end.

    Speech runs from the first voiced frame to the last, and on through up to 250 ms of adjoining
    sound. Where nothing is voiced, as in a whisper, it runs from the first sound to the last.
    """
    core = span(torch.where(voiced.any(-1, keepdim=True), voiced, sound))
    quiet, now = ~(sound | core), frame_index(core)
    before, after = previous_true(core), next_true(core)
    trailing = (before > previous_true(quiet)) & (now - before <= _EDGE_FRAMES)
    leading = (after < next_true(quiet)) & (after - now <= _EDGE_FRAMES)
    return leading | trailing
