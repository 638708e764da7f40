"""Matrix products that stay in full precision inside a compiled or exported graph."""

from typing import Any

import torch
from torch import Tensor

from emotorch.runtime.precision import full_precision


def _exact(a: Tensor, b: Tensor) -> Tensor:
    with full_precision(a.device):
        return (a @ b).contiguous()


def _keep_factors(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


def _gradients(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None]:
    (a, b), (by_a, by_b) = ctx.saved_tensors, ctx.needs_input_grad
    return (
        torch.ops.emotorch.product(gradient, b.mT).sum_to_size(a.shape) if by_a else None,
        torch.ops.emotorch.product(a.mT, gradient).sum_to_size(b.shape) if by_b else None,
    )


def _result(a: Tensor, b: Tensor) -> Tensor:
    return a.new_empty(*torch.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])


torch.library.define("emotorch::product", "(Tensor a, Tensor b) -> Tensor")
torch.library.impl("emotorch::product", "default", _exact)
torch.library.register_fake("emotorch::product", _result)
torch.library.register_autograd("emotorch::product", _gradients, setup_context=_keep_factors)


def product(a: Tensor, b: Tensor) -> Tensor:
    """(..., M, N) `a @ b` of (..., M, K) and (..., K, N), inside `full_precision`.

    A graph cannot record that TF32 was switched off around a product, so there the product switches it off itself.
    """
    return torch.as_tensor(torch.ops.emotorch.product(a, b)) if torch.compiler.is_compiling() else a @ b
