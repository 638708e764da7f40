"""Rebuilds the generated parts of the manual: the list of columns, and the README's picture."""

import tempfile
from pathlib import Path

import numpy as np
import soundfile

import emotorch
from emotorch.data import synthetic
from emotorch.data.clips import Clip
from emotorch.recognizer.explanation import explain
from emotorch.reports.explanation import explanation_figure
from emotorch.reports.figures import save_figure

DOCS = Path(__file__).parents[1] / "docs"


def column_list() -> str:
    names = ("contours", "frame15", "utterance59", "extended", "multilevel")
    rows = [f"{name},{c.name},{c.unit},{c.group}" for name in names for c in emotorch.Extractor(name).columns]
    return "\n".join(["set,column,unit,group", *rows, ""])


def main() -> None:
    (DOCS / "columns.csv").write_text(column_list(), "utf-8")
    samples, _ = synthetic.sentence(np.random.default_rng(4), synthetic.EMOTIONS["happy"], pitch_hz=110)
    with tempfile.TemporaryDirectory() as folder:
        soundfile.write(path := f"{folder}/clip.wav", samples, 16000)
        figure = explanation_figure(explain(emotorch.load("emodb"), Clip("clip", path)))
    figure.set_figheight(4)
    save_figure(figure, DOCS / "explain.png", "png")


if __name__ == "__main__":
    main()
