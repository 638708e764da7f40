"""The inner loop of the SVM solver.

LLVM vectorises an integer maximum but not a search for the largest float. So each search takes the
maximum of the floats' bit patterns, which order as the floats do where those are positive.
"""

import numpy as np
from numpy import ndarray
from torch import Tensor

from emotorch.kernels.cpu.launch import compiled, launch
from emotorch.kernels.smo import LEAST_CURVATURE


@compiled
def _argmax(values: ndarray) -> int:
    """The first place of the largest float32, if that is positive."""
    bits = values.view(np.int32)
    best, place = np.int32(0), np.int32(len(bits) - 1)
    for n in range(len(bits)):
        best = max(best, bits[n])
    for n in range(len(bits)):
        place = min(place, np.int32(n) if bits[n] == best else np.int32(2**30))
    return int(place)


@compiled
def _solve(
    gram: ndarray, diagonal: ndarray, lo: ndarray, hi: ndarray, b: ndarray, g: ndarray, tolerance: float, steps: int
) -> None:
    size, real = len(diagonal), g.dtype.type
    can_rise, can_fall = (b[:size] < hi[:size]).astype(g.dtype), (b[:size] > lo[:size]).astype(g.dtype)
    keys, base = np.empty(size, np.float32), real(0)
    i, j, move = 0, 0, real(0)
    for _ in range(steps):
        row_i, row_j = gram[i], gram[j]
        for n in range(size):
            g[n] -= move * (row_i[n] - row_j[n])
            keys[n] = (g[n] - base) * can_rise[n]
        i, move = _argmax(keys), real(0)
        if not keys[i] > 0:  # the largest residual fell below the base: start again from the smallest
            base = real(g[:size].min() - 1)
            if not can_rise.any():
                return
            continue
        top, own, row_i, violations = g[i], diagonal[i], gram[i], np.int32(0)
        base, limit = real(top - 1), real(tolerance)
        for n in range(size):
            gap = (top - g[n]) * can_fall[n]
            violations |= np.int32(gap >= limit)
            keys[n] = gap * abs(gap) / max(own + diagonal[n] - row_i[n] - row_i[n], real(LEAST_CURVATURE))
        if not violations:
            return
        j = _argmax(keys)
        room_i, room_j = hi[i] - b[i], b[j] - lo[j]
        step = min((top - g[j]) / max(own + diagonal[j] - 2 * row_i[j], LEAST_CURVATURE), room_i, room_j)
        b[i] = hi[i] if step == room_i else b[i] + step
        b[j] = lo[j] if step == room_j else b[j] - step
        for n in (i, j):
            can_rise[n], can_fall[n] = b[n] < hi[n], b[n] > lo[n]
        move = real(step)
    g[:size] -= move * (gram[i, :size] - gram[j, :size])


@compiled
def _solve_all(
    start: int,
    stop: int,
    gram: ndarray,
    sizes: ndarray,
    lo: ndarray,
    hi: ndarray,
    b: ndarray,
    g: ndarray,
    tolerance: float,
    steps: int,
) -> None:
    for job in range(start, stop):
        m, p = job // b.shape[1], job % b.shape[1]
        diagonal = np.empty(sizes[m], gram.dtype)
        for n in range(sizes[m]):
            diagonal[n] = gram[m, n, n]
        if sizes[m]:
            _solve(gram[m], diagonal, lo[m, p], hi[m, p], b[m, p], g[m, p], tolerance, steps)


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
    launch(
        _solve_all,
        b.shape[0] * b.shape[1],
        8 * b.numel() * b.shape[2],
        gram,
        sizes,
        lower,
        upper,
        b,
        g,
        tolerance,
        max_steps,
    )
    return b, g
