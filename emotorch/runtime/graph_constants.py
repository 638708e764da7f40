"""Puts cached tables into a graph that `torch.compile` is tracing, without the work that builds them.

Only that tracing imports this module, since its decorators import the compiler, which takes a second.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_tables: dict[str, Tensor] = {}


@torch.compiler.assume_constant_result
def _deposit(cached: Callable[..., Tensor], *key: Any) -> str:
    """Runs once, while tracing. It gives a name, because a graph can hold only one tensor from such a function."""
    table = cached(*key)
    _tables[name := f"table {id(table)}"] = table
    return name


@torch.compiler.allow_in_graph
def _withdraw(name: str) -> Tensor:
    return torch.as_tensor(torch.ops.aten.lift_fresh_copy(_tables[name]))


def in_graph(fetch: Callable[..., Tensor], *key: Any) -> Tensor:
    """`fetch(*key)` as a constant of the graph."""
    return _withdraw(_deposit(fetch, *key))
