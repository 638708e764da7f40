"""The one-against-one kernel SVM: a module that scores, and a trainer that tunes and fits it."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from emotorch.functional.precision import full_precision, literal
from emotorch.models.base import MOST_CLASSES, Fitted, built, calibrate, moments
from emotorch.models.folds import Labels, balanced_weights, inner_folds, sample_rows
from emotorch.models.kernel import KERNELS, Kernel, kernel_name
from emotorch.models.metric import Metric, candidate_weights, learn_metric
from emotorch.models.solver import block_rows, class_pairs, fit_pairs
from emotorch.models.validation import MOST_ROWS, Validation, held_out

COSTS = (1.0, 3.0, 10.0, 30.0, 100.0)
GAMMAS = (0.1, 0.3, 1.0)  # over the number of columns
MOST_DEGREE = 20  # of a polynomial kernel, whose values would soon overflow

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
    """Maps (B, D) features to (B, K) calibrated log-probabilities.

    The support vectors are saved as 8-bit `levels` of each column's `step`, and were fitted as such.
    """

    mean: Tensor
    deviation: Tensor
    weight: Tensor
    damped: Tensor
    step: Tensor
    levels: Tensor
    coefficients: Tensor
    intercepts: Tensor

    def __init__(
        self, *, columns: int, directions: int, vectors: int, classes: int, kernel: list[Any], cost: float, slope: float
    ) -> None:
        super().__init__()
        self.config = {
            "columns": columns,
            "directions": directions,
            "vectors": vectors,
            "classes": classes,
            "kernel": kernel,
            "cost": cost,
            "slope": slope,
        }
        self.kernel, self.classes, self.slope = (
            built(Kernel, dict(zip(Kernel._fields, kernel, strict=True))),
            classes,
            slope,
        )
        if self.kernel.name not in KERNELS or not (self.kernel.gamma > 0 and 1 <= self.kernel.degree <= MOST_DEGREE):
            raise ValueError(f"there is no kernel {kernel}")
        if not (2 <= classes <= MOST_CLASSES and slope > 0):
            raise ValueError(
                f"an SVM needs 2 to {MOST_CLASSES} classes and a positive slope, got {classes} and {slope}"
            )
        pairs = len(class_pairs(classes))
        shapes: dict[str, tuple[int, ...]] = dict.fromkeys(("mean", "deviation", "weight", "step"), (columns,))
        shapes |= {"damped": (columns, directions), "coefficients": (vectors, pairs), "intercepts": (pairs,)}
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape))
        self.register_buffer("levels", torch.zeros(vectors, columns, dtype=torch.int8))
        for name in ("support", "_norms"):
            self.register_buffer(name, torch.zeros(0), persistent=False)
        self.register_load_state_dict_post_hook(SVM._unpack)

    def _unpack(self, _: object) -> None:
        self.support = self.levels * self.step
        self._norms = self.support.square().sum(-1)

    def decisions(self, x: Tensor) -> Tensor:
        """(B, pairs) values of the SVMs."""
        with full_precision(x.device):
            z = Metric(self.weight, self.damped)(standardise(x, self.mean, self.deviation))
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
        damp: shrink the directions in which clips of one class differ most.
    """

    kernel: str = "rbf"
    C: float | None = None
    gamma: float | None = None
    degree: int = 3
    weight_groups: bool = True
    damp: bool = True

    def __post_init__(self) -> None:
        self.kernel = kernel_name(self.kernel)
        for name in ("C", "gamma", "degree"):
            if (value := getattr(self, name)) is not None and not 0 < value < np.inf:
                raise ValueError(f"model.{name} must be positive, got {value}")
        if self.degree > MOST_DEGREE:
            raise ValueError(f"model.degree must be at most {MOST_DEGREE}, got {self.degree}")

    def _grid(self, columns: int) -> tuple[list[Kernel], list[float]]:
        linear = self.kernel == "linear"
        gammas = [self.gamma or 1.0] if self.gamma or linear else [gamma / columns for gamma in GAMMAS]
        costs = [self.C] if self.C else [cost / (5 * columns if linear else 1) for cost in COSTS]
        return [Kernel(self.kernel, gamma, self.degree, float(self.kernel == "poly")) for gamma in gammas], costs

    def _tune(self, z: Tensor, labels: Labels, weights: Tensor, seed: int) -> tuple[Tensor, Kernel, float, float]:
        """The column weights, kernel and C of the least calibrated log loss, and the calibration's slope."""
        kernels, costs = self._grid(z.shape[1])
        y = torch.as_tensor(labels.y, device=z.device)
        decisions = z.new_zeros(len(weights), len(kernels), len(costs), len(z), len(class_pairs(labels.classes)))
        for weight, results in zip(weights, decisions, strict=True):
            weighted = (z * weight) @ (z * weight).T
            for held in held_out(inner_folds(labels, seed=seed))[0]:
                # A metric that had seen the held-out speakers would make the probabilities too sure.
                metric = learn_metric(z[~held], labels.take(~held), weight, damp=self.damp)
                products = metric.products(z, weight, weighted)
                grams = torch.stack([kernel.gram(products.clone()) for kernel in kernels])
                results += Validation(labels, held[None, None], costs, z.device).decisions(grams)[:, :, 0]
        decisions = decisions.flatten(0, 2)
        slopes, losses = calibrate(lambda s: couple(s[:, None, None] * decisions, labels.classes), y, len(decisions))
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
            metric = learn_metric(sample, sample_labels, weight, damp=self.damp)
            z = metric(z)
            step = z.abs().amax(0).clamp(min=1e-12) / 127
            z = (z / step).round_()
            y = torch.as_tensor(labels.y, device=x.device)
            bounds = cost * balanced_weights(y, torch.ones_like(y), labels.classes)
            coefficients, intercepts = fit_pairs(z * step, y, bounds, kernel, classes=labels.classes)
        used = coefficients.any(-1)
        svm = SVM(
            columns=z.shape[1],
            directions=metric.damped.shape[1],
            vectors=int(used.sum()),
            classes=labels.classes,
            kernel=list(kernel),
            cost=cost,
            slope=slope,
        )
        learnt = {"mean": mean, "deviation": deviation, "intercepts": intercepts, **metric._asdict()}
        svm.load_state_dict(learnt | {"step": step, "levels": z[used], "coefficients": coefficients[used]})
        return svm.to(x.device)
