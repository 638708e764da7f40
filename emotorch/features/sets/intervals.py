"""Statistics within syllables and words, and the table with a row for each."""

from typing import NamedTuple

import torch
from torch import Tensor

from emotorch import functional as F
from emotorch.features.segments import Segments
from emotorch.features.sets.base import FeatureSet
from emotorch.features.sets.columns import Column
from emotorch.features.streams.contours import Contours
from emotorch.features.streams.names import FORMANTS
from emotorch.functional.framing import frame_at
from emotorch.functional.runs import frame_index

_POINTS = 10  # of pitch in each interval
_ROUNDING = 1e-6  # frames: a time on a frame's very centre takes that frame in


class Intervals(NamedTuple):
    """(B, S, 2) `times` in seconds, the (B, S) `mask` of those in use, (B, S, W) `frames`, and which are `inside`."""

    times: Tensor
    mask: Tensor
    frames: Tensor
    inside: Tensor

    @staticmethod
    def of(times: Tensor, valid: Tensor) -> "Intervals":
        """An interval has the frames whose centres lie in it, and at least one of a row's (B, T) `valid` ones."""
        edges = (frame_at(times.cpu()) - _ROUNDING).ceil().long().clamp(0, valid.shape[-1])
        # A graph cannot ask how long the longest interval is, so there each has room for the whole clip.
        width = valid.shape[-1] if torch.compiler.is_compiling() else max(1, int(edges.diff().max()))
        has_float64 = valid.device.type != "mps"
        times, edges = times.to(valid.device, None if has_float64 else torch.float32), edges.to(valid.device)
        last = valid.sum(-1)[:, None, None] - 1
        first = edges[..., :1].minimum(last)
        frames, mask = first + torch.arange(width, device=valid.device), times[..., 1] > times[..., 0]
        inside = (frames < edges[..., 1:].maximum(first + 1)) & (frames <= last) & mask[..., None]
        return Intervals(times, mask, frames.minimum(last), inside)

    def take(self, x: Tensor) -> Tensor:
        """(..., B, S, W) from (..., B, T) contours."""
        return x.gather(-1, self.frames.flatten(1).expand(*x.shape[:-1], -1)).unflatten(-1, self.frames.shape[1:])

    def statistics(self, x: Tensor) -> F.Statistics:
        return F.Statistics(self.take(x), self.inside)

    def cover(self, chosen: Tensor, count: int) -> Tensor:
        """(B, count) True on the frames of the (B, S) `chosen` intervals."""
        hits = (self.inside & chosen[..., None]).flatten(1).int()
        return hits.new_zeros(hits.shape[0], count).scatter_add(1, self.frames.flatten(1), hits) > 0


def word_times(segments: Segments) -> Tensor:
    """(B, S, 2) times of the words, in the first places."""
    used = segments.times[..., 1] > segments.times[..., 0]
    index = torch.where(used, segments.word, segments.word.shape[1])
    spare = segments.times.new_zeros(index.shape[0], index.shape[1] + 1)
    sides = zip(segments.times.unbind(-1), ("amin", "amax"), strict=True)
    return torch.stack([spare.scatter_reduce(1, index, x, how, include_self=False)[:, :-1] for x, how in sides], -1)


class PerInterval(FeatureSet):
    """(B, S, D) measurements of each segment. Pitch is sampled evenly from its first voiced frame to its last."""

    needs_segments = True

    def __init__(self) -> None:
        means = {"voiced_share": "share", "log_energy": "ln"}
        of_the_voice = [*FORMANTS, *(f"pitch{point}_hz" for point in range(1, _POINTS + 1))]
        columns = [Column(name, unit, "interval", level="syllable") for name, unit in means.items()]
        super().__init__(
            columns + [Column(name, "Hz", "interval", level="syllable", voiced_only=True) for name in of_the_voice]
        )

    def forward(self, contours: Contours) -> Tensor:
        assert contours.segments is not None
        intervals = Intervals.of(contours.segments.times, contours["valid"])
        voiced = intervals.take(contours["voiced"]) & intervals.inside
        pitch = F.interpolate(intervals.take(contours["pitch_hz"]), voiced)
        span = F.Statistics(frame_index(voiced).expand_as(voiced).to(pitch.dtype), voiced)
        place = span.first[..., None].lerp(
            span.last[..., None], torch.linspace(0, 1, _POINTS, device=pitch.device, dtype=pitch.dtype)
        )
        points = pitch.gather(-1, place.floor().long()).lerp(pitch.gather(-1, place.ceil().long()), place.frac())
        means = intervals.statistics(contours.stack(("voiced", "log_energy"))).mean
        formants = F.Statistics(intervals.take(contours.stack(FORMANTS)), voiced).mean
        return torch.cat([means.movedim(0, -1), formants.movedim(0, -1), points], -1)
