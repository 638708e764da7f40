"""The peers' versions of our jobs, each on one file, and a way to run them on all cores."""

import functools
import multiprocessing
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import soundfile
import torch
from threadpoolctl import threadpool_limits

from benchmarks import reference


@functools.cache
def smile(name: str):
    import opensmile

    return opensmile.Smile(getattr(opensmile.FeatureSet, name), opensmile.FeatureLevel.Functionals)


def egemaps(path: Path):
    return smile("eGeMAPSv02").process_file(str(path))


def compare_2016(path: Path):
    return smile("ComParE_2016").process_file(str(path))


def praat(path: Path) -> None:
    """Pitch and formants, every 10 ms."""
    import parselmouth

    sound = parselmouth.Sound(str(path))
    sound.to_pitch_ac(time_step=0.01, pitch_floor=60, pitch_ceiling=500)
    sound.to_formant_burg(time_step=0.01)


def numpy_reference(path: Path) -> np.ndarray:
    return reference.utterance59(soundfile.read(path)[0])


def on_all_cores(work: Callable, items: Sequence, *, warm: bool = True) -> tuple[list, float]:
    """The results, and the seconds that they took in a pool that was already started and warm."""
    if warm:
        work(items[0])
    cores = torch.get_num_threads()
    with multiprocessing.get_context("fork").Pool(cores, threadpool_limits, (1,)) as pool:
        start = time.perf_counter()
        results = pool.map(work, items, chunksize=max(1, len(items) // (16 * cores)))
        return results, time.perf_counter() - start
