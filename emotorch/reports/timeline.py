"""The plot of a recording's stretches."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps

from emotorch.recognizer.prediction import Predictions
from emotorch.reports.figures import figure, save_figure
from emotorch.runtime.storage import atomic

MOST_RECORDINGS = 12


def write_timeline(path: Path, predictions: Predictions, classes: Sequence[str]) -> None:
    """For each of the first recordings, its stretches as bars of stacked probabilities."""
    files = np.array([clip.file for clip in predictions.clips])
    times = np.array([(clip.start, clip.end) for clip in predictions.clips], float)
    names = list(dict.fromkeys(files))[:MOST_RECORDINGS]
    colours = colormaps["tab10" if len(classes) <= 10 else "tab20"]
    with figure(len(names), height=1 + 1.9 * len(names), squeeze=False) as (canvas, grid):
        for name, axes in zip(names, grid[:, 0], strict=True):
            edges, shares = times[files == name].ravel(), predictions.probabilities[files == name]
            steps = np.stack([shares, 0 * shares], 1).reshape(len(edges), -1).T
            areas = axes.stackplot(
                edges, steps, step="post", colors=colours(np.arange(len(classes)) % colours.N), linewidth=0
            )
            axes.set(title=os.path.basename(name), xlabel="Time (s)", ylabel="Probability", ylim=(0, 1), xlim=(0, None))
        canvas.legend(areas, classes, loc="outside upper center", ncols=min(8, len(classes)))
    with atomic(path) as draft:
        save_figure(canvas, draft, path.suffix[1:].lower())
