"""The roots of linear predictors."""

import torch
from torch import Tensor

from emotorch.kernels import fused

MAX_ITERATIONS = 40
FENCE = 1.5  # squared radius at which a stray guess is mirrored back; its powers would overflow float32


def newton_step(coefficients: Tensor, z: Tensor) -> Tensor:
    """p(z) / p'(z) at (..., R) points, for p(z) = z^P + a1 z^(P-1) + ... + aP with (..., P) coefficients."""
    value, slope = torch.ones_like(z), torch.zeros_like(z)
    for a in coefficients.unbind(-1):
        value, slope = value * z + a[..., None], slope * z + value
    return value / (slope + 1e-15)


@fused(lambda coefficients, start, tolerance: coefficients.new_empty(*coefficients.shape, 2))
def aberth(coefficients: Tensor, start: Tensor, tolerance: float) -> Tensor:
    """(F, P, 2) real and imaginary parts of the roots of (F, P) stable monic polynomials, from (P, 2) guesses.

    Kernels stop once no root moves by more than `tolerance`; this definition, which may not ask the
    device, runs all `MAX_ITERATIONS`.
    """
    z = torch.view_as_complex(start).expand(coefficients.shape)
    for _ in range(MAX_ITERATIONS):
        gaps = z[..., None] - z[..., None, :]
        repulsion = (gaps.conj() / (gaps.real.square() + gaps.imag.square() + 1e-20)).sum(-1)
        step = newton_step(coefficients, z)
        z = z - step / (1 - step * repulsion)
        z = z / (z.abs().square() / FENCE).clamp(min=1)
    return torch.view_as_real(z)
