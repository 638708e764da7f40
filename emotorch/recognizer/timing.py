"""The syllable times of clips: from their TextGrids where they have them, and else from their text."""

import functools
import warnings
from collections.abc import Container, Mapping, Sequence
from pathlib import Path

import torch

from emotorch.alignment.aligner import LONGEST_CLIP_S, Aligner, Utterance, check_fit, train_aligner
from emotorch.alignment.syllables import Syllable, as_segments
from emotorch.alignment.text import read_transcript
from emotorch.alignment.tiers import read_syllables
from emotorch.data.clips import Fault
from emotorch.data.pieces import Piece
from emotorch.data.textgrids import read_tiers
from emotorch.features.extractor import Extractor
from emotorch.features.segments import Segments
from emotorch.recognizer.job import Job
from emotorch.recognizer.loader import Loader

_OVERHANG_S = 0.1


def _origin(piece: Piece) -> float:
    return piece.start / piece.info.sample_rate


def _within(piece: Piece, syllables: Sequence[Syllable]) -> list[Syllable]:
    if syllables[-1].end > (length := piece.info.frames / piece.info.sample_rate) + _OVERHANG_S:
        raise ValueError(f"the TextGrid's speech runs to {syllables[-1].end:.2f} s, and the audio lasts {length:.2f} s")
    if not (own := [s for s in syllables if 0 <= (s.start + s.end) / 2 - _origin(piece) < piece.seconds]):
        raise ValueError("the TextGrid has no syllable between `start` and `end`")
    return own


class Timing:
    """Reads the alignments and transcripts of some pieces.

    Attributes:
        pieces: those that can be timed.
        faults: of the others.
    """

    def __init__(
        self, pieces: Sequence[Piece], loader: Loader, *, use_grids: bool = True, words_suffice: bool = False
    ) -> None:
        if pieces and not any({"text", *["alignment"] * use_grids} & set(piece.clip.fields) for piece in pieces):
            raise ValueError(
                "syllable times are needed: give a manifest with a `text` column"
                + use_grids * ", or an `alignment` column of TextGrids"
            )
        self.device, self.faults = loader.device, list[Fault]()
        self._given: dict[int, list[Syllable]] = {}
        self._utterances: dict[int, Utterance] = {}
        texts, grid = (
            {},
            functools.lru_cache(maxsize=4)(
                lambda path: read_syllables(read_tiers(Path(path)), words_suffice=words_suffice)
            ),
        )
        for piece in pieces:
            try:
                if use_grids and piece.clip.fields.get("alignment"):
                    self._given[piece.row] = _within(piece, grid(piece.clip.fields["alignment"]))
                elif piece.seconds > LONGEST_CLIP_S:
                    raise ValueError(
                        f"the aligner takes clips of up to {LONGEST_CLIP_S} s: cut this one with `start` and `end`"
                    )
                else:
                    texts[piece.row] = read_transcript(piece.clip.fields.get("text", ""))
            except ValueError as error:
                self.faults.append(Fault(str(piece.clip), str(error)))
        heard = Job(Extractor("aligner"), loader).all(piece for piece in pieces if piece.row in texts)
        self.faults += heard.faults
        for piece, frames in zip(heard.pieces, heard.values, strict=True):
            try:
                check_fit(utterance := Utterance(torch.from_numpy(frames), texts[piece.row]))
                self._utterances[piece.row] = utterance
            except ValueError as error:
                self.faults.append(Fault(str(piece.clip), str(error)))
        self.pieces = [piece for piece in pieces if piece.row in self._given or piece.row in self._utterances]

    def train(self, rows: Container[int] | None = None) -> Aligner | None:
        """An aligner trained on the transcribed pieces among `rows`; None if every piece has its TextGrid."""
        if not self._utterances:
            return None
        chosen = [utterance for row, utterance in self._utterances.items() if rows is None or row in rows]
        return train_aligner(
            sorted(chosen, key=lambda u: (len(u.frames), [s.label for s in u.syllables])), device=self.device
        )

    def syllables(self, aligner: Aligner | None, *, warn: bool = True) -> dict[int, list[Syllable]]:
        """Each row's syllables, on its file's clock. A transcript that fits unusually badly is named in a warning."""
        timed, pieces = dict(self._given), {piece.row: piece for piece in self.pieces}
        if not self._utterances:
            return timed
        if aligner is None:
            raise ValueError("this model has no aligner: give every clip a TextGrid in the `alignment` column")
        for row, (syllables, misfit) in zip(
            self._utterances, aligner.to(self.device).align(list(self._utterances.values())), strict=True
        ):
            origin = _origin(pieces[row])
            timed[row] = [s._replace(start=round(s.start + origin, 6), end=round(s.end + origin, 6)) for s in syllables]
            if warn and misfit > aligner.usual_misfit:
                warnings.warn(f"{pieces[row].clip}: the text may not fit the audio; check its alignment", stacklevel=2)
        return timed

    def segments(self, syllables: Mapping[int, Sequence[Syllable]]) -> dict[int, Segments]:
        """Those syllables as the extractor takes them."""
        return {
            piece.row: as_segments(
                syllables[piece.row], origin=_origin(piece), keyword=piece.clip.fields.get("keyword", "")
            )
            for piece in self.pieces
        }

    @property
    def needs_aligner(self) -> bool:
        return bool(self._utterances)

    def identity(self) -> list[object]:
        """Changes whenever the segments could."""
        return [
            (self._given.get(piece.row) or self._utterances[piece.row].syllables, piece.clip.fields.get("keyword"))
            for piece in self.pieces
        ]
