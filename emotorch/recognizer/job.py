"""From clips to their features, on all cores or on a GPU, a part at a time."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from emotorch.data import pieces as loading
from emotorch.data.clips import Fault
from emotorch.data.handover import decoded_batches
from emotorch.data.pieces import Batch, Piece, chunks
from emotorch.data.workers import parallel_map
from emotorch.features.contours import MEASURED, Contours
from emotorch.features.extractor import Extractor
from emotorch.features.perturbation import Perturbation
from emotorch.features.segments import Segments
from emotorch.functional.framing import FRAME_RATE, SAMPLE_RATE
from emotorch.functional.threads import map_batches
from emotorch.recognizer.loader import Loader

LONGEST_CLIP_HOURS = 3  # for features of a whole clip, whose contours are held at once


class Part(NamedTuple):
    """Pieces in the order of their clips, each with its (D,) or (T, D) features, and the faults of the others."""

    pieces: list[Piece]
    values: list[np.ndarray]
    faults: list[Fault]


@dataclass
class Job:
    """What to compute from each piece.

    Attributes:
        extractor: works at 16 kHz.
        segments: the syllables of each piece's `row`, for the sets that need them.
        perturb: changes (B, N) waveforms and their lengths before the extractor sees them.
    """

    extractor: Extractor
    loader: Loader
    segments: Mapping[int, Segments] = field(default_factory=dict)
    perturb: Perturbation | None = None

    def _features(self, batch: Batch) -> list[np.ndarray]:
        waveforms, lengths = batch.resampled(self.loader.device)
        if self.perturb:
            waveforms, lengths = self.perturb.apply(waveforms, lengths)
        segments = Segments.join([self.segments[piece.row] for piece in batch.pieces]) if self.segments else None
        values = self.extractor(waveforms, lengths, segments).cpu().numpy()
        if not self.extractor.per_frame:
            return list(values)
        counts = self.extractor.frame_lengths(lengths).tolist()
        return [row[:count][slice(*piece.keep)] for row, count, piece in zip(values, counts, batch.pieces, strict=True)]

    def _features_that_fit(self, batch: Batch) -> list[np.ndarray]:
        """A batch that exhausts the device is split and tried again."""
        try:
            return self._features(batch)
        except torch.OutOfMemoryError:
            if len(batch.pieces) == 1:
                raise MemoryError(
                    f"{batch.pieces[0].clip} alone does not fit on {self.loader.device}: use the CPU"
                ) from None
        halves = slice(len(batch.pieces) // 2), slice(len(batch.pieces) // 2, None)
        parts = [Batch(batch.pieces[half], batch.waveforms[half], batch.lengths[half], []) for half in halves]
        return [values for part in parts for values in self._features_that_fit(part)]

    def _chunk_streams(self, piece: Piece, chunk: Piece) -> dict[str, Tensor]:
        """The measured streams of a long piece's chunk, without its overlap."""
        batch = loading.load([chunk], channel=self.loader.channel)
        if batch.faults:
            raise ValueError(batch.faults[0].cause)
        waveforms, lengths = batch.resampled(self.loader.device)
        keep = slice(*chunk.keep)
        if self.perturb:
            waveforms, lengths = self.perturb.apply(waveforms, lengths)
            keep = self.perturb.frames(keep, origin=(chunk.start - piece.start) * FRAME_RATE // piece.info.sample_rate)
        contours = self.extractor.contours(waveforms[:, : int(lengths[0])], None)
        return {name: contours[name][:, keep].clone() for name in MEASURED}

    @torch.inference_mode()
    def _stitched(self, piece: Piece) -> Part:
        """Features of a long clip as a whole, from the joined contours of its chunks."""
        try:
            if piece.seconds > 3600 * LONGEST_CLIP_HOURS:
                raise ValueError(
                    f"one clip may last {LONGEST_CLIP_HOURS} hours: cut it with `start` and `end`, or take contours"
                )
            parts = map_batches(partial(self._chunk_streams, piece), list(chunks(piece)), self.loader.device)
            joined = {name: torch.cat([part.pop(name) for part in parts], 1) for name in MEASURED}
            values = self.extractor.view(Contours(joined, self.extractor.settings, self.segments.get(piece.row)))
        except ValueError as error:
            return Part([], [], [Fault(str(piece.clip), str(error))])
        return Part([piece], [values[0].cpu().numpy()], [])

    @torch.inference_mode()
    def _compute(self, batch: Batch) -> Part:
        return Part(batch.pieces, self._features_that_fit(batch) if batch.pieces else [], batch.faults)

    def _on_cpu(self, batches: list[list[Piece]], workers: int) -> Iterator[Part]:
        """Each worker decodes its batch and computes it."""

        def one(pieces: list[Piece]) -> Part:
            if pieces[0].is_long:
                return self._stitched(pieces[0])
            return self._compute(loading.load(pieces, channel=self.loader.channel))

        if workers > 1:  # loads the kernels once, for the workers to inherit
            with torch.inference_mode():
                self.extractor.contours(torch.arange(SAMPLE_RATE / 4).sin()[None], None)["f1_hz"]
        return parallel_map(one, batches, workers=workers)

    def _on_gpu(self, batches: list[list[Piece]], workers: int) -> Iterator[Part]:
        """The workers only decode."""
        short = [pieces for pieces in batches if not pieces[0].is_long]
        with closing(decoded_batches(short, channel=self.loader.channel, workers=workers)) as decoded:
            for pieces in batches:
                yield self._stitched(pieces[0]) if pieces[0].is_long else self._compute(next(decoded))

    def run(self, parts: Sequence[Sequence[Piece]]) -> Iterator[Part]:
        """The features of each part of a `Loader.plan`."""
        self.extractor.to(self.loader.device)
        batches = [self.loader.batches(part) for part in parts]
        done, total = 0.0, sum(piece.seconds for part in parts for piece in part)
        if not parts:
            return
        workers = min(self.loader.workers_for(itertools.chain(*parts)), sum(map(len, batches)))
        compute = self._on_cpu if self.loader.device.type == "cpu" else self._on_gpu
        results = compute(list(itertools.chain(*batches)), workers)
        for group in batches:
            rows: list[tuple[Piece, np.ndarray]] = []
            faults: list[Fault] = []
            for batch, result in zip(group, results, strict=False):
                rows += zip(result.pieces, result.values, strict=True)
                faults += result.faults
                done += sum(piece.seconds for piece in batch)
                if self.loader.progress:
                    self.loader.progress(done, total)
            rows.sort(key=lambda row: (row[0].row, row[0].start))
            yield Part([piece for piece, _ in rows], [values for _, values in rows], faults)
        next(results, None)  # lets the workers go

    def all(self, pieces: Iterable[Piece]) -> Part:
        """The features of all the pieces at once."""
        whole = Part([], [], [])
        for part in self.run(self.loader.plan(pieces)):
            whole.pieces.extend(part.pieces)
            whole.values.extend(part.values)
            whole.faults.extend(part.faults)
        return whole
