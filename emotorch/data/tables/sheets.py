"""Reads tables as people save them: CSV with any usual delimiter, xlsx or Parquet."""

import csv
import io
import itertools
import re
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

SUFFIXES = frozenset((".csv", ".tsv", ".txt", ".xlsx", ".parquet"))
FORMULA_START = r"[=+\-@\t\r]"

_TITLE_ROWS = 50
_GUARD = re.compile(f"^'(?={FORMULA_START})")


class Sheet(NamedTuple):
    """Trimmed column names, and each row that is not empty as its line number and trimmed cells."""

    header: list[str]
    rows: list[tuple[int, list[str]]]


def read_text(path: Path, encoding: str = "utf-8") -> str:
    """A text file's content, without its byte order mark."""
    advice = "give its encoding, such as cp1252, gb18030 or utf-16, with --encoding (for train and select: encoding=)"
    try:
        text = path.read_bytes().decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        raise ValueError(f"{path} is not {encoding}: {advice}") from error
    except LookupError as error:
        raise ValueError(f"there is no text encoding {encoding!r}") from error
    if "\0" in text:
        raise ValueError(f"{path} is not {encoding}: {advice}")
    return text


def _header_line(rows: list[list[str]]) -> int | None:
    return next((n for n, row in enumerate(rows[:_TITLE_ROWS]) if "file" in (c.strip().casefold() for c in row)), None)


def _cells(path: Path, encoding: str) -> list[list[str]]:
    if path.suffix.lower() in (".parquet", ".xlsx"):
        import pandas as pd

        try:
            if path.suffix.lower() == ".xlsx":
                return pd.read_excel(path, header=None, dtype=str, keep_default_na=False).to_numpy().tolist()
            table = pd.read_parquet(path, dtype_backend="pyarrow")
        except (ValueError, KeyError, zipfile.BadZipFile) as error:
            raise ValueError(f"{path} is not a readable {path.suffix} file: {error}") from error
        table = table.reset_index() if table.index.names != [None] else table
        return [list(map(str, table.columns)), *table.astype("string").fillna("").to_numpy().tolist()]
    text = read_text(path, encoding)
    top = list(itertools.islice(io.StringIO(text, newline=""), _TITLE_ROWS))
    # The delimiter is the one under which a line has a cell that reads "file", among the most cells.
    splits = {mark: [line.replace('"', "").split(mark) for line in top] for mark in ",;\t|"}
    widths = {mark: 0 if (n := _header_line(rows)) is None else len(rows[n]) for mark, rows in splits.items()}
    options: dict[str, Any] = {"delimiter": max(widths, key=widths.__getitem__), "skipinitialspace": True}
    try:
        rows = list(reader := csv.reader(io.StringIO(text, newline=""), **options))
        if reader.line_num > len(rows):  # a cell of several lines, or a stray quote that swallowed some rows
            rows = list(reader := csv.reader(io.StringIO(text, newline=""), strict=True, **options))
    except csv.Error as error:
        raise ValueError(f"{path}, by line {reader.line_num}: a quotation mark is not closed ({error})") from error
    return rows


def read_sheet(path: Path, *, encoding: str = "utf-8") -> Sheet:
    """The table whose header is the first row with a cell that reads `file`."""
    cells = [[_GUARD.sub("", cell.strip()) for cell in row] for row in _cells(path, encoding)]
    top = _header_line(cells)
    if top is None:
        found = next((", ".join(filter(None, row))[:200] for row in cells if any(row)), "nothing")
        raise ValueError(f"{path} has no column `file`; its first row holds: {found}")
    header = cells[top]
    named = [n for n, name in enumerate(header) if name]
    folded = [header[n].casefold() for n in named]
    if len(set(folded)) < len(folded):
        raise ValueError(f"{path} has two columns named `{next(n for n in folded if folded.count(n) > 1)}`")
    rows = []
    for line, row in enumerate(cells[top + 1 :], top + 2):
        if any(row[len(header) :]):
            raise ValueError(
                f"{path}, line {line}: more cells than the header has; quote a cell that holds the delimiter"
            )
        if any(row) and row != header:
            rows.append((line, [row[n] if n < len(row) else "" for n in named]))
    return Sheet([header[n] for n in named], rows)


def number(text: str) -> float:
    """A number with a decimal point or a decimal comma."""
    return float(text.replace(",", "."))
