"""`contours`, and the first paper's `frame15` and `utterance59`."""

from emotorch.features.contours import UNITS, Column
from emotorch.features.derived import ABOVE_PITCH, BAND_LEVELS
from emotorch.features.measured import BAND_ENERGIES, BANDWIDTHS, FORMANTS, MFCCS

_LEVELS = ("mean", "std", "p90", "range")


def _frames(groups: list[tuple[str, tuple[str, ...]]]) -> list[Column]:
    return [Column(name, UNITS[name], group, name) for group, names in groups for name in names]


CONTOURS = _frames(
    [
        ("pitch", ("pitch_hz",)),
        ("formants", FORMANTS + BANDWIDTHS),
        ("pitch", ("voiced", "periodicity", "pitch_velocity", "pitch_acceleration")),
        ("energy", ("log_energy", "zero_crossing_rate", "sound")),
        ("bands", BAND_ENERGIES),
        ("mfcc", ("mfcc0", *MFCCS, "spectral_change", "spectral_acceleration")),
    ]
)

FRAME15 = _frames(
    [
        ("energy", ("energy_level",)),
        ("pitch", ("pitch_hz",)),
        ("formants", FORMANTS),
        ("bands", BAND_LEVELS),
        ("mfcc", MFCCS[:2]),
        ("pitch", ("pitch_velocity", "pitch_acceleration")),
        ("mfcc", ("spectral_change", "spectral_acceleration")),
    ]
)

VOICED_ONLY = frozenset(("pitch_hz", "pitch_velocity", "pitch_acceleration", *FORMANTS, *BANDWIDTHS))


def unit_of(stream: str, statistic: str, *, per: str = "frame") -> str:
    """The unit of a statistic of a stream."""
    if statistic.endswith("skewness"):
        return "1"
    unit = UNITS[stream]
    return {"slope": f"{unit}/{per}", "variance": f"{unit}²"}.get(statistic, unit)


def _statistics(
    group: str, stream: str, names: tuple[str, ...], region: str = "speech", stem: str = ""
) -> list[Column]:
    stem = (stem or group) + ("" if region == "speech" else f"_{region}")
    units = {name: unit_of(stream, name) for name in names}
    return [
        Column(f"{stem}_{name}{'_hz' if unit == 'Hz' else ''}", unit, group, stream, name, region)
        for name, unit in units.items()
    ]


def _utterance59() -> list[Column]:
    columns = _statistics("pitch", "filled_pitch_hz", (*_LEVELS, "skewness", "first", "last"))
    for region in ("first_voiced", "last_voiced"):
        columns += _statistics("pitch", "filled_pitch_hz", ("mean", "slope"), region)
    columns += _statistics("energy", "energy_level", ("range", "std", "skewness"))
    for band in ("low_band", "high_band"):
        columns += _statistics("energy", f"{band}_level", ("mean",), stem=f"energy_{band}")
    for region in ("first_voiced", "last_voiced"):
        columns += _statistics("energy", "energy_level", ("slope",), region)
    for formant, above in zip(FORMANTS, ABOVE_PITCH, strict=True):
        columns += _statistics(formant[:2], f"filled_{formant}", _LEVELS)
        columns += _statistics(formant[:2], above, ("mean",), stem=above.removesuffix("_hz"))
    for cepstrum in MFCCS[:2]:
        columns += _statistics(cepstrum, cepstrum, _LEVELS)
    for band, level in zip(BAND_ENERGIES, BAND_LEVELS, strict=True):
        columns += _statistics("mel_bands", level, ("mean",), stem=band)
    for group, stream in (("pitch_velocity", "filled_pitch_velocity"), ("mfcc_velocity", "spectral_change")):
        columns += _statistics(group, stream, ("p90", "range", "mean_abs", "std"))
    for group, stream in (
        ("pitch_acceleration", "filled_pitch_acceleration"),
        ("mfcc_acceleration", "spectral_acceleration"),
    ):
        columns += _statistics(group, stream, ("range", "mean_abs"))
    return columns + _frames([("duration", ("mean_mfcc_distance", "frames_per_mfcc_distance"))])


UTTERANCE59 = _utterance59()
