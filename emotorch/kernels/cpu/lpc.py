"""Aberth's iteration, on many polynomials side by side in the vector lanes."""

import numpy as np
from numpy import ndarray
from torch import Tensor

from emotorch.kernels.cpu.launch import compiled, launch
from emotorch.kernels.lpc import FENCE, MAX_ITERATIONS

_LANES = 64
_FENCE = np.float32(FENCE)


@compiled
def _sweep(a: ndarray, re: ndarray, im: ndarray, moved: ndarray, work: ndarray) -> None:
    """Moves each root of each lane once, and records each lane's largest squared step."""
    order, lanes = a.shape
    one, tiny = np.float32(1), np.float32(1e-20)
    pr, pi, dr, di, sr, si = work[0], work[1], work[2], work[3], work[4], work[5]
    moved[:] = 0
    for k in range(order):
        x, y = re[k], im[k]
        work[:] = 0
        pr[:] = 1
        for j in range(order):
            c = a[j]
            for n in range(lanes):
                u, v, s, t = pr[n], pi[n], dr[n], di[n]
                dr[n], di[n] = s * x[n] - t * y[n] + u, s * y[n] + t * x[n] + v
                pr[n], pi[n] = u * x[n] - v * y[n] + c[n], u * y[n] + v * x[n]
            ox, oy = re[j], im[j]
            for n in range(lanes):
                u, v = x[n] - ox[n], y[n] - oy[n]
                scale = one / (u * u + v * v + tiny)
                sr[n] += u * scale
                si[n] -= v * scale
        for n in range(lanes):
            u, v = dr[n] - pr[n] * sr[n] + pi[n] * si[n], di[n] - pr[n] * si[n] - pi[n] * sr[n]
            scale = one / (u * u + v * v + tiny)
            sr[n], si[n] = (pr[n] * u + pi[n] * v) * scale, (pi[n] * u - pr[n] * v) * scale
        for n in range(lanes):
            u, v = x[n] - sr[n], y[n] - si[n]
            scale = _FENCE / max(u * u + v * v, _FENCE)
            x[n], y[n] = u * scale, v * scale
            moved[n] = max(moved[n], sr[n] * sr[n] + si[n] * si[n])


@compiled
def _solve(start: int, stop: int, coefficients: ndarray, guess: ndarray, tolerance: float, out: ndarray) -> None:
    order = coefficients.shape[1]
    a = np.zeros((order, _LANES), coefficients.dtype)
    re, im = np.zeros_like(a), np.zeros_like(a)
    moved, work = np.zeros(_LANES, a.dtype), np.zeros((6, _LANES), a.dtype)
    frame, age = np.full(_LANES, -1), np.zeros(_LANES, np.int64)
    waiting, busy = start, 0
    while waiting < stop or busy:
        # A lane that has converged takes the next polynomial, so none waits for a slow neighbour.
        for n in range(_LANES):
            if frame[n] < 0 and waiting < stop:
                for k in range(order):
                    a[k, n], re[k, n], im[k, n] = coefficients[waiting, k], guess[k, 0], guess[k, 1]
                frame[n], age[n], waiting, busy = waiting, 0, waiting + 1, busy + 1
        _sweep(a, re, im, moved, work)
        for n in range(_LANES):
            age[n] += 1
            if frame[n] >= 0 and (moved[n] < tolerance * tolerance or age[n] == MAX_ITERATIONS):
                for k in range(order):
                    out[frame[n], k, 0], out[frame[n], k, 1] = re[k, n], im[k, n]
                frame[n], busy = -1, busy - 1


def aberth(coefficients: Tensor, start: Tensor, tolerance: float) -> Tensor:
    out = coefficients.new_empty(*coefficients.shape, 2)
    launch(_solve, len(out), 20 * coefficients.numel() * len(start), coefficients, start, tolerance, out)
    return out
