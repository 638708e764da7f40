"""The one-against-one kernel SVM: a module that scores, and a trainer that tunes and fits it."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from emotorch.functional.precision import full_precision, literal
from emotorch.models.base import Fitted, calibrate, moments
from emotorch.models.folds import Labels, balanced_weights, inner_folds, sample_rows
from emotorch.models.kernel import Kernel, kernel_name
from emotorch.models.solver import block_rows, class_pairs, fit_pairs
from emotorch.models.validation import MOST_ROWS, Validation
from emotorch.models.weighting import candidate_weights

COSTS = (1.0, 3.0, 10.0, 30.0, 100.0)
GAMMAS = (0.1, 0.3, 1.0)  # over the number of columns

_SQUASH = 3.0


def standardise(x: Tensor, mean: Tensor, deviation: Tensor) -> Tensor:
    """Standard scores, bent to stay within 3: no single outlying feature can swamp a distance."""
    return _SQUASH * ((x - mean) / (_SQUASH * deviation)).tanh()


def couple(decisions: Tensor, classes: int) -> Tensor:
    """(..., K) log-probabilities from (..., pairs) log odds: p(k) is proportional to 1 / sum of p(j) / p(k)."""
    first, second = literal(decisions, tuple(class_pairs(classes))).T
    odds = decisions.clamp(-40, 40).exp()
    total = odds.new_ones(*odds.shape[:-1], classes).index_add(-1, first, 1 / odds).index_add(-1, second, odds)
    return (-total.log()).log_softmax(-1)


class SVM(Fitted):
    """Maps (B, D) features to (B, K) calibrated log-probabilities."""

    mean: Tensor
    deviation: Tensor
    weight: Tensor
    support: Tensor
    coefficients: Tensor
    intercepts: Tensor

    def __init__(
        self, *, columns: int, vectors: int, classes: int, kernel: list[Any], cost: float, slope: float
    ) -> None:
        super().__init__()
        self.config = {
            "columns": columns,
            "vectors": vectors,
            "classes": classes,
            "kernel": kernel,
            "cost": cost,
            "slope": slope,
        }
        self.kernel, self.classes, self.slope = Kernel(*kernel), classes, slope
        pairs = len(class_pairs(classes))
        shapes = dict.fromkeys(("mean", "deviation", "weight"), (columns,))
        shapes |= {"support": (vectors, columns), "coefficients": (vectors, pairs), "intercepts": (pairs,)}
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape))
        self.register_buffer("_norms", torch.zeros(vectors), persistent=False)
        self.register_load_state_dict_post_hook(SVM._measure_support)

    def _measure_support(self, _: object) -> None:
        self._norms = self.support.square().sum(-1)

    def decisions(self, x: Tensor) -> Tensor:
        """(B, pairs) values of the SVMs."""
        with full_precision(x.device):
            z = standardise(x, self.mean, self.deviation) * self.weight
            support, coefficients = self.support.to(z.dtype), self.coefficients.to(z.dtype)
            values = [
                self.kernel.of_products(rows @ support.T, rows.square().sum(-1), self._norms) @ coefficients
                for rows in z.split(block_rows(z, len(support)))
            ]
            return torch.cat(values) + self.intercepts

    def forward(self, x: Tensor) -> Tensor:
        return couple(self.slope * self.decisions(x), self.classes)


@dataclass
class SVMTrainer:
    """Fits an `SVM` with balanced classes. What is None is tuned on speaker-disjoint inner folds.

    Attributes:
        kernel: linear, poly, rbf or sigmoid.
        C, gamma, degree: as in libsvm, on standardised features.
        weight_groups: weigh each group of columns by how well it tells the classes apart, not by its size.
    """

    kernel: str = "rbf"
    C: float | None = None
    gamma: float | None = None
    degree: int = 3
    weight_groups: bool = True

    def __post_init__(self) -> None:
        self.kernel = kernel_name(self.kernel)
        for name in ("C", "gamma", "degree"):
            if (value := getattr(self, name)) is not None and not 0 < value < np.inf:
                raise ValueError(f"model.{name} must be positive, got {value}")

    def _grid(self, columns: int) -> tuple[list[Kernel], list[float]]:
        linear = self.kernel == "linear"
        gammas = [self.gamma or 1.0] if self.gamma or linear else [gamma / columns for gamma in GAMMAS]
        costs = [self.C] if self.C else [cost / (5 * columns if linear else 1) for cost in COSTS]
        return [Kernel(self.kernel, gamma, self.degree, float(self.kernel == "poly")) for gamma in gammas], costs

    def _tune(self, z: Tensor, labels: Labels, weights: Tensor, seed: int) -> tuple[Tensor, Kernel, float, float]:
        """The column weights, kernel and C of the least calibrated log loss, and the calibration's slope."""
        kernels, costs = self._grid(z.shape[1])
        validation = Validation(labels, inner_folds(labels, seed=seed), costs, z.device)
        held_out = []
        for weight in weights:
            products = (z * weight) @ (z * weight).T
            for kernel in kernels:
                grams = kernel.gram(products.clone())[None]
                held_out.append(validation.decisions(grams, validation.solve(grams))[0, :, 0])
        decisions = torch.cat(held_out)
        slopes, losses = calibrate(
            lambda s: couple(s[:, None, None] * decisions, labels.classes), validation.y, len(decisions)
        )
        best = int(losses.argmin())
        return *list(itertools.product(weights, kernels, costs))[best], float(slopes[best])

    def fit(self, x: Tensor, labels: Labels, *, groups: np.ndarray, sets: np.ndarray, seed: int) -> SVM:
        """Fits on (N, D) rows whose columns belong to (D,) `groups`, and those to (D,) feature `sets`."""
        with full_precision(x.device):
            mean, deviation = moments(x)
            z = standardise(x, mean, deviation)
            rows = sample_rows(labels, MOST_ROWS, seed=seed)
            sample, sample_labels = z[rows], labels.take(rows)
            weights = (
                candidate_weights(sample, sample_labels, groups, sets) if self.weight_groups else torch.ones_like(z[:1])
            )
            weight, kernel, cost, slope = self._tune(sample, sample_labels, weights, seed)
            z = (z * weight).half().float()  # support vectors are saved in 16 bits, so they are fitted as such
            y = torch.as_tensor(labels.y, device=x.device)
            bounds = cost * balanced_weights(y, torch.ones_like(y), labels.classes)
            coefficients, intercepts = fit_pairs(z, y, bounds, kernel, classes=labels.classes)
        used = coefficients.any(-1)
        svm = SVM(
            columns=z.shape[1],
            vectors=int(used.sum()),
            classes=labels.classes,
            kernel=list(kernel),
            cost=cost,
            slope=slope,
        )
        learnt = {"mean": mean, "deviation": deviation, "weight": weight, "intercepts": intercepts}
        svm.load_state_dict(learnt | {"support": z[used], "coefficients": coefficients[used]})
        return svm.to(x.device)
