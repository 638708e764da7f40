"""Where cached files go, and writing so that no half-written file looks whole."""

import functools
import hashlib
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    """The user's cache folder, or the one that `EMOTORCH_CACHE` names."""
    return Path(os.environ.get("EMOTORCH_CACHE") or user_cache_path("emotorch"))


@functools.cache
def _temporary_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="emotorch-")


def scratch_folder() -> Path:
    """For files that a job cannot do without: the cache folder, or a temporary one if that cannot be written to."""
    try:
        (folder := cache_folder()).mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return Path(_temporary_folder().name)
    return folder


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
    """Yields a hidden path to write a file or a new folder at, which takes the name `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield draft
        draft.replace(path)
    finally:
        remove(draft)


def file_state(path: str | Path) -> tuple[int, int] | None:
    """Size and time of change, which move whenever the content does; None for a file that is not there."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns
