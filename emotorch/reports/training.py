"""report.html: one run, as a page to send to a colleague."""

import os
from typing import Any

import numpy as np

from emotorch.evaluation.run import Run
from emotorch.models.kinds import KINDS
from emotorch.reports.page import Page, percent

_MISTAKES = 12
_MOST_NOTES = 20


def _range(interval: list[float]) -> str:
    return f"{100 * interval[0]:.1f} to {percent(interval[1])}"


def _final_clips(facts: dict[str, Any]) -> str:
    return "all the clips" if facts["final_clips"] == facts["clips"] else "the training clips alone"


def _selection(facts: dict[str, Any]) -> str:
    selection, final = facts["selection"], facts["final_model"]
    method = "Information gain"
    if "direction" in selection:
        method = f"{selection['direction'].capitalize()} selection of {selection['unit']}"
    return f"{method} chose the columns; it keeps {final['columns']}, from these groups: {', '.join(final['groups'])}."


def _method(page: Page, facts: dict[str, Any]) -> None:
    page.heading("How it was tested")
    page.text(facts["protocol_description"])
    sampled = "speakers and of clips" if facts["intervals_resample"] == "speakers" else "clips"
    sentences = [
        f"The features are {facts['features']} ({facts['columns']} columns).",
        KINDS[facts["model"]](**facts["model_settings"]).describe(facts["final_model"]),
        f"The saved model is fitted on {_final_clips(facts)}.",
    ]
    if facts["selection"]:
        sentences.append(_selection(facts))
    if copies := facts["augment"]:
        used = (
            f"{copies} damaged copies of each clip"
            if copies >= 1
            else f"a damaged copy of one clip in {1 / copies:.0f}"
        )
        sentences.append(f"Training, but never testing, also used {used}.")
    page.text(" ".join(sentences))
    page.text(
        "Whatever is learnt or tuned, from scaling to calibration, was learnt inside each training fold. UAR, "
        "the unweighted "
        "average recall, is the mean over the classes of the share of their clips that was recognised. "
        f"The intervals carry the sampling of {sampled}. The binomial interval of the accuracy, "
        "which takes all clips as independent, is "
        f"{_range(facts['accuracy_binomial_interval'])}."
    )


def _mistakes(page: Page, predictions: dict[str, np.ndarray], target: str) -> None:
    counted = predictions["counted"] == 1
    wrong = np.flatnonzero(counted & (predictions[target] != predictions["predicted"]))
    worst = wrong[np.argsort(-predictions["confidence"][wrong], kind="stable")[:_MISTAKES]]
    shared = os.path.dirname(os.path.commonprefix(predictions["file"].tolist()))  # the reader needs no home folders

    def name(row: int) -> str:
        start = predictions["start"][row] if "start" in predictions else None
        return str(
            predictions["file"][row].removeprefix(shared).lstrip("/") + ("" if start is None else f" at {start:g} s")
        )

    page.heading("The most confident mistakes")
    rows = [
        [
            name(n),
            *(predictions[c][n] for c in ("speaker", target, "predicted")),
            percent(predictions["confidence"][n]),
        ]
        for n in worst
    ]
    caption = f"{len(wrong)} of {counted.sum()} clips were mistaken."
    if rows:
        caption += " Listen to these first: some may be mislabelled."
    page.table(["Clip", "Speaker", "Label", "Predicted", "Probability"], rows, caption=caption)


def training_page(run: Run, *, command: str) -> Page:
    facts, classes = run.metrics, run.metrics["classes"]
    speakers = {0: "", 1: " by 1 speaker"}.get(facts["speakers"], f" by {facts['speakers']} speakers")
    kind = "speaker-independent" if facts["speaker_independent"] else facts["protocol"].replace("_", "-")
    page = Page(
        f"Emotion recognition on {facts['corpus']}", f"{facts['clips']} clips{speakers}, {len(classes)} classes, {kind}"
    )
    page.tiles(
        [
            ("Unweighted average recall", percent(facts["uar"]), f"95 % interval: {_range(facts['uar_interval'])}"),
            ("Accuracy", percent(facts["accuracy"]), f"95 % interval: {_range(facts['accuracy_interval'])}"),
            ("UAR by chance", percent(1 / len(classes)), f"{facts['tested_clips']} clips were tested"),
        ]
    )
    notes = facts["notes"][:_MOST_NOTES]
    if more := len(facts["notes"]) - len(notes):
        notes.append(f"{more} more notes are in metrics.json.")
    page.notes(notes)
    _method(page, facts)
    page.heading("Confusion matrix")
    page.confusion(classes, facts["confusion"])
    for title, values in (
        ("Recall by class", facts["recall_by_class"]),
        ("Mean recall by speaker", facts["uar_by_speaker"]),
    ):
        if values:
            page.heading(title)
            page.bars([(name, value, percent(value)) for name, value in values.items()])
    _mistakes(page, run.predictions, facts["target"])
    page.heading("To reproduce it")
    page.code(command)
    page.text(f"The seed was {facts['seed']}. Every setting is in config.yaml, beside this page.")
    return page
