"""The built-in corpus: source-filter voices whose prosody depends on an emotion. It is not real speech."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from scipy.signal import lfilter

from emotorch.functional.framing import SAMPLE_RATE
from emotorch.runtime.storage import atomic, scratch_folder

_VOWELS_HZ = [(700, 1200, 2500), (300, 2200, 2900), (330, 850, 2300), (500, 1800, 2500), (500, 900, 2400)]
_BANDWIDTHS_HZ = (70, 100, 140, 200, 250)


class Prosody(NamedTuple):
    """How a sentence is spoken, relative to the speaker's habit."""

    pitch_semitones: float
    range_semitones: float
    final_semitones: float
    syllable_s: float
    softness: float  # pole of the source's low-pass
    breath: float


EMOTIONS = {
    "angry": Prosody(4.0, 3.0, -3.5, 0.15, 0.80, 0.02),
    "bored": Prosody(-1.0, 1.2, -2.0, 0.22, 0.92, 0.04),
    "happy": Prosody(4.5, 3.8, 1.0, 0.16, 0.85, 0.03),
    "neutral": Prosody(0.0, 1.8, -1.5, 0.18, 0.90, 0.03),
    "sad": Prosody(-1.5, 1.0, -0.5, 0.24, 0.95, 0.07),
}
_TAKE_SPREAD = np.array([1.2, 0.5, 1.2, 0.015, 0.02, 0.008])  # wide enough that the classes overlap


def voice(pitch_hz: np.ndarray, formants_hz: np.ndarray, *, softness: float = 0.9) -> np.ndarray:
    """(N,) samples of a vowel at unit power, from (N,) pitch and up to five formant frequencies."""
    phase = 2 * np.pi * np.cumsum(pitch_hz) / SAMPLE_RATE + 1e-3
    harmonics = np.floor(0.45 * SAMPLE_RATE / pitch_hz)
    sound = lfilter([1.0], [1.0, -softness], np.sin((harmonics + 0.5) * phase) / np.sin(phase / 2) - 1)
    for hz, width in zip(formants_hz, _BANDWIDTHS_HZ, strict=False):
        radius = np.exp(-np.pi * width / SAMPLE_RATE)
        sound = lfilter([1.0], [1.0, -2 * radius * np.cos(2 * np.pi * hz / SAMPLE_RATE), radius**2], sound)
    return np.asarray(sound / sound.std())


def sentence(rng: np.random.Generator, prosody: Prosody, *, pitch_hz: float) -> tuple[np.ndarray, np.ndarray]:
    """(N,) samples of a few syllables, and their (N,) true pitch, which is 0 between the vowels."""
    syllables = rng.integers(5, 9)
    targets = prosody.pitch_semitones + prosody.range_semitones * rng.uniform(-1.5, 1.5, syllables + 1)
    targets[-1] = targets[-2] + prosody.final_semitones
    tract = (pitch_hz / 120) ** 0.25
    pause = np.zeros(SAMPLE_RATE // 8)
    sounds, truths = [pause], [pause]
    for n in range(syllables):
        size = int(prosody.syllable_s * rng.uniform(0.7, 1.3) * SAMPLE_RATE)
        hiss = np.diff(rng.normal(0, 0.04, size // 3 + 1)) * np.hanning(size // 3) * rng.integers(2)
        track = pitch_hz * 2 ** (np.linspace(targets[n], targets[n + 1], size) / 12)
        vowel = voice(track, tract * np.array([*rng.choice(_VOWELS_HZ), 3400, 4400]), softness=prosody.softness)
        swell = rng.uniform(0.5, 1) * np.sin(np.linspace(0, np.pi, size)).clip(0) ** 0.5
        sounds += [hiss, (vowel + rng.normal(0, prosody.breath, size)) * swell]
        truths += [0 * hiss, track]
    samples = np.concatenate([*sounds, pause])
    samples += rng.normal(0, 0.003, len(samples))
    return samples * rng.uniform(0.3, 0.9) / np.abs(samples).max(), np.concatenate([*truths, pause])


def write_corpus(folder: Path, *, speakers: int = 8, takes: int = 6, seed: int = 0) -> Path:
    """Writes WAV files and their manifest, and returns the manifest's path."""
    rng = np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    rows = ["file,emotion,speaker"]
    for speaker in range(1, speakers + 1):
        pitch_hz = (115 if speaker % 2 else 200) * rng.uniform(0.88, 1.12)
        habit = 0.5 * _TAKE_SPREAD * rng.normal(size=len(_TAKE_SPREAD))
        for emotion, typical in EMOTIONS.items():
            for take in range(1, takes + 1):
                prosody = Prosody(*(typical + habit + _TAKE_SPREAD * rng.normal(size=len(habit))))
                prosody = prosody._replace(softness=min(prosody.softness, 0.99), breath=abs(prosody.breath))
                name = f"voice{speaker}_{emotion}_{take}.wav"
                with atomic(folder / name) as path:
                    soundfile.write(path, sentence(rng, prosody, pitch_hz=pitch_hz)[0], SAMPLE_RATE, format="WAV")
                rows.append(f"{name},{emotion},voice{speaker}")
    with atomic(folder / "manifest.csv") as path:
        path.write_text("\n".join(rows) + "\n")
    return folder / "manifest.csv"


def builtin_corpus() -> Path:
    """The manifest of the built-in corpus, which is generated into the cache on first use."""
    manifest = scratch_folder() / "synthetic-1" / "manifest.csv"
    return manifest if manifest.exists() else write_corpus(manifest.parent)
