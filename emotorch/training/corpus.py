"""A labelled corpus: checked, read once, and put in an order that does not depend on its manifest's."""

import os
import warnings
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from emotorch.data.audio.copies import Fingerprint, find_copies
from emotorch.data.audio.excerpts import Excerpt
from emotorch.data.clips import BadInputError, Clip, Fault, folded
from emotorch.data.corpora.sources import labelled_clips
from emotorch.models.folds import Labels
from emotorch.pipeline.loader import Loader
from emotorch.runtime.storage import file_state, fingerprint
from emotorch.training.duplicates import settle
from emotorch.training.tasks import Classification

SYNTHETIC = "the built-in synthetic corpus (not real speech)"

_MOST_WARNINGS = 20


class Sound(NamedTuple):
    """Hashes of samples: a clip's own, its original's, which counts for it, and one for all that share its sound."""

    digest: str
    original: str
    family: str


@dataclass
class Corpus:
    """N labelled clips.

    Attributes:
        notes: what a reader of the results should know about it.
    """

    name: str
    task: Classification
    excerpts: list[Excerpt]
    sounds: list[Sound]
    notes: list[str]

    def column(self, name: str) -> np.ndarray:
        """(N,) text; empty where a clip lacks it."""
        return np.array([excerpt.clip.fields.get(name, "") for excerpt in self.excerpts], dtype=object)

    @property
    def targets(self) -> np.ndarray:
        """(N,) what is to be predicted."""
        return self.column(self.task.target)

    @property
    def classes(self) -> list[str]:
        return self.task.classes(self.targets)

    @property
    def has_speakers(self) -> bool:
        return all(self.column("speaker"))

    @property
    def labels(self) -> Labels:
        originals, families = [sound.original for sound in self.sounds], [sound.family for sound in self.sounds]
        columns = self.column("speaker"), np.array(originals), np.array(families)
        speaker, original, family = (np.unique(column, return_inverse=True)[1] for column in columns)
        return Labels(self.task.encode(self.targets), speaker, original, len(self.classes), family)

    @property
    def counted(self) -> np.ndarray:
        """(N,) True on one clip of each set of copies: the original, if it is still there."""
        counting: dict[str, int] = {}
        for n in np.argsort([sound.digest != sound.original for sound in self.sounds], kind="stable"):
            counting.setdefault(self.sounds[n].original, n)
        return np.isin(np.arange(len(self.sounds)), list(counting.values()))

    def keeping(self, rows: Container[int]) -> "Corpus":
        """With only the excerpts whose `row` is among those."""
        kept = [n for n, excerpt in enumerate(self.excerpts) if excerpt.row in rows]
        return replace(self, excerpts=[self.excerpts[n] for n in kept], sounds=[self.sounds[n] for n in kept])

    def noting(self, notes: Sequence[str]) -> "Corpus":
        """With more notes, the first of which are also given as warnings."""
        for note in notes[:_MOST_WARNINGS]:
            warnings.warn(note, stacklevel=3)
        if len(notes) > _MOST_WARNINGS:
            warnings.warn(f"{len(notes) - _MOST_WARNINGS} more such notes will be in metrics.json.", stacklevel=3)
        return replace(self, notes=[*self.notes, *notes])


def corpus_name(data: str | None) -> str:
    """What reports call a corpus: a folder by its name, and a manifest with its folder's."""
    if data is None:
        return SYNTHETIC
    return "/".join(Path(os.path.abspath(data)).parts[-1 if os.path.isdir(data) else -2 :])


def _ordered_corpus(
    name: str, task: Classification, heard: list[tuple[Excerpt, Fingerprint]], loader: Loader
) -> Corpus:
    """The clips by speaker and sound, less the copies that no fold could keep with their originals."""

    def order(excerpt: Excerpt, own: Fingerprint) -> tuple[object, ...]:
        return excerpt.clip.fields["speaker"], own.digest, str(excerpt.clip), sorted(excerpt.clip.fields.items())

    heard = sorted(heard, key=lambda pair: (-pair[0].seconds, order(*pair)))  # a whole clip comes before its cuts
    excerpts, prints = [excerpt for excerpt, _ in heard], [own for _, own in heard]
    copies = find_copies(excerpts, prints, channel=loader.channel, workers=loader.workers) if heard else set()
    original, family, notes = settle([excerpt.clip for excerpt in excerpts], copies)
    kept = sorted(original, key=lambda n: order(*heard[n]))
    sounds = [Sound(prints[n].digest, prints[original[n]].digest, prints[family[n]].digest) for n in kept]
    return Corpus(name, task, [excerpts[n]._replace(row=row) for row, n in enumerate(kept)], sounds, []).noting(notes)


@dataclass
class CorpusReader:
    """How to read a corpus.

    Attributes:
        encoding: of a manifest.
        layout: of a folder, if it is not recognised by its file names.
        rename: new names for classes; several may take the same.
        classes: to keep, by their new names.
        skip_bad: leave out unusable clips, and not stop at them.
    """

    encoding: str = "utf-8"
    layout: str | None = None
    rename: dict[str, str] = field(default_factory=dict)
    classes: list[str] | None = None
    skip_bad: bool = False

    @property
    def task(self) -> Classification:
        return Classification(rename=self.rename, keep=self.classes or ())

    def _clips(self, path: Path) -> list[Clip]:
        clips = labelled_clips(path, encoding=self.encoding, layout=self.layout)
        if not any(self.task.target in clip.fields for clip in clips):
            raise ValueError(f"{path} has no column `{self.task.target}`, which training needs")
        return clips

    def _labelled(self, data: str | None, test: str | None) -> list[Clip]:
        """The labelled clips of a corpus, or of the built-in one. A `test` corpus becomes the test split."""
        if data is None:
            from emotorch.data.synthetic import builtin_corpus

            data = str(builtin_corpus())
        clips = self._clips(Path(data))
        if test is not None:
            training, testing = clips, self._clips(Path(test))
            clips = [clip.having({"split": "train"}) for clip in training] + [
                clip.having({"split": "test"}) for clip in testing
            ]
        speakers = [clip.fields.get("speaker", "") for clip in clips]
        spelling = {folded(name): name for name in sorted(set(speakers), reverse=True)}  # "Anna" and "anna" are one
        clips = [clip.having({"speaker": spelling[folded(name)]}) for clip, name in zip(clips, speakers, strict=True)]
        return self.task.chosen(clips)

    def state(self, data: str | None, *, test: str | None = None) -> str:
        """Changes with a corpus's rows, its audio files or its TextGrids. Nothing is decoded."""
        clips = self._labelled(data, test)
        files = [[file_state(path) for path in (clip.path, clip.fields.get("alignment")) if path] for clip in clips]
        return fingerprint([(clip.file, clip.start, clip.end, clip.fields) for clip in clips], files)

    def skipping(self, faults: Sequence[Fault]) -> list[str]:
        """Notes on faulty clips that are left out. Refuses them unless told to skip them."""
        if faults and not self.skip_bad:
            raise BadInputError(faults, "Nothing was trained. Mend these, or say skip_bad=true to leave them out.")
        return [f"Left out: {fault}" for fault in faults]

    def read(self, data: str | None, loader: Loader, *, test: str | None = None) -> Corpus:
        """Decodes every clip once, so that all faults are listed before any work."""
        clips, name = self._labelled(data, test), corpus_name(data)
        needed = [
            self.task.target,
            *(name for name in ("speaker", "split") if any(clip.fields.get(name) for clip in clips)),
        ]
        faults = [Fault(str(clip), f"has no {name}") for clip in clips for name in needed if not clip.fields.get(name)]
        excerpts, unreadable = loader.locate(clips)
        faults += unreadable
        heard = []
        for excerpt, result in zip(excerpts, loader.fingerprints(excerpts), strict=True):
            if isinstance(result, Fault):
                faults.append(result)
            elif all(excerpt.clip.fields.get(name) for name in needed):
                heard.append((excerpt, result))
        skipped = self.skipping(faults)
        corpus = _ordered_corpus(name, self.task, heard, loader).noting(skipped)
        self.task.check(corpus.targets, name)
        return corpus
