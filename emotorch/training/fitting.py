"""Fits a recipe on some of a corpus's clips."""

from typing import NamedTuple

import numpy as np
import torch

from emotorch.models.base import Model, take_columns, take_rows
from emotorch.recognizer.module import Recognizer
from emotorch.training.examples import Examples, Extracted
from emotorch.training.recipe import Recipe


class Fit(NamedTuple):
    """A classifier of the (K',) `classes` that its training rows had, on the (D',) chosen `columns`."""

    classifier: Model
    columns: np.ndarray
    classes: np.ndarray

    def probabilities(self, examples: Examples, extracted: Extracted, rows: np.ndarray) -> np.ndarray:
        """(len(rows), K) over all the corpus's classes."""
        probabilities = np.zeros((len(rows), len(examples.corpus.classes)))
        with torch.no_grad():
            scores = self.classifier.scores(take_columns(take_rows(extracted.features, rows), self.columns))
        probabilities[:, self.classes] = scores.cpu().double().softmax(-1).numpy()
        return probabilities

    def recognizer(self, examples: Examples, extracted: Extracted, *, about: str) -> Recognizer | None:
        """The whole way from audio to scores; None for a table made elsewhere."""
        if examples.extractor is None:
            return None
        return Recognizer(
            examples.extractor,
            self.classifier,
            column_names=[examples.names[column] for column in self.columns],
            classes=[examples.corpus.classes[k] for k in self.classes],
            normalize=examples.recipe.normalize,
            aligner=extracted.aligner,
            about=about,
        )


def fit(examples: Examples, extracted: Extracted, rows: np.ndarray, recipe: Recipe | None = None) -> Fit:
    """Selects, scales, tunes, fits and calibrates on those clips and their damaged copies, and on nothing else.

    Args:
        recipe: for another model or selection on the same features; by default the examples' own.
    """
    recipe, device, labels = recipe or examples.recipe, examples.loader.device, examples.corpus.labels
    classes = np.unique(labels.y[rows])
    if len(classes) < 2:
        raise ValueError(
            f"a training fold has only the class {examples.corpus.classes[classes[0]]!r}: "
            "each class needs clips of several speakers"
        )
    used = np.flatnonzero(np.isin(extracted.clips, rows))
    features, labels = take_rows(extracted.features, used), labels.take(extracted.clips[used])
    labels = labels._replace(
        y=np.searchsorted(classes, labels.y), classes=len(classes), damaged=used >= len(examples.corpus.excerpts)
    )
    columns = recipe.selection.choose(features, labels, examples.grouping, seed=recipe.seed, device=device)
    if len(columns) < len(examples.names):
        features = take_columns(features, columns)
    # The groups of a table made elsewhere are a guess from its names: good for ranking, but not for weighting.
    grouping = None if recipe.table else examples.grouping.take(columns)
    return Fit(recipe.model.fit(features, labels, seed=recipe.seed, device=device, grouping=grouping), columns, classes)
