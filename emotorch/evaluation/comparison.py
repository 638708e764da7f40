"""Runs side by side, with paired differences."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from emotorch.data.clips import DEFAULT_TARGET
from emotorch.data.tables.sheets import read_sheet
from emotorch.evaluation.metrics import Tested, metrics, uar_difference
from emotorch.runtime.text import plain

_LATEX = {c: f"\\{c}" for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\`{}",
}


def _read(folder: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        facts, sheet = json.loads((folder / "metrics.json").read_text("utf-8")), read_sheet(folder / "predictions.csv")
        columns = dict(zip(sheet.header, np.array([row for _, row in sheet.rows]).T, strict=True))
        columns["truth"] = columns[facts.get("target", DEFAULT_TARGET)]
        order = np.lexsort([columns[name] for name in ("file", "truth", "speaker", "sound")])
        if "counted" not in columns:  # as version 0.1.0 wrote it
            firsts = np.unique(columns["sound"], return_index=True)[1]
            columns["counted"] = np.where(np.isin(np.arange(len(order)), firsts), "1", "0")
        kept = {name: facts[name] for name in ("features", "model", "protocol", "normalize", "clips")}
        return kept, {
            name: columns[name][order] for name in ("sound", "truth", "predicted", "speaker", "fold", "counted")
        }
    except (OSError, ValueError, KeyError) as error:
        raise ValueError(f"{folder} is not a finished run of `emotorch train`: {error}") from error


def compare(folders: Sequence[Path]) -> list[dict[str, Any]]:
    """A row for each run, with its UAR's difference from the first's. The runs must share their clips and folds."""
    runs = [_read(folder) for folder in folders]
    first_facts, first = runs[0]
    for folder, (facts, columns) in zip(folders, runs, strict=True):
        if facts["clips"] != first_facts["clips"] or not all(
            np.array_equal(columns[n], first[n]) for n in ("sound", "truth", "speaker")
        ):
            raise ValueError(
                f"{folder} and {folders[0]} differ in their clips, labels or speakers, so they cannot be paired"
            )
        if not np.array_equal(columns["fold"], first["fold"]):
            raise ValueError(f"{folder} and {folders[0]} differ in their folds: train both with one protocol and seed")
    counted = np.logical_and.reduce([columns["counted"] == "1" for _, columns in runs])
    tested = [Tested(*(columns[name][counted] for name in ("truth", "predicted", "speaker"))) for _, columns in runs]
    rows = []
    for folder, (facts, _), own in zip(folders, runs, tested, strict=True):
        difference, interval = uar_difference(own, tested[0])
        scores = metrics(own, sorted({*own.truth, *own.predicted}))
        row = {"run": str(folder)} | {name: facts[name] for name in ("features", "model", "normalize", "protocol")}
        for name, value, (low, high) in (
            ("uar", scores["uar"], scores["uar_interval"]),
            ("accuracy", scores["accuracy"], scores["accuracy_interval"]),
            ("uar_difference", difference, interval),
        ):
            row |= {name: value, f"{name}_low": low, f"{name}_high": high}
        rows.append(row | {"intervals_resample": scores["intervals_resample"]})
    return rows


def as_text(rows: Sequence[dict[str, Any]]) -> list[list[str]]:
    """A header and the rows, with percentages and their intervals as people read them."""

    def cell(row: dict[str, Any], name: str, sign: str = "") -> str:
        return "{} [{}, {}]".format(*(f"{100 * row[name + end]:{sign}.1f}" for end in ("", "_low", "_high")))

    return [["Run", "Features", "Model", "UAR %", "Accuracy %", "UAR less the first's"]] + [
        [
            row["run"],
            f"{row['features']}, by speaker" if row["normalize"] == "speaker" else row["features"],
            row["model"],
            cell(row, "uar"),
            cell(row, "accuracy"),
            cell(row, "uar_difference", "+") if n else "",
        ]
        for n, row in enumerate(rows)
    ]


def _latex(text: str) -> str:
    escaped = plain(text).translate(str.maketrans(_LATEX))
    return re.sub("-(?=-)", "-{}", escaped)  # two hyphens would be set as a dash


def as_latex(rows: Sequence[dict[str, Any]]) -> str:
    """A tabular that needs no package."""
    header, *body = ["{}" + " & ".join(map(_latex, line)) + r" \\" for line in as_text(rows)]
    return "\n".join([r"\begin{tabular}{lllrrr}", r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}", ""])
