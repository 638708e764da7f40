"""Gaussian mixtures for the states of an HMM, and their re-estimation.

A log density is linear in the expansion (products of x, x, 1). So densities are one matrix product, and
the sufficient statistics, the expansion weighted by the responsibilities, are another.
"""

import math

import torch
from torch import Tensor, nn

from emotorch.kernels.chain import exponentiate
from emotorch.kernels.products import product
from emotorch.runtime.constants import constant
from emotorch.runtime.weights import AtLeastFloat32

_FEWEST_FRAMES = 3.0  # a component with fewer is starved
_LEAST_WEIGHT = 1e-5
_SPLIT = 0.2  # deviations by which the halves of a component move apart


@constant
def _upper_triangle(size: int) -> Tensor:
    return torch.triu_indices(size, size)


def expand(x: Tensor, *, full: bool) -> Tensor:
    """(F, N) expansion of (D, N) frames."""
    products = [x[d] * x[d:] for d in range(len(x))] if full else [x * x]
    return torch.cat([*products, x, torch.ones_like(x[:1])])


class Mixtures(AtLeastFloat32):
    """M Gaussians in D dimensions for each of S states.

    A Gaussian's whitening matrix is diag(exp(-log_scale)) (I + shear), with `shear` strictly lower
    triangular, so any values of the parameters are a valid model.
    """

    def __init__(self, states: int, mixtures: int, size: int, *, full: bool) -> None:
        super().__init__()
        self.full = full
        self.logits = nn.Parameter(torch.zeros(states, mixtures), requires_grad=False)
        self.means = nn.Parameter(torch.zeros(states, mixtures, size), requires_grad=False)
        self.log_scale = nn.Parameter(torch.zeros(states, mixtures, size), requires_grad=False)
        self.shear = nn.Parameter(torch.zeros(states, mixtures, size, size if full else 0), requires_grad=False)

    def _whitening(self) -> Tensor:
        identity = torch.eye(self.means.shape[-1], device=self.means.device)
        return (self.shear.double().tril(-1) + identity) * (-self.log_scale.double()).exp()[..., None]

    def covariances(self) -> Tensor:
        """(S, M, D, D) float64 if full, else (S, M, D)."""
        if not self.full:
            return (2 * self.log_scale.double()).exp()
        root = torch.linalg.inv(self._whitening())
        return torch.as_tensor(root @ root.mT)

    def coefficients(self) -> Tensor:
        """(S, M, F) float64, whose product with an expansion is each component's weighted log density."""
        means, size = self.means.double(), self.means.shape[-1]
        if self.full:
            precision = (whitening := self._whitening()).mT @ whitening
            rows, columns = _upper_triangle(means, size)
            quadratic, linear = (
                precision[..., rows, columns] * (0.5 + 0.5 * (rows != columns)),
                (precision @ means[..., None])[..., 0],
            )
        else:
            precision = (-2 * self.log_scale.double()).exp()
            quadratic, linear = 0.5 * precision, precision * means
        offset = self.logits.double().log_softmax(-1) - self.log_scale.double().sum(-1) - 0.5 * (linear * means).sum(-1)
        return torch.cat([-quadratic, linear, offset[..., None] - 0.5 * size * math.log(2 * math.pi)], -1)

    def assign(self, weights: Tensor, means: Tensor, covariances: Tensor) -> None:
        """Sets (S, M) weights, (S, M, D) means and covariances shaped as `covariances` returns them."""
        if self.full:
            root = torch.linalg.cholesky(covariances)
            scale = root.diagonal(dim1=-2, dim2=-1)
            shear = (torch.linalg.inv(root) * scale[..., None]).tril(-1)
        else:
            scale, shear = covariances.sqrt(), covariances.new_zeros(*means.shape, 0)
        values = {"logits": weights.log(), "means": means, "log_scale": scale.log(), "shear": shear}
        for name, value in values.items():
            setattr(self, name, nn.Parameter(value.to(self.means).contiguous(), requires_grad=False))

    def update(self, statistics: Tensor, floor: float) -> None:
        """The M step, from (S, M, F) statistics. No variance, in any direction, falls below `floor`."""
        size, count = self.means.shape[-1], statistics[..., -1]
        averages = statistics / count.clamp(min=1e-30)[..., None]
        means, products = averages[..., -1 - size : -1], averages[..., : -1 - size]
        if self.full:
            rows, columns = _upper_triangle(means, size)
            second = means.new_zeros(*means.shape, size)
            second[..., rows, columns] = second[..., columns, rows] = products
            variances, axes = torch.linalg.eigh(second - means[..., None] * means[..., None, :])
            covariances = axes * variances.clamp(min=floor)[..., None, :] @ axes.mT
        else:
            covariances = (products - means.square()).clamp(min=floor)
        unseen = count < 1e-6
        means[unseen], covariances[unseen] = self.means.double()[unseen], self.covariances()[unseen]
        weights = ((count + 1e-30) / (count + 1e-30).sum(-1, keepdim=True)).clamp(min=_LEAST_WEIGHT)
        self.assign(weights, means, covariances)

    def _divide(self, vacant: Tensor) -> None:
        """Fills each of the (S, M') `vacant` places with half of its state's heaviest component."""
        places = torch.arange(vacant.shape[1], device=vacant.device).clamp(max=self.means.shape[1] - 1)
        weights, means, covariances = (
            x[:, places] for x in (self.logits.double().softmax(-1), self.means.double(), self.covariances())
        )
        weights = weights * ~vacant
        for place in vacant.any(0).nonzero()[:, 0].tolist():
            states = vacant[:, place].nonzero()[:, 0]
            parent = states, weights[states].argmax(-1)
            variances = covariances[parent].diagonal(dim1=-2, dim2=-1) if self.full else covariances[parent]
            shift = _SPLIT * variances.sqrt()
            weights[parent] /= 2
            weights[states, place], covariances[states, place] = weights[parent], covariances[parent]
            means[states, place] = means[parent] + shift
            means[parent] -= shift
        self.assign(weights, means, covariances)

    def split(self, mixtures: int) -> None:
        """Grows to that many components."""
        states, current = self.logits.shape
        self._divide((torch.arange(mixtures, device=self.means.device) >= current).expand(states, -1))

    def revive(self, statistics: Tensor) -> bool:
        """Replaces starved components, where their state has frames to spare. Returns whether any were."""
        count = statistics[..., -1]
        starved = (count < _FEWEST_FRAMES) & (count.amax(-1, keepdim=True) > 4 * _FEWEST_FRAMES)
        if revived := bool(starved.any()):
            self._divide(starved)
        return revived


def densities(coefficients: Tensor, expansion: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """(S, N) log densities of the states; (S, M, N) unnormalised responsibilities, and their (S, N) sums."""
    shares = product(coefficients.flatten(0, 1).to(expansion.dtype), expansion).unflatten(0, coefficients.shape[:2])
    top, total = exponentiate(shares)
    return top + total.log(), shares, total


def weighted_sums(weights: Tensor, expansion: Tensor) -> Tensor:
    """(S, M, F) sums of an (F, N) expansion under (S, M, N) weights."""
    return product(expansion, weights.flatten(0, 1).T).T.unflatten(0, weights.shape[:2])


class _LogDensity(torch.autograd.Function):
    """`densities` with a backward pass that is the E step's matrix product."""

    @staticmethod
    def forward(ctx: torch.autograd.function.FunctionCtx, coefficients: Tensor, expansion: Tensor) -> Tensor:
        density, shares, total = densities(coefficients, expansion)
        ctx.save_for_backward(coefficients, expansion, shares, total)
        return density

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: torch.autograd.function.FunctionCtx, gradient: Tensor) -> tuple[Tensor | None, Tensor | None]:
        coefficients, expansion, shares, total = ctx.saved_tensors  # type: ignore[attr-defined]
        by_coefficients, by_expansion = ctx.needs_input_grad  # type: ignore[attr-defined]
        scale = gradient / total
        weights = shares * (scale * (scale.abs() > 1e-18))[:, None]
        return (
            weighted_sums(weights, expansion) if by_coefficients else None,
            product(coefficients.flatten(0, 1).to(weights.dtype).T, weights.flatten(0, 1)) if by_expansion else None,
        )


def log_density(coefficients: Tensor, expansion: Tensor) -> Tensor:
    """(S, N) differentiable log densities of the states with (S, M, F) `Mixtures.coefficients`."""
    return _LogDensity.apply(coefficients, expansion)
