"""A labelled corpus: checked, read once, and put in an order that does not depend on its manifest's."""

import os
import warnings
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from emotorch.data.clips import BadInputError, Clip, Fault
from emotorch.data.copies import Fingerprint, find_copies
from emotorch.data.pieces import Piece
from emotorch.data.sources import labelled_clips
from emotorch.data.storage import file_state, fingerprint
from emotorch.evaluation.duplicates import settle
from emotorch.models.base import MOST_CLASSES
from emotorch.models.folds import Labels
from emotorch.recognizer.loader import Loader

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
    pieces: list[Piece]
    sounds: list[Sound]
    notes: list[str]

    def column(self, name: str) -> np.ndarray:
        """(N,) text; empty where a clip lacks it."""
        return np.array([piece.clip.fields.get(name, "") for piece in self.pieces], dtype=object)

    @property
    def classes(self) -> list[str]:
        return sorted(set(self.column("emotion")))

    @property
    def has_speakers(self) -> bool:
        return all(self.column("speaker"))

    @property
    def labels(self) -> Labels:
        originals, families = [sound.original for sound in self.sounds], [sound.family for sound in self.sounds]
        columns = self.column("emotion"), self.column("speaker"), np.array(originals), np.array(families)
        y, speaker, sound, family = (np.unique(column, return_inverse=True)[1] for column in columns)
        return Labels(y, speaker, sound, int(y.max()) + 1, family)

    @property
    def counted(self) -> np.ndarray:
        """(N,) True on one clip of each set of copies: the original, if it is still there."""
        counting: dict[str, int] = {}
        for n in np.argsort([sound.digest != sound.original for sound in self.sounds], kind="stable"):
            counting.setdefault(self.sounds[n].original, n)
        return np.isin(np.arange(len(self.sounds)), list(counting.values()))

    def keeping(self, rows: Container[int]) -> "Corpus":
        """With only the pieces whose `row` is among those."""
        kept = [n for n, piece in enumerate(self.pieces) if piece.row in rows]
        return replace(self, pieces=[self.pieces[n] for n in kept], sounds=[self.sounds[n] for n in kept])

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


def _label(text: object) -> str:
    return " ".join(str(text).split()).casefold()


def _with(clip: Clip, **fields: str) -> Clip:
    return clip._replace(fields={**clip.fields, **fields})


def _ordered_corpus(name: str, heard: list[tuple[Piece, Fingerprint]], loader: Loader) -> Corpus:
    """The clips by speaker and sound, less the copies that no fold could keep with their originals."""

    def order(piece: Piece, own: Fingerprint) -> tuple[object, ...]:
        return piece.clip.fields["speaker"], own.digest, str(piece.clip), sorted(piece.clip.fields.items())

    heard = sorted(heard, key=lambda pair: (-pair[0].seconds, order(*pair)))  # a whole clip comes before its cuts
    pieces, prints = [piece for piece, _ in heard], [own for _, own in heard]
    copies = find_copies(pieces, prints, channel=loader.channel, workers=loader.workers) if heard else set()
    original, family, notes = settle([piece.clip for piece in pieces], copies)
    kept = sorted(original, key=lambda n: order(*heard[n]))
    sounds = [Sound(prints[n].digest, prints[original[n]].digest, prints[family[n]].digest) for n in kept]
    return Corpus(name, [pieces[n]._replace(row=row) for row, n in enumerate(kept)], sounds, []).noting(notes)


@dataclass
class Reading:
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

    def _clips(self, path: Path) -> list[Clip]:
        clips = labelled_clips(path, encoding=self.encoding, layout=self.layout)
        if not any("emotion" in clip.fields for clip in clips):
            raise ValueError(f"{path} has no column `emotion`, which training needs")
        return clips

    def _choose_classes(self, clips: list[Clip]) -> list[Clip]:
        rename = {_label(old): _label(new) for old, new in self.rename.items()}
        wanted, present = set(map(_label, self.classes or ())), {clip.fields["emotion"] for clip in clips} - {""}
        if unknown := (set(rename) - present) | (wanted - {rename.get(name, name) for name in present}):
            raise ValueError(f"the corpus has no class {min(unknown)!r}: its classes are {', '.join(sorted(present))}")
        clips = [_with(clip, emotion=rename.get(clip.fields["emotion"], clip.fields["emotion"])) for clip in clips]
        return [clip for clip in clips if not wanted or clip.fields["emotion"] in (*wanted, "")]

    def _labelled(self, data: str | None, test: str | None) -> list[Clip]:
        """The labelled clips of a corpus, or of the built-in one. A `test` corpus becomes the test split."""
        if data is None:
            from emotorch.data.synthetic import builtin_corpus

            data = str(builtin_corpus())
        clips = self._clips(Path(data))
        if test is not None:
            clips = [_with(clip, split="train") for clip in clips] + [
                _with(clip, split="test") for clip in self._clips(Path(test))
            ]
        speakers = sorted({clip.fields.get("speaker", "") for clip in clips}, reverse=True)
        spelling = {_label(speaker): speaker for speaker in speakers}  # "Anna" and "anna" must not be two speakers
        return self._choose_classes(
            [_with(clip, speaker=spelling[_label(clip.fields.get("speaker", ""))]) for clip in clips]
        )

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
        needed = ["emotion", *(name for name in ("speaker", "split") if any(clip.fields.get(name) for clip in clips))]
        faults = [Fault(str(clip), f"has no {name}") for clip in clips for name in needed if not clip.fields.get(name)]
        pieces, unreadable = loader.locate(clips)
        faults += unreadable
        heard = []
        for piece, result in zip(pieces, loader.fingerprints(pieces), strict=True):
            if isinstance(result, Fault):
                faults.append(result)
            elif all(piece.clip.fields.get(name) for name in needed):
                heard.append((piece, result))
        skipped = self.skipping(faults)
        corpus = _ordered_corpus(name, heard, loader).noting(skipped)
        if not 2 <= len(corpus.classes) <= MOST_CLASSES:
            raise ValueError(
                f"training needs 2 to {MOST_CLASSES} classes, and {name} has {len(corpus.classes)}: "
                f"{', '.join(corpus.classes[:8])}"
            )
        return corpus
