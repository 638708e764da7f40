"""Cross-validation of SVMs in which all the folds share one kernel matrix."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from emotorch.models.folds import Labels, balanced_weights, mean_recall
from emotorch.models.svm.solver import Problems, votes

MOST_ROWS = 4000  # that tuning and selection look at

_STEPS_A_POINT = 200  # a candidate that needs more is scored as it stands


def held_out(folds: np.ndarray) -> np.ndarray:
    """(partitions, F, N) bool from (partitions, N) folds."""
    return np.asarray(folds[:, None] == np.unique(folds)[:, None])


class Validation:
    """SVMs for each fold of several partitions and each C.

    Args:
        labels: of N rows sorted by class.
        held: (partitions, F, N) True on the rows that each fold leaves out.
    """

    def __init__(self, labels: Labels, held: np.ndarray, costs: Sequence[float], device: torch.device) -> None:
        self.y, self.classes = torch.as_tensor(labels.y, device=device), labels.classes
        self._held = torch.as_tensor(held, device=device)
        weights = balanced_weights(self.y, ~self._held, self.classes)
        bounds = weights.new_tensor(costs)[:, None, None, None] * weights
        self._problems = Problems(np.bincount(labels.y, minlength=self.classes).tolist(), bounds.flatten(0, 2))

    def decisions(self, grams: Tensor) -> Tensor:
        """(G, costs, partitions, N, pairs) decisions on (G, N, N) kernel matrices; 0 for rows never left out."""
        solution = self._problems.solve(grams, max_steps=_STEPS_A_POINT * grams.shape[-1])
        values = self._problems.decisions(grams, solution).unflatten(1, (-1, *self._held.shape[:2]))
        return (values * self._held[..., None]).sum(3)

    def recall(self, decisions: Tensor) -> Tensor:
        """(...) mean recall of (..., N, pairs) decisions, by libsvm's vote."""
        return mean_recall(votes(decisions, self.classes).argmax(-1), self.y, self.classes)
