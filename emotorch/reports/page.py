"""A page built from a few kinds of block. All text is escaped, and nothing is fetched from elsewhere."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import jinja2

from emotorch import __version__
from emotorch.runtime.storage import atomic
from emotorch.runtime.text import plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Cell(NamedTuple):
    """A table's cell, shaded from 0 to 1 if `heat` is given."""

    text: str
    heat: float | None = None
    link: str = ""
    marked: bool = False


def percent(fraction: float) -> str:
    return f"{100 * fraction:.1f} %"


def _data_address(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


class Page:
    """Each method adds a block."""

    def __init__(self, title: str, subtitle: str = "") -> None:
        self.title, self.subtitle, self._blocks = title, subtitle, list[dict[str, Any]]()

    def _add(self, kind: str, **content: Any) -> None:
        self._blocks.append({"kind": kind, **content})

    def heading(self, text: str) -> None:
        self._add("heading", text=text)

    def text(self, text: str) -> None:
        self._add("text", text=text)

    def code(self, text: str) -> None:
        self._add("code", text=text)

    def notes(self, notes: Sequence[str]) -> None:
        """Cautions, set apart."""
        self._add("notes", notes=notes)

    def tiles(self, tiles: Sequence[tuple[str, str, str]]) -> None:
        """Headline figures, each as its name, its value and a remark."""
        self._add("tiles", tiles=tiles)

    def table(self, header: Sequence[str], rows: Sequence[Sequence[object]], *, caption: str = "") -> None:
        """The first cell of each row names it."""
        cells = [[cell if isinstance(cell, Cell) else Cell(str(cell)) for cell in row] for row in rows]
        self._add("table", header=header, rows=cells, caption=caption)

    def bars(self, bars: Sequence[tuple[str, float, str]]) -> None:
        """Each is a name, a length from -1 to 1 and the text beside it."""
        self._add("bars", bars=bars, signed=any(length < 0 for _, length, _ in bars))

    def confusion(self, classes: Sequence[str], counts: Sequence[Sequence[int]], *, caption: str = "") -> None:
        rows = [
            [name, *(Cell(f"{100 * n / sum(row):.0f}" if n else "·", n / max(1, sum(row))) for n in row), sum(row)]
            for name, row in zip(classes, counts, strict=True)
        ]
        legend = "Rows are the true classes and columns the predicted ones, in percent of each row."
        self.table(["", *classes, "clips"], rows, caption=f"{caption} {legend}".strip())

    def figure(self, figure: "Figure", caption: str) -> None:
        from emotorch.reports.figures import save_figure

        save_figure(figure, image := io.BytesIO(), "svg")
        self._add("figure", address=_data_address("image/svg+xml", image.getvalue()), caption=caption)

    def audio(self, wav: bytes) -> None:
        self._add("audio", address=_data_address("audio/wav", wav))

    def write(self, path: Path) -> None:
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("emotorch.reports"),
            autoescape=True,
            finalize=plain,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        html = environment.get_template("page.html").render(
            title=self.title, subtitle=self.subtitle, blocks=self._blocks, version=__version__
        )
        with atomic(path) as draft:
            draft.write_text(html, "utf-8")
