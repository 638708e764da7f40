"""All that the commands do, on plain arguments."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from emotorch.data.clips import BadInputError
from emotorch.data.corpora.sources import Paths, find_clips
from emotorch.pipeline.loader import Loader
from emotorch.runtime.outputs import results_folder
from emotorch.runtime.threads import cores_limited

if TYPE_CHECKING:
    import pandas as pd

    from emotorch.evaluation.experiment import Experiment, ProgressBar
    from emotorch.evaluation.rankings import Rankings
    from emotorch.evaluation.run import Run

# Each function imports what only it needs: `extract` should not wait for scikit-learn, nor `train` for matplotlib.


def extract(
    paths: Paths,
    features: str | None = None,
    *,
    per: str | None = None,
    device: str | None = None,
    workers: int | None = None,
    channel: int | None = None,
    encoding: str = "utf-8",
    unvoiced: str = "zero",
    **settings: Any,
) -> "pd.DataFrame":
    """The features of audio files, folders or manifests.

    A bad file has no row: it is named in a warning and in `table.attrs["faults"]`.

    Args:
        features: a set's name; "extended" by default.
        per: "syllable" or "word" gives a row for each, from a manifest's `alignment` or `text`.
        channel: to read, counted from 0; by default all are mixed.
        encoding: of the manifests.
        unvoiced: "missing" gives NaN, not 0, for pitch and formants where nothing is voiced.
        **settings: `preset`, `streams` and the fields of `FrontEnd`, as for `Extractor`.

    Raises:
        BadInputError: no file could be used.
    """
    import pyarrow as pa

    from emotorch.pipeline.extraction import Extraction, extractor_for

    if wrong := {"sample_rate", "hop_length"} & set(settings):
        raise ValueError(
            f"{min(wrong)} is an option of Extractor: extract reads each file's rate, and uses the 10 ms grid"
        )
    loader = Loader.of(device, workers, channel)
    with cores_limited(workers):
        clips, extractor = find_clips(paths, encoding=encoding), extractor_for(features, per, **settings)
        extraction = Extraction(clips, extractor, loader, unvoiced=unvoiced, per=per)
        tables = [table for table in extraction.tables() if len(table)]
    if not tables:
        raise BadInputError(extraction.faults)
    if extraction.faults:
        warnings.warn(str(BadInputError(extraction.faults, "These clips are left out.")), stacklevel=2)
    table: pd.DataFrame = pa.concat_tables(tables).to_pandas()
    table.attrs["faults"] = [tuple(fault) for fault in extraction.faults]
    return table


def train(
    experiment: "Experiment", folder: Path, *, overwrite: bool, settings: str, command: str, progress_bar: "ProgressBar"
) -> "Run":
    """Cross-validates, fits the model, and writes the run's folder.

    Args:
        settings, command: how to repeat the run, for config.yaml and for the report.
    """
    from emotorch.evaluation.cross_validation import cross_validate
    from emotorch.evaluation.run import RUN_FILES, summarise
    from emotorch.reports.training import training_page

    with (
        results_folder(folder, RUN_FILES, overwrite=overwrite, inputs=experiment.inputs) as draft,
        cores_limited(experiment.loader.workers),
    ):
        examples, folds = experiment.prepare(progress_bar)
        with progress_bar("Training") as progress:
            outcome = cross_validate(examples, folds, model_folder=draft / "model", progress=progress)
        run = summarise(examples, folds, outcome)
        run.write(draft)
        training_page(run, command=command).write(draft / "report.html")
        (draft / "config.yaml").write_text(settings, "utf-8")
    return run


def select(
    experiment: "Experiment", folder: Path, *, overwrite: bool, settings: str, command: str, progress_bar: "ProgressBar"
) -> "Rankings":
    """Ranks features on the whole corpus, or on its training split under holdout. The arguments are `train`'s."""
    from emotorch.data.tables.writing import write_table
    from emotorch.evaluation.rankings import SELECT_FILES, rank_features
    from emotorch.reports.rankings import rankings_page

    with (
        results_folder(folder, SELECT_FILES, overwrite=overwrite, inputs=experiment.inputs) as draft,
        cores_limited(experiment.loader.workers),
    ):
        examples, folds = experiment.prepare(progress_bar)
        rankings = rank_features(examples, folds.final_rows)
        write_table(draft / "rankings.csv", rankings.unit_table())
        write_table(draft / "features.csv", rankings.feature_table())
        page = rankings_page(rankings, corpus=examples.corpus.name, clips=len(folds.final_rows), command=command)
        page.write(draft / "rankings.html")
        (draft / "config.yaml").write_text(settings, "utf-8")
    return rankings
