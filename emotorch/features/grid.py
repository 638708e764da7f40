"""Contours on a caller's frame grid."""

import torch
from torch import Tensor

from emotorch.functional.framing import FRAME, HOP, SAMPLE_RATE


def regrid(values: Tensor, counts: Tensor, times: Tensor, *, voiced: Tensor | None, flags: Tensor) -> Tensor:
    """Interpolates (B, T, D) contours of (B,) frames at (K,) times in seconds, to (B, K, D).

    The columns that are `flags` (D,), and all columns where `voiced` (B, T) changes, take the nearest
    frame's value: half-way between 200 Hz and unvoiced there is no pitch of 100 Hz.
    """
    last = counts[:, None] - 1
    place = ((times * SAMPLE_RATE - FRAME / 2) / HOP).clamp(min=0).minimum(last)
    left, right, weight = place.floor().long(), place.ceil().long(), place.frac().to(values.dtype)
    if voiced is not None:
        weight = torch.where(voiced.gather(1, left) == voiced.gather(1, right), weight, weight.round())
    weight = torch.where(flags, weight[..., None].round(), weight[..., None])
    return values.take_along_dim(left[..., None], 1).lerp(values.take_along_dim(right[..., None], 1), weight)
