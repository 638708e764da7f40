"""Statistics of masked contours: the one routine behind utterances, voiced runs, syllables and words."""

import re
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import pad

from emotorch.functional.precision import as_float, literal
from emotorch.functional.runs import frame_index
from emotorch.kernels import fused

_PERCENTILES = (2, 10, 50, 90, 98)
_FLAT = 1e-4  # a contour that varies by less than this, relative to its size, has no shape


@fused
def ranked(x: Tensor, ranks: Tensor) -> Tensor:
    """(..., R) values of (..., T) `x` at the given places in its ascending order."""
    return x.sort(-1).values.gather(-1, ranks)


@fused
def ranked_places(x: Tensor, ranks: Tensor) -> Tensor:
    """(..., R) indices in `x` of what `ranked` returns."""
    return x.argsort(-1).gather(-1, ranks)


class Statistics:
    """Statistics over the last axis of (..., T) contours, on the frames of a broadcastable mask.

    Each is (...), is computed on first use, and is 0 for a row with no frame. `statistics[name]` takes
    the name of a property below, or a percentile such as "p90". Masked-out values must be finite.
    """

    def __init__(self, x: Tensor, mask: Tensor) -> None:
        self.x, self.mask = as_float(x), mask
        self._inside = mask.to(self.x.dtype)
        self.count = self._inside.sum(-1)
        self._weight = self._inside / self.count.clamp(min=1)[..., None]

    def __getitem__(self, name: str) -> Tensor:
        if match := re.fullmatch(r"p(\d+)", name):
            return self._percentiles[..., _PERCENTILES.index(int(match[1]))]
        value: Tensor = getattr(self, name)
        return value

    def quantiles(self, fractions: Tensor) -> Tensor:
        """(..., Q) linearly interpolated quantiles at (Q,) fractions."""
        rank = fractions * (self.count[..., None] - 1).clamp(min=0)
        ranks = torch.cat([rank.floor(), rank.ceil()], -1).long().expand(*self.x.shape[:-1], -1)
        keyed = self.x.detach() + (1 - self._inside) * 1e30
        values = self.x.gather(-1, ranked_places(keyed, ranks)) if self.x.requires_grad else ranked(keyed, ranks)
        low, high = (values * (self.count[..., None] > 0)).chunk(2, -1)
        return low.lerp(high, rank.frac())

    @cached_property
    def _percentiles(self) -> Tensor:
        return self.quantiles(literal(self.x, _PERCENTILES) / literal(self.x, (100.0,)))

    @cached_property
    def mean(self) -> Tensor:
        return (self.x * self._weight).sum(-1)

    @cached_property
    def _centred(self) -> Tensor:
        return self.x - self.mean[..., None]

    @cached_property
    def _weighted_squares(self) -> Tensor:
        return self._centred.square() * self._weight

    @cached_property
    def variance(self) -> Tensor:
        return self._weighted_squares.sum(-1)

    @cached_property
    def std(self) -> Tensor:
        return self.variance.clamp(min=1e-20).sqrt() * (self.variance > 0)

    @cached_property
    def _spread(self) -> Tensor:
        """The variance, kept away from zero so that rounding noise has no skewness."""
        return self.variance + (_FLAT * self.mean).square() + _FLAT**2

    @cached_property
    def skewness(self) -> Tensor:
        return (self._weighted_squares * self._centred).sum(-1) / self._spread / self._spread.sqrt()

    @cached_property
    def range(self) -> Tensor:
        """From the 10th percentile to the 90th."""
        return self["p90"] - self["p10"]

    @cached_property
    def mean_abs(self) -> Tensor:
        return (self.x.abs() * self._weight).sum(-1)

    @cached_property
    def slope(self) -> Tensor:
        """Of the regression line, per step of the last axis."""
        time = frame_index(self.mask).to(self.x.dtype)
        time = time - (time * self._weight).sum(-1, keepdim=True)
        lever = time * self._weight
        return (self._centred * (lever / (lever * time).sum(-1, keepdim=True).clamp(min=0.1))).sum(-1)

    def _changes(self, lag: int) -> "Statistics":
        return Statistics(pad(self.x, (lag, 0))[..., :-lag] - self.x, pad(self.mask, (lag, 0))[..., :-lag] & self.mask)

    @cached_property
    def _steps(self) -> "Statistics":
        return self._changes(1)

    @cached_property
    def step(self) -> Tensor:
        """Mean absolute difference between neighbours."""
        return self._steps.mean_abs

    @cached_property
    def step_skewness(self) -> Tensor:
        """Positive where rises are more abrupt than falls."""
        return -self._steps.skewness

    @cached_property
    def step4(self) -> Tensor:
        """Mean absolute difference between values four places apart."""
        return self._changes(4).mean_abs

    @cached_property
    def step12(self) -> Tensor:
        return self._changes(12).mean_abs

    def _at(self, place: Tensor) -> Tensor:
        return self.x.gather(-1, place.expand(*self.x.shape[:-1], 1))[..., 0] * (self.count > 0)

    @cached_property
    def first(self) -> Tensor:
        return self._at(self._inside.argmax(-1, keepdim=True))

    @cached_property
    def last(self) -> Tensor:
        return self._at((self._inside * frame_index(self.mask)).argmax(-1, keepdim=True))
