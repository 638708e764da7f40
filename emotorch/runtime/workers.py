"""Runs a function over many items on all cores, in order and in bounded memory."""

import ctypes
import multiprocessing
import os
import platform
import signal
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any, TypeVar

import torch

from emotorch.runtime.fallback import FallbackWarning, warn_of_fallback

Item = TypeVar("Item")
Result = TypeVar("Result")

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_task: list[Callable[[Any], Any]] = []


def default_workers() -> int:
    """One for each core that torch would use."""
    return torch.get_num_threads()


def keep_freed_memory() -> None:
    """Tells glibc to reuse large blocks: by default each temporary is mapped anew and faulted in page by page."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 256 << 20)


def _exit_with(parent: multiprocessing.process.BaseProcess) -> None:
    parent.join()
    os._exit(1)


def _start_worker(function: Callable[[Any], Any]) -> None:
    _task[:] = [function]
    torch.set_num_threads(1)
    keep_freed_memory()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with, args=(multiprocessing.parent_process(),), daemon=True).start()


def _give_up(*_: object) -> None:
    """Ends this task, and those that are queued."""
    _task[0] = _give_up
    raise KeyboardInterrupt


def _call(item: Any) -> tuple[Any, list[Warning]]:
    """A task's result, and its warnings for the parent to give."""
    signal.signal(signal.SIGINT, _give_up)  # Ctrl-C ends a task, but an idle worker would only print a traceback
    try:
        with warnings.catch_warnings(record=True) as caught:
            return _task[0](item), [record.message for record in caught if isinstance(record.message, Warning)]
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)


def _result(future: Future[tuple[Result, list[Warning]]]) -> Result:
    result, caught = future.result()
    for warning in caught:
        if isinstance(warning, FallbackWarning):  # every worker meets it
            warn_of_fallback(str(warning))
        else:
            warnings.warn(warning, stacklevel=3)
    return result


def parallel_map(
    function: Callable[[Item], Result], items: Iterable[Item], *, workers: int, ahead: int | None = None
) -> Iterator[Result]:
    """`map`, in forked processes on Linux and in threads elsewhere. `function` need not pickle.

    Args:
        ahead: items that may be started beyond the one that was last yielded; three for each worker by default.

    Raises:
        ChildProcessError: a worker died.
    """
    if workers <= 1 or _task:
        yield from map(function, items)
        return
    pool: Executor
    call: Callable[[Item], tuple[Result, list[Warning]]]
    if sys.platform == "linux" and not multiprocessing.current_process().daemon:
        pool, call = (
            ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start_worker, (function,)),
            _call,
        )
    else:
        pool, call = ThreadPoolExecutor(workers), lambda item: (function(item), [])
    running: deque[Future[tuple[Result, list[Warning]]]] = deque()
    try:
        for item in items:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)  # workers use none of our threads
                running.append(pool.submit(call, item))
            if len(running) > (ahead or 3 * workers):
                yield _result(running.popleft())
        while running:
            yield _result(running.popleft())
    except BrokenExecutor as error:
        raise ChildProcessError("a worker process died, perhaps for lack of memory: try fewer workers") from error
    finally:
        pool.shutdown(cancel_futures=True)
