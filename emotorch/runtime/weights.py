"""Learnt values: their precision, and their identity."""

import hashlib
from collections.abc import Callable
from typing import Self

import torch
from torch import Tensor, nn


class AtLeastFloat32(nn.Module):
    """A module whose parameters and buffers, and its children's, stay in float32 under `.half()`."""

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        def keep_precision(x: Tensor) -> Tensor:
            moved = fn(x)
            is_half = moved.dtype in (torch.float16, torch.bfloat16)
            return x.to(moved.device, torch.float32) if is_half else moved

        return super()._apply(keep_precision, recurse)


def weights_digest(module: nn.Module) -> str:
    """The SHA-256 of a module's values as float32, in order of their names."""
    digest = hashlib.sha256()
    for _, value in sorted(module.state_dict().items()):
        digest.update(value.to("cpu", torch.float32).contiguous().numpy())
    return digest.hexdigest()
