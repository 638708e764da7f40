"""Tunes and fits an `SVM`."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from emotorch.features.sets.table import DEFAULT_FEATURES
from emotorch.models.base import Features, Grouping, Model
from emotorch.models.calibration import calibrate
from emotorch.models.folds import Labels, balanced_weights, inner_folds, sample_rows
from emotorch.models.scaling import moments, standardise
from emotorch.models.svm.kernel_functions import KernelFunction, kernel_name
from emotorch.models.svm.metric import candidate_weights, learn_metric
from emotorch.models.svm.model import MOST_DEGREE, SVM, couple
from emotorch.models.svm.solver import class_pairs, fit_pairs
from emotorch.models.svm.validation import MOST_ROWS, Validation, held_out
from emotorch.runtime.precision import full_precision

COSTS = (1.0, 3.0, 10.0, 30.0, 100.0)
GAMMAS = (0.1, 0.3, 1.0)  # over the number of columns

_COST_OF_COPIES = 2.5  # the most C that a clip's damaged copies share
_LINEAR_SHRINKAGE = 5  # a linear kernel grows with the columns, so its C is divided by this many times their number
_LEVELS = 127  # of an 8-bit support vector, on either side of 0
_KERNEL_NAMES = {"rbf": "Gaussian", "poly": "polynomial"}


@dataclass
class SVMTrainer:
    """Fits an `SVM` with balanced classes. What is None is tuned on speaker-disjoint inner folds.

    Attributes:
        kernel: linear, poly, rbf or sigmoid.
        C, gamma, degree: as in libsvm, on standardised features.
        weight_groups: weigh each group of columns by how well it tells the classes apart, not by its size.
        damp: shrink the directions in which clips of one class differ most.
    """

    model: ClassVar[type[Model]] = SVM
    default_features: ClassVar[str] = DEFAULT_FEATURES
    starts_processes: ClassVar[bool] = False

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

    def _grid(self, columns: int) -> tuple[list[KernelFunction], list[float]]:
        linear = self.kernel == "linear"
        gammas = [self.gamma or 1.0] if self.gamma or linear else [gamma / columns for gamma in GAMMAS]
        costs = [self.C] if self.C else [cost / (_LINEAR_SHRINKAGE * columns if linear else 1) for cost in COSTS]
        return [
            KernelFunction(self.kernel, gamma, self.degree, float(self.kernel == "poly")) for gamma in gammas
        ], costs

    def _tune(
        self, z: Tensor, labels: Labels, weights: Tensor, seed: int
    ) -> tuple[Tensor, KernelFunction, float, float]:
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

    def describe(self, config: Mapping[str, Any]) -> str:
        kernel, gamma, *_ = config["kernel"]
        chosen = (
            f"C = {config['cost']:.3g}" if kernel == "linear" else f"C = {config['cost']:.3g} and gamma = {gamma:.3g}"
        )
        name = _KERNEL_NAMES.get(kernel, kernel)
        return f"The classifier is a balanced one-against-one SVM with a {name} kernel; the saved one has {chosen}."

    def fit(
        self, features: Features, labels: Labels, *, seed: int, device: torch.device, grouping: Grouping | None = None
    ) -> SVM:
        """Fits on (N, D) rows. Without a `grouping`, all their columns are one group.

        Scales, metric and tuning rest on the recorded rows. Damaged copies only join the last fit, at a low cost: with
        an equal say they blur what clean speech shows.
        """
        assert isinstance(features, Tensor)
        x = features.to(device)
        groups, _, sets = grouping or Grouping.of(np.zeros(x.shape[1]))
        with full_precision(x.device):
            recorded = np.flatnonzero(labels.as_recorded)
            mean, deviation = moments(x[recorded])
            z = standardise(x, mean, deviation)
            rows = recorded[sample_rows(labels.take(recorded), MOST_ROWS, seed=seed)]
            sample, sample_labels = z[rows], labels.take(rows)
            weights = (
                candidate_weights(sample, sample_labels, groups, sets) if self.weight_groups else torch.ones_like(z[:1])
            )
            weight, kernel, cost, slope = self._tune(sample, sample_labels, weights, seed)
            metric = learn_metric(sample, sample_labels, weight, damp=self.damp)
            z = metric(z)
            step = z.abs().amax(0).clamp(min=1e-12) / _LEVELS
            z = (z / step).round_()
            y = torch.as_tensor(labels.y, device=x.device)
            copies = max(1, len(x) / len(recorded) - 1)
            costs = np.where(labels.as_recorded, cost, min(cost, _COST_OF_COPIES / copies))
            bounds = torch.as_tensor(costs, device=x.device) * balanced_weights(y, torch.ones_like(y), labels.classes)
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
