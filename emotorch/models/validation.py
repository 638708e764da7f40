"""Cross-validation of SVMs in which all the folds share one kernel matrix."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from emotorch.models.folds import Labels, balanced_weights, mean_recall
from emotorch.models.solver import Problems, Solution, votes

MOST_ROWS = 4000  # that tuning and selection look at

_STEPS_A_POINT = 200  # a candidate that needs more is scored as it stands


class Validation:
    """SVMs for each fold of several partitions and each C.

    Args:
        labels: of N rows sorted by class.
        folds: (partitions, N).
    """

    def __init__(self, labels: Labels, folds: np.ndarray, costs: Sequence[float], device: torch.device) -> None:
        self.y, self.classes = torch.as_tensor(labels.y, device=device), labels.classes
        self._folds = torch.as_tensor(folds, device=device)
        self._shape = len(costs), len(folds), int(folds.max()) + 1
        included = self._folds[:, None] != torch.arange(self._shape[2], device=device)[:, None]
        weights = balanced_weights(self.y, included, self.classes)
        bounds = weights.new_tensor(costs)[:, None, None, None] * weights
        self._problems = Problems(np.bincount(labels.y, minlength=self.classes).tolist(), bounds.flatten(0, 2))

    def solve(self, grams: Tensor, start: Tensor | None = None) -> Solution:
        return self._problems.solve(grams, start=start, max_steps=_STEPS_A_POINT * grams.shape[-1])

    def decisions(self, grams: Tensor, solution: Solution) -> Tensor:
        """(G, costs, partitions, N, pairs) decisions for each row by the SVMs that did not train on it."""
        values = self._problems.decisions(grams, solution).unflatten(1, self._shape)
        return values.take_along_dim(self._folds[None, None, :, None, :, None], 3)[:, :, :, 0]

    def recall(self, decisions: Tensor) -> Tensor:
        """(...) mean recall of (..., N, pairs) decisions, by libsvm's vote."""
        return mean_recall(votes(decisions, self.classes).argmax(-1), self.y, self.classes)
