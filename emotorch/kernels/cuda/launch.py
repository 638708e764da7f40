"""What the Triton kernels share. None specialises on a size that varies by batch, so none is compiled twice."""

from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor


def on_device_of(x: Tensor) -> AbstractContextManager[Any]:
    """Triton launches on the current device, which need not be the tensor's."""
    return torch.cuda.device_of(x)
