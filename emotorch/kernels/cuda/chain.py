"""The HMM recursion. A short chain keeps all its states in registers, and a long one goes through them in tiles."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from emotorch.kernels.chain import IMPOSSIBLE, LEAST_EXPONENT
from emotorch.kernels.cuda.launch import on_device_of

_IMPOSSIBLE, _LEAST_EXPONENT = tl.constexpr(IMPOSSIBLE), tl.constexpr(LEAST_EXPONENT)
_TILE = 256  # states. The time to compile a gather grows with the square of its length


@triton.jit
def _merge(total: tl.tensor, offer: tl.tensor, MAXIMISE: tl.constexpr) -> tl.tensor:
    best = tl.maximum(total, offer)
    if not MAXIMISE:
        best += tl.log(1 + tl.exp(-tl.abs(total - offer)))
    return best


@triton.jit(do_not_specialize=["states", "frames", "rows"])
def _forward(
    emission: tl.tensor,
    moves: tl.tensor,
    start: tl.tensor,
    begin: tl.tensor,
    alphas: tl.tensor,
    scales: tl.tensor,
    states: int,
    frames: int,
    rows: int,
    MOVES: tl.constexpr,
    MAXIMISE: tl.constexpr,
    STATES: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[None, :]
    s = tl.arange(0, STATES)[:, None] + 0 * row
    real = (s < states) & (row < rows)
    opening, first = tl.load(start + s * rows + row, real, _IMPOSSIBLE), tl.load(begin + row, row < rows, 0)
    place, scale = s.to(tl.int64) * frames * rows + row, scales + row
    alpha = opening
    for t in range(frames):
        total = alpha + tl.load(moves + s * rows + row, real, _IMPOSSIBLE)
        for j in tl.static_range(1, MOVES):
            offer = tl.gather(alpha, tl.maximum(s - j, 0), 0) + tl.load(
                moves + (j * states + s) * rows + row, real & (s >= j), _IMPOSSIBLE
            )
            total = _merge(total, offer, MAXIMISE)
        alpha = tl.where(t <= first, opening, total) + tl.load(emission + place, real, _IMPOSSIBLE)
        top = tl.max(alpha, 0)[None, :]
        alpha = tl.maximum(alpha - top, _IMPOSSIBLE)
        tl.store(alphas + place, alpha, real)
        tl.store(scale, top, row < rows)
        place += rows
        scale += rows


@triton.jit(do_not_specialize=["states", "frames", "rows"])
def _forward_in_tiles(
    emission: tl.tensor,
    moves: tl.tensor,
    start: tl.tensor,
    begin: tl.tensor,
    alphas: tl.tensor,
    scales: tl.tensor,
    states: int,
    frames: int,
    rows: int,
    MOVES: tl.constexpr,
    MAXIMISE: tl.constexpr,
    STATES: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    """Reads the last frame's variables back from memory. A barrier makes each pass's stores visible to the next."""
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[None, :]
    tile = tl.arange(0, STATES)[:, None] + 0 * row
    first, stride = tl.load(begin + row, row < rows, 0), tl.cast(frames, tl.int64) * rows
    for t in range(frames):
        top = tl.full((1, ROWS), 4 * _IMPOSSIBLE, alphas.dtype.element_ty)
        for lowest in range(0, states, STATES):
            s = lowest + tile
            real, place = (s < states) & (row < rows), s * stride + t * rows + row
            total = tl.load(alphas + place - rows, real & (t > 0), 0)
            total += tl.load(moves + s * rows + row, real, _IMPOSSIBLE)
            for j in tl.static_range(1, MOVES):
                offer = tl.load(alphas + place - j * stride - rows, real & (t > 0) & (s >= j), 0)
                offer += tl.load(moves + (j * states + s) * rows + row, real & (s >= j), _IMPOSSIBLE)
                total = _merge(total, offer, MAXIMISE)
            opening = tl.load(start + s * rows + row, real, _IMPOSSIBLE)
            alpha = tl.where(t <= first, opening, total) + tl.load(emission + place, real, _IMPOSSIBLE)
            tl.store(alphas + place, alpha, real)
            top = tl.maximum(top, tl.max(alpha, 0)[None, :])
        tl.debug_barrier()
        for lowest in range(0, states, STATES):
            s = lowest + tile
            real, place = (s < states) & (row < rows), s * stride + t * rows + row
            tl.store(alphas + place, tl.maximum(tl.load(alphas + place, real, 0) - top, _IMPOSSIBLE), real)
        tl.store(scales + t * rows + row, top, row < rows)
        tl.debug_barrier()


def recursion(emission: Tensor, moves: Tensor, start: Tensor, begin: Tensor, maximise: bool) -> tuple[Tensor, Tensor]:
    states, frames, rows = emission.shape
    alpha, scales = torch.empty_like(emission), emission.new_empty(frames, rows)
    height = min(_TILE, max(16, triton.next_power_of_2(states)))
    width = min(8, 1024 // height)
    forward = _forward if states <= _TILE else _forward_in_tiles
    tensors, sizes = (emission, moves, start, begin, alpha, scales), (states, frames, rows)
    with on_device_of(alpha):
        forward[triton.cdiv(rows, width),](
            *tensors, *sizes, len(moves), maximise, height, width, num_warps=1 if height <= 32 else 4
        )
    return alpha, scales


@triton.jit(do_not_specialize=["mixtures", "count"])
def _exponentiate(
    logits: tl.tensor, tops: tl.tensor, totals: tl.tensor, mixtures: int, count: int, TILE: tl.constexpr
) -> None:
    s = tl.program_id(1).to(tl.int64)
    n = tl.program_id(0) * TILE + tl.arange(0, TILE)
    top, total = tl.full((TILE,), -3e38, logits.dtype.element_ty), tl.zeros((TILE,), logits.dtype.element_ty)
    for m in range(mixtures):
        top = tl.maximum(top, tl.load(logits + (s * mixtures + m) * count + n, n < count, 0))
    for m in range(mixtures):
        place = logits + (s * mixtures + m) * count + n
        share = tl.exp(tl.maximum(tl.load(place, n < count, 0) - top, _LEAST_EXPONENT))
        tl.store(place, share, n < count)
        total += share
    tl.store(tops + s * count + n, top, n < count)
    tl.store(totals + s * count + n, total, n < count)


def exponentiate(logits: Tensor) -> tuple[Tensor, Tensor]:
    states, mixtures, count = logits.shape
    top, total = (logits.new_empty(states, count) for _ in range(2))
    with on_device_of(logits):
        _exponentiate[triton.cdiv(count, 512), states](logits, top, total, mixtures, count, 512)
    return top, total
