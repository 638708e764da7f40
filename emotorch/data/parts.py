"""Keeps the finished parts of an output, so that an interrupted job goes on where it stopped."""

import json
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
from pyarrow import feather

from emotorch.data.clips import Fault
from emotorch.data.storage import atomic, remove
from emotorch.data.tables import write_tables

LARGE_BYTES = 1 << 30


class PartStore:
    """A hidden folder beside the output, with a file for each finished part.

    Args:
        keys: one for each part. It names the part's inputs and settings, so stale work is never reused.
        size: the table's expected bytes. Past `LARGE_BYTES`, a Parquet output is a folder of parts.
        shard: names this job among those that share the output. Their Parquet files share a folder.
    """

    def __init__(self, output: Path, keys: Sequence[str], *, size: float, shard: str = "") -> None:
        self.output, self.shard = output, shard
        self.parquet = output.suffix.lower() == ".parquet"
        self.in_parts = self.parquet and (size > LARGE_BYTES or bool(shard))
        self.folder = output.with_name(f".{output.name}{shard}.unfinished")
        self.files = [
            self.folder / f"{key}-{n}.{'parquet' if self.in_parts else 'arrow'}" for n, key in enumerate(keys)
        ]
        self._check_shard()

    def _check_shard(self) -> None:
        if self.shard and self.output.is_file():
            raise ValueError(f"{self.output} exists, and may be another shard's: remove it, or name another output")
        family = self.shard.partition("-of-")[2]
        if self.shard and any(f"-of-{family}-" not in path.name for path in self.output.glob("part-*")):
            raise ValueError(f"{self.output} holds parts of a job that was split differently: name another output")

    def _notes(self, index: int) -> tuple[int, list[Fault]] | None:
        """A part's row count and faults, which are written last; None unless the part is whole."""
        try:
            size, rows, faults = json.loads(self.files[index].with_suffix(".json").read_text())
            return (rows, [Fault(*fault) for fault in faults]) if self.files[index].stat().st_size == size else None
        except (OSError, ValueError):
            return None

    def missing(self) -> list[int]:
        """The parts still to compute."""
        return [index for index in range(len(self.files)) if self._notes(index) is None]

    def put(self, index: int, table: pa.Table, faults: Sequence[Fault]) -> None:
        path = self.files[index]
        if self.in_parts:
            write_tables(path, [table])
        else:
            with atomic(path) as draft:
                feather.write_feather(table, draft, compression="uncompressed")
        with atomic(path.with_suffix(".json")) as draft:
            draft.write_text(json.dumps([path.stat().st_size, len(table), faults]))

    def _publish_parts(self) -> None:
        names = [f"part-{self.shard}{'-' * bool(self.shard)}{n:07d}.parquet" for n in range(len(self.files))]
        folder = self.output if self.shard else self.folder / "ready"
        folder.mkdir(exist_ok=True)
        for stale in folder.glob(f"part-{self.shard}*"):
            stale.unlink()
        for file, name in zip(self.files, names, strict=True):
            file.replace(folder / name)
        if not self.shard:
            remove(self.output)
            folder.replace(self.output)

    def finish(self) -> tuple[int, list[Fault]]:
        """Puts the output in place, unless it has no row. Returns its row count and all the faults."""
        notes = [note for index in range(len(self.files)) if (note := self._notes(index))]
        if len(notes) < len(self.files):
            raise OSError(f"{self.folder} was changed while the job ran: run the command again")
        rows = sum(count for count, _ in notes)
        self._check_shard()
        if rows and self.in_parts:
            self._publish_parts()
        elif rows:
            whole = self.folder / f"whole{self.output.suffix}"  # drafted here, so that a kill leaves no litter
            write_tables(whole, (feather.read_table(file, memory_map=False) for file in self.files))
            if self.output.is_dir():
                remove(self.output)
            whole.replace(self.output)
        remove(self.folder)
        return rows, [fault for _, faults in notes for fault in faults]
