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


def _probabilities(examples: Examples, extracted: Extracted, model: Fit, rows: np.ndarray) -> np.ndarray:
    """(len(rows), K) over all the corpus's classes."""
    probabilities = np.zeros((len(rows), len(examples.corpus.classes)))
    with torch.no_grad():
        scores = classify(model.classifier, model.columns, take(extracted.features, rows))
    probabilities[:, model.classes] = scores.cpu().double().softmax(-1).numpy()
    return probabilities


def _test_fold(examples: Examples, fold: np.ndarray, number: int) -> list[np.ndarray]:
    training, test = np.flatnonzero(fold != number), np.flatnonzero(fold == number)
    extracted = examples.extracted(training)
    return [_probabilities(examples, extracted, fit(examples, extracted, training), test)]


class Outcome(NamedTuple):
    """(N, K) probabilities of the tested clips, 0 for the others, and the settings of the model that is saved."""

    probabilities: np.ndarray
    model: dict[str, object]


def _fit_final(examples: Examples, folds: Folds, folder: Path | None) -> Outcome:
    """Saves the model that users get. Under holdout it is the very one that is tested."""
    corpus, rows = examples.corpus, folds.final_rows
    extracted = examples.extracted(rows, warn=True)
    model = fit(examples, extracted, rows)
    if folder and examples.extractor:
        recognizer = Recognizer(
            examples.extractor,
            model.classifier,
            columns=model.columns,
            classes=np.array(corpus.classes, object)[model.classes].tolist(),
            normalize=examples.recipe.normalize,
            aligner=extracted.aligner,
            about=f"Trained on {len(rows)} clips of {corpus.name}.",
        )
        save(recognizer, folder)
    probabilities = np.zeros((len(corpus.pieces), len(corpus.classes)))
    if folds.is_holdout:
        test = np.flatnonzero(folds.fold >= 0)
        probabilities[test] = _probabilities(examples, extracted, model, test)
    groups = list(dict.fromkeys(examples.groups[model.columns.cpu().numpy()].tolist()))
    return Outcome(probabilities, {**model.classifier.config, "groups": groups})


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
    """Tests each fold and, if `final`, fits the model to save. An interrupted run's finished folds are not redone."""
    if folds.is_holdout:
        return _fit_final(examples, folds, model_folder)
    corpus, numbers = examples.corpus, np.unique(folds.fold).tolist()
    labels = [np.asarray(field).tolist() for field in corpus.labels]
    run = fingerprint(__version__, examples.key, asdict(examples.recipe), folds.fold.tolist(), labels)
    keys = [fingerprint(run, number) for number in numbers]
    tasks: list[Callable[[], object]] = [
        partial(cache.cached, key if examples.cache else None, partial(_test_fold, examples, folds.fold, number))
        for key, number in zip(keys, numbers, strict=True)
    ]
    if final:
        tasks.append(partial(_fit_final, examples, folds, model_folder))
    results: list = []
    for result in parallel_map(lambda n: tasks[n](), range(len(tasks)), workers=min(_workers(examples), len(tasks))):
        results.append(result)
        if progress:
            progress(len(results), len(tasks))
    probabilities = np.zeros((len(folds.fold), len(corpus.classes)))
    for number, key, (scores,) in zip(numbers, keys, results, strict=False):
        probabilities[folds.fold == number] = scores
        cache.forget(key)
    return Outcome(probabilities, results[-1].model if final else {})
