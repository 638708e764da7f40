"""The AMDF, its gradient and its dips."""

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from emotorch.kernels.amdf import BLOCK, LEAST_BEND, NO_DIP
from emotorch.kernels.cpu.launch import compiled, launch

_TILE = 128  # frames whose block sums stay in the cache


@compiled
def _differences(start: int, stop: int, x: ndarray, weights: ndarray, step: int, out: ndarray) -> None:
    width, lags = weights.shape
    count = out.shape[1]
    tiles = -(-count // _TILE)
    sums = np.empty(((_TILE - 1) * step + width, lags), x.dtype)
    for job in range(start, stop):
        row, first = job // tiles, job % tiles * _TILE
        last = min(first + _TILE, count)
        for block in range((last - first - 1) * step + width):
            total = sums[block]
            total[:] = 0
            for part in range(0, BLOCK, 8):
                s = x[row, (first * step + block) * BLOCK + part :]
                a, b, c, d, e, f, g, h = s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7]
                for k in range(lags):
                    total[k] += (abs(a - s[k]) + abs(b - s[k + 1]) + abs(c - s[k + 2]) + abs(d - s[k + 3])) + (
                        abs(e - s[k + 4]) + abs(f - s[k + 5]) + abs(g - s[k + 6]) + abs(h - s[k + 7])
                    )
        for t in range(first, last):
            result = out[row, t]
            result[:] = 0
            for w in range(width):
                weight, total = weights[w], sums[(t - first) * step + w]
                for k in range(lags):
                    result[k] += weight[k] * total[k]


def weighted_differences(x: Tensor, weights: Tensor, step: int, count: int) -> Tensor:
    out = x.new_empty(len(x), count, weights.shape[1])
    launch(_differences, len(x) * -(-count // _TILE), x.numel() * weights.shape[1] // 4, x, weights, step, out)
    return out


@compiled
def _gradient(
    start: int, stop: int, x: ndarray, weights: ndarray, step: int, lags: ndarray, gradient: ndarray, out: ndarray
) -> None:
    pull = np.empty(len(weights) * BLOCK, x.dtype)
    for row in range(start, stop):
        for t in range(lags.shape[1]):
            for c in range(lags.shape[2]):
                lag, scale, origin = lags[row, t, c], gradient[row, t, c], t * step * BLOCK
                if scale == 0:
                    continue
                early, late = x[row, origin:], x[row, origin + lag :]
                for w in range(len(weights)):
                    pull[w * BLOCK : (w + 1) * BLOCK] = weights[w, lag] * scale
                for n in range(len(pull)):
                    pull[n] *= np.float32(early[n] > late[n]) - np.float32(early[n] < late[n])
                early, late = out[row, origin:], out[row, origin + lag :]
                for n in range(len(pull)):
                    early[n] += pull[n]
                for n in range(len(pull)):
                    late[n] -= pull[n]


def difference_gradient(x: Tensor, weights: Tensor, step: int, lags: Tensor, gradient: Tensor) -> Tensor:
    out = torch.zeros_like(x)
    launch(_gradient, len(x), lags.numel() * len(weights) * BLOCK, x, weights, step, lags, gradient, out)
    return out


@compiled
def _dips(start: int, stop: int, amdf: ndarray, bias: ndarray, least: float, lag: ndarray, depth: ndarray) -> None:
    lags, count = amdf.shape[1], lag.shape[1]
    squares, rank, dips = np.empty(lags, amdf.dtype), np.empty(count), np.empty(lags, np.int32)
    for frame in range(start, stop):
        values = amdf[frame]
        squares[0] = values[0] + 1e-30
        total = squares[0]
        for k in range(1, lags):
            total += values[k]
            squares[k] = total
        for k in range(lags):
            squares[k] = (values[k] * np.float32(np.int32(k)) / squares[k]) ** 2
        found = 0
        for k in range(1, lags - 1):
            dips[found] = k
            found += (squares[k] < squares[k - 1]) & (squares[k] <= squares[k + 1])
        rank[:], lag[frame], depth[frame] = NO_DIP, 1, NO_DIP
        for k in dips[:found]:
            left, centre, right = squares[k - 1], squares[k], squares[k + 1]
            bend = max(left - 2 * centre + right, LEAST_BEND)
            offset = 0.5 * (left - right) / bend
            lowest = np.sqrt(max(centre + 0.25 * offset * (right - left), least * least))
            place = count
            while place and lowest + bias[k] < rank[place - 1]:
                place -= 1
            for later in range(count - 1, place, -1):
                rank[later] = rank[later - 1]
                lag[frame, later], depth[frame, later] = lag[frame, later - 1], depth[frame, later - 1]
            if place < count:
                rank[place], lag[frame, place], depth[frame, place] = lowest + bias[k], k + offset, lowest


def deepest_dips(amdf: Tensor, bias: Tensor, count: int, least: float) -> tuple[Tensor, Tensor]:
    lag, depth = (amdf.new_empty(*amdf.shape[:2], count) for _ in range(2))
    frames, frame_lags, frame_depths = (x.flatten(0, 1) for x in (amdf, lag, depth))
    launch(_dips, len(frames), 8 * amdf.numel(), frames, bias, least, frame_lags, frame_depths)
    return lag, depth
