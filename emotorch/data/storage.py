"""Where cached files go, and writing so that no half-written file looks whole."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    """The user's cache folder, or the one that `EMOTORCH_CACHE` names."""
    return Path(os.environ.get("EMOTORCH_CACHE") or user_cache_path("emotorch"))


def fingerprint(*things: object) -> str:
    """A short stable hash of values that JSON can hold."""
    return hashlib.sha256(json.dumps(things, sort_keys=True, default=str).encode()).hexdigest()[:24]


def remove(path: Path) -> None:
    """Deletes a file or a folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a hidden path to write a file or a folder at, which takes the place of `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield draft
        if draft.is_dir():
            remove(path)
        draft.replace(path)
    finally:
        remove(draft)


def check_output(output: Path, inputs: Iterable[str | Path], suffixes: Sequence[str] = (".csv", ".parquet")) -> None:
    """Refuses an output of an unknown kind, one that is an input, and a folder of someone else's files."""
    if output.suffix.lower() not in suffixes:
        raise ValueError(f"the output must end in {' or '.join(suffixes)}, got {output}")
    if output.exists() and any(os.path.exists(path) and output.samefile(path) for path in inputs):
        raise ValueError(f"{output} is an input: choose another name for the output")
    if output.is_dir() and not all(path.match("part-*.parquet") or path.name[0] == "." for path in output.iterdir()):
        raise ValueError(f"{output} is a folder with other files in it: choose another name for the output")
