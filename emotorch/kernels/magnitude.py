"""Magnitudes of spectra."""

from torch import Tensor

from emotorch.kernels import fused


@fused(lambda z: z.real.new_empty(z.shape))
def magnitude(z: Tensor) -> Tensor:
    """Absolute values of a complex tensor."""
    return z.abs()
