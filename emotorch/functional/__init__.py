"""Each stage of the front end as a pure function of batched tensors.

Waveforms are (B, N) in [-1, 1] and contours are (B, T). A function that takes no sample rate works at 16 kHz.
"""

from emotorch.functional.activity import (
    SILENT,
    UNVOICED,
    VOICED,
    classify_frames,
    endpoints,
    log_energy,
    zero_crossing_rate,
)
from emotorch.functional.filters import pre_emphasis, remove_offset, resample
from emotorch.functional.formant_tracking import formants
from emotorch.functional.framing import frame_count, frame_times, frames, length_mask, window
from emotorch.functional.greedy_pitch import greedy_pitch
from emotorch.functional.harmonicity import harmonic_ratio
from emotorch.functional.lpc import autocorrelation, levinson, roots
from emotorch.functional.mel import band_energies, etsi_features, mel_bands, mfcc, spectrum
from emotorch.functional.noise import wiener
from emotorch.functional.path_pitch import pitch
from emotorch.functional.smoothing import acceleration, interpolate, median_filter, spectral_change, velocity
from emotorch.functional.speech import speaking, speech_probability
from emotorch.functional.statistics import Statistics

__all__ = [
    "SILENT",
    "UNVOICED",
    "VOICED",
    "Statistics",
    "acceleration",
    "autocorrelation",
    "band_energies",
    "classify_frames",
    "endpoints",
    "etsi_features",
    "formants",
    "frame_count",
    "frame_times",
    "frames",
    "greedy_pitch",
    "harmonic_ratio",
    "interpolate",
    "length_mask",
    "levinson",
    "log_energy",
    "median_filter",
    "mel_bands",
    "mfcc",
    "pitch",
    "pre_emphasis",
    "remove_offset",
    "resample",
    "roots",
    "speaking",
    "spectral_change",
    "spectrum",
    "speech_probability",
    "velocity",
    "wiener",
    "window",
    "zero_crossing_rate",
]
