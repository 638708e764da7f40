"""A labelled corpus: checked, read once, and put in an order that does not depend on its manifest's."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from emotorch.data.clips import BadInputError, Clip, Fault
from emotorch.data.pieces import Piece
from emotorch.data.sources import labelled_clips
from emotorch.models.folds import Labels
from emotorch.recognizer.loader import Loader

SYNTHETIC = "the built-in synthetic corpus (not real speech)"
MOST_CLASSES = 50


@dataclass
class Corpus:
    """N labelled clips.

    Attributes:
        sounds: a hash of each clip's samples.
        notes: what a reader of the results should know about it.
    """

    name: str
    pieces: list[Piece]
    sounds: list[str]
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
        columns = self.column("emotion"), self.column("speaker"), np.array(self.sounds)
        y, speaker, sound = (np.unique(column, return_inverse=True)[1] for column in columns)
        return Labels(y, speaker, sound, int(y.max()) + 1)

    def without(self, faults: Sequence[Fault], *, skip: bool) -> "Corpus":
        """Leaves out the faulty clips if told to skip them, and else refuses."""
        if faults and not skip:
            raise BadInputError(faults, "Nothing was trained. Mend these, or say skip_bad=true to leave them out.")
        bad = {fault.clip for fault in faults}
        kept = [n for n, piece in enumerate(self.pieces) if str(piece.clip) not in bad]
        notes = self.notes + [_noted(f"Left out: {fault}") for fault in faults]
        return replace(self, pieces=[self.pieces[n] for n in kept], sounds=[self.sounds[n] for n in kept], notes=notes)


def corpus_name(data: str | None) -> str:
    """What reports call a corpus: a folder by its name, and a manifest with its folder's."""
    if data is None:
        return SYNTHETIC
    return "/".join(Path(os.path.abspath(data)).parts[-1 if os.path.isdir(data) else -2 :])


def _noted(note: str) -> str:
    warnings.warn(note, stacklevel=3)
    return note


def _label(text: object) -> str:
    return " ".join(str(text).split()).casefold()


def _with(clip: Clip, **fields: str) -> Clip:
    return clip._replace(fields={**clip.fields, **fields})


def _without_leaks(corpus: Corpus) -> Corpus:
    """Reports clips that are one sound. Those that no fold could keep together are left out, but for the first."""
    first: dict[str, Clip] = {}
    kept, notes = [], list(corpus.notes)
    for piece, sound in zip(corpus.pieces, corpus.sounds, strict=True):
        original = first.setdefault(sound, piece.clip)
        together = all(original.fields.get(name) == piece.clip.fields.get(name) for name in ("speaker", "split"))
        if original is not piece.clip:
            outcome = (
                "they stay in one fold" if together else "their speaker or split differs, so the second is left out"
            )
            notes.append(_noted(f"{original} and {piece.clip} are the same audio (duplicates): {outcome}."))
        if together:
            kept.append((piece, sound))
    return Corpus(corpus.name, [piece for piece, _ in kept], [sound for _, sound in kept], notes)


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

    def read(self, data: str | None, loader: Loader, *, test: str | None = None) -> Corpus:
        """Decodes every clip once, so that all faults are listed before any work."""
        clips, name = self._labelled(data, test), corpus_name(data)
        needed = ["emotion", *(name for name in ("speaker", "split") if any(clip.fields.get(name) for clip in clips))]
        faults = [Fault(str(clip), f"has no {name}") for clip in clips for name in needed if not clip.fields.get(name)]
        pieces, unreadable = loader.locate(clips)
        digests = loader.digests(pieces)
        faults += unreadable + [digest for digest in digests if isinstance(digest, Fault)]
        good = [(piece, digest) for piece, digest in zip(pieces, digests, strict=True) if isinstance(digest, str)]
        good.sort(key=lambda pair: (pair[0].clip.fields["speaker"], pair[1], str(pair[0].clip)))
        corpus = Corpus(
            name, [piece._replace(row=row) for row, (piece, _) in enumerate(good)], [digest for _, digest in good], []
        )
        corpus = _without_leaks(corpus.without(faults, skip=self.skip_bad))
        if not 2 <= len(corpus.classes) <= MOST_CLASSES:
            raise ValueError(
                f"training needs 2 to {MOST_CLASSES} classes, and {name} has {len(corpus.classes)}: "
                f"{', '.join(corpus.classes[:8])}"
            )
        return corpus
