"""Runs of True in frame masks."""

import torch
from torch import Tensor
from torch.nn.functional import pad


def frame_index(mask: Tensor) -> Tensor:
    """(T,) positions along the last axis of `mask`."""
    return torch.arange(mask.shape[-1], device=mask.device)


def previous_true(mask: Tensor) -> Tensor:
    """(B, T) index of the nearest True at or before each frame; -1 where there is none."""
    return ((frame_index(mask) + 1) * mask).cummax(-1).values - 1


def next_true(mask: Tensor) -> Tensor:
    """(B, T) index of the nearest True at or after each frame; T where there is none."""
    return mask.shape[-1] - 1 - previous_true(mask.flip(-1)).flip(-1)


def run_starts(mask: Tensor) -> Tensor:
    """(B, T) True on the first frame of each run."""
    return mask & ~pad(mask, (1, -1))


def first_run(mask: Tensor) -> Tensor:
    """(B, T) `mask` with only its first run."""
    return mask & (run_starts(mask).cumsum(-1) == 1)


def last_run(mask: Tensor) -> Tensor:
    """(B, T) `mask` with only its last run."""
    return first_run(mask.flip(-1)).flip(-1)


def span(mask: Tensor) -> Tensor:
    """(B, T) True from the first True of `mask` to its last."""
    seen = mask.cumsum(-1)
    return (seen > 0) & ((seen < seen[..., -1:]) | mask)


def run_lengths(mask: Tensor) -> Tensor:
    """(B, T) length of the run that each frame is in; 0 outside the runs."""
    return (next_true(~mask) - previous_true(~mask) - 1) * mask
