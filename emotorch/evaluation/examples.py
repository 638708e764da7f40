"""A corpus's features: extracted once, or once a fold where they rest on a trained aligner."""

import hashlib
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from emotorch.alignment.aligner import Aligner
from emotorch.data.clips import BadInputError
from emotorch.data.feature_table import read_feature_table
from emotorch.data.storage import fingerprint
from emotorch.evaluation.corpus import Corpus, Reading
from emotorch.evaluation.giveaways import giveaways
from emotorch.evaluation.recipe import Recipe
from emotorch.features.extractor import Extractor
from emotorch.features.perturbation import PERTURBATIONS, Perturbation
from emotorch.features.segments import Segments
from emotorch.features.settings import VERSION
from emotorch.recognizer.cache import cached
from emotorch.recognizer.job import Job
from emotorch.recognizer.loader import Loader
from emotorch.recognizer.module import Features, normalise_by_speaker
from emotorch.recognizer.timing import Timing


def take(features: Features, rows: np.ndarray) -> Features:
    return features[rows] if isinstance(features, torch.Tensor) else [features[row] for row in rows]


class Extracted(NamedTuple):
    """The features of N clips, followed by those of each perturbed copy of them, and the aligner behind them."""

    features: Features
    aligner: Aligner | None


class Examples:
    """The features that a recipe takes from a corpus.

    Attributes:
        corpus: less any clips that were skipped for their text.
        extractor: None for a table made elsewhere.
        names, groups, sets: (D,) of the columns.
        key: changes whenever the features could.
    """

    def __init__(
        self, corpus: Corpus, recipe: Recipe, loader: Loader, *, reading: Reading | None = None, cache: bool = True
    ) -> None:
        reading = reading or Reading()
        self.corpus, self.recipe, self.loader, self.cache = corpus, recipe, loader, cache
        self.copies, self.extractor, self._timing = recipe.copies(len(corpus.pieces)), None, None
        if recipe.normalize == "speaker" and not corpus.has_speakers:
            raise ValueError("normalize=speaker needs a column `speaker`")
        if recipe.table:
            self._read_table(recipe.table, reading.encoding)
            return
        self.extractor = extractor = Extractor(recipe.feature_set, **asdict(recipe.frontend))
        self._check_kind(extractor)
        self.names, self.groups = extractor.names, np.array([column.group for column in extractor.columns])
        self.sets = np.repeat(np.arange(len(extractor.sets)), [len(part.columns) for part in extractor.sets])
        if extractor.needs_segments:
            self._timing = Timing(corpus.pieces, loader)
            timed = {piece.row for piece in self._timing.pieces}
            self.corpus = corpus.keeping(timed).noting(reading.skipping(self._timing.faults))
        self.key = fingerprint(
            VERSION,
            recipe.feature_set,
            extractor.names,
            asdict(recipe.frontend),
            extractor.encoder_digest,
            [sound.digest for sound in self.corpus.sounds],
            self._timing and self._timing.identity(),
        )
        self._fixed: Features | None = (
            None if self._timing and self._timing.needs_aligner else self._extract(None, cache=cache)
        )

    def _read_table(self, path: Path, encoding: str) -> None:
        names, values = read_feature_table(path, [piece.clip for piece in self.corpus.pieces], encoding=encoding)
        barred = giveaways(values, self.corpus.labels.y)
        notes = [
            f"The column `{names[n]}` gives the class away, so it is not a feature." for n in np.flatnonzero(barred)
        ]
        self.corpus = self.corpus.noting(notes)
        if barred.all():
            raise ValueError(f"{path} has no features, only the label under other names")
        self.names, values = [names[n] for n in np.flatnonzero(~barred)], np.ascontiguousarray(values[:, ~barred])
        # openSMILE names a column stream_statistic, so the streams are its groups.
        self.groups, self.sets = (
            np.array([name.partition("_")[0] for name in self.names]),
            np.zeros(len(self.names), int),
        )
        self._fixed = self._normalised(torch.from_numpy(values))
        self.key = fingerprint(self.corpus.sounds, hashlib.sha256(values.data).hexdigest())

    def _check_kind(self, extractor: Extractor) -> None:
        if self.recipe.per_frame and extractor.features != "frame15":
            raise ValueError(f"model=hmm takes features=frame15, got {extractor.features}: leave `features` out")
        if extractor.per_frame and not self.recipe.per_frame:
            raise ValueError(
                f"features={extractor.features} has a row for each frame, and model=svm needs one for each clip"
            )

    def _normalised(self, x: torch.Tensor) -> torch.Tensor:
        return (
            normalise_by_speaker(x, self.corpus.column("speaker").tolist()) if self.recipe.normalize == "speaker" else x
        )

    def _arrays(self, segments: dict[int, Segments], perturbation: Perturbation | None) -> list[np.ndarray]:
        """All the rows or frames, and how many each clip has."""
        assert self.extractor is not None
        segments = {row: perturbation.retime(own) for row, own in segments.items()} if perturbation else segments
        part = Job(self.extractor, self.loader, segments, perturbation).all(self.corpus.pieces)
        if part.faults:
            raise BadInputError(part.faults)
        return [np.vstack(part.values), np.array([len(np.atleast_2d(values)) for values in part.values])]

    def _extract(self, aligner: Aligner | None, *, cache: bool, warn: bool = False) -> Features:
        segments = self._timing.segments(self._timing.syllables(aligner, warn=warn)) if self._timing else {}
        copies = [
            cached(
                fingerprint(self.key, perturbation) if cache else None, partial(self._arrays, segments, perturbation)
            )
            for perturbation in (None, *PERTURBATIONS[: self.copies])
        ]
        if self.recipe.per_frame:
            return [
                sequence for values, counts in copies for sequence in torch.from_numpy(values).split(counts.tolist())
            ]
        return torch.cat([self._normalised(torch.from_numpy(values)) for values, _ in copies])

    def extracted(self, training: np.ndarray, *, warn: bool = False) -> Extracted:
        """The features of every clip, with an aligner, where one is needed, that heard only the `training` clips.

        Args:
            warn: of transcripts that fit their audio badly.
        """
        if self._fixed is not None:
            return Extracted(self._fixed, None)
        assert self._timing is not None
        aligner = self._timing.train({self.corpus.pieces[n].row for n in training})
        return Extracted(self._extract(aligner, cache=False, warn=warn), aligner)
