"""The forced aligner's accuracy on synthesised Mandarin and on EmoDB, and its speed."""

import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from benchmarks import common, espeak
from emotorch.alignment.syllables import Syllable
from emotorch.data.corpora.sources import labelled_clips
from emotorch.features.extractor import Extractor
from emotorch.pipeline.aligning import Transcripts
from emotorch.pipeline.job import Job
from emotorch.pipeline.loader import Loader


def align(data: Path) -> tuple[dict[str, list[Syllable]], float]:
    """Each file's syllables, and the time taken to train, align and extract `multilevel` over the audio's length."""
    start, loader = time.perf_counter(), Loader()
    transcripts = Transcripts(loader.locate(labelled_clips(data))[0], loader)
    found = transcripts.align(transcripts.train(), warn=False)
    Job(Extractor("multilevel"), loader, found.segments()).all(found.excerpts)
    share = (time.perf_counter() - start) / sum(excerpt.seconds for excerpt in found.excerpts)
    return {Path(excerpt.clip.file).name: found.syllables[excerpt.row] for excerpt in found.excerpts}, share


def emodb_starts(
    folder: Path, found: Mapping[str, Sequence[Syllable]]
) -> tuple[dict[str, list[float]], dict[str, float]]:
    """The labelled syllable starts and speech ends of the clips that have as many labels as we have syllables."""
    starts, ends = {}, {}
    for name, syllables in found.items():
        rows = [
            line.split() for line in (folder / "silb" / name).with_suffix(".silb").read_text("latin-1").splitlines()
        ]
        times = [float(row[0]) for row in rows if len(row) > 1 and row[1][0].isalpha()]
        if len(times) == len(syllables):
            starts[name], ends[name] = times, float([row for row in rows if row][-1][0])
    return starts, ends


def errors(found: Mapping[str, Sequence[Syllable]], truth: Mapping[str, Sequence[float]]) -> np.ndarray:
    return np.concatenate([np.array([s.start for s in found[name]]) - starts for name, starts in truth.items()])


def even_split_errors(truth: Mapping[str, Sequence[float]], ends: Mapping[str, float]) -> np.ndarray:
    """Of equal syllables between the true start and end of speech: a stronger baseline than the whole file's split."""
    return np.concatenate([np.linspace(t[0], ends[name], len(t), endpoint=False) - t for name, t in truth.items()])


def _row(name: str, error: np.ndarray, share: float | None = None) -> list[object]:
    speed = "" if share is None else f"{share:.4f}"
    return [
        name,
        len(error),
        f"{1000 * np.median(abs(error)):.0f} ms",
        f"{100 * (abs(error) <= 0.05).mean():.1f} %",
        speed,
    ]


def main() -> None:
    data, rows = common.parser(__doc__).parse_args().data, []
    for clips in (120, 1000) if espeak.LIBRARY else ():
        with tempfile.TemporaryDirectory() as folder:
            truth = espeak.write_corpus(Path(folder), clips, seed=clips)
            found, share = align(Path(folder, "manifest.csv"))
        rows.append(_row(f"espeak-ng Mandarin, {clips} clips", errors(found, truth), share))
    found, share = align(common.corpus(data, "emodb"))
    truth, ends = emodb_starts(data / "emodb", found)
    rows += [
        _row(f"EmoDB, {len(truth)} clips", errors(found, truth), share),
        _row("EmoDB, even split", even_split_errors(truth, ends)),
    ]
    common.table(
        f"Syllable starts ({common.machine()})",
        ["Corpus", "Syllables", "Median error", "Within 50 ms", "Time over audio"],
        rows,
    )


if __name__ == "__main__":
    main()
