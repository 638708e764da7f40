"""Fixes the frame grid to the sound, so that silence before a clip cannot change what its frames hold."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from emotorch.functional.framing import FRAME, HOP, length_mask
from emotorch.kernels.products import product
from emotorch.runtime.constants import constant
from emotorch.runtime.precision import precise

_LAG = 8  # a difference over half a millisecond drops the offset, and keeps what is loud in speech


@constant
def _turn() -> Tensor:
    angle = 2 * math.pi * torch.arange(HOP, dtype=torch.float64) / HOP
    return torch.stack([angle.sin(), angle.cos()], -1)


@precise
def anchor(waveform: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Cuts digital silence from both ends of each row, and then up to 10 ms from its start.

    That cut is at the phase of the power's 100 Hz component, which moves with the sound sample for
    sample, and hardly at all with gain, noise or lossy coding.

    Args:
        waveform: (B, N) at 16 kHz, with zeros for padding.
        lengths: (B,) samples.

    Returns:
        The same, with each row moved to the left.
    """
    rows, size = waveform.shape
    with torch.no_grad():
        heard = (waveform != 0).view(torch.uint8)
        first, stop = heard.argmax(-1), (size - heard.flip(-1).argmax(-1)).minimum(lengths)
        place = torch.arange(size - _LAG, device=waveform.device, dtype=torch.int32)
        inside = (place >= first[:, None].int()) & length_mask(stop - _LAG, size - _LAG)
        power = (waveform[:, _LAG:] - waveform[:, :-_LAG]).square_().mul_(inside)
        by_phase = pad(power, (0, -power.shape[1] % HOP)).view(rows, -1, HOP).sum(1)
        sine, cosine = product(by_phase, _turn(power)).unbind(-1)
        phase = (torch.atan2(sine, cosine) * (HOP / (2 * math.pi))).nan_to_num().round().long()
        start = (first + (phase - first) % HOP).minimum(stop - FRAME).clamp(min=0)
        lengths = (stop - start).clamp(min=FRAME)
    index = (start[:, None] + torch.arange(size, device=waveform.device)).clamp_(max=size - 1)
    return waveform.gather(1, index) * length_mask(lengths, size), lengths
