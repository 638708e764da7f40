"""The layers of the two small learnt networks, and their weights. `python -m experiments.networks` trains both."""

from collections.abc import Callable, Sequence
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor
from torch.nn.functional import pad

from emotorch.kernels.products import product
from emotorch.runtime.constants import constant

WEIGHTS = Path(__file__).with_name("weights")

Weights = Callable[[str], Tensor]  # a network's tensors by name


@constant
def _stored(network: str, name: str) -> Tensor:
    return safetensors.torch.load_file(WEIGHTS / f"{network}.safetensors")[name]


def shipped(network: str, like: Tensor) -> Weights:
    """The weights of "pitch" or "speech", with the device and dtype of `like`."""
    return lambda name: _stored(like, network, name)


def dense(x: Tensor, weights: Weights, layer: str) -> Tensor:
    """(..., outputs) affine map of (..., inputs)."""
    return product(x, weights(f"{layer}.weight")).add_(weights(f"{layer}.bias"))


def convolutions(inputs: Tensor, mask: Tensor, weights: Weights, taps: Sequence[tuple[int, ...]]) -> Tensor:
    """(B, T, channels) output of a dense layer and of residual convolutions over time.

    Args:
        inputs: (B, T, features).
        mask: (B, T). Each layer sees zeros outside it, so that padding does not reach a row's own frames.
        taps: for each convolution, the ascending offsets of the frames that it reads.
    """
    count, inside = inputs.shape[1], mask[..., None].to(inputs.dtype)
    hidden = dense(inputs, weights, "input").relu_() * inside
    for n, offsets in enumerate(taps):
        padded = pad(hidden, (0, 0, -offsets[0], offsets[-1]))
        around = torch.cat([padded.narrow(1, offset - offsets[0], count) for offset in offsets], -1)
        hidden = hidden.addcmul(dense(around, weights, f"convolution{n}").relu_(), inside)
    return hidden
