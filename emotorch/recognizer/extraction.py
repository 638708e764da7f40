"""Feature tables of audio files: in memory, or on disk as a job that can be resumed."""

import json
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from emotorch import __version__
from emotorch.alignment.aligner import Aligner
from emotorch.alignment.syllables import Syllable, words_of
from emotorch.data.clips import BadInputError, Clip
from emotorch.data.outputs import claimed_file
from emotorch.data.parts import PartStore
from emotorch.data.pieces import Piece, chunks
from emotorch.data.sources import Paths, find_clips
from emotorch.data.storage import fingerprint
from emotorch.data.tables import clip_columns, describe
from emotorch.features.extractor import Extractor
from emotorch.features.paper_sets import VOICED_ONLY
from emotorch.features.sets import DEFAULT_FEATURES
from emotorch.features.settings import VERSION
from emotorch.functional.framing import FRAME_RATE, frame_times
from emotorch.functional.threads import cores_limited
from emotorch.functional.weights import weights_digest
from emotorch.recognizer.job import Job, Part
from emotorch.recognizer.loader import Loader
from emotorch.recognizer.timing import Timing

if TYPE_CHECKING:
    import pandas as pd

_VOICING_GAUGES = ("pitch_hz", "f1_hz", "pitch_mean_hz", "pitch_st_voiced_mean", "frame_pitch_st_whole_mean")

Runner = Callable[[Job, Sequence[Sequence[Piece]]], Iterable[tuple[int, Part]]]


def _labels(per: str | None, intervals: Sequence[Syllable]) -> dict[str, Any]:
    """The columns that say what and where each syllable or word is."""
    if not per:
        return {}
    starts, ends = np.array([(s.start, s.end) for s in intervals], float).reshape(-1, 2).T
    text = {
        per: [s.label for s in intervals],
        "word": [s.word_label for s in intervals],
        "pinyin": [s.pinyin for s in intervals],
    }
    tones = {"tone": pa.array([s.tone or None for s in intervals], pa.int8())} if per == "syllable" else {}
    return (
        {"start": starts, "end": ends}
        | {name: pa.array(x, pa.string()) for name, x in text.items()}
        | tones
        | {"duration_s": (ends - starts).round(6)}
    )


def extractor_for(features: str | None, per: str | None, **settings: Any) -> Extractor:
    """The extractor of a feature set, or that of the table with a row `per` syllable or word."""
    if per not in (None, "syllable", "word"):
        raise ValueError(f"per must be syllable or word, got {per!r}")
    if per and features not in (None, "multilevel"):
        raise ValueError(f"a table per {per} has columns of its own: leave out the features {features!r}")
    default = "contours" if settings.get("streams") else DEFAULT_FEATURES
    return Extractor("intervals" if per else features or default, **settings)


class Extraction:
    """A planned table of the features of some clips.

    Args:
        per: "syllable" or "word" gives a row for each, with the `intervals` extractor.
        aligner: for transcribed clips; by default one is trained on them.
        shard: (I, N) takes every Nth clip from the Ith on.

    Attributes:
        faults: of the clips that are left out. Missing and unreadable files are here before any work.
    """

    def __init__(
        self,
        clips: Sequence[Clip],
        extractor: Extractor,
        loader: Loader,
        *,
        unvoiced: str = "zero",
        per: str | None = None,
        aligner: Aligner | None = None,
        shard: tuple[int, int] | None = None,
    ) -> None:
        if unvoiced not in ("zero", "missing"):
            raise ValueError(f"unvoiced must be 'zero' or 'missing', got {unvoiced!r}")
        self.extractor, self.unvoiced, self.described = extractor, unvoiced, clip_columns(clips)
        if per:
            self.described = [name for name in self.described if name not in ("start", "end")]
        if shared := set(self.described) & {*extractor.names, *["time"] * extractor.per_frame, *_labels(per, [])}:
            raise ValueError(f"the manifest has a column with a feature's name: rename `{min(shared)}`")
        self._shard = f"{shard[0]:05d}-of-{shard[1]:05d}" if shard else ""
        pieces, self.faults = loader.locate(clips[shard[0] :: shard[1]] if shard else clips)
        self.job, self.per, self._intervals = Job(extractor, loader), per, dict[int, list[Syllable]]()
        if extractor.needs_segments:
            pieces = self._time(pieces, aligner)
        self.parts = loader.plan(
            chunk for piece in pieces for chunk in (chunks(piece) if extractor.per_frame else [piece])
        )
        self.record = {
            "version": __version__,
            "front_end_version": VERSION,
            "features": extractor.features,
            "settings": asdict(extractor.settings),
            "channel": loader.channel,
            "unvoiced": unvoiced,
            "per": per,
            "aligner": aligner and weights_digest(aligner),
            "encoder_weights": extractor.encoder_digest,
            "units": dict(zip(extractor.names, extractor.units, strict=True)),
        }
        if shard:
            self.record["clips"] = fingerprint([(clip.file, clip.start, clip.end, clip.fields) for clip in clips])

    def _time(self, pieces: list[Piece], aligner: Aligner | None) -> list[Piece]:
        """Gives the job its segments, and returns the pieces that have them."""
        timing = Timing(pieces, self.job.loader, words_suffice=self.per == "word")
        self.faults += timing.faults
        try:
            timed = timing.syllables(aligner or timing.train())
        except ValueError as error:
            raise BadInputError(self.faults, str(error)) from error
        self._intervals = (
            {row: words_of(syllables) for row, syllables in timed.items()} if self.per == "word" else timed
        )
        self.job.segments = timing.segments(self._intervals)
        return timing.pieces

    def _unmeasured(self, columns: dict[str, Any]) -> dict[str, Any]:
        """Marks, for each column that only voiced frames have, the rows that have none."""
        voiced_only = [
            column
            for column in self.extractor.columns
            if column.stream in VOICED_ONLY
            or "voiced" in (*column.region.split("_"), column.statistic.partition("_")[0])
            or column.stream.startswith(("filled", "pitch"))
            or column.stream.endswith("above_pitch_hz")
        ]
        gauges = [name for name in _VOICING_GAUGES if name in columns]
        return {column.name: columns[gauges[0]] == 0 for column in voiced_only} if gauges else {}

    def table(self, part: Part) -> pa.Table:
        names, per_frame = self.extractor.names, self.extractor.per_frame
        intervals = [self._intervals[piece.row] for piece in part.pieces] if self.per else []
        rows = (
            [values[: len(own)] for values, own in zip(part.values, intervals, strict=True)]
            if self.per
            else part.values
        )
        counts = [len(values) for values in rows] if per_frame or self.per else None
        columns = describe([piece.clip for piece in part.pieces], self.described, counts)
        columns |= _labels(self.per, [interval for own in intervals for interval in own])
        if per_frame and counts is not None:
            starts = [piece.start / piece.info.sample_rate + piece.keep[0] / FRAME_RATE for piece in part.pieces]
            grid = frame_times(max(counts, default=0)).numpy()
            columns["time"] = np.concatenate([[], *(s + grid[:n] for s, n in zip(starts, counts, strict=True))]).round(
                6
            )
        values = np.vstack([np.zeros((0, len(names)), np.float32), *rows]).T.copy()
        measured = dict(zip(names, values, strict=True))
        missing = self._unmeasured(measured) if self.unvoiced == "missing" else {}
        for (name, column), unit in zip(measured.items(), self.extractor.units, strict=True):
            columns[name] = pa.array(column.astype(np.int8) if unit == "flag" else column, mask=missing.get(name))
        return pa.table(columns, metadata={"emotorch": json.dumps(self.record)})

    def tables(self) -> Iterator[pa.Table]:
        """Computes the table, a part at a time."""
        for part in self.job.run(self.parts):
            self.faults += part.faults
            yield self.table(part)

    def write(self, output: Path, runner: Runner | None = None) -> int:
        """Computes the parts that an earlier run has not left, writes `output`, and returns its row count."""
        seconds = sum(piece.seconds for part in self.parts for piece in part)
        rows = seconds * FRAME_RATE if self.extractor.per_frame else sum(map(len, self.parts))
        job = fingerprint(self.record, self.described)
        keys = [
            fingerprint(job, [(piece.identity(), self._intervals.get(piece.row)) for piece in part])
            for part in self.parts
        ]
        size = 4 * rows * len(self.extractor.names)
        with claimed_file(output, share=self._shard):
            store = PartStore(output, keys, size=size, record=json.dumps(self.record), shard=self._shard)
            missing = store.missing()
            parts = [self.parts[index] for index in missing]
            for n, part in runner(self.job, parts) if runner else enumerate(self.job.run(parts)):
                store.put(missing[n], self.table(part), part.faults)
            count, faults = store.finish()
        self.faults += faults
        return count


def extract(
    paths: Paths,
    features: str | None = None,
    *,
    per: str | None = None,
    device: str | None = None,
    workers: int | None = None,
    channel: int | None = None,
    encoding: str = "utf-8",
    unvoiced: str = "zero",
    **settings: Any,
) -> "pd.DataFrame":
    """The features of audio files, folders or manifests.

    A bad file has no row: it is named in a warning and in `table.attrs["faults"]`.

    Args:
        features: a set's name; "extended" by default.
        per: "syllable" or "word" gives a row for each, from a manifest's `alignment` or `text`.
        channel: to read, counted from 0; by default all are mixed.
        encoding: of the manifests.
        unvoiced: "missing" gives NaN, not 0, for pitch and formants where nothing is voiced.
        **settings: `preset`, `streams` and the fields of `FrontEnd`, as for `Extractor`.

    Raises:
        BadInputError: no file could be used.
    """
    if wrong := {"sample_rate", "hop_length"} & set(settings):
        raise ValueError(
            f"{min(wrong)} is an option of Extractor: extract reads each file's rate, and uses the 10 ms grid"
        )
    loader = Loader.of(device, workers, channel)
    with cores_limited(workers):
        clips, extractor = find_clips(paths, encoding=encoding), extractor_for(features, per, **settings)
        extraction = Extraction(clips, extractor, loader, unvoiced=unvoiced, per=per)
        tables = [table for table in extraction.tables() if len(table)]
    if not tables:
        raise BadInputError(extraction.faults)
    if extraction.faults:
        warnings.warn(str(BadInputError(extraction.faults, "These clips are left out.")), stacklevel=2)
    table: pd.DataFrame = pa.concat_tables(tables).to_pandas()
    table.attrs["faults"] = [tuple(fault) for fault in extraction.faults]
    return table
