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
from emotorch.data.clips import BadInputError, Clip
from emotorch.data.parts import PartStore
from emotorch.data.pieces import Piece, chunks
from emotorch.data.sources import Paths, find_clips
from emotorch.data.storage import fingerprint
from emotorch.data.tables import clip_columns, describe
from emotorch.data.workers import default_workers
from emotorch.features.extractor import Extractor
from emotorch.features.paper_sets import VOICED_ONLY
from emotorch.features.sets import DEFAULT_FEATURES
from emotorch.features.settings import VERSION
from emotorch.functional.framing import FRAME_RATE, frame_times
from emotorch.recognizer.pipeline import Job, Loader, Part, choose_device

if TYPE_CHECKING:
    import pandas as pd

Runner = Callable[[Job, Sequence[Sequence[Piece]]], Iterable[tuple[int, Part]]]


def _in_order(job: Job, parts: Sequence[Sequence[Piece]]) -> Iterable[tuple[int, Part]]:
    return enumerate(job.run(parts))


class Extraction:
    """A planned table of the features of some clips.

    Attributes:
        faults: of the clips that are left out. Missing and unreadable files are here before any work.
    """

    def __init__(self, clips: Sequence[Clip], extractor: Extractor, loader: Loader, *, unvoiced: str = "zero") -> None:
        if unvoiced not in ("zero", "missing"):
            raise ValueError(f"unvoiced must be 'zero' or 'missing', got {unvoiced!r}")
        self.extractor, self.unvoiced, self.described = extractor, unvoiced, clip_columns(clips)
        if shared := set(self.described) & {*extractor.names, *["time"] * extractor.per_frame}:
            raise ValueError(f"the manifest has a column with a feature's name: rename `{min(shared)}`")
        pieces, self.faults = loader.locate(clips)
        self.job = Job(extractor, loader)
        self.parts = loader.plan(chunk for piece in pieces for chunk in (chunks(piece) if extractor.per_frame else [piece]))
        self.record = {
            "version": __version__,
            "front_end_version": VERSION,
            "features": extractor.features,
            "settings": asdict(extractor.settings),
            "channel": loader.channel,
            "unvoiced": unvoiced,
            "units": dict(zip(extractor.names, extractor.units, strict=True)),
        }

    def _unmeasured(self, columns: dict[str, Any]) -> dict[str, Any]:
        """Marks, for each column that only voiced frames have, the rows that have none."""
        voiced_only = [
            column
            for column in self.extractor.columns
            if column.stream in VOICED_ONLY or "voiced" in column.region.split("_") or "filled" in column.stream
        ]
        gauges = [name for name in ("pitch_hz", "f1_hz", "pitch_mean_hz", "pitch_st_voiced_mean") if name in columns]
        return {column.name: columns[gauges[0]] == 0 for column in voiced_only} if gauges else {}

    def table(self, part: Part) -> pa.Table:
        names, per_frame = self.extractor.names, self.extractor.per_frame
        counts = [len(values) for values in part.values] if per_frame else None
        columns = describe([piece.clip for piece in part.pieces], self.described, counts)
        if counts is not None:
            starts = [piece.start / piece.info.sample_rate + piece.keep[0] / FRAME_RATE for piece in part.pieces]
            grid = frame_times(max(counts, default=0)).numpy()
            columns["time"] = np.concatenate([[], *(s + grid[:n] for s, n in zip(starts, counts, strict=True))]).round(6)
        values = np.vstack([np.zeros((0, len(names)), np.float32), *part.values]).T.copy()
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

    def write(self, output: Path, *, shard: str = "", runner: Runner = _in_order) -> int:
        """Computes the parts that an earlier run has not left, writes `output`, and returns its row count."""
        seconds = sum(piece.seconds for part in self.parts for piece in part)
        rows = seconds * FRAME_RATE if self.extractor.per_frame else sum(map(len, self.parts))
        job = fingerprint(self.record, self.described)
        keys = [fingerprint(job, [piece.identity() for piece in part]) for part in self.parts]
        store = PartStore(output, keys, size=4 * rows * len(self.extractor.names), shard=shard)
        missing = store.missing()
        for n, part in runner(self.job, [self.parts[index] for index in missing]):
            store.put(missing[n], self.table(part), part.faults)
        count, faults = store.finish()
        self.faults += faults
        return count


def extract(
    paths: Paths,
    features: str = DEFAULT_FEATURES,
    *,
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
        channel: to read, counted from 0; by default all are mixed.
        encoding: of the manifests.
        unvoiced: "missing" gives NaN, not 0, for pitch and formants where nothing is voiced.
        **settings: `preset`, `streams` and the fields of `FrontEnd`, as for `Extractor`.

    Raises:
        BadInputError: no file could be used.
    """
    if wrong := {"sample_rate", "hop_length"} & set(settings):
        raise ValueError(f"{min(wrong)} is an option of Extractor: extract reads each file's rate, and uses the 10 ms grid")
    loader = Loader(choose_device(device), default_workers() if workers is None else workers, channel)
    extraction = Extraction(find_clips(paths, encoding=encoding), Extractor(features, **settings), loader, unvoiced=unvoiced)
    tables = [table for table in extraction.tables() if len(table)]
    if not tables:
        raise BadInputError(extraction.faults)
    if extraction.faults:
        warnings.warn(str(BadInputError(extraction.faults, "These clips are left out.")), stacklevel=2)
    table: pd.DataFrame = pa.concat_tables(tables).to_pandas()
    table.attrs["faults"] = [tuple(fault) for fault in extraction.faults]
    return table
