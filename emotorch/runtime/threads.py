"""Runs independent batches side by side on the CPU, which scales better than sharing each small op among cores."""

import contextvars
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 8  # more would queue for the interpreter


def map_batches(function: Callable[[Item], Result], batches: Sequence[Item], device: torch.device) -> list[Result]:
    """`[function(batch) for batch in batches]`, in the caller's autograd mode."""
    cores = torch.get_num_threads()
    threads = min(cores, len(batches), _MOST_THREADS)
    if device.type != "cpu" or threads < 2:
        return [function(batch) for batch in batches]
    inference, gradient, context = (
        torch.is_inference_mode_enabled(),
        torch.is_grad_enabled(),
        contextvars.copy_context(),
    )

    def start() -> None:
        torch.get_num_threads()  # a thread's first call would undo the setting below
        torch.set_num_threads(cores // threads)

    def run(batch: Item) -> Result:
        with torch.inference_mode(inference), torch.set_grad_enabled(gradient):
            return context.copy().run(function, batch)

    try:
        with ThreadPoolExecutor(threads, initializer=start) as pool:
            return list(pool.map(run, batches))
    finally:
        torch.set_num_threads(cores)


@contextmanager
def cores_limited(workers: int | None) -> Iterator[None]:
    """Keeps this process to as many cores as it was given workers. Torch and BLAS would each spin on all of them."""
    before = torch.get_num_threads()
    if workers is None or workers >= before:
        yield
        return
    from threadpoolctl import threadpool_limits

    torch.set_num_threads(max(1, workers))
    try:
        with threadpool_limits(max(1, workers), "blas"):
            yield
    finally:
        torch.set_num_threads(before)
