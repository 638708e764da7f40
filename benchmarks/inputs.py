"""Folders of real speech in the shapes that people have, cut from EmoDB."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import resample_poly

from benchmarks import common


def speech(data: Path) -> np.ndarray:
    """All of EmoDB, end to end, at 16 kHz."""
    paths = sorted(common.corpus(data, "emodb").rglob("*.wav"))
    return 0.7 * np.concatenate([soundfile.read(path, dtype="float32")[0] for path in paths])


def write_clips(
    folder: Path, talk: np.ndarray, seconds: Sequence[float], *, rate: int = 16000, suffix: str = ".wav"
) -> list[Path]:
    """Consecutive stretches of `talk`, which repeats as needed."""
    folder.mkdir(parents=True)
    paths, at = [folder / f"{n:06d}{suffix}" for n in range(len(seconds))], 0
    for path, length in zip(paths, seconds, strict=True):
        with soundfile.SoundFile(path, "w", rate, 1) as file:
            for done in range(0, size := int(16000 * length), len(talk)):
                block = talk.take(np.arange(at + done, at + min(size, done + len(talk))), mode="wrap")
                file.write(resample_poly(block, rate, 16000).clip(-1, 1))
        at += size
    return paths
