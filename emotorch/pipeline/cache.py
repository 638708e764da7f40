"""Arrays kept between runs, by a key that names all their inputs."""

import contextlib
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from emotorch.runtime.fallback import warn_of_fallback
from emotorch.runtime.storage import atomic, cache_folder

MOST_BYTES = 8 << 30


def entry(key: str) -> Path:
    return cache_folder() / "arrays" / f"{key}.npz"


def _trim() -> None:
    """Drops the entries that were used longest ago."""
    room = MOST_BYTES
    for path in sorted(entry("").parent.glob("*.npz"), key=lambda path: -path.stat().st_mtime):
        if (room := room - path.stat().st_size) < 0:
            path.unlink()


def cached(key: str | None, compute: Callable[[], list[np.ndarray]]) -> list[np.ndarray]:
    """What `compute` gives, read from the cache if it is there. A key of None bypasses the cache."""
    if key is None:
        return compute()
    path = entry(key)
    if path.exists():
        try:
            with open(path, "rb") as file, np.load(file) as archive:  # a zip file: its checksums are verified
                arrays = list(archive.values())
            with contextlib.suppress(OSError):
                path.touch()
            return arrays
        except (OSError, ValueError, EOFError, NotImplementedError, zipfile.BadZipFile):
            warnings.warn(f"the cache entry {path} is damaged, and is computed again", stacklevel=2)
    arrays = compute()
    try:
        with atomic(path) as draft, draft.open("wb") as target:
            np.savez(target, *arrays)
    except OSError as error:
        warn_of_fallback(f"nothing could be cached in {path.parent}: {error.strerror}")
    with contextlib.suppress(OSError):  # another job may be trimming too
        _trim()
    return arrays


def forget(key: str) -> None:
    with contextlib.suppress(OSError):
        entry(key).unlink()
