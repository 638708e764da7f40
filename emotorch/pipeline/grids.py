"""Aligns transcribed clips and writes a TextGrid for each recording."""

import itertools
import os
from collections.abc import Sequence
from pathlib import Path

from emotorch.alignment.aligner import Aligner
from emotorch.alignment.syllables import Syllable, intervals_of, words_of
from emotorch.data.clips import Clip, Fault
from emotorch.data.corpora.textgrids import write_tiers
from emotorch.pipeline.aligning import Transcripts, align
from emotorch.pipeline.loader import Loader


def grid_paths(clips: Sequence[Clip], folder: Path) -> dict[str, Path]:
    """Where each `file`'s grid goes. Names that lead out of the manifest's folder count from what they share."""
    files = {clip.file: os.path.abspath(clip.path) for clip in clips}
    names = {file: os.path.normpath(file) for file in files}
    if outside := [file for file, name in names.items() if os.path.isabs(name) or name.startswith("..")]:
        root = os.path.commonpath([os.path.dirname(files[file]) for file in outside])
        names |= {file: os.path.relpath(files[file], root) for file in outside}
    paths = {file: (folder / name).with_suffix(".TextGrid") for file, name in names.items()}
    owners: dict[Path, str] = {}
    for file, path in paths.items():
        if files[owners.setdefault(path, file)] != files[file]:
            raise ValueError(f"{owners[path]} and {file} would share {path}: rename one of them")
    return paths


def write_grids(
    clips: Sequence[Clip], folder: Path, loader: Loader, *, aligner: Aligner | None = None, overwrite: bool = False
) -> tuple[int, list[Fault]]:
    """Aligns with the given aligner, or with one trained on these clips. Returns the grids written, and the faults."""
    paths = grid_paths(clips, folder)
    if not overwrite and (existing := sorted({path for path in paths.values() if path.exists()})):
        raise ValueError(
            f"{len(existing)} of the TextGrids exist, such as {existing[0]}, and may hold corrections: "
            "name another folder, or pass --overwrite"
        )
    excerpts, faults = loader.locate(clips)
    aligned, timed, faults = align(Transcripts(excerpts, loader, use_grids=False), aligner, faults=faults)
    written, ordered = 0, sorted(aligned, key=lambda excerpt: (paths[excerpt.clip.file], excerpt.start))
    for path, group in itertools.groupby(ordered, lambda excerpt: paths[excerpt.clip.file]):
        syllables: list[Syllable] = []
        words: list[Syllable] = []
        for excerpt in group:
            if syllables and timed[excerpt.row][0].start < syllables[-1].end:
                faults.append(
                    Fault(str(excerpt.clip), "its speech overlaps the segment before it, and a tier cannot hold both")
                )
                continue
            syllables += timed[excerpt.row]
            words += words_of(timed[excerpt.row])
        duration = max(excerpt.info.frames / excerpt.info.sample_rate, syllables[-1].end)
        write_tiers(path, {"syllables": intervals_of(syllables), "words": intervals_of(words)}, duration=duration)
        written += 1
    return written, faults
