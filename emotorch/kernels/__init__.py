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

from torch import Tensor

Function = TypeVar("Function", bound=Callable[..., Any])

_enabled = ContextVar("kernels", default=True)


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
    """Sends calls to the kernel for the first argument's device, where there is one."""

    @functools.wraps(definition)
    def dispatch(*args: Any) -> Any:
        tuned = kernel(definition, args[0].device.type) if _enabled.get() and args[0].numel() else None
        args = tuple(arg.detach().contiguous() if isinstance(arg, Tensor) else arg for arg in args)
        return (tuned or definition)(*args)

    return cast(Function, dispatch)
