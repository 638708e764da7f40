"""The result of a cross-validation, and the folder that holds it."""

import json
import os
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from emotorch import __version__
from emotorch.data.tables.writing import write_table
from emotorch.evaluation.cross_validation import Outcome
from emotorch.evaluation.intervals import FEWEST_SPEAKERS, can_resample
from emotorch.evaluation.metrics import Tested, metrics
from emotorch.evaluation.protocols import Folds
from emotorch.training.corpus import SYNTHETIC, Corpus
from emotorch.training.examples import Examples

RUN_FILES = (
    "model/model.json",
    "model/weights.safetensors",
    "predictions.csv",
    "report.html",
    "config.yaml",
    "metrics.json",
)


class Run(NamedTuple):
    """What metrics.json holds, and the columns of predictions.csv."""

    metrics: dict[str, Any]
    predictions: dict[str, np.ndarray]

    def write(self, folder: Path) -> None:
        write_table(folder / "predictions.csv", {name: column.tolist() for name, column in self.predictions.items()})
        (folder / "metrics.json").write_text(json.dumps(self.metrics, indent=2, ensure_ascii=False) + "\n", "utf-8")


def _cautions(examples: Examples, folds: Folds, tested: Tested) -> Iterator[str]:
    corpus = examples.corpus
    targets, speakers = corpus.targets, corpus.column("speaker")
    trainings = [training for training, _ in folds.splits()]
    if corpus.name == SYNTHETIC:
        yield "The voices are synthetic. These figures show that the software works, and nothing about real speech."
    if examples.recipe.normalize == "speaker":
        yield (
            "With normalize=speaker each test clip's features were scaled by its speaker's other test clips, "
            "without their "
            "labels. That needs a varied set of clips from each new speaker, and is not what one unseen file would get."
        )
    if not can_resample(tested.speaker):
        yield (
            f"There are too few speakers to resample: {len(set(tested.speaker) - {''})} are known, "
            f"and {FEWEST_SPEAKERS} are needed. "
            "The intervals count only the sampling of clips, so they leave out the variation between speakers "
            "and are too narrow for new ones."
        )
    if any(len(set(speakers[training])) == 1 for training in trainings):
        yield (
            "Training had a single speaker, or none named, "
            "so the inner folds that tune and calibrate are stratified by class."
        )
    for name in corpus.classes:
        if corpus.has_speakers and len(set(speakers[targets == name])) == 1 < len(set(speakers)):
            yield f"The class “{name}” has only one speaker, so it cannot be told from that speaker's voice."
        if any(name not in targets[training] for training in trainings):
            yield f"The class “{name}” is missing from a training fold, whose model could not predict it."
        if name not in tested.truth:
            yield f"The class “{name}” has no test clips, and does not count towards UAR."


def _predictions(corpus: Corpus, folds: Folds, probabilities: np.ndarray) -> dict[str, np.ndarray]:
    clips = [excerpt.clip for excerpt in corpus.excerpts]
    predicted, confidence = corpus.task.decode(probabilities, corpus.classes)
    columns = {
        "file": np.array([clip.file for clip in clips], object),
        corpus.task.target: corpus.targets,
        "predicted": predicted,
        "speaker": corpus.column("speaker"),
        "fold": folds.fold,
        "confidence": confidence.round(4),
        "sound": np.array([sound.digest for sound in corpus.sounds], object),
    }
    if any(clip.start is not None or clip.end is not None for clip in clips):
        columns |= {name: np.array([getattr(clip, name) for clip in clips], object) for name in ("start", "end")}
    columns["counted"] = corpus.counted.astype(int)
    order = sorted(np.flatnonzero(folds.fold >= 0), key=lambda n: (clips[n].file, clips[n].start or 0))
    return {name: column[order] for name, column in columns.items()}


def summarise(examples: Examples, folds: Folds, outcome: Outcome) -> Run:
    """Scores an outcome, and says what was done."""
    corpus, recipe = examples.corpus, examples.recipe
    predictions = _predictions(corpus, folds, outcome.probabilities)
    tested = Tested(
        *(predictions[name][predictions["counted"] == 1] for name in (corpus.task.target, "predicted", "speaker"))
    )
    facts = {
        "corpus": corpus.name,
        "target": corpus.task.target,
        "synthetic": corpus.name == SYNTHETIC,
        "clips": len(corpus.excerpts),
        "final_clips": len(folds.final_rows),
        "speakers": len(set(corpus.column("speaker")) - {""}),
        "protocol": folds.name,
        "protocol_description": folds.description,
        "speaker_independent": folds.speaker_independent,
        "features": os.path.basename(recipe.feature_set),
        "columns": len(examples.names),
        "model": recipe.model.model.kind,
        "model_settings": asdict(recipe.model),
        "final_model": outcome.model,
        "selection": asdict(recipe.selection),
        "normalize": recipe.normalize,
        "augment": examples.copies,
        "seed": recipe.seed,
        "version": __version__,
        "notes": [*_cautions(examples, folds, tested), *corpus.notes],
    }
    return Run(metrics(tested, corpus.classes) | facts, predictions)
