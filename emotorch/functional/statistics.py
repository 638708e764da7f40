"""Statistics of masked contours: the one routine behind utterances, voiced runs, syllables and words."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from emotorch.functional.runs import frame_index
from emotorch.kernels.statistics import ranked, ranked_places
from emotorch.runtime.constants import literal
from emotorch.runtime.lazy import lazy
from emotorch.runtime.precision import as_float

LEAST_DEVIATION = 0.01  # added before dividing by one: far below any that speech has, in any stream's unit

_USUAL_PERCENTILES = (2.0, 10.0, 50.0, 90.0, 98.0)  # one sort serves them all
_AFTER_ALL = 1e30  # where masked-out values are sorted to
_FLAT = 1e-4  # a contour that varies by less than this, relative to its size, has no shape


class Statistics:
    """Statistics over the last axis of (..., T) contours, on the frames of a broadcastable mask.

    Each is (...), is computed on first use, and is 0 for a row with no frame. `statistics[name]` takes
    the name of a property below, or a percentile such as "p90" or "p2.5". Masked-out values must be finite.
    """

    def __init__(self, x: Tensor, mask: Tensor) -> None:
        self.x, self.mask = as_float(x), mask
        self._inside = mask.to(self.x.dtype)
        self.count = self._inside.sum(-1)
        self._weight = self._inside / self.count.clamp(min=1)[..., None]

    def __getitem__(self, name: str) -> Tensor:
        if name.startswith("p") and name[1:].replace(".", "", 1).isdecimal():
            return self.percentile(float(name[1:]))
        value: Tensor = getattr(self, name)
        return value

    def percentile(self, percent: float) -> Tensor:
        """Linearly interpolated, from 0 to 100."""
        if not 0 <= percent <= 100:
            raise ValueError(f"a percentile must be from 0 to 100, got {percent:g}")
        if percent in _USUAL_PERCENTILES:
            return self._usual_percentiles[..., _USUAL_PERCENTILES.index(percent)]
        return self.quantiles(literal(self.x, (percent / 100,)))[..., 0]

    def quantiles(self, fractions: Tensor) -> Tensor:
        """(..., Q) linearly interpolated quantiles at (Q,) fractions from 0 to 1."""
        rank = fractions * (self.count[..., None] - 1).clamp(min=0)
        ranks = torch.cat([rank.floor(), rank.ceil()], -1).long().expand(*self.x.shape[:-1], -1)
        keyed = self.x.detach() + (1 - self._inside) * _AFTER_ALL
        values = self.x.gather(-1, ranked_places(keyed, ranks)) if self.x.requires_grad else ranked(keyed, ranks)
        low, high = (values * (self.count[..., None] > 0)).chunk(2, -1)
        return low.lerp(high, rank.frac())

    @lazy
    def _usual_percentiles(self) -> Tensor:
        return self.quantiles(literal(self.x, tuple(percent / 100 for percent in _USUAL_PERCENTILES)))

    @lazy
    def mean(self) -> Tensor:
        return (self.x * self._weight).sum(-1)

    @lazy
    def _centred(self) -> Tensor:
        return self.x - self.mean[..., None]

    @lazy
    def _weighted_squares(self) -> Tensor:
        return self._centred.square() * self._weight

    @lazy
    def variance(self) -> Tensor:
        return self._weighted_squares.sum(-1)

    @lazy
    def std(self) -> Tensor:
        return self.variance.clamp(min=1e-20).sqrt() * (self.variance > 0)

    @lazy
    def _spread(self) -> Tensor:
        """The variance, kept away from zero so that rounding noise has no skewness."""
        return self.variance + (_FLAT * self.mean).square() + _FLAT**2

    @lazy
    def skewness(self) -> Tensor:
        return (self._weighted_squares * self._centred).sum(-1) / self._spread / self._spread.sqrt()

    @lazy
    def range(self) -> Tensor:
        """From the 10th percentile to the 90th."""
        return self["p90"] - self["p10"]

    @lazy
    def mean_abs(self) -> Tensor:
        return (self.x.abs() * self._weight).sum(-1)

    @lazy
    def slope(self) -> Tensor:
        """Of the regression line, per step of the last axis."""
        time = frame_index(self.mask).to(self.x.dtype)
        time = time - (time * self._weight).sum(-1, keepdim=True)
        lever = time * self._weight
        return (self._centred * (lever / (lever * time).sum(-1, keepdim=True).clamp(min=0.1))).sum(-1)

    def _changes(self, lag: int) -> "Statistics":
        return Statistics(pad(self.x, (lag, 0))[..., :-lag] - self.x, pad(self.mask, (lag, 0))[..., :-lag] & self.mask)

    @lazy
    def _steps(self) -> "Statistics":
        return self._changes(1)

    @lazy
    def step(self) -> Tensor:
        """Mean absolute difference between neighbours."""
        return self._steps.mean_abs

    @lazy
    def step_skewness(self) -> Tensor:
        """Positive where rises are more abrupt than falls."""
        return -self._steps.skewness

    @lazy
    def step4(self) -> Tensor:
        """Mean absolute difference between values four places apart."""
        return self._changes(4).mean_abs

    @lazy
    def step12(self) -> Tensor:
        return self._changes(12).mean_abs

    def _at(self, place: Tensor) -> Tensor:
        return self.x.gather(-1, place.expand(*self.x.shape[:-1], 1))[..., 0] * (self.count > 0)

    @lazy
    def first(self) -> Tensor:
        return self._at(self._inside.argmax(-1, keepdim=True))

    @lazy
    def last(self) -> Tensor:
        return self._at((self._inside * frame_index(self.mask)).argmax(-1, keepdim=True))


def standard_scores(x: Tensor, mask: Tensor) -> Tensor:
    """(..., T) contours less their mean and over their deviation, both taken on the frames of `mask`."""
    summary = Statistics(x, mask)
    return (x - summary.mean[..., None]) / (summary.std[..., None] + LEAST_DEVIATION)
