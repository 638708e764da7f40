"""Matplotlib figures in one style, with no window and no global state."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.text import Text

from emotorch import __version__
from emotorch.runtime.text import plain

_STYLE: Any = {
    "text.parse_math": False,  # a label with dollar signs is text
    "svg.fonttype": "none",  # the browser sets the text, so every script shows
    "svg.hashsalt": "emotorch",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


@contextmanager
def figure(rows: int = 1, columns: int = 1, *, height: float = 3.6, **options: Any) -> Iterator[tuple[Figure, Any]]:
    """A figure as wide as a page, and its axes, to be drawn on inside the block."""
    with matplotlib.rc_context(_STYLE):
        canvas = Figure(figsize=(9, height), layout="constrained")
        yield canvas, canvas.subplots(rows, columns, **options)


def save_figure(canvas: Figure, target: Path | IO[bytes], kind: str) -> None:
    """Writes "png" or "svg". A control character in a label would make an SVG that no browser opens."""
    for label in canvas.findobj(Text):
        label.set_text("\n".join(map(plain, label.get_text().split("\n"))))
    metadata = {"Date": None} if kind == "svg" else {"Software": f"emotorch {__version__}"}
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        canvas.savefig(target, format=kind, dpi=130, metadata=metadata)
