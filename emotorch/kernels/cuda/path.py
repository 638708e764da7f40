"""The Viterbi search of the trackers: one warp a row."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from emotorch.kernels.cuda.launch import on_device_of


@triton.jit(do_not_specialize=["count"])
def _search(
    cost: tl.tensor,
    position: tl.tensor,
    origins: tl.tensor,
    path: tl.tensor,
    switch: float,
    count: int,
    STATES: tl.constexpr,
    WIDTH: tl.constexpr,
    DIMENSIONS: tl.constexpr,
) -> None:
    first = tl.program_id(0).to(tl.int64) * count
    k = tl.arange(0, WIDTH)
    real = k < STATES
    toll = tl.where(k > 0, switch, 0.0).to(cost.dtype.element_ty)
    total = tl.load(cost + first * STATES + k, real, 1e30) + toll
    for t in range(1, count):
        here = (first + t) * STATES + k
        distance = tl.zeros((WIDTH, WIDTH), cost.dtype.element_ty)
        for d in tl.static_range(DIMENSIONS):
            now, before = (
                tl.load(position + here * DIMENSIONS + d, real, 0),
                tl.load(position + (here - STATES) * DIMENSIONS + d, real, 0),
            )
            distance += tl.abs(now[:, None] - before[None, :])
        step = tl.where((k[:, None] > 0) & (k[None, :] > 0), distance, toll[:, None] + toll[None, :])
        best, origin = tl.min((total - tl.min(total, 0))[None, :] + step, 1, return_indices=True)
        total = best + tl.load(cost + here, real, 1e30)
        tl.store(origins + here, tl.minimum(origin, STATES - 1).to(tl.int8), real)
    tl.debug_barrier()
    state = tl.minimum(tl.argmin(total + toll, 0), STATES - 1).to(tl.int32)
    for back in range(count):
        frame = first + count - 1 - back
        tl.store(path + frame, state.to(tl.int64))
        state = tl.load(origins + frame * STATES + state, back < count - 1, 0).to(tl.int32)


def best_path(cost: Tensor, position: Tensor, switch: float) -> Tensor:
    rows, count, states, dimensions = position.shape
    origins, path = torch.empty_like(cost, dtype=torch.int8), cost.new_empty(rows, count, dtype=torch.long)
    with on_device_of(cost):
        _search[rows,](
            cost,
            position,
            origins,
            path,
            switch,
            count,
            states,
            triton.next_power_of_2(states),
            dimensions,
            num_warps=1,
        )
    return path
