"""`Extractor`: waveforms to a named feature set."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from emotorch.features.batch import check_sample_rate, checked
from emotorch.features.contours import Contours
from emotorch.features.grid import regrid
from emotorch.features.paper_sets import VOICED_ONLY
from emotorch.features.segments import Segments
from emotorch.features.sets import DEFAULT_FEATURES, feature_sets
from emotorch.features.settings import front_end
from emotorch.features.signal import Signal
from emotorch.functional.filters import resample_batch
from emotorch.functional.framing import SAMPLE_RATE, check_counts, frame_count, length_mask
from emotorch.functional.precision import full_precision, literal
from emotorch.functional.threads import map_batches

CPU_BATCH_S = 40  # of padded audio: its temporaries stay in the cache
GPU_BATCH_S = 3000  # about 4 GiB


def buckets(lengths: Sequence[int], budget: float) -> Iterator[list[int]]:
    """Groups of indices, longest first, whose padded size is within the budget and under a third padding."""
    group: list[int] = []
    for index in sorted(range(len(lengths)), key=lambda n: -lengths[n]):
        padded = (len(group) + 1) * lengths[group[0]] if group else 0
        if padded > budget or (padded > budget / 4 and 3 * lengths[index] < 2 * lengths[group[0]]):
            yield group
            group = []
        group.append(index)
    if group:
        yield group


class Extractor(nn.Module):
    """Computes a feature set from a ragged batch of waveforms, differentiably.

    Args:
        features: a set's name, or a sum of names such as "extended+whisper".
        sample_rate: of the waveforms.
        preset: "default" or "paper".
        streams: groups of a per-frame set to keep, such as ("pitch", "energy"); only those are computed.
        hop_length: puts a per-frame set on the grid of `torch.stft(center=True)` with this hop.
        **settings: fields of `FrontEnd` that replace the preset's.

    Attributes:
        names, units: of the columns.
        groups: each group's column names.
    """

    def __init__(
        self,
        features: str = DEFAULT_FEATURES,
        *,
        sample_rate: int = SAMPLE_RATE,
        preset: str = "default",
        streams: Sequence[str] | None = None,
        hop_length: int | None = None,
        **settings: Any,
    ) -> None:
        super().__init__()
        check_sample_rate(sample_rate)
        self.features, self.sample_rate, self.streams, self.hop_length = features, int(sample_rate), streams, hop_length
        self.settings = front_end(preset, **settings)
        sets = feature_sets(features, self.settings, streams)
        self.sets, self._registered = sets, nn.ModuleList(sets)
        self.per_frame, self.needs_segments = sets[0].per_frame, any(part.needs_segments for part in sets)
        if hop_length is not None and not (self.per_frame and hop_length > 0):
            raise ValueError(f"hop_length must be positive and needs a per-frame set, got {hop_length} for {features}")
        self.columns = [column for part in sets for column in part.columns]
        self.names = [column.name for column in self.columns]
        self.units = [column.unit for column in self.columns]
        self.groups: dict[str, list[str]] = {}
        for column in self.columns:
            self.groups.setdefault(column.group, []).append(column.name)
        if len(set(self.names)) < len(self.names):
            raise ValueError(f"the sets in {features!r} share columns: name only one of them")

    @property
    def encoder_digest(self) -> str | None:
        """The hash of the pretrained weights behind the features, if there are any."""
        return next((part.digest for part in self.sets if part.digest), None)

    def extra_repr(self) -> str:
        return f"{self.features!r}, sample_rate={self.sample_rate}, {len(self.names)} columns"

    def frame_lengths(self, lengths: Tensor) -> Tensor:
        """(B,) frames that a per-frame set has for clips of (B,) samples."""
        check_counts(lengths)
        if self.hop_length:
            return lengths // self.hop_length + 1
        return frame_count(-(-lengths.long() * SAMPLE_RATE // self.sample_rate))

    def contours(self, waveforms: Tensor, lengths: Tensor | None, segments: Segments | None = None) -> Contours:
        """The streams behind the features. Nothing is checked."""
        waveforms, lengths = resample_batch(waveforms, lengths, sample_rate=self.sample_rate)
        return Contours(Signal(waveforms, lengths, self.settings), self.settings, segments)

    def view(self, contours: Contours) -> Tensor:
        """The features of ready streams."""
        with full_precision(contours["valid"].device):
            return torch.cat([part(contours.anchored if part.anchored else contours) for part in self.sets], -1)

    def forward(self, waveforms: Tensor, lengths: Tensor | None = None, segments: Segments | None = None) -> Tensor:
        """Maps (B, N) waveforms with (B,) lengths to (B, D), or to (B, T, D) for a per-frame set.

        `segments` gives the syllables' times, which `multilevel` needs.
        """
        waveforms, lengths = checked(waveforms, lengths, self.sample_rate)
        if self.needs_segments and segments is None:
            raise ValueError(f"{self.features} needs the syllables' times: pass segments")
        device, sizes = waveforms.device, lengths.tolist()
        count = int(self.frame_lengths(torch.tensor(waveforms.shape[1], device="cpu")))
        budget = self.sample_rate * (CPU_BATCH_S if device.type == "cpu" else GPU_BATCH_S)
        groups = list(buckets(sizes, budget))
        order = torch.tensor([row for group in groups for row in group], device=device)
        counts = [len(group) for group in groups]
        # One split, not an index for each group: each index's gradient would be as large as the whole batch.
        slices = waveforms.index_select(0, order).split(counts) if len(waveforms) > 1 else [waveforms]
        batches = list(zip(groups, slices, lengths.to(device)[order].split(counts), strict=True))

        def one(batch: tuple[list[int], Tensor, Tensor]) -> tuple[Tensor, Tensor]:
            group, rows, sized = batch
            timing = Segments(*(field[group] for field in segments)) if segments else None
            contours = self.contours(rows[:, : sizes[group[0]]], sized, timing)
            return self._on_grid(self.view(contours), contours, sized, count), contours.signal.waveform.detach().sum(-1)

        with full_precision(device):
            results, sums = zip(*map_batches(one, batches, device), strict=True)
        if not (finite := torch.cat(sums).isfinite()).all():
            raise ValueError(f"waveforms hold NaN or infinite samples, in rows {sorted(order[~finite].tolist())}")
        return torch.cat(results).index_select(0, order.argsort())

    def _on_grid(self, values: Tensor, contours: Contours, lengths: Tensor, count: int) -> Tensor:
        """Gives a per-frame set `count` frames."""
        if not self.hop_length:
            return pad(values, (0, 0, 0, count - values.shape[1])) if self.per_frame else values
        samples = torch.arange(count, device=values.device) * self.hop_length
        voiced = contours["voiced"] if VOICED_ONLY.intersection(self.names) else None
        flags = literal(values, tuple(unit == "flag" for unit in self.units))
        values = regrid(
            values, contours["valid"].sum(-1), samples, sample_rate=self.sample_rate, voiced=voiced, flags=flags
        )
        return values * length_mask(self.frame_lengths(lengths), count)[..., None]
