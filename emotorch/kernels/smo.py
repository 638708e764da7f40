"""Sequential minimal optimisation of many SVM duals at once, with libsvm's second-order choice of pairs.

The dual is written in signed form: maximise sum(y b) - b K b / 2 over lower <= b <= upper with sum(b)
fixed. The residual y - K b is its gradient. A point with lower = upper = 0 takes no part, so the folds
of a cross-validation are problems on one kernel matrix that differ only in their bounds.
"""

import torch
from torch import Tensor

from emotorch.kernels import fused

LEAST_CURVATURE = 1e-12


@fused(lambda gram, sizes, lower, upper, start, residual, *_: (torch.empty_like(start), torch.empty_like(residual)))
def smo(
    gram: Tensor,
    sizes: Tensor,
    lower: Tensor,
    upper: Tensor,
    start: Tensor,
    residual: Tensor,
    tolerance: float,
    max_steps: int,
) -> tuple[Tensor, Tensor]:
    """Steps until no pair of points violates optimality by `tolerance`.

    Args:
        gram: (G, M, M) kernel matrices.
        sizes: (G,) points of each; the rest is padding, with bounds of 0.
        lower, upper, start: (G, P, M) float64 bounds and feasible coefficients of P problems on each matrix.
        residual: (G, P, M) at `start`, in the dtype of `gram`.

    Returns:
        The (G, P, M) coefficients and residuals.
    """
    b, g = start.clone(), residual.clone()
    diagonal = gram.diagonal(dim1=1, dim2=2)[:, None].expand_as(g)
    for step in range(max_steps):
        top, i = g.masked_fill(b >= upper, -torch.inf).max(-1, keepdim=True)
        gap = (top - g).masked_fill(b <= lower, 0).clamp(min=0)
        unsolved = gap.amax(-1, keepdim=True) >= tolerance
        if step % 16 == 0 and not unsolved.any():
            break
        row = gram.take_along_dim(i, 1)
        curvature = (diagonal.gather(-1, i) + diagonal - 2 * row).clamp(min=LEAST_CURVATURE)
        j = (gap.square() / curvature).argmax(-1, keepdim=True)
        room_i, room_j = (upper - b).gather(-1, i), (b - lower).gather(-1, j)
        move = (gap / curvature).gather(-1, j).minimum(room_i).minimum(room_j) * unsolved
        b.scatter_(-1, i, torch.where(move == room_i, upper.gather(-1, i), b.gather(-1, i) + move))
        b.scatter_(-1, j, torch.where(move == room_j, lower.gather(-1, j), b.gather(-1, j) - move))
        g -= move.to(g.dtype) * (row - gram.take_along_dim(j, 1))
    return b, g


def intercept_and_violation(b: Tensor, residual: Tensor, lower: Tensor, upper: Tensor) -> tuple[Tensor, Tensor]:
    """(...) intercepts of (..., M) solutions, and by how much each still violates optimality."""
    top = residual.masked_fill(b >= upper, -1e30).amax(-1)
    bottom = residual.masked_fill(b <= lower, 1e30).amin(-1)
    free = (b > lower) & (b < upper)
    count = free.sum(-1)
    # Where one class has no points, the other wins everywhere.
    between = torch.where(top - bottom < -1e29, (upper + lower).sum(-1).sign().to(top.dtype), (top + bottom) / 2)
    return torch.where(count > 0, (residual * free).sum(-1) / count.clamp(min=1), between), top - bottom
