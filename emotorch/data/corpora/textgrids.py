"""Praat's TextGrids, in long or short text form."""

import codecs
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from emotorch.data.tables.sheets import read_text
from emotorch.runtime.storage import atomic


class Interval(NamedTuple):
    start: float
    end: float
    label: str


def read_tiers(path: Path) -> dict[str, list[Interval]]:
    """The labelled intervals of each interval tier. Of tiers with one name, the first counts."""
    from praatio.utilities import errors, textgrid_io

    try:
        with path.open("rb") as file:
            wide = file.read(2) in (codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE)
        text = read_text(path, "utf-16" if wide else "utf-8")
        # The parser alone: praatio's tier classes refuse the tiny overlaps that Praat accepts.
        tiers = textgrid_io.parseTextgridStr("\n".join(text.rstrip().splitlines()) + "\n", includeEmptyIntervals=False)[
            "tiers"
        ]
        return {
            tier["name"]: sorted(
                Interval(float(a), float(b), label.strip()) for a, b, label in tier["entries"] if label.strip()
            )
            for tier in reversed(tiers)
            if tier["class"] == "IntervalTier"
        }
    except OSError as error:
        raise ValueError(f"{path}: {error.strerror}") from error
    except (errors.PraatioException, ValueError, LookupError, AttributeError, TypeError) as error:
        raise ValueError(f"{path} is not a TextGrid in Praat's text form, in UTF-8 or UTF-16") from error


def write_tiers(path: Path, tiers: Mapping[str, Sequence[Interval]], *, duration: float) -> None:
    """Writes a long-form TextGrid, in which the gaps between intervals get empty labels."""
    from praatio import textgrid

    grid = textgrid.Textgrid(0, duration)
    for name, intervals in tiers.items():
        grid.addTier(textgrid.IntervalTier(name, [tuple(interval) for interval in intervals], 0, duration))
    with atomic(path) as draft:
        grid.save(str(draft), format="long_textgrid", includeBlankSpaces=True)
