"""Checks the batches that users pass to the modules."""

import torch
from torch import Tensor

from emotorch.functional.framing import FRAME, HIGHEST_RATE, LOWEST_RATE, SAMPLE_RATE, check_counts
from emotorch.functional.precision import as_float


def check_sample_rate(sample_rate: int) -> None:
    if not LOWEST_RATE <= sample_rate <= HIGHEST_RATE or sample_rate != int(sample_rate):
        raise ValueError(
            f"sample_rate must be a whole number from {LOWEST_RATE} to {HIGHEST_RATE} Hz, got {sample_rate}"
        )


def checked(waveforms: Tensor, lengths: Tensor | None, sample_rate: int) -> tuple[Tensor, Tensor]:
    """(B, N) float waveforms and their (B,) lengths, which stay on the device where they were given."""
    if not isinstance(waveforms, Tensor):
        raise TypeError(f"waveforms must be a tensor, got {type(waveforms).__name__}: use torch.as_tensor")
    if waveforms.dim() == 3 and waveforms.shape[1] == 1:
        waveforms = waveforms[:, 0]
    if waveforms.dim() != 2 or not len(waveforms):
        raise ValueError(f"waveforms must be (batch, samples), got {tuple(waveforms.shape)}: one clip is x[None]")
    lengths = (
        torch.full((len(waveforms),), waveforms.shape[1], device="cpu") if lengths is None else torch.as_tensor(lengths)
    )
    check_counts(lengths)
    if lengths.shape != waveforms.shape[:1]:
        raise ValueError(f"lengths must be {len(waveforms)} integers, one for each row, got {tuple(lengths.shape)}")
    shortest, longest = torch.stack(lengths.aminmax()).tolist()
    if longest > waveforms.shape[1]:
        raise ValueError(f"lengths must not exceed the batch's {waveforms.shape[1]} samples, got {longest}")
    if shortest * SAMPLE_RATE < FRAME * sample_rate:
        raise ValueError(f"a clip must last at least 25 ms, got {shortest} samples at {sample_rate} Hz")
    return as_float(waveforms), lengths.long()
