"""Fits a recipe inside each training fold, and scores the clips that were held out."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from emotorch import __version__
from emotorch.data.storage import fingerprint
from emotorch.data.workers import parallel_map
from emotorch.evaluation.examples import Examples, Extracted, take
from emotorch.evaluation.protocols import Folds
from emotorch.functional.framing import FRAME_RATE
from emotorch.models.hmm import HMM
from emotorch.models.hmm_trainer import HMMTrainer
from emotorch.models.svm import SVM
from emotorch.recognizer import cache
from emotorch.recognizer.module import Recognizer, classify
from emotorch.recognizer.saving import save

_BYTES_FOR_PARALLEL_FOLDS = 200 << 20  # of features; each fold holds several copies of them
_CLIPS_FOR_PARALLEL_FOLDS = 20_000


class Fit(NamedTuple):
    """A classifier of the (K',) `classes` that its training rows had, on the chosen `columns`."""

    classifier: SVM | HMM
    columns: Tensor
    classes: np.ndarray


def fit(examples: Examples, extracted: Extracted, rows: np.ndarray) -> Fit:
    """Selects, scales, tunes, fits and calibrates on those clips and their perturbed copies, and on nothing else."""
    recipe, device, labels = examples.recipe, examples.loader.device, examples.corpus.labels
    classes, y = np.unique(labels.y[rows], return_inverse=True)
    if len(classes) < 2:
        raise ValueError(
            f"a training fold has only the class {examples.corpus.classes[classes[0]]!r}: "
            "each class needs clips of several speakers"
        )
    copies = np.arange(examples.copies + 1)
    x = take(extracted.features, (copies[:, None] * len(labels.y) + rows).ravel())
    labels = labels.take(np.tile(rows, len(copies)))._replace(y=np.tile(y, len(copies)), classes=len(classes))
    if isinstance(recipe.model, HMMTrainer):
        return Fit(
            recipe.model.fit(list(x), labels, seed=recipe.seed, device=device),
            torch.arange(len(examples.names), device=device),
            classes,
        )
    assert isinstance(x, Tensor)
    x = x.to(device)
    columns = recipe.selection.choose(x, labels, examples.groups, seed=recipe.seed)
    groups = np.zeros(len(columns)) if recipe.table else examples.groups[columns]
    svm = recipe.model.fit(x[:, columns], labels, groups=groups, sets=examples.sets[columns], seed=recipe.seed)
    return Fit(svm, torch.as_tensor(columns, device=device), classes)


def _test_fold(examples: Examples, fold: np.ndarray, number: int) -> list[np.ndarray]:
    training, test = np.flatnonzero(fold != number), np.flatnonzero(fold == number)
    extracted = examples.extracted(training)
    classifier, columns, classes = fit(examples, extracted, training)
    probabilities = np.zeros((len(test), len(examples.corpus.classes)))
    with torch.no_grad():
        probabilities[:, classes] = (
            classify(classifier, columns, take(extracted.features, test)).double().softmax(-1).cpu().numpy()
        )
    return [probabilities]


def _fit_all(examples: Examples, folder: Path | None) -> dict[str, object]:
    """Saves the model of the whole corpus, and returns what was chosen for it."""
    corpus, rows = examples.corpus, np.arange(len(examples.corpus.pieces))
    extracted = examples.extracted(rows)
    classifier, columns, _ = fit(examples, extracted, rows)
    if folder and examples.extractor:
        recognizer = Recognizer(
            examples.extractor,
            classifier,
            columns=columns,
            classes=corpus.classes,
            normalize=examples.recipe.normalize,
            aligner=extracted.aligner,
            about=f"Trained on {len(rows)} clips of {corpus.name}.",
        )
        save(recognizer, folder)
    return {**classifier.config, "groups": list(dict.fromkeys(examples.groups[columns.cpu().numpy()].tolist()))}


class Outcome(NamedTuple):
    """(N, K) probabilities of the tested clips, 0 for the others, and the settings of the model fitted on all."""

    probabilities: np.ndarray
    model: dict[str, object]


def _workers(examples: Examples) -> int:
    """Folds run side by side on the CPU, unless each needs the whole machine."""
    clips, seconds = len(examples.corpus.pieces), sum(piece.seconds for piece in examples.corpus.pieces)
    rows = (seconds * FRAME_RATE if examples.recipe.per_frame else clips) * (examples.copies + 1)
    small = 4 * rows * len(examples.names) < _BYTES_FOR_PARALLEL_FOLDS and clips < _CLIPS_FOR_PARALLEL_FOLDS
    alone = examples.loader.device.type != "cpu" or getattr(examples.recipe.model, "devices", 1) > 1
    return examples.loader.workers if small and not alone else 1


def cross_validate(
    examples: Examples,
    folds: Folds,
    *,
    final: bool = True,
    model_folder: Path | None = None,
    progress: Callable[[float, float], None] | None = None,
) -> Outcome:
    """Tests each fold and, if `final`, fits on everything. Folds that an interrupted run finished are not redone."""
    corpus, numbers = examples.corpus, np.unique(folds.fold[folds.fold >= 0]).tolist()
    run = fingerprint(
        __version__, examples.key, asdict(examples.recipe), [x.tolist() for x in (folds.fold, *corpus.labels[:2])]
    )
    keys = [fingerprint(run, number) for number in numbers]
    tasks: list[Callable[[], object]] = [
        partial(cache.cached, key if examples.cache else None, partial(_test_fold, examples, folds.fold, number))
        for key, number in zip(keys, numbers, strict=True)
    ]
    tasks += [partial(_fit_all, examples, model_folder)] * final
    results: list = []
    for result in parallel_map(lambda n: tasks[n](), range(len(tasks)), workers=min(_workers(examples), len(tasks))):
        results.append(result)
        if progress:
            progress(len(results), len(tasks))
    probabilities = np.zeros((len(folds.fold), len(corpus.classes)))
    for number, key, (scores,) in zip(numbers, keys, results, strict=False):
        probabilities[folds.fold == number] = scores
        cache.forget(key)
    return Outcome(probabilities, results[-1] if final else {})
