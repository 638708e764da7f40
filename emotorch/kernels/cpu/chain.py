"""The HMM recursion. All the states of eight rows make one long vector."""

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from emotorch.kernels.chain import IMPOSSIBLE, LEAST_EXPONENT
from emotorch.kernels.cpu.launch import compiled, launch
from emotorch.kernels.cpu.series import decay, log_one_plus

_LANES = 8
_TILE = 256  # frames whose logits stay in the cache


@compiled
def _merge(total: ndarray, before: ndarray, move: ndarray, maximise: bool) -> None:
    if maximise:
        for n in range(len(total)):
            total[n] = max(total[n], before[n] + move[n])
    elif total.itemsize == 4:
        for n in range(len(total)):
            offer = before[n] + move[n]
            total[n] = max(total[n], offer) + log_one_plus(decay(np.float32(abs(total[n] - offer))))
    else:
        for n in range(len(total)):
            total[n] = np.logaddexp(total[n], before[n] + move[n])


@compiled
def _forward(
    first: int,
    last: int,
    emission: ndarray,
    moves: ndarray,
    start: ndarray,
    begin: ndarray,
    maximise: bool,
    alpha: ndarray,
    scales: ndarray,
) -> None:
    states, frames, rows = emission.shape
    impossible, size = emission.dtype.type(IMPOSSIBLE), states * _LANES
    before, now = np.zeros(size, emission.dtype), np.zeros(size, emission.dtype)
    steps, top = np.zeros((len(moves), size), emission.dtype), np.zeros(_LANES, emission.dtype)
    for block in range(first, last):
        row = np.uint64(block * _LANES)
        lanes = np.uint64(min(_LANES, rows - block * _LANES))
        for s in range(states):
            steps[:, s * _LANES : s * _LANES + lanes] = moves[:, s, row : row + lanes]
        for t in range(frames):
            for n in range(size):
                now[n] = before[n] + steps[0, n]
            for j in range(1, min(len(moves), states)):
                _merge(now[j * _LANES :], before, steps[j, j * _LANES :], maximise)
            for n in range(lanes):
                if t <= begin[row + n]:
                    for s in range(states):
                        now[np.uint64(s * _LANES) + n] = start[s, row + n]
                best = impossible + impossible
                for s in range(states):
                    place = np.uint64(s * _LANES) + n
                    now[place] += emission[s, t, row + n]
                    best = max(best, now[place])
                top[n] = scales[t, row + n] = best
            for s in range(states):
                for n in range(lanes):
                    place = np.uint64(s * _LANES) + n
                    before[place] = alpha[s, t, row + n] = max(now[place] - top[n], impossible)


def recursion(emission: Tensor, moves: Tensor, start: Tensor, begin: Tensor, maximise: bool) -> tuple[Tensor, Tensor]:
    alpha, scales = torch.empty_like(emission), torch.empty_like(emission[0])
    launch(
        _forward,
        -(-len(begin) // _LANES),
        10 * emission.numel(),
        emission,
        moves,
        start,
        begin,
        maximise,
        alpha,
        scales,
    )
    return alpha, scales


@compiled
def _exponentiate(first: int, last: int, logits: ndarray, top: ndarray, total: ndarray) -> None:
    tiles = -(-logits.shape[2] // _TILE)
    for job in range(first, last):
        s, at = job // tiles, job % tiles * _TILE
        best, sums = top[s, at : at + _TILE], total[s, at : at + _TILE]
        best[:], sums[:] = 2 * IMPOSSIBLE, 0
        for m in range(logits.shape[1]):
            row = logits[s, m, at:]
            for n in range(len(best)):
                best[n] = max(best[n], row[n])
        for m in range(logits.shape[1]):
            row = logits[s, m, at:]
            for n in range(len(best)):
                row[n] = (
                    decay(np.float32(best[n] - row[n]))
                    if logits.itemsize == 4
                    else np.exp(max(row[n] - best[n], LEAST_EXPONENT))
                )
                sums[n] += row[n]


def exponentiate(logits: Tensor) -> tuple[Tensor, Tensor]:
    top, total = (logits.new_empty(len(logits), logits.shape[2]) for _ in range(2))
    launch(_exponentiate, len(logits) * -(-logits.shape[2] // _TILE), 2 * logits.numel(), logits, top, total)
    return top, total
