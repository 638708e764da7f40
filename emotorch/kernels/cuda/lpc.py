"""Aberth's iteration, with all the roots of a few polynomials in registers."""

import triton
import triton.language as tl
from torch import Tensor

from emotorch.kernels.cuda.launch import on_device_of
from emotorch.kernels.lpc import FENCE, MAX_ITERATIONS

_MAX_ITERATIONS = tl.constexpr(MAX_ITERATIONS)
_FENCE = tl.constexpr(FENCE)
_FRAMES = 8


@triton.jit(do_not_specialize=["frames"])
def _solve(
    coefficients: tl.tensor,
    start: tl.tensor,
    out: tl.tensor,
    tolerance: float,
    frames: int,
    ORDER: tl.constexpr,
    WIDTH: tl.constexpr,
    FRAMES: tl.constexpr,
) -> None:
    frame = tl.program_id(0).to(tl.int64) * FRAMES + tl.arange(0, FRAMES)[:, None]
    k = tl.arange(0, WIDTH)[None, :]
    zero = tl.zeros((FRAMES, WIDTH), coefficients.dtype.element_ty)
    x, y = zero + tl.load(start + 2 * k, k < ORDER, 0), zero + tl.load(start + 2 * k + 1, k < ORDER, 0)
    real = (frame < frames) & (k < ORDER)
    moving, age = real, 0
    while (tl.max(moving.to(tl.int32)) > 0) & (age < _MAX_ITERATIONS):
        pr, pi, dr, di = zero + 1, zero, zero, zero
        for j in tl.static_range(ORDER):
            dr, di = dr * x - di * y + pr, dr * y + di * x + pi
            pr, pi = pr * x - pi * y + tl.load(coefficients + frame * ORDER + j, frame < frames, 0), pr * y + pi * x
        gx, gy = x[:, :, None] - x[:, None, :], y[:, :, None] - y[:, None, :]
        closeness = tl.where(k[:, None, :] < ORDER, 1 / (gx * gx + gy * gy + 1e-20), 0)
        sr, si = tl.sum(gx * closeness, 2), -tl.sum(gy * closeness, 2)
        u, v = dr - pr * sr + pi * si, di - pr * si - pi * sr
        scale = 1 / (u * u + v * v + 1e-20)
        mx, my = tl.where(moving, (pr * u + pi * v) * scale, 0), tl.where(moving, (pi * u - pr * v) * scale, 0)
        x, y = x - mx, y - my
        scale = _FENCE / tl.maximum(x * x + y * y, _FENCE)
        x, y = x * scale, y * scale
        moving = real & (tl.max(mx * mx + my * my, 1)[:, None] >= tolerance * tolerance)
        age += 1
    tl.store(out + (frame * ORDER + k) * 2, x, real)
    tl.store(out + (frame * ORDER + k) * 2 + 1, y, real)


def aberth(coefficients: Tensor, start: Tensor, tolerance: float) -> Tensor:
    frames, order = coefficients.shape
    out = coefficients.new_empty(frames, order, 2)
    with on_device_of(out):
        _solve[triton.cdiv(frames, _FRAMES),](
            coefficients, start, out, tolerance, frames, order, triton.next_power_of_2(order), _FRAMES
        )
    return out
