"""How audio is read, where it is analysed, and its division into parts and batches."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np
import torch

from emotorch.data import pieces as loading
from emotorch.data.clips import Clip, Fault
from emotorch.data.copies import Fingerprint, fingerprints
from emotorch.data.pieces import Piece
from emotorch.data.workers import default_workers, parallel_map
from emotorch.features.extractor import CPU_BATCH_S, GPU_BATCH_S, buckets
from emotorch.functional.devices import choose_device
from emotorch.functional.framing import SAMPLE_RATE

_PART_S = {"cpu": 1800, "cuda": 8 * GPU_BATCH_S}
_PART_CLIPS = 20_000
_GPU_BATCH_SAMPLES = 24_000_000  # as decoded, at any rate: 1,500 s at 16 kHz
_FILES_A_TASK = 256
_FILES_WORTH_WORKERS = 1000
_SECONDS_WORTH_A_WORKER = 100

Item = TypeVar("Item")
Progress = Callable[[float, float], None]


@dataclass
class Loader:
    """How audio is read and where it is analysed.

    Attributes:
        workers: processes; on the CPU they also compute, and for a GPU they decode.
        channel: to read, counted from 0; None mixes all.
        progress: is told the seconds of audio done and their total.
    """

    device: torch.device = field(default_factory=lambda: choose_device(None))
    workers: int = field(default_factory=default_workers)
    channel: int | None = None
    progress: Progress | None = None

    @staticmethod
    def of(device: str | None, workers: int | None, channel: int | None) -> "Loader":
        """From a user's options, any of which may be left open."""
        if workers is not None and workers < 0:
            raise ValueError(f"workers must be 0 or more, got {workers}")
        return Loader(choose_device(device), default_workers() if workers is None else workers, channel)

    def locate(self, clips: Sequence[Clip]) -> tuple[list[Piece], list[Fault]]:
        """Reads every header, so that missing and unreadable files are known before any work."""
        groups = _groups(list(enumerate(clips)))
        workers = self.workers if len(clips) > _FILES_WORTH_WORKERS else 1
        found = list(
            itertools.chain(*parallel_map(partial(loading.locate, channel=self.channel), groups, workers=workers))
        )
        return [x for x in found if isinstance(x, Piece)], [x for x in found if isinstance(x, Fault)]

    def fingerprints(self, pieces: Sequence[Piece]) -> list[Fingerprint | Fault]:
        """Decodes every piece."""
        take = partial(fingerprints, channel=self.channel)
        return list(itertools.chain(*parallel_map(take, _groups(pieces), workers=self.workers_for(pieces, 10))))

    def workers_for(self, pieces: Iterable[Piece], ease: float = 1) -> int:
        return min(self.workers, int(sum(piece.seconds for piece in pieces) / _SECONDS_WORTH_A_WORKER / ease))

    def plan(self, pieces: Iterable[Piece]) -> list[list[Piece]]:
        """Consecutive pieces in parts: the unit within which they are sorted by length, and of saved work."""
        parts: list[list[Piece]] = []
        seconds = np.inf
        for piece in pieces:
            if seconds > _PART_S[self.device.type] or len(parts[-1]) == _PART_CLIPS:
                parts.append([])
                seconds = 0
            parts[-1].append(piece)
            seconds += piece.seconds
        return parts

    def batches(self, part: Sequence[Piece]) -> list[list[Piece]]:
        """A part's pieces, bucketed by sample rate and length."""
        batches = []
        for rate in sorted({piece.info.sample_rate for piece in part}):
            budget = (
                CPU_BATCH_S * rate if self.device.type == "cpu" else _GPU_BATCH_SAMPLES * min(1, rate / SAMPLE_RATE)
            )
            alike = [piece for piece in part if piece.info.sample_rate == rate]
            batches += [[piece] for piece in alike if piece.is_long]
            alike = [piece for piece in alike if not piece.is_long]
            batches += [[alike[n] for n in group] for group in buckets([p.stop - p.start for p in alike], budget)]
        return batches


def _groups(items: Sequence[Item]) -> list[Sequence[Item]]:
    return [items[n : n + _FILES_A_TASK] for n in range(0, len(items), _FILES_A_TASK)]
