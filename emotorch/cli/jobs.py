"""What `train` and `select` run: one job, or a sweep of them through Hydra's multirun."""

import argparse
import json
import math
import shlex
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from emotorch.cli.config import Settings, composed, hydra_session, overrides_of, settings_of
from emotorch.cli.terminal import progress_bar, say, show, show_table
from emotorch.data.tables import write_table
from emotorch.data.workers import keep_freed_memory
from emotorch.evaluation.corpus import corpus_name
from emotorch.evaluation.cross_validation import cross_validate
from emotorch.evaluation.examples import Examples
from emotorch.evaluation.protocols import Folds
from emotorch.evaluation.rankings import SELECT_FILES, rank_features
from emotorch.evaluation.run import RUN_FILES, check_free, results_folder, summarise
from emotorch.evaluation.sweep import SWEEP_FILES, JobRecord, read_records, write_sweep_table
from emotorch.reports.page import percent
from emotorch.reports.sweep import OPTIMISTIC, sweep_page
from emotorch.reports.training import training_page


def _prepare(settings: Settings, folder: Path, names: tuple[str, ...]) -> tuple[Examples, Folds]:
    config, recipe, reading, protocol, loader = settings
    test = getattr(protocol, "test", None)
    check_free(folder, names, overwrite=config.overwrite, inputs=[config.data, test, recipe.table])
    keep_freed_memory()
    corpus = reading.read(config.data, loader, test=test)
    protocol.divide(corpus, seed=recipe.seed)  # refuses a corpus that does not suit it, before the features take time
    with progress_bar("Extracting") as loader.progress:
        examples = Examples(corpus, recipe, loader, reading=reading, cache=config.cache)
    loader.progress = None
    return examples, protocol.divide(examples.corpus, seed=recipe.seed)


def train(config: DictConfig, folder: Path, command: str) -> dict[str, Any]:
    """Cross-validates, fits on everything, writes the run's folder and returns its metrics."""
    examples, folds = _prepare(settings_of(config), folder, RUN_FILES)
    with results_folder(folder, RUN_FILES) as draft, progress_bar("Training") as progress:
        run = summarise(
            examples, folds, cross_validate(examples, folds, model_folder=draft / "model", progress=progress)
        )
        run.write(draft)
        training_page(run, command=command).write(draft / "report.html")
        (draft / "config.yaml").write_text(OmegaConf.to_yaml(config, resolve=True), "utf-8")
    facts, (low, high) = run.metrics, run.metrics["uar_interval"]
    show(
        f"UAR {percent(facts['uar'])} (95 % interval {100 * low:.1f} to {100 * high:.1f}), "
        f"accuracy {percent(facts['accuracy'])}: "
        f"{facts['protocol']} on {facts['corpus']}. See {folder / 'report.html'}."
    )
    if not examples.extractor:
        say("No model was saved: emotorch cannot compute that table's features from new audio.")
    return facts


def select(config: DictConfig, folder: Path, command: str) -> None:
    """Ranks on the whole corpus, or on its training split under the holdout protocol."""
    config.augment = 0
    examples, folds = _prepare(settings_of(config), folder, SELECT_FILES)
    rows = np.flatnonzero((folds.fold < 0) | (folds.name != "holdout"))
    rankings = rank_features(examples, rows)
    from emotorch.reports.rankings import rankings_page

    with results_folder(folder, SELECT_FILES) as draft:
        write_table(draft / "rankings.csv", table := rankings.unit_table())
        write_table(draft / "features.csv", rankings.feature_table())
        rankings_page(rankings, corpus=examples.corpus.name, clips=len(rows), command=command).write(
            draft / "rankings.html"
        )
        (draft / "config.yaml").write_text(OmegaConf.to_yaml(config, resolve=True), "utf-8")
    shown = {name: column[:20] for name, column in table.items() if "mean_rank" not in name}
    show_table(
        [
            list(shown),
            *([f"{x:.3f}" if isinstance(x, float) else x for x in row] for row in zip(*shown.values(), strict=True)),
        ]
    )
    show(f"Ranked on {examples.corpus.name}. See {folder / 'rankings.html'}.")


def _command(argv: list[str]) -> str:
    """The command line, less what only says where its results go."""
    return shlex.join(["emotorch", *(word for word in argv if not word.startswith(("output=", "overwrite=")))])


def single(args: argparse.Namespace, job: Callable[[DictConfig, Path, str], object]) -> int:
    config = composed(overrides_of(args.arguments))
    if args.cfg:
        print(OmegaConf.to_yaml(config), end="")
    else:
        job(config, Path(config.output), _command(args.argv))
    return 0


def _sweep_job(config: DictConfig) -> float:
    """One job, wherever the launcher runs it. Returns the UAR, for sweepers that optimise; NaN if it fails."""
    hydra, started = HydraConfig.get(), time.perf_counter()
    folder, own = (
        Path(hydra.runtime.output_dir),
        [o for o in hydra.overrides.task if not o.startswith(("data=", "output=", "overwrite="))],
    )
    record = JobRecord(
        int(hydra.job.num), {key.lstrip("+"): value for key, _, value in (o.partition("=") for o in own)}
    )
    say(f"Job {record.job}: {' '.join(own)}")
    try:
        finished = (folder / "metrics.json").exists() and (folder / "config.yaml").read_text(
            "utf-8"
        ) == OmegaConf.to_yaml(config, resolve=True)
        if finished and not config.overwrite:
            facts = json.loads((folder / "metrics.json").read_text("utf-8"))
        else:
            facts = train(config, folder, _command(["train", *[config.data] * bool(config.data), *own]))
        record = record._replace(uar=facts["uar"], accuracy=facts["accuracy"])
    except Exception as error:  # a failed job is recorded, and the others go on
        record = record._replace(error=" ".join(str(error).split()) or type(error).__name__)
        say(f"error: job {record.job} failed: {record.error}")
    record._replace(seconds=round(time.perf_counter() - started, 1)).write(folder)
    return math.nan if record.uar is None else record.uar


def sweep(args: argparse.Namespace) -> int:
    overrides = overrides_of(args.arguments, absolute=True)
    with hydra_session() as hydra:
        config = hydra.compose_config("config", overrides, RunMode.MULTIRUN)
        folder = Path(config.output)
        check_free(folder, ("metrics.json", *SWEEP_FILES), overwrite=config.overwrite, inputs=[config.data])
        for stale in [*folder.glob("*/job.json"), *(folder / name for name in SWEEP_FILES)]:
            stale.unlink(missing_ok=True)
        if OmegaConf.select(config, "hydra.launcher.ray.init.address"):  # its own default suits only a new cluster
            overrides.append("++hydra.launcher.ray.init.object_store_memory=null")
        hydra.multirun("config", _sweep_job, overrides, with_log_configuration=False)
    if not (records := read_records(folder)):
        raise ValueError(f"no job left a result in {folder}: the launcher's workers must share that folder")
    sweep_page(records, corpus=corpus_name(config.data), command=_command(args.argv)).write(folder / "sweep.html")
    write_sweep_table(folder / "sweep.csv", records)
    failed = sum(record.uar is None for record in records)
    show(f"{len(records)} jobs, of which {failed} failed. See {folder / 'sweep.html'}. {OPTIMISTIC}")
    return int(failed > 0)
