"""Keeps the finished parts of an output, so that an interrupted job goes on where it stopped."""

import json
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import pyarrow as pa
from pyarrow import feather

from emotorch.data.clips import Fault
from emotorch.data.tables.writing import write_tables
from emotorch.runtime.outputs import claimed_file, is_ours, table_record
from emotorch.runtime.storage import atomic, remove

LARGE_BYTES = 1 << 30


def _job_of(record: str | bytes) -> dict[str, object]:
    """What the shards of one table must agree on: all that a table records but emotorch's version."""
    return {key: value for key, value in json.loads(record).items() if key != "version"}


class PartStore:
    """A hidden folder beside the output, with a file for each finished part.

    Args:
        keys: one for each part. It names the part's inputs and settings, so stale work is never reused.
        size: the table's expected bytes. Past `LARGE_BYTES`, a Parquet output is a folder of parts.
        record: the settings, as each part's metadata holds them.
        shard: names this job among those that share the output. Their Parquet files share a folder.
    """

    def __init__(self, output: Path, keys: Sequence[str], *, size: float, record: str, shard: str = "") -> None:
        self.output, self.record, self.shard = output, record, shard
        self.parquet = output.suffix.lower() == ".parquet"
        self.in_parts = self.parquet and (size > LARGE_BYTES or bool(shard))
        self.folder = output.with_name(f".{output.name}{shard}.unfinished")
        self.files = [
            self.folder / f"{key}-{n}.{'parquet' if self.in_parts else 'arrow'}" for n, key in enumerate(keys)
        ]
        self._check_output()

    def _check_output(self) -> None:
        """Refuses an output that holds what this job may neither replace nor join."""
        if self.shard and self.output.is_file():
            raise ValueError(f"{self.output} exists, and may be another shard's: remove it, or name another output")
        present = sorted(self.output.iterdir()) if self.output.is_dir() else []
        if self.shard:  # it only adds to the folder, and readers of Parquet pass over hidden files
            present = [path for path in present if not path.name.startswith((".", "_"))]
        for path in present:
            if not (path.match("part-*.parquet") and is_ours(path)):
                raise ValueError(
                    f"{self.output} holds {path.name}, which is no part that emotorch wrote: name another output"
                )
            if self.shard and not path.name.startswith(f"part-{self.shard}-"):
                self._check_sibling(path)

    def _check_sibling(self, part: Path) -> None:
        shards = self.shard.partition("-of-")[2]
        if f"-of-{shards}-" not in part.name:
            raise ValueError(f"{self.output} holds parts of a job that was split differently: name another output")
        ours, theirs = _job_of(self.record), _job_of(table_record(part) or "{}")
        if differing := [key for key in ours if theirs.get(key, ours[key]) != ours[key]]:
            raise ValueError(
                f"{self.output} holds a shard that differs from this one in its {differing[0]}: "
                "give every shard the same command, or name another output"
            )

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

    def _make_way(self) -> None:
        """Removes an earlier table. `_check_output` has found nothing in it but parts of ours."""
        if self.output.is_dir() and not self.output.is_symlink():
            for part in self.output.glob("part-*.parquet"):
                part.unlink()
            self.output.rmdir()
        else:
            self.output.unlink(missing_ok=True)

    def _publish_shard(self) -> None:
        self.output.mkdir(exist_ok=True)
        for stale in self.output.glob(f"part-{self.shard}-*.parquet"):
            stale.unlink()
        for n, file in enumerate(self.files):
            file.replace(self.output / f"part-{self.shard}-{n:07d}.parquet")

    def _whole(self) -> Path:
        """The table as one file or one folder. It is drafted among the parts, so that a kill leaves no litter."""
        whole = self.folder / f"whole{self.output.suffix}"
        remove(whole)
        if self.in_parts:
            whole.mkdir()
            for n, file in enumerate(self.files):
                file.replace(whole / f"part-{n:07d}.parquet")
        else:
            write_tables(whole, (feather.read_table(file, memory_map=False) for file in self.files))
        return whole

    def _publish(self) -> None:
        self._check_output()
        if self.shard and self.in_parts:
            self._publish_shard()
            return
        whole = self._whole()
        if whole.is_dir() or self.output.is_dir():
            self._make_way()
        whole.replace(self.output)

    def finish(self) -> tuple[int, list[Fault]]:
        """Puts the output in place, unless it has no row. Returns its row count and all the faults."""
        notes = [note for index in range(len(self.files)) if (note := self._notes(index))]
        if len(notes) < len(self.files):
            raise OSError(f"{self.folder} was changed while the job ran: run the command again")
        if rows := sum(count for count, _ in notes):
            # A shard has claimed only its own share, so it takes its turn at the whole.
            with claimed_file(self.output, wait=True) if self.shard else nullcontext():
                self._publish()
        remove(self.folder)
        return rows, [fault for _, faults in notes for fault in faults]
