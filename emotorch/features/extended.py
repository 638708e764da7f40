"""`extended`: prosody, voice quality, spectral shape and rhythm, none of which depends on gain or on silence."""

from collections.abc import Iterable, Mapping

import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d, max_pool1d, pad

from emotorch import functional as F
from emotorch.features.contours import UNITS, Column, Contours, streams
from emotorch.features.derived import DEEPEST
from emotorch.features.measured import BALANCES, BANDWIDTHS, FORMANTS, HARMONICS, MELS, MFCCS
from emotorch.features.paper_sets import unit_of
from emotorch.functional.activity import DB_PER_NEPER
from emotorch.functional.framing import FRAME_RATE
from emotorch.functional.runs import run_lengths, run_starts
from emotorch.functional.smoothing import norm

MEL_LEVELS = tuple(f"{mel}_db" for mel in MELS)
PARTS = tuple(f"part{n}" for n in range(1, 6))

_SEMITONE_ZERO_HZ = 27.5


@streams({"active": "flag", "unvoiced": "flag", "pause": "flag"})
def _regions(c: Contours) -> Iterable[Tensor]:
    active = c["speech"] & (c["sound"] | c["voiced"])
    return active, active & ~c["voiced"], c["speech"] & ~active


@streams({"loud_voiced": "flag", "soft_voiced": "flag"})
def _stress(c: Contours) -> Iterable[Tensor]:
    loud = c["amplitude"] > 0.8
    return c["voiced"] & loud, c["voiced"] & ~loud


@streams(dict.fromkeys(PARTS, "flag"))
def _parts(c: Contours) -> Iterable[Tensor]:
    """Fifths of the active frames."""
    seen = c["active"].cumsum(-1)
    part = (seen - 1) * len(PARTS) // seen[:, -1:].clamp(min=1)
    return [c["active"] & (part == n) for n in range(len(PARTS))]


def _roughness(x: Tensor, mask: Tensor) -> Tensor:
    """Distance of each value from the mean of its two neighbours."""
    return pad(x, (1, 1)).diff(n=2).abs() * (0.5 * (mask & pad(mask, (1, -1)) & pad(mask, (-1, 1))))


@streams({"pitch_st": "st", "pitch_slope_st": "st/frame", "pitch_shape_st": "st", "jitter_st": "st"})
def _semitones(c: Contours) -> Iterable[Tensor]:
    smooth, raw = 12 * (c.stack(("pitch_hz", "raw_pitch_hz")) / _SEMITONE_ZERO_HZ).clamp(min=1).log2()
    filled = F.interpolate(smooth, c["voiced"])
    shape = filled - F.Statistics(smooth, c["voiced"]).mean[:, None]
    return filled, F.velocity(smooth, c["voiced"]).clamp(-2, 2), shape, _roughness(raw, raw > 0).clamp(max=1)


@streams({"level_db": "dB", "level_slope_db": "dB/frame", "shimmer_db": "dB", "amplitude": "ratio"})
def _loudness(c: Contours) -> Iterable[Tensor]:
    level = DB_PER_NEPER * c["energy_level"]
    amplitude = (c["log_energy"] - c["mean_energy"]).clamp(max=5).exp()
    return level, F.velocity(level, c["active"]), _roughness(level, c["voiced"]), amplitude


@streams({"hnr_db": "dB"})
def _harmonicity(c: Contours) -> Iterable[Tensor]:
    return [DB_PER_NEPER / 2 * (0.001 + 0.998 * c["periodicity"]).logit()]


@streams(dict.fromkeys(MEL_LEVELS, "dB") | {"flux_db": "dB/frame", "loudness": "ratio", "loudness_flux": "ratio/frame"})
def _mel_levels(c: Contours) -> Iterable[Tensor]:
    mels = c.stack(MELS).maximum(c["mean_energy"] + DEEPEST)
    levels = DB_PER_NEPER * (mels - c["reference"])
    compressed = (0.6 * (mels - c["mean_energy"])).clamp(max=5).exp()
    flux, loudness_flux = (norm(F.velocity(x, c["active"])) for x in (levels, compressed))
    return *levels, flux, compressed.mean(0), loudness_flux


_COUPLINGS = dict.fromkeys(("pitch_by_level", "pitch_by_balance", "level_by_balance", "pitch_by_level_slope"), "1")
_GLIDES = {"pitch_rise_st": "st/frame", "pitch_fall_st": "st/frame", "swell": "ratio/frame", "fade": "ratio/frame"}


@streams(_COUPLINGS | _GLIDES)
def _movement(c: Contours) -> Iterable[Tensor]:
    """Products of standardised streams, whose means are correlations; rises and falls apart."""
    x = c.stack(("pitch_shape_st", "level_db", "balance1000_db", "pitch_slope_st", "level_slope_db"))
    summary = F.Statistics(x, c["voiced"])
    pitch, level, balance, glide, swell = (x - summary.mean[..., None]) / (summary.std[..., None] + 0.01)
    slopes = c["pitch_slope_st"], F.velocity(c["loudness"], c["speech"])
    one_way = [(sign * slope).relu() for slope in slopes for sign in (1, -1)]
    return pitch * level, pitch * balance, level * balance, glide * swell, *one_way


_RUNS = ("voiced", "unvoiced", "pause")
_RHYTHM = {"duration_s": "s", "syllable_rate": "1/s"} | {
    f"{run}_{name}": unit
    for run in _RUNS
    for name, unit in (("share", "share"), ("rate", "1/s"), ("run_mean_s", "s"), ("run_std_s", "s"))
}


@streams(_RHYTHM)
def _rhythm(c: Contours) -> Iterable[Tensor]:
    """One value a clip."""
    level = c["amplitude"].detach() * c["speech"]
    seconds = c["speech"].sum(-1).to(level.dtype) / FRAME_RATE
    per_second = 1 / seconds.clamp(min=0.01)
    smooth = avg_pool1d(level, 5, 1, 2)
    nuclei = (smooth == max_pool1d(smooth, 13, 1, 6)) & (smooth > 0.25) & c["voiced"]
    runs = c.stack(_RUNS)
    lengths = F.Statistics(run_lengths(runs).to(level.dtype) / FRAME_RATE, run_starts(runs))
    per_run = [runs.sum(-1) * per_second / FRAME_RATE, lengths.count * per_second, lengths.mean, lengths.std]
    return seconds, run_starts(nuclei).sum(-1) * per_second, *torch.stack(per_run, 1).flatten(0, 1)


def _block(
    groups: Mapping[str, tuple[str, ...]], regions: tuple[str, ...], statistics: tuple[str, ...]
) -> list[Column]:
    return [
        Column(f"{stream}_{region}_{statistic}", unit_of(stream, statistic), group, stream, statistic, region)
        for group, names in groups.items()
        for stream in names
        for region in regions
        for statistic in statistics
    ]


_ALL = ("mean", "std", "skewness", "p2", "p10", "p50", "p90", "p98", "range", "slope", "step", "step_skewness")
_VOICE = {
    "pitch": ("pitch_st", "pitch_slope_st"),
    "voice_quality": ("hnr_db", "jitter_st", "shimmer_db", *HARMONICS),
    "formants": FORMANTS + BANDWIDTHS,
}
_ENVELOPE = {
    "energy": ("level_db", "level_slope_db", "amplitude", "loudness"),
    "spectral_shape": ("centroid_hz", "spread_hz", "peakiness_db", "zero_crossing_rate", "periodicity", *BALANCES),
    "flux": ("flux_db", "loudness_flux", "spectral_change"),
}
_SPECTRUM = {"mfcc": MFCCS, "mel_bands": MEL_LEVELS}
_COURSE = {
    "course": ("pitch_shape_st", "pitch_slope_st", "level_db", "loudness", "periodicity", "balance1000_db", "flux_db")
}

EXTENDED = [
    *_block({"pitch": ("pitch_shape_st",)}, ("voiced",), ("p2", "p10", "p50", "p90", "p98")),
    *_block(_VOICE | _ENVELOPE | _SPECTRUM, ("voiced",), (*_ALL, "step4")),
    *_block(_ENVELOPE | _SPECTRUM, ("unvoiced",), _ALL),
    *_block(_ENVELOPE, ("speech",), (*_ALL, "step4", "step12")),
    *_block(_VOICE | _ENVELOPE, ("loud_voiced", "soft_voiced"), ("mean", "std")),
    *_block(_COURSE, (*PARTS, "first_voiced", "last_voiced"), ("mean", "std", "slope")),
    *_block({"course": (*_COUPLINGS, *_GLIDES)}, ("voiced",), ("mean", "std")),
    *(Column(name, UNITS[name], "rhythm", name) for name in _RHYTHM),
]
