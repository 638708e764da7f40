"""From the paths that a user names to clips."""

import os
from collections.abc import Iterable
from pathlib import Path

from emotorch.data.audio.files import SUFFIXES as AUDIO_SUFFIXES
from emotorch.data.clips import Clip
from emotorch.data.corpora import layouts
from emotorch.data.corpora.manifest import read_kaldi, read_manifest
from emotorch.data.tables import sheets

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def as_paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]


def _refuse(error: OSError) -> None:
    raise error


def scan(folder: Path) -> list[Clip]:
    """The audio files under a folder in order of name, passing over hidden files and folders."""
    files, seen = [], set()
    for parent, folders, names in os.walk(folder, onerror=_refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "__MACOSX")
        wanted = (name for name in names if os.path.splitext(name)[1].lower() in AUDIO_SUFFIXES)
        files += [os.path.join(parent, name) for name in wanted if not name.startswith(".")]
    # A name that is not valid Unicode still opens by its path; tables get a readable version of it.
    return [Clip(os.fsencode(file).decode(errors="replace"), file) for file in sorted(files)]


def _clips(path: Path, encoding: str) -> list[Clip]:
    if path.suffix == ".scp" or (path / "wav.scp").is_file():
        clips = read_kaldi(path / "wav.scp" if path.is_dir() else path, encoding=encoding)
    elif path.suffix.lower() in sheets.SUFFIXES:
        clips = read_manifest(path, encoding=encoding)
    else:
        clips = scan(path) if path.is_dir() else [Clip(str(path), str(path))]
    if not clips:
        raise ValueError(f"{path} holds no audio files")
    return clips


def find_clips(paths: Paths, *, encoding: str = "utf-8") -> list[Clip]:
    """The clips of audio files, folders, manifests and Kaldi data folders."""
    if not (clips := [clip for path in as_paths(paths) for clip in _clips(path, encoding)]):
        raise ValueError("no audio was named")
    return clips


def labelled_clips(path: Path, *, encoding: str = "utf-8", layout: str | None = None) -> list[Clip]:
    """`find_clips`, with labels read from the file names where `path` is a plain folder."""
    if not path.exists():
        raise ValueError(f"{path}: no such file or folder")
    clips = _clips(path, encoding)
    return layouts.label(path, clips, layout=layout) if path.is_dir() and not clips[0].fields else clips
