"""The record of each job of a sweep, and the table that joins them."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from emotorch.data.storage import atomic
from emotorch.data.tables import write_table

SWEEP_FILES = ("sweep.html", "sweep.csv")


class JobRecord(NamedTuple):
    """A job's overrides, and its scores or the reason why it failed."""

    job: int
    overrides: dict[str, str]
    uar: float | None = None
    accuracy: float | None = None
    seconds: float = 0.0
    error: str = ""

    def write(self, folder: Path) -> None:
        with atomic(folder / "job.json") as draft:
            draft.write_text(json.dumps(self._asdict(), indent=2))


def read_records(folder: Path) -> list[JobRecord]:
    return sorted(
        (JobRecord(**json.loads(path.read_text())) for path in folder.glob("*/job.json")), key=lambda record: record.job
    )


def swept_keys(records: list[JobRecord]) -> list[str]:
    """The overrides that differ between jobs."""
    keys = dict.fromkeys(key for record in records for key in record.overrides)
    return [key for key in keys if len({record.overrides.get(key) for record in records}) > 1]


def write_sweep_table(path: Path, records: list[JobRecord]) -> None:
    columns: dict[str, list[Any]] = {"job": [record.job for record in records]}
    for key in dict.fromkeys(key for record in records for key in record.overrides):
        columns[key] = [record.overrides.get(key) for record in records]
    write_table(path, columns | {name: [getattr(record, name) for record in records] for name in JobRecord._fields[2:]})
