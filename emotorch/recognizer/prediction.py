"""Predictions for files, and for the stretches of long recordings."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from emotorch.data.clips import Clip, Fault
from emotorch.data.pieces import Piece, chunks
from emotorch.features.extractor import Extractor
from emotorch.recognizer.job import Job
from emotorch.recognizer.loader import Loader
from emotorch.recognizer.module import Features, Recognizer
from emotorch.recognizer.pauses import stretches
from emotorch.recognizer.timing import Timing


class Predictions(NamedTuple):
    """(N, K) probabilities of the clips that could be read, and the faults of the others."""

    clips: list[Clip]
    probabilities: np.ndarray
    faults: list[Fault]

    def table(self, classes: Sequence[str]) -> dict[str, list[Any]]:
        """`file`, `start` and `end` where clips have them, `predicted`, and each class's probability."""
        timed = any(clip.start is not None or clip.end is not None for clip in self.clips)
        columns = {name: [getattr(clip, name) for clip in self.clips] for name in ("file", *("start", "end") * timed)}
        columns["predicted"] = [classes[k] for k in self.probabilities.argmax(-1)]
        names = [f"{name} (class)" if name in columns else name for name in classes]
        return columns | dict(zip(names, self.probabilities.T.tolist(), strict=True))


def as_features(values: Sequence[np.ndarray]) -> Features:
    return torch.from_numpy(np.stack(values)) if values[0].ndim == 1 else [torch.from_numpy(x) for x in values]


def job_for(recognizer: Recognizer, pieces: list[Piece], loader: Loader) -> tuple[Job, list[Piece], list[Fault]]:
    """A job that extracts the recogniser's features, the pieces that it can take, and the faults of the rest."""
    if not recognizer.extractor.needs_segments:
        return Job(recognizer.extractor, loader), pieces, []
    timing = Timing(pieces, loader)
    return (
        Job(recognizer.extractor, loader, timing.segments(timing.syllables(recognizer.aligner))),
        timing.pieces,
        timing.faults,
    )


@torch.inference_mode()
def predict(recognizer: Recognizer, clips: Sequence[Clip], loader: Loader) -> Predictions:
    """Scores clips. The recogniser must be on the loader's device."""
    by_speaker = recognizer.normalize == "speaker"
    if by_speaker and not all(clip.fields.get("speaker") for clip in clips):
        raise ValueError(
            "this model was trained with normalize=speaker: give a manifest with a `speaker` column, or --speaker"
        )
    pieces, faults = loader.locate(clips)
    job, pieces, untimed = job_for(recognizer, pieces, loader)
    faults += untimed
    scored: list[Clip] = []
    scores = [np.zeros((0, len(recognizer.classes)))]
    for part in [job.all(pieces)] if by_speaker else job.run(loader.plan(pieces)):
        faults += part.faults
        if own := [piece.clip for piece in part.pieces]:
            speakers = [clip.fields.get("speaker", "").casefold() for clip in own]
            scores.append(recognizer.score(as_features(part.values), speakers).double().softmax(-1).cpu().numpy())
            scored += own
    return Predictions(scored, np.concatenate(scores), faults)


def split_at_pauses(clips: Sequence[Clip], loader: Loader) -> tuple[list[Clip], list[Fault]]:
    """Each clip's stretches of speech, as clips."""
    pieces, faults = loader.locate(clips)
    extractor = Extractor("contours", streams=("pitch", "energy"))
    columns = [extractor.names.index(name) for name in ("log_energy", "voiced")]
    contours: dict[int, list[np.ndarray]] = {piece.row: [] for piece in pieces}
    for part in Job(extractor, loader).run(loader.plan(chunk for piece in pieces for chunk in chunks(piece))):
        faults += part.faults
        for chunk, values in zip(part.pieces, part.values, strict=True):
            contours[chunk.row].append(values[:, columns])
    result = []
    for piece in pieces:
        if len(contours[piece.row]) < len(list(chunks(piece))):
            continue  # its fault is listed already
        energy, voiced = np.concatenate(contours[piece.row]).T
        times = [np.minimum(pair, piece.seconds) + (piece.clip.start or 0) for pair in stretches(energy, voiced > 0)]
        result += [piece.clip._replace(start=round(float(start), 3), end=round(float(end), 3)) for start, end in times]
        faults += [] if times else [Fault(str(piece.clip), "no speech was found")]
    return result, faults
