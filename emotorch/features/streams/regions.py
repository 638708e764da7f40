"""Flags for the frames that a statistic is taken over."""

from emotorch import functional as F
from emotorch.features.streams.base import Source, Values
from emotorch.features.streams.names import PARTS
from emotorch.functional.runs import first_run, last_run

LOUD = 0.8  # of the clip's typical amplitude: about half of the voiced frames are louder


def speech(c: Source) -> Values:
    """(B, T)."""
    return {"speech": F.endpoints(c["sound"], c["voiced"])}


def within_speech(c: Source) -> Values:
    """(B, T) each."""
    active = c["speech"] & (c["sound"] | c["voiced"])
    return {"active": active, "unvoiced": active & ~c["voiced"], "pause": c["speech"] & ~active}


def voiced_ends(c: Source) -> Values:
    """(B, T) each."""
    return {"first_voiced": first_run(c["voiced"]), "last_voiced": last_run(c["voiced"])}


def stress(c: Source) -> Values:
    """(B, T) each."""
    is_loud = c["amplitude"] > LOUD
    return {"loud_voiced": c["voiced"] & is_loud, "soft_voiced": c["voiced"] & ~is_loud}


def parts(c: Source) -> Values:
    """(B, T) each."""
    seen = c["active"].cumsum(-1)
    part = (seen - 1) * len(PARTS) // seen[:, -1:].clamp(min=1)
    return {name: c["active"] & (part == n) for n, name in enumerate(PARTS)}
