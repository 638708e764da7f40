"""Left-to-right HMMs in log space, behind scoring, training and forced alignment.

Tensors are (S, T, R): states, frames, rows. Rows come last so that they lie side by side in memory.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from emotorch.kernels.chain import IMPOSSIBLE, exponentiate, recursion


class Chains(NamedTuple):
    """R left-to-right models, each with its own observations.

    Attributes:
        emission: (S, T, R) log densities, finite in the padding too.
        moves: (J, S, R) log probability of arriving in state s from state s - j.
        start, end: (S, R) log probability of starting in each state, and of ending from it.
        lengths: (R,) frames.
    """

    emission: Tensor
    moves: Tensor
    start: Tensor
    end: Tensor
    lengths: Tensor

    def _valid(self) -> Tensor:
        return torch.arange(self.emission.shape[1], device=self.lengths.device)[:, None] < self.lengths

    def _at_end(self, x: Tensor) -> Tensor:
        return x.gather(1, (self.lengths - 1).expand(len(x), 1, -1))[:, 0]

    def forward(self, *, maximise: bool = False) -> tuple[Tensor, Tensor]:
        """(S, T, R) scaled forward variables and (R,) float64 log likelihoods, without gradient."""
        alpha, scales = recursion(self.emission, self.moves, self.start, torch.zeros_like(self.lengths), maximise)
        last = self._at_end(alpha) + self.end.detach()
        total = (scales * self._valid()).sum(0, dtype=torch.float64)
        return alpha, total + (last.amax(0) if maximise else last.logsumexp(0))

    def _through(self, alpha: Tensor, *, maximise: bool) -> Tensor:
        """(S, T, R) scores of the paths through each state. Backward is forward with time and states reversed."""
        states, frames, _ = self.emission.shape
        moves = torch.stack(
            [pad(move.flip(0), (0, 0, j, 0), value=IMPOSSIBLE)[:states] for j, move in enumerate(self.moves)]
        )
        beta, _ = recursion(self.emission.flip(0, 1), moves, self.end.flip(0), frames - self.lengths, maximise)
        return beta.flip(0, 1).sub_(self.emission.detach()).add_(alpha)

    def posteriors(self, alpha: Tensor) -> Tensor:
        """(S, T, R) probability of each state at each frame, 0 in the padding, given `forward`'s variables."""
        weights = self._through(alpha, maximise=False).contiguous()
        _, total = exponentiate(weights.flatten(1)[None])
        return weights.mul_(self._valid() / total.view(alpha.shape[1:]))

    def counts(self, posteriors: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Expected (2, S, R) moves, (S, R) starts and (S, R) ends of chains that skip no state.

        Such a path enters each state between its first and its last exactly once.
        """
        first, last = posteriors[:, 0], self._at_end(posteriors)
        entered = pad((first - last).cumsum(0), (0, 0, 1, -1)).clamp(min=0)
        return torch.stack([(posteriors.sum(1) - entered - first).clamp(min=0), entered]), first, last

    def score(self) -> Tensor:
        """(R,) float64 log likelihoods of chains that skip no state, differentiable in all the probabilities."""
        return _Score.apply(*self)

    def viterbi(self) -> tuple[Tensor, Tensor]:
        """(T, R) states of the best paths, whose last repeats in the padding, and their (R,) scores."""
        # The best path passes through each frame's best state. A faint tilt settles ties the same way in all frames.
        tilt = 1e-9 * torch.arange(len(self.emission), device=self.lengths.device, dtype=torch.float64)[:, None, None]
        exact = Chains(
            self.emission.detach() - tilt, self.moves.double(), self.start.double(), self.end.double(), self.lengths
        )
        alpha, score = exact.forward(maximise=True)
        return (exact._through(alpha, maximise=True).argmax(0) * self._valid()).cummax(0).values, score


class _Score(torch.autograd.Function):
    """The gradient of a log likelihood by a log probability is the expected count of its event."""

    @staticmethod
    def forward(ctx: torch.autograd.function.FunctionCtx, *fields: Tensor) -> Tensor:
        alpha, score = Chains(*fields).forward()
        ctx.save_for_backward(alpha, *fields)
        return score

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: torch.autograd.function.FunctionCtx, gradient: Tensor) -> tuple[Tensor | None, ...]:
        alpha, *fields = ctx.saved_tensors  # type: ignore[attr-defined]
        chains = Chains(*fields)
        posteriors = chains.posteriors(alpha)
        return *(count * gradient.to(count.dtype) for count in (posteriors, *chains.counts(posteriors))), None
