"""Compiles loops with numba and spreads them over the cores."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import torch
from torch import Tensor

# Reordering sums is what vectorises them. Infinities stay meaningful: "ninf" is not among the flags.
compiled: Callable[[Callable[..., Any]], Callable[..., Any]] = numba.njit(
    cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz", "arcp"}
)

_WORTH_A_THREAD = 2_000_000  # arithmetic operations


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Plain threads, one pool a process: unlike numba's OpenMP layer they are safe in forked data loaders."""
    return ThreadPoolExecutor(thread_name_prefix=f"emotorch-{process}")


def launch(loop: Callable[..., None], count: int, work: int, *args: Any) -> None:
    """Calls `loop(start, stop, *args)` on slices of `range(count)`, on as many threads as torch uses."""
    arrays = [arg.numpy() if isinstance(arg, Tensor) else arg for arg in args]
    threads = max(1, min(torch.get_num_threads(), count, work // _WORTH_A_THREAD))
    if threads == 1:
        loop(0, count, *arrays)
        return
    slices = min(count, 4 * threads)
    queue = iter(range(slices))

    def drain() -> None:
        for part in queue:
            loop(count * part // slices, count * (part + 1) // slices, *arrays)

    helpers = [_pool(os.getpid()).submit(drain) for _ in range(threads - 1)]
    drain()
    for helper in helpers:
        helper.result()
