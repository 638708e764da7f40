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
from emotorch.data.tables.feature_table import read_feature_table
from emotorch.features.extractor import Extractor
from emotorch.features.segments import Segments
from emotorch.features.settings import VERSION
from emotorch.models.base import Features, Grouping
from emotorch.pipeline.aligning import Transcripts
from emotorch.pipeline.cache import cached
from emotorch.pipeline.job import Job
from emotorch.pipeline.loader import Loader
from emotorch.recognizer.module import normalise_by_speaker
from emotorch.runtime.storage import fingerprint
from emotorch.training.augmentation import PERTURBATIONS, Perturbation
from emotorch.training.corpus import Corpus, CorpusReader
from emotorch.training.giveaways import giveaways
from emotorch.training.recipe import Recipe


class Extracted(NamedTuple):
    """The features of N clips, followed by those of each perturbed copy of them, and the aligner behind them."""

    features: Features
    aligner: Aligner | None


class Examples:
    """The features that a recipe takes from a corpus.

    Attributes:
        corpus: less any clips that were skipped for their text.
        extractor: None for a table made elsewhere.
        names, grouping: of the columns.
        key: changes whenever the features could.
    """

    def __init__(
        self, corpus: Corpus, recipe: Recipe, loader: Loader, *, reader: CorpusReader | None = None, cache: bool = True
    ) -> None:
        reader = reader or CorpusReader()
        self.corpus, self.recipe, self.loader, self.cache = corpus, recipe, loader, cache
        self.copies, self.extractor, self._transcripts = recipe.copies(len(corpus.excerpts)), None, None
        if recipe.normalize == "speaker" and not corpus.has_speakers:
            raise ValueError("normalize=speaker needs a column `speaker`")
        if recipe.table:
            self._read_table(recipe.table, reader.encoding)
            return
        self.extractor = extractor = Extractor(recipe.feature_set, **asdict(recipe.frontend))
        self._check_kind(extractor)
        self.names = extractor.names
        self.grouping = Grouping(
            groups=np.array([column.group for column in extractor.columns]),
            levels=np.array([column.level for column in extractor.columns]),
            sets=np.repeat(np.arange(len(extractor.sets)), [len(part.columns) for part in extractor.sets]),
        )
        if extractor.needs_segments:
            self._transcripts = Transcripts(corpus.excerpts, loader)
            timed = {excerpt.row for excerpt in self._transcripts.excerpts}
            self.corpus = corpus.keeping(timed).noting(reader.skipping(self._transcripts.faults))
        self.key = fingerprint(
            VERSION,
            recipe.feature_set,
            extractor.names,
            asdict(recipe.frontend),
            extractor.encoder_digest,
            [sound.digest for sound in self.corpus.sounds],
            self._transcripts and self._transcripts.identity(),
        )
        self._fixed: Features | None = (
            None if self._transcripts and self._transcripts.needs_aligner else self._extract(None, cache=cache)
        )

    def _read_table(self, path: Path, encoding: str) -> None:
        names, values = read_feature_table(path, [excerpt.clip for excerpt in self.corpus.excerpts], encoding=encoding)
        barred = giveaways(values, self.corpus.labels.y)
        notes = [
            f"The column `{names[n]}` gives the class away, so it is not a feature." for n in np.flatnonzero(barred)
        ]
        self.corpus = self.corpus.noting(notes)
        if barred.all():
            raise ValueError(f"{path} has no features, only the label under other names")
        self.names, values = [names[n] for n in np.flatnonzero(~barred)], np.ascontiguousarray(values[:, ~barred])
        # openSMILE names a column stream_statistic, so the streams are its groups.
        self.grouping = Grouping.of(np.array([name.partition("_")[0] for name in self.names]))
        self._fixed = self._normalised(torch.from_numpy(values))
        self.key = fingerprint(self.corpus.sounds, hashlib.sha256(values.data).hexdigest())

    def _check_kind(self, extractor: Extractor) -> None:
        kind, usual = self.recipe.model.model.kind, self.recipe.model.default_features
        if self.recipe.per_frame and extractor.features != usual:
            raise ValueError(f"model={kind} takes features={usual}, got {extractor.features}: leave `features` out")
        if extractor.per_frame and not self.recipe.per_frame:
            raise ValueError(
                f"features={extractor.features} has a row for each frame, and model={kind} needs one for each clip"
            )

    def _normalised(self, x: torch.Tensor) -> torch.Tensor:
        return (
            normalise_by_speaker(x, self.corpus.column("speaker").tolist()) if self.recipe.normalize == "speaker" else x
        )

    def _arrays(self, segments: dict[int, Segments], perturbation: Perturbation | None) -> list[np.ndarray]:
        """All the rows or frames, and how many each clip has."""
        assert self.extractor is not None
        segments = {row: perturbation.retime(own) for row, own in segments.items()} if perturbation else segments
        part = Job(self.extractor, self.loader, segments, perturbation).all(self.corpus.excerpts)
        if part.faults:
            raise BadInputError(part.faults)
        return [np.vstack(part.values), np.array([len(np.atleast_2d(values)) for values in part.values])]

    def _extract(self, aligner: Aligner | None, *, cache: bool, warn: bool = False) -> Features:
        segments = self._transcripts.align(aligner, warn=warn).segments() if self._transcripts else {}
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
        assert self._transcripts is not None
        aligner = self._transcripts.train({self.corpus.excerpts[n].row for n in training})
        return Extracted(self._extract(aligner, cache=False, warn=warn), aligner)
