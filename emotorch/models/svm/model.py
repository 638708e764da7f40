"""The one-against-one kernel SVM, as a module that scores."""

from typing import Any

import torch
from torch import Tensor

from emotorch.kernels.products import product
from emotorch.models.base import MOST_CLASSES, Features, Model
from emotorch.models.scaling import standardise
from emotorch.models.svm.kernel_functions import KERNELS, KernelFunction
from emotorch.models.svm.metric import Metric
from emotorch.models.svm.solver import block_rows, class_pairs
from emotorch.runtime.configs import built
from emotorch.runtime.constants import literal
from emotorch.runtime.precision import full_precision

MOST_DEGREE = 20  # of a polynomial kernel, whose values would soon overflow

_MOST_LOG_ODDS = 40.0  # whose exponential is still finite in float32


def couple(decisions: Tensor, classes: int) -> Tensor:
    """(..., K) log-probabilities from (..., pairs) log odds: p(k) is proportional to 1 / sum of p(j) / p(k)."""
    first, second = literal(decisions, tuple(class_pairs(classes))).T
    odds = decisions.clamp(-_MOST_LOG_ODDS, _MOST_LOG_ODDS).exp()
    total = odds.new_ones(*odds.shape[:-1], classes).index_add(-1, first, 1 / odds).index_add(-1, second, odds)
    return (-total.log()).log_softmax(-1)


class SVM(Model):
    """Maps (B, D) features to (B, K) calibrated log-probabilities.

    The support vectors are saved as 8-bit `levels` of each column's `step`, and were fitted as such.
    """

    kind, per_frame = "svm", False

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
        self.cost = cost
        self.kernel, self.classes, self.slope = (
            built(KernelFunction, dict(zip(KernelFunction._fields, kernel, strict=True))),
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

    @property
    def config(self) -> dict[str, Any]:
        vectors, columns = self.levels.shape
        return {
            "columns": columns,
            "directions": self.damped.shape[1],
            "vectors": vectors,
            "classes": self.classes,
            "kernel": list(self.kernel),
            "cost": self.cost,
            "slope": self.slope,
        }

    def decisions(self, x: Tensor) -> Tensor:
        """(B, pairs) values of the SVMs."""
        with full_precision(x.device):
            z = Metric(self.weight, self.damped)(standardise(x, self.mean, self.deviation))
            similarities = self.kernel.of_products(
                product(z, self.support.to(z.dtype).T), z.square().sum(-1), self._norms
            )
            return product(similarities, self.coefficients.to(z.dtype)) + self.intercepts

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        return couple(self.slope * self.decisions(x), self.classes)

    def scores(self, features: Features) -> Tensor:
        assert isinstance(features, Tensor)
        blocks = features.split(block_rows(self.support, len(self.support)))
        return torch.cat([self(block.to(self.support.device)) for block in blocks])
