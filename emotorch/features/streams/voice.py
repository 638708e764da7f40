"""What follows from pitch, periodicity and formants."""

from emotorch import functional as F
from emotorch.features.streams.base import Source, Values, named
from emotorch.features.streams.names import ABOVE_PITCH, BANDWIDTHS, FILLED_BANDWIDTHS, FILLED_FORMANTS, FORMANTS
from emotorch.functional.harmonicity import ratio_db
from emotorch.functional.smoothing import roughness
from emotorch.functional.statistics import standard_scores

_SEMITONE_ZERO_HZ = 27.5
# A faster change of pitch is an error of the tracker, and must not swamp a statistic.
_STEEPEST_ST, _ROUGHEST_ST = 2.0, 1.0


def pitch_dynamics(c: Source) -> Values:
    """(B, T) each."""
    velocity = F.velocity(c["pitch_hz"], c["voiced"])
    return {"pitch_velocity": velocity, "pitch_acceleration": F.velocity(velocity, c["voiced"])}


def filled(c: Source) -> Values:
    """(B, T) each, from (4, B, T) pitch and formants."""
    contours = F.interpolate(c.stack(("pitch_hz", *FORMANTS)), c["voiced"])
    pitch, formants = contours[0], contours[1:]
    velocity = F.velocity(pitch, c["speech"])
    return {
        "filled_pitch_hz": pitch,
        "filled_pitch_velocity": velocity,
        "filled_pitch_acceleration": F.velocity(velocity, c["speech"]),
        **named(FILLED_FORMANTS, formants),
        **named(ABOVE_PITCH, formants - F.Statistics(pitch, c["speech"]).mean[:, None]),
    }


def filled_bandwidths(c: Source) -> Values:
    """(B, T) each, from (3, B, T) bandwidths."""
    return named(FILLED_BANDWIDTHS, F.interpolate(c.stack(BANDWIDTHS), c["voiced"]))


def semitones(c: Source) -> Values:
    """(B, T) each."""
    smoothed, raw = (12 * (c.stack(("pitch_hz", "raw_pitch_hz")) / _SEMITONE_ZERO_HZ).clamp(min=1).log2()).unbind()
    throughout = F.interpolate(smoothed, c["voiced"])
    return {
        "pitch_st": throughout,
        "pitch_shape_st": throughout - F.Statistics(smoothed, c["voiced"]).mean[:, None],
        "pitch_slope_st": F.velocity(smoothed, c["voiced"]).clamp(-_STEEPEST_ST, _STEEPEST_ST),
        "jitter_st": roughness(raw, raw > 0).clamp(max=_ROUGHEST_ST),
    }


def low_band_harmonicity(c: Source) -> Values:
    """(B, T)."""
    return {"low_band_hnr_db": ratio_db(c["periodicity"])}


def couplings(c: Source) -> Values:
    """(B, T) each: products of standard scores, whose means over the voiced frames are correlations."""
    streams = c.stack(("pitch_shape_st", "level_db", "balance1000_db", "pitch_slope_st", "level_slope_db"))
    pitch, level, balance, pitch_slope, level_slope = standard_scores(streams, c["voiced"]).unbind()
    return {
        "pitch_by_level": pitch * level,
        "pitch_by_balance": pitch * balance,
        "level_by_balance": level * balance,
        "pitch_by_level_slope": pitch_slope * level_slope,
    }


def glides(c: Source) -> Values:
    """(B, T) each."""
    pitch_slope, loudness_slope = c["pitch_slope_st"], F.velocity(c["loudness"], c["speech"])
    return {
        "pitch_rise_st": pitch_slope.relu(),
        "pitch_fall_st": (-pitch_slope).relu(),
        "swell": loudness_slope.relu(),
        "fade": (-loudness_slope).relu(),
    }
