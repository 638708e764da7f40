"""`multilevel`: the second paper's features at the level of frames, syllables, words and tones.

What is absent has the value that says nothing: a missing keyword or tone takes the utterance's own
statistics, so its normalised ones are 0, and a single syllable has no variance, slope or pause.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from emotorch import functional as F
from emotorch.features.contours import Column, Contours, streams
from emotorch.features.intervals import Intervals, word_times
from emotorch.features.measured import BANDWIDTHS, FORMANTS, MFCCS
from emotorch.features.paper_sets import unit_of
from emotorch.features.segments import Segments
from emotorch.features.views import FeatureSet
from emotorch.functional.mel import BANDS

_RESONANCES = tuple(f"filled_{name}" for name in FORMANTS + BANDWIDTHS)
_FAMILIES = {"pitch": ("pitch_st",), "power": ("level_db", "mfcc13"), "formants": _RESONANCES, "mfcc": MFCCS}
_STREAMS = {stream: family for family, names in _FAMILIES.items() for stream in names}
_PROSODY = tuple(_STREAMS)[: 3 + len(_RESONANCES)]
_PARTS = ("head", "tail", "keyword")
_TONES = range(1, 6)
_MOMENTS = ("mean", "variance", "slope")


@streams(dict.fromkeys(_RESONANCES[3:], "Hz") | {"mfcc13": "ln"})
def _more_streams(c: Contours) -> Iterable[Tensor]:
    energy = c["mfcc0"].maximum(BANDS * (c["mean_energy"] - 9)) - BANDS * c["reference"]
    return *F.interpolate(c.stack(BANDWIDTHS), c["voiced"]), energy


class _Block(NamedTuple):
    """One statistic of several streams: (streams, B) values, and what their columns are called."""

    values: Tensor
    level: str
    name: str
    streams: Sequence[str] = tuple(_STREAMS)
    unit: str = ""

    def columns(self) -> Iterator[Column]:
        per = "frame" if "tone" in self.level or "inner" in self.name else self.level
        for stream in self.streams:
            unit = self.unit or unit_of(stream, self.name.rpartition("_")[2], per=per)
            family = "parts_" * self.name.startswith(_PARTS) + _STREAMS.get(stream, "timing")
            group = "tone" if "tone" in self.level else f"{self.level}_{family}"
            yield Column(f"{self.level}_{stream.removeprefix('filled_')}_{self.name}", unit, group, stream, self.name)


def _normalised(part: F.Statistics, whole: F.Statistics) -> dict[str, Tensor]:
    """Relative to the utterance: in its deviations from its mean, and as a log ratio to its variance."""
    spread = whole.std + 0.01
    return {
        "mean": (part.mean - whole.mean) / spread,
        "variance": ((part.variance + 0.01 * spread**2) / (whole.variance + 0.01 * spread**2)).log(),
        "slope": (part.slope - whole.slope) / spread,
    }


def _frame_level(x: Tensor, voiced: Tensor, syllables: Intervals, keyword: Tensor) -> Iterator[_Block]:
    count, order = syllables.mask.sum(-1, keepdim=True), syllables.mask.cumsum(-1)
    third = (count + 2) // 3
    present = (keyword & syllables.mask).any(-1, keepdim=True)
    whole = F.Statistics(x, syllables.cover(syllables.mask, x.shape[-1]))
    for name, part in (("whole", whole), ("voiced", F.Statistics(x, whole.mask & voiced))):
        for statistic in (*_MOMENTS, "step", "p10", "p90"):
            yield _Block(part[statistic], "frame", f"{name}_{statistic}")
    for name, chosen in zip(_PARTS, (order <= third, order > count - third, keyword | ~present), strict=True):
        part = F.Statistics(x, syllables.cover(chosen, x.shape[-1]))
        for statistic, relative in _normalised(part, whole).items():
            yield _Block(part[statistic], "frame", f"{name}_{statistic}")
            yield _Block(relative, "frame", f"{name}_{statistic}_norm", unit="1")
    yield _Block(present.T.to(x.dtype), "frame", "present", ("keyword",), "flag")


def _interval_level(level: str, within: F.Statistics, intervals: Intervals) -> Iterator[_Block]:
    across = F.Statistics(within.mean, intervals.mask)
    for statistic in (*_MOMENTS, "step", "p10", "p90"):
        yield _Block(across[statistic], level, statistic)
    steps = F.Statistics(
        within.mean.diff(prepend=within.mean[..., :1]), intervals.mask & (intervals.mask.cumsum(-1) > 1)
    )
    yield _Block(steps.variance, level, "difference_variance")
    yield _Block(across.step / (across.std + 0.01), level, "step_norm", unit="1")
    for statistic in ("variance", "slope", "range"):
        yield _Block(F.Statistics(within[statistic], intervals.mask).mean, level, f"inner_{statistic}")
    start, end = intervals.times.to(within.mean.dtype).unbind(-1)
    pauses = (start - end.roll(1, -1)).clamp(min=0)
    for stream, timing in (
        ("duration", F.Statistics(end - start, intervals.mask)),
        ("pause", F.Statistics(pauses, steps.mask)),
    ):
        for statistic, unit in (("mean", "s"), ("variance", "s²"), ("slope", f"s/{level}"), ("step", "s")):
            yield _Block(timing[statistic][None], level, statistic, (stream,), unit)


def _tone_level(within: F.Statistics, syllables: Intervals, tone: Tensor) -> Iterator[_Block]:
    duration = syllables.times.diff().squeeze(-1).to(within.mean.dtype)
    values = torch.cat([*(within[statistic][: len(_PROSODY)] for statistic in _MOMENTS), duration[None]])
    everything = F.Statistics(values, syllables.mask)
    for number in _TONES:
        level, own = f"tone{number}", syllables.mask & (tone == number)
        means = F.Statistics(values, torch.where(own.any(-1, keepdim=True), own, syllables.mask)).mean
        *moments, length = means.split(len(_PROSODY))
        for statistic, value in zip(_MOMENTS, moments, strict=True):
            yield _Block(value, level, statistic, _PROSODY)
        relative = (means - everything.mean) / (everything.std + 0.01)
        yield _Block(relative[: len(_PROSODY)], level, "mean_norm", _PROSODY, "1")
        yield _Block(length, level, "mean", ("duration",), "s")
        yield _Block((own.sum(-1) / everything.count.clamp(min=1))[None], level, "share", ("syllable",), "share")


def _blocks(x: Tensor, valid: Tensor, voiced: Tensor, segments: Segments) -> Iterator[_Block]:
    syllables, words = Intervals.of(segments.times, valid), Intervals.of(word_times(segments), valid)
    within = syllables.statistics(x)
    yield from _frame_level(x, voiced, syllables, segments.keyword.to(x.device))
    yield from _interval_level("syllable", within, syllables)
    yield from _interval_level("word", words.statistics(x), words)
    yield from _tone_level(within, syllables, segments.tone.to(x.device))


class Multilevel(FeatureSet):
    needs_segments = True

    def __init__(self) -> None:
        one = torch.ones(1, 1, dtype=torch.bool)  # a clip of one frame is enough to name the columns
        blocks = _blocks(
            torch.zeros(len(_STREAMS), 1, 1), one, one, Segments(torch.zeros(1, 1, 2), one.long() - 1, one.long(), one)
        )
        super().__init__([column for block in blocks for column in block.columns()])

    def forward(self, contours: Contours) -> Tensor:
        assert contours.segments is not None
        return torch.cat(
            [
                block.values
                for block in _blocks(
                    contours.stack(tuple(_STREAMS)), contours["valid"], contours["voiced"], contours.segments
                )
            ]
        ).T
