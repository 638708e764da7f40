"""The inner loop of the SVM solver: one program a problem, with its whole state in registers."""

import triton
import triton.language as tl
from torch import Tensor

from emotorch.kernels.cuda.launch import on_device_of
from emotorch.kernels.smo import LEAST_CURVATURE

_LEAST_CURVATURE = tl.constexpr(LEAST_CURVATURE)


@triton.jit(do_not_specialize=["problems", "width", "max_steps"])
def _solve(
    gram: tl.tensor,
    lower: tl.tensor,
    upper: tl.tensor,
    coefficients: tl.tensor,
    residuals: tl.tensor,
    tolerance: float,
    problems: int,
    width: int,
    max_steps: int,
    WIDTH: tl.constexpr,
) -> None:
    own = tl.program_id(0).to(tl.int64) * width
    matrix = gram + (tl.program_id(0) // problems).to(tl.int64) * width * width
    n = tl.arange(0, WIDTH)
    real = n < width
    b, g = tl.load(coefficients + own + n, real, 0), tl.load(residuals + own + n, real, 0)
    can_rise, can_fall = b < tl.load(upper + own + n, real, 0), b > tl.load(lower + own + n, real, 0)
    diagonal = tl.load(matrix + n * (width + 1), real, 0)
    step = 0
    while step < max_steps:
        top, i = tl.max(tl.where(can_rise, g, -1e30), 0, return_indices=True)
        gap = tl.where(can_fall, tl.maximum(top - g, 0), 0)
        if tl.max(gap, 0) >= tolerance:
            row = tl.load(matrix + i * width + n, real, 0)
            curvature = tl.maximum(tl.load(matrix + i * (width + 1)) + diagonal - 2 * row, _LEAST_CURVATURE)
            j = tl.argmax(gap * gap / curvature, 0)
            hi, lo = tl.load(upper + own + i), tl.load(lower + own + j)
            room_i, room_j = hi - tl.sum(tl.where(n == i, b, 0), 0), tl.sum(tl.where(n == j, b, 0), 0) - lo
            move = tl.minimum(
                tl.minimum(tl.sum(tl.where(n == j, gap / curvature, 0), 0).to(tl.float64), room_i), room_j
            )
            b = tl.where(n == i, tl.where(move == room_i, hi, b + move), b)
            b = tl.where(n == j, tl.where(move == room_j, lo, b - move), b)
            can_rise = tl.where(n == i, b < hi, can_rise | (n == j))
            can_fall = tl.where(n == j, b > lo, can_fall | (n == i))
            g -= move.to(g.dtype) * (row - tl.load(matrix + j * width + n, real, 0))
            step += 1
        else:
            step = max_steps
    tl.store(coefficients + own + n, b, real)
    tl.store(residuals + own + n, g, real)


def smo(
    gram: Tensor,
    sizes: Tensor,
    lower: Tensor,
    upper: Tensor,
    start: Tensor,
    residual: Tensor,
    tolerance: float,
    max_steps: int,
) -> tuple[Tensor, Tensor]:
    b, g = start.clone(), residual.clone()
    matrices, problems, width = b.shape
    padded = max(128, triton.next_power_of_2(width))
    with on_device_of(b):
        _solve[matrices * problems,](
            gram,
            lower,
            upper,
            b,
            g,
            tolerance,
            problems,
            width,
            max_steps,
            padded,
            num_warps=max(1, min(32, padded // 256)),
        )
    return b, g
