"""The first paper's pitch tracker: the AMDF's minimum near the last voiced frame's."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from emotorch.functional.framing import SAMPLE_RATE, centred_frames, window
from emotorch.functional.path_pitch import CEILING_HZ, FLOOR_HZ, Pitch, check_pitch_range
from emotorch.kernels.amdf import BLOCK, AtLags, vertex, weighted_differences
from emotorch.kernels.greedy import follow_minimum
from emotorch.runtime.precision import precise

_SIZE = 960  # 60 ms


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
        lag = follow_minimum(amdf.view(*voiced.shape, lags), voiced, int(SAMPLE_RATE / ceiling_hz))
    three = AtLags.apply(padded, amdf, weights, 1, lag.view(-1, 1, 1) + torch.arange(-1, 2, device=lag.device))
    scale = tapered.abs().sum(-1).clamp(min=1e-15)[:, None, None]
    offset, lowest = vertex(*(three / scale).square().view(*voiced.shape, 3).unbind(-1))
    hz = (SAMPLE_RATE / (lag + offset)).clamp(floor_hz, ceiling_hz)
    return Pitch(hz * voiced, (1 - lowest / 2).clamp(0, 1) * voiced, voiced)
