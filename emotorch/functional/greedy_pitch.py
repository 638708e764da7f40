"""The first paper's pitch tracker: the AMDF's minimum near the last voiced frame's."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from emotorch.functional.amdf import BLOCK, AtLags, vertex, weighted_differences
from emotorch.functional.framing import SAMPLE_RATE, centred_frames, window
from emotorch.functional.path_pitch import CEILING_HZ, FLOOR_HZ, Pitch, check_pitch_range
from emotorch.functional.precision import precise

_SIZE = 960  # 60 ms
_CHANGE_AT_ONSET, _CHANGE_INSIDE = 0.2, 0.1
_DOUBLINGS = 4


def _follow(amdf: Tensor, voiced: Tensor, shortest: int) -> Tensor:
    """(B, T) lags. A minimum on the edge of the plausible range lies outside it, so the range doubles."""
    values = amdf[..., shortest:-1]
    lags = torch.arange(shortest, amdf.shape[-1] - 1, device=amdf.device)
    widths = 2.0 ** torch.arange(_DOUBLINGS + 1, device=amdf.device, dtype=amdf.dtype)
    change = torch.full_like(amdf[..., 0], _CHANGE_AT_ONSET).masked_fill(pad(voiced, (1, -1)), _CHANGE_INSIDE)
    anywhere = values.argmin(-1) + shortest
    last, chosen = torch.zeros_like(anywhere[:, :1]), []
    for t in range(amdf.shape[1]):
        reach = (last * change[:, t, None] * widths + 1e-3).floor()
        inside = (lags - last).abs()[:, None] <= reach[..., None]
        best = torch.where(inside, values[:, t, None], torch.inf).argmin(-1) + shortest
        settled = (best - last).abs() < reach
        near = best.gather(-1, settled.int().argmax(-1, keepdim=True))
        lag = torch.where(settled.any(-1, keepdim=True), near, anywhere[:, t, None])
        last = torch.where(voiced[:, t, None], lag, last)
        chosen.append(lag)
    return torch.cat(chosen, -1)


@precise
def greedy_pitch(
    waveform: Tensor, voiced: Tensor, *, floor_hz: float = FLOOR_HZ, ceiling_hz: float = CEILING_HZ
) -> Pitch:
    """Pitch from 60 ms Hanning frames, which may change by 20 % at a voiced run's start and 10 % inside it.

    Args:
        waveform: (B, N) at 16 kHz, with zeros for padding.
        voiced: (B, T), from `classify_frames`.
    """
    check_pitch_range(floor_hz, ceiling_hz)
    lags = math.ceil(SAMPLE_RATE / floor_hz) + 2
    tapered = (centred_frames(waveform, size=_SIZE) * window(waveform, "hann", _SIZE)).flatten(0, 1)
    # Leading zeros let the frame's first samples differ from what lies before it, as its last do.
    padded = pad(tapered, (-(-lags // BLOCK) * BLOCK, lags))
    weights = padded.new_ones((padded.shape[-1] - lags) // BLOCK, lags)
    with torch.no_grad():
        amdf = weighted_differences(padded, weights, 1, 1)
        lag = _follow(amdf.view(*voiced.shape, lags), voiced, int(SAMPLE_RATE / ceiling_hz))
    three = AtLags.apply(padded, amdf, weights, 1, lag.view(-1, 1, 1) + torch.arange(-1, 2, device=lag.device))
    scale = tapered.abs().sum(-1).clamp(min=1e-15)[:, None, None]
    offset, lowest = vertex(*(three / scale).square().view(*voiced.shape, 3).unbind(-1))
    hz = (SAMPLE_RATE / (lag + offset)).clamp(floor_hz, ceiling_hz)
    return Pitch(hz * voiced, (1 - lowest / 2).clamp(0, 1) * voiced, voiced)
