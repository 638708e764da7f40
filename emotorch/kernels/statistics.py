"""Order statistics."""

from torch import Tensor

from emotorch.kernels import fused


@fused(lambda x, ranks: x.new_empty(ranks.shape))
def ranked(x: Tensor, ranks: Tensor) -> Tensor:
    """(..., R) values of (..., T) `x` at the given places in its ascending order."""
    return x.sort(-1).values.gather(-1, ranks)


@fused(lambda x, ranks: ranks.new_empty(ranks.shape))
def ranked_places(x: Tensor, ranks: Tensor) -> Tensor:
    """(..., R) indices in `x` of what `ranked` returns."""
    return x.argsort(-1).gather(-1, ranks)
