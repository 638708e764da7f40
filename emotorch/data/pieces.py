"""Clips as ranges of samples: probed, cut into chunks if they are long, and loaded as batches."""

import math
import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from emotorch.data import audio
from emotorch.data.clips import Clip, Fault
from emotorch.data.storage import file_state
from emotorch.functional.context import CONTEXT_S
from emotorch.functional.filters import resample_batch
from emotorch.functional.framing import FRAME_RATE, SAMPLE_RATE

SHORTEST_S = 0.06
CHUNK_S = 360

_OVERLAP_S = 3 * (CONTEXT_S + 1)  # the level sets the voicing, which sets the voice's range, which sets the ceiling
_OVERRUN_S = 0.05  # an `end` that was rounded up is not an error


class Piece(NamedTuple):
    """Samples `start` to `stop` of a clip's file, whose own frames are `keep`; the rest is overlap.

    Attributes:
        row: the clip's place in its job.
        whole: whether it is the entire clip and not one chunk.
    """

    row: int
    clip: Clip
    info: audio.Info
    start: int
    stop: int
    keep: tuple[int, int | None] = (0, None)
    whole: bool = True

    @property
    def seconds(self) -> float:
        return (self.stop - self.start) / self.info.sample_rate

    @property
    def is_long(self) -> bool:
        """Whether it must be read in `chunks`."""
        return self.whole and self.seconds > CHUNK_S + 2 * _OVERLAP_S

    def identity(self) -> tuple[object, ...]:
        """Changes whenever the samples or the row of the table could."""
        return *self.clip, os.path.abspath(self.clip.path), file_state(self.clip.path), *self[3:]


def chunks(piece: Piece) -> Iterator[Piece]:
    """Overlapping pieces of a bounded length. They start on whole seconds, so their frames line up."""
    if not piece.is_long:
        yield piece
        return
    rate, count = piece.info.sample_rate, math.ceil((piece.seconds - _OVERLAP_S) / CHUNK_S)
    for n in range(count):
        lead, last = _OVERLAP_S if n else 0, n == count - 1
        start = piece.start + (n * CHUNK_S - lead) * rate
        stop = piece.stop if last else start + (lead + CHUNK_S + _OVERLAP_S) * rate
        keep = lead * FRAME_RATE, None if last else (lead + CHUNK_S) * FRAME_RATE
        yield piece._replace(start=start, stop=stop, keep=keep, whole=False)


def read(piece: Piece, channel: int | None) -> np.ndarray:
    """(N,) samples at the file's rate. Raises ValueError with the cause if they are of no use."""
    samples = audio.read(piece.clip.path, piece.info, piece.start, piece.stop, channel=channel)
    if len(samples) < SHORTEST_S * piece.info.sample_rate / 2:
        raise ValueError("truncated or damaged: too little could be decoded")
    if piece.whole and audio.is_silent(samples, piece.info):
        raise ValueError("silent")
    return samples


def _locate(row: int, clip: Clip, info: audio.Info, channel: int | None) -> Piece:
    rate, length = info.sample_rate, info.frames / info.sample_rate
    if not 0 <= (clip.start or 0) < (math.inf if clip.end is None else clip.end):
        raise ValueError("start must be 0 or more, and before end")
    if (clip.start or 0) >= length or (clip.end or 0) > length + _OVERRUN_S:
        raise ValueError(f"lies past the end of the file, which lasts {length:.2f} s")
    stop = info.frames if clip.end is None else min(info.frames, round(clip.end * rate))
    piece = Piece(row, clip, info, round((clip.start or 0) * rate), stop)
    if piece.seconds < SHORTEST_S:
        raise ValueError(
            f"too short: {1000 * piece.seconds:.0f} ms, and at least {1000 * SHORTEST_S:.0f} ms are needed"
        )
    if piece.is_long and all(audio.is_silent(read(part, channel), info) for part in chunks(piece)):
        raise ValueError("silent")
    return piece


def locate(clips: Sequence[tuple[int, Clip]], *, channel: int | None) -> list[Piece | Fault]:
    """A whole piece, or a fault, for each numbered clip."""
    results: list[Piece | Fault] = []
    known: dict[str, audio.Info] = {}
    for row, clip in clips:
        try:
            known[clip.path] = known.get(clip.path) or audio.probe(clip.path)
            results.append(_locate(row, clip, known[clip.path], channel))
        except ValueError as error:
            results.append(Fault(str(clip), str(error)))
    return results


class Batch(NamedTuple):
    """The pieces that could be read, as (B, N) waveforms at one rate with B lengths, and the faults of the rest."""

    pieces: list[Piece]
    waveforms: np.ndarray
    lengths: list[int]
    faults: list[Fault]

    def resampled(self, device: torch.device) -> tuple[Tensor, Tensor]:
        """Waveforms at 16 kHz on the device, and their lengths on the CPU."""
        rate = self.pieces[0].info.sample_rate
        waveforms, lengths = torch.from_numpy(self.waveforms).to(device), torch.tensor(self.lengths)
        if rate == SAMPLE_RATE:
            return waveforms, lengths
        return resample_batch(waveforms, None, sample_rate=rate)[0], -(-lengths * SAMPLE_RATE // rate)


def batch_shape(pieces: Sequence[Piece]) -> tuple[int, int]:
    return len(pieces), max(piece.stop - piece.start for piece in pieces)


def load(pieces: Sequence[Piece], *, channel: int | None, out: np.ndarray | None = None) -> Batch:
    """Decodes pieces that share a sample rate, into a float32 array `out` of their `batch_shape` if one is given."""
    waveforms = np.empty(batch_shape(pieces), np.float32) if out is None else out
    good: list[Piece] = []
    lengths, faults = [], []
    for piece in pieces:
        try:
            samples = read(piece, channel)
        except ValueError as error:
            faults.append(Fault(str(piece.clip), str(error)))
            continue
        waveforms[len(good), : len(samples)] = samples
        waveforms[len(good), len(samples) :] = 0
        good.append(piece)
        lengths.append(len(samples))
    return Batch(good, waveforms[: len(good)], lengths, faults)
