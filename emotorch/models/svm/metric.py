"""The metric in which the SVM measures distances, learnt from the training rows."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from emotorch.kernels.products import product
from emotorch.models.folds import Labels, sample_rows

_ROWS = 1000  # that the groups' weights are learnt from
_LEAST_ALIGNMENT = 0.005  # so that no group drops out altogether
_MINOR_SHARE = 0.1  # of each other set, where one leads
_DIRECTIONS = 64
_DAMPING = 150.0  # a direction with 2 % of the variance is halved


class Metric(NamedTuple):
    """(D,) factors for the columns, and (D, R) directions that are then damped."""

    weight: Tensor
    damped: Tensor

    def __call__(self, z: Tensor) -> Tensor:
        z, damped = z * self.weight, self.damped.to(z.dtype)
        return z - product(product(z, damped), damped.T)

    def products(self, z: Tensor, weight: Tensor, weighted_products: Tensor) -> Tensor:
        """(N, N) inner products of the mapped rows, from those of `z * weight`, a multiple of its own weights."""
        along = z @ (self.weight[:, None] * self.damped)
        lost = along * (2 - self.damped.square().sum(0))
        return torch.addmm(weighted_products, lost, along.T, beta=float((self.weight[0] / weight[0]) ** 2), alpha=-1)


def _alignments(z: Tensor, labels: Labels, groups: np.ndarray) -> Tensor:
    """(D,) squared weights that give each group a variance equal to its kernel's alignment with the classes.

    Only pairs of rows from different speakers count, so a group gains nothing by telling speakers apart.
    """
    y = torch.as_tensor(labels.y, device=z.device)
    owner = torch.as_tensor(labels.speaker if np.ptp(labels.speaker) else labels.inseparable, device=z.device)
    apart, alike = (owner[:, None] != owner).to(z.dtype), (y[:, None] == y).to(z.dtype)
    target = alike / alike.sum(-1, keepdim=True)
    target = (target - (target * apart).sum() / apart.sum().clamp(min=1)) * apart
    squares = torch.zeros_like(z[0])
    for group in np.unique(groups):
        columns = torch.as_tensor(np.flatnonzero(groups == group), device=z.device)
        gram = z[:, columns] @ z[:, columns].T * apart
        alignment = gram.flatten() @ target.flatten() / (gram.norm() * target.norm() + 1e-12)
        squares[columns] = alignment.clamp(min=_LEAST_ALIGNMENT) / len(columns)
    return squares


def candidate_weights(z: Tensor, labels: Labels, groups: np.ndarray, sets: np.ndarray) -> Tensor:
    """(C, D) factors, of mean square 1, for the columns of standardised (N, D) rows.

    A sum of feature sets has several candidates for tuning to choose from: equal shares, and each set leading.
    """
    rows = sample_rows(labels, _ROWS, seed=0)
    members = torch.as_tensor(np.unique(sets)[:, None] == sets, device=z.device) * _alignments(
        z[rows], labels.take(rows), groups
    )
    members = members / members.sum(-1, keepdim=True)
    shares = members.new_ones(1, len(members))
    if len(members) > 1:
        shares = torch.cat([shares, torch.eye(len(members), device=z.device).clamp(min=_MINOR_SHARE)])
    mixed = shares @ members
    return (mixed / mixed.mean(-1, keepdim=True)).sqrt()


def learn_metric(z: Tensor, labels: Labels, weight: Tensor, *, damp: bool) -> Metric:
    """Adds to the weights a damping of the directions in which clips of one class differ most.

    Speaker, sentence and channel lie in those. The rows keep their total variance.
    """
    if not damp:
        return Metric(weight, z.new_zeros(len(weight), 0))
    z = z * (weight / ((z * weight).norm() + 1e-12))
    member = torch.nn.functional.one_hot(torch.as_tensor(labels.y, device=z.device), labels.classes).to(z.dtype)
    residuals = z - member @ (member.T @ z / member.sum(0).clamp(min=1)[:, None])
    basis = torch.randn(z.shape[1], _DIRECTIONS, generator=torch.Generator().manual_seed(0)).to(z)
    for _ in range(3):  # subspace iteration: a whole decomposition would take longer than the SVMs
        basis = torch.linalg.qr(residuals.T @ (residuals @ basis)).Q
    variances, axes = torch.linalg.eigh((projected := residuals @ basis).T @ projected)
    kept, directions = 1 / (1 + _DAMPING * variances.clamp(min=0)), basis @ axes
    variance = 1 - (z @ directions).square().sum(0) @ (1 - kept)
    return Metric(weight * variance.clamp(min=1e-6).rsqrt(), directions * (1 - kept.sqrt()).sqrt())
