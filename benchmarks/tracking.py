"""Pitch and formant accuracy beside Praat, on the same files.

F0 frame error is the share of frames with the wrong voicing or more than 20 % off. Each row of truth is
compared with the nearest frame. Praat runs `to_pitch_ac` (10 ms, 60 to 500 Hz) and `to_formant_burg`.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import parselmouth
import soundfile
import torch
from scipy.signal import butter, sosfiltfilt

from benchmarks import common
from emotorch import Extractor
from emotorch import functional as F

Track = Callable[[np.ndarray, int, np.ndarray], np.ndarray]

CONDITIONS = ("clean", "white noise, 10 dB", "babble, 10 dB", "telephone band")


def _nearest(times: np.ndarray, first: float, count: int) -> np.ndarray:
    return np.clip(np.round((times - first) * 100).astype(int), 0, count - 1)


def ours(columns: list[str], preset: str = "default") -> Track:
    def track(x: np.ndarray, rate: int, times: np.ndarray) -> np.ndarray:
        extractor = Extractor(
            "contours", sample_rate=rate, preset=preset, streams=("pitch", "formants")[: len(columns)]
        )
        values = extractor(torch.tensor(x, dtype=torch.float32)[None])[0].numpy()
        rows = _nearest(times, float(F.frame_times(1)), len(values))
        return values[rows][:, [extractor.names.index(name) for name in columns]]

    return track


def praat_pitch(x: np.ndarray, rate: int, times: np.ndarray) -> np.ndarray:
    pitch = parselmouth.Sound(x, rate).to_pitch_ac(time_step=0.01, pitch_floor=60, pitch_ceiling=500)
    return pitch.selected_array["frequency"][_nearest(times, pitch.x1, pitch.nx), None]


def praat_formants(x: np.ndarray, rate: int, times: np.ndarray) -> np.ndarray:
    formant = parselmouth.Sound(x, rate).to_formant_burg()
    return np.nan_to_num([[formant.get_value_at_time(k, time) for k in (1, 2, 3)] for time in times])


def _degraded(x: np.ndarray, rate: int, condition: str, talk: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if condition == "clean":
        return x
    if condition == "telephone band":
        return sosfiltfilt(butter(4, [300, 3400], "band", fs=rate, output="sos"), x).copy()
    if "babble" in condition:
        noise = sum(talk[start : start + len(x)] for start in rng.integers(len(talk) - len(x), size=8))
    else:
        noise = rng.normal(size=len(x))
    return x + noise * x.std() / noise.std() / 10**0.5


def pitch_errors(data: Path, name: str, condition: str, tracks: list[Track], *, every: int = 1) -> np.ndarray:
    """Each tracker's F0 frame error in percent. Babble is eight streams of EmoDB."""
    rng, wrong = np.random.default_rng(0), []
    talk = np.zeros(0)
    if "babble" in condition:
        talk = np.concatenate(
            [soundfile.read(path)[0] for path in sorted(common.corpus(data, "emodb").rglob("*.wav"))[::4]]
        )
        talk = F.resample(torch.tensor(talk)[None], sample_rate=16000, target_rate=20000)[0].numpy()
    for path in sorted(common.corpus(data, f"pitch/{name}").glob("*.flac"))[::every]:
        (x, rate), (times, truth) = soundfile.read(path), pd.read_csv(path.with_suffix(".csv")).to_numpy().T
        x = _degraded(x, rate, condition, talk, rng)
        wrong.append([np.abs(track(x, rate, times)[:, 0] - truth) > 0.2 * truth for track in tracks])
    return 100 * np.concatenate(wrong, 1).mean(1)


def formant_errors(data: Path, tracks: list[Track], *, every: int = 1) -> Iterator[tuple[str, np.ndarray]]:
    """Each tracker's mean absolute error of F1 to F3 in Hz, by kind of speaker. A missed frame counts as 0 Hz."""
    errors, kinds = [], []
    for file, rows in list(pd.read_csv(common.corpus(data, "formants") / "truth.csv").groupby("file"))[::every]:
        x, rate = soundfile.read(data / "formants" / file)
        errors.append([np.abs(track(x, rate, rows.time.to_numpy()) - rows.iloc[:, 2:].to_numpy()) for track in tracks])
        kinds += [file[0]] * len(rows)
    for name, letters in (("all", "mwbg"), ("men", "m"), ("women", "w"), ("children", "bg")):
        yield name, np.nanmean(np.concatenate(errors, 1)[:, np.isin(kinds, list(letters))], (1, 2))


def _cells(errors: np.ndarray, digits: int) -> list[str]:
    return [*(f"{error:.{digits}f}" for error in errors[:2]), f"{errors[0] / errors[1]:.2f}", f"{errors[2]:.{digits}f}"]


def main() -> None:
    data, header = common.parser(__doc__).parse_args().data, ["emotorch", "Praat", "Ratio", "`paper` preset"]
    tracks = [ours(["pitch_hz"]), praat_pitch, ours(["pitch_hz"], "paper")]
    rows = [
        [name, condition, *_cells(pitch_errors(data, name, condition, tracks), 2)]
        for condition in CONDITIONS
        for name in ("fda", "keele")
    ]
    common.table("F0 frame error, %", ["Set", "Condition", *header], rows)
    names = ["f1_hz", "f2_hz", "f3_hz"]
    errors = formant_errors(data, [ours(names), praat_formants, ours(names, "paper")])
    common.table(
        "Mean absolute error of F1 to F3, Hz",
        ["Speakers", *header],
        [[name, *_cells(error, 1)] for name, error in errors],
    )


if __name__ == "__main__":
    main()
