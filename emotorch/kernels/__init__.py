"""Fused versions of a few primitives: numba on the CPU, Triton on CUDA.

A primitive is defined in torch and marked `@fused`. Its kernel is the function of the same name in the
module of the same name under `cpu/` or `cuda/`. Kernels hold arithmetic, never policy, and no gradient
flows through them.
"""

import functools
import importlib
import importlib.util
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

from emotorch.kernels.fallback import first_line, warn_of_fallback

Function = TypeVar("Function", bound=Callable[..., Any])

_enabled = ContextVar("kernels", default=True)
_first_failures: dict[str, str] = {}  # by kind of device: later kernels fail for the same reason, as a rule


@contextmanager
def definitions() -> Iterator[None]:
    """Runs the torch definitions in place of the kernels."""
    token = _enabled.set(False)
    try:
        yield
    finally:
        _enabled.reset(token)


@functools.cache
def kernel(definition: Callable[..., Any], device_type: str) -> Callable[..., Any] | None:
    """The kernel of a primitive on a kind of device, if it has one."""
    if device_type not in ("cpu", "cuda") or (device_type == "cuda" and not importlib.util.find_spec("triton")):
        return None
    module = f"{__name__}.{device_type}.{definition.__module__.rpartition('.')[2]}"
    return (
        getattr(importlib.import_module(module), definition.__name__, None)
        if importlib.util.find_spec(module)
        else None
    )


def fused(definition: Function) -> Function:
    """Sends calls to the kernel for the first argument's device. Where none works, the definition runs."""
    failed_on: set[str] = set()

    @functools.wraps(definition)
    def dispatch(*args: Any) -> Any:
        args = tuple(arg.detach().contiguous() if isinstance(arg, Tensor) else arg for arg in args)
        device_type = args[0].device.type
        if _enabled.get() and args[0].numel() and device_type not in failed_on:
            try:
                if tuned := kernel(definition, device_type):
                    return tuned(*args)
            except (torch.OutOfMemoryError, MemoryError):
                raise
            except Exception as error:  # compilers raise errors of every kind
                failed_on.add(device_type)
                cause = _first_failures.setdefault(device_type, first_line(error))
                warn_of_fallback(
                    f"a fast {device_type} kernel cannot run ({cause}), so plain torch is used, which is slower"
                )
        return definition(*args)

    return cast(Function, dispatch)
