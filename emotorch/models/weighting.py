"""Weights for groups of columns, learnt from the training rows."""

import numpy as np
import torch
from torch import Tensor

from emotorch.models.folds import Labels

_ROWS = 1000
_LEAST_ALIGNMENT = 0.005
_MINOR_SHARE = 0.1


def _alignments(z: Tensor, labels: Labels, groups: np.ndarray) -> Tensor:
    """(D,) squared weights that give each group a variance equal to its kernel's alignment with the classes.

    Only pairs of rows from different speakers count, so a group gains nothing by telling speakers apart.
    """
    every = -(-len(z) // _ROWS)
    z, labels = z[::every], labels.take(np.arange(0, len(z), every))
    y = torch.as_tensor(labels.y, device=z.device)
    owner = torch.as_tensor(labels.speaker if np.ptp(labels.speaker) else labels.sound, device=z.device)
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
    squares = _alignments(z, labels, groups)
    members = torch.as_tensor(np.unique(sets)[:, None] == sets, device=z.device) * squares
    members = members / members.sum(-1, keepdim=True)
    shares = torch.ones_like(members[:1, :1]).expand(1, len(members))
    if len(members) > 1:
        shares = torch.cat([shares, torch.eye(len(members), device=z.device).clamp(min=_MINOR_SHARE)])
    mixed = shares @ members
    return (mixed / mixed.mean(-1, keepdim=True)).sqrt()
