"""What `train` and `select` run."""

import argparse
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from emotorch.cli.config import Settings, composed, overrides_of, settings_of
from emotorch.cli.terminal import progress_bar, say, show, show_table
from emotorch.data.outputs import new_folder, results_folder
from emotorch.data.tables import write_table
from emotorch.data.workers import keep_freed_memory
from emotorch.evaluation.cross_validation import cross_validate
from emotorch.evaluation.examples import Examples
from emotorch.evaluation.protocols import Folds
from emotorch.evaluation.rankings import SELECT_FILES, rank_features
from emotorch.evaluation.run import RUN_FILES, summarise
from emotorch.functional.threads import cores_limited
from emotorch.reports.page import percent
from emotorch.reports.training import training_page


def _results(
    settings: Settings, folder: Path, names: Sequence[str], *, overwrite: bool
) -> AbstractContextManager[Path]:
    inputs = settings.config.data, getattr(settings.protocol, "test", None), settings.recipe.table
    return results_folder(folder, names, overwrite=overwrite, inputs=inputs)


def _prepare(settings: Settings) -> tuple[Examples, Folds]:
    config, recipe, reading, protocol, loader = settings
    test = getattr(protocol, "test", None)
    keep_freed_memory()
    corpus = reading.read(config.data, loader, test=test)
    protocol.divide(corpus, seed=recipe.seed)  # refuses a corpus that does not suit it, before the features take time
    with progress_bar("Extracting") as loader.progress:
        examples = Examples(corpus, recipe, loader, reading=reading, cache=config.cache)
    loader.progress = None
    return examples, protocol.divide(examples.corpus, seed=recipe.seed)


def train(config: DictConfig, folder: Path, command: str, *, again: bool = False) -> dict[str, Any]:
    """Cross-validates, fits the model, writes the run's folder and returns its metrics.

    Args:
        again: the folder may hold what this same job left, and that is to be replaced.
    """
    settings = settings_of(config)
    with (
        _results(settings, folder, RUN_FILES, overwrite=config.overwrite or again) as draft,
        cores_limited(config.workers),
    ):
        examples, folds = _prepare(settings)
        with progress_bar("Training") as progress:
            outcome = cross_validate(examples, folds, model_folder=draft / "model", progress=progress)
        run = summarise(examples, folds, outcome)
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
    from emotorch.reports.rankings import rankings_page  # matplotlib, which `train` does without

    config.augment = 0
    settings = settings_of(config)
    with _results(settings, folder, SELECT_FILES, overwrite=config.overwrite) as draft, cores_limited(config.workers):
        examples, folds = _prepare(settings)
        rankings = rank_features(examples, rows := folds.final_rows)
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


def command_line(argv: Sequence[str]) -> str:
    """The command line, less what only says where its results go."""
    return shlex.join(["emotorch", *(word for word in argv if not word.startswith(("output=", "overwrite=")))])


def _dated_folder() -> Path:
    return Path("outputs", f"{datetime.now():%Y-%m-%d_%H-%M-%S}")


@contextmanager
def with_output(arguments: Sequence[str]) -> Iterator[list[str]]:
    """The arguments, with a new dated folder as the output if they name none."""
    if any(argument.startswith("output=") for argument in arguments):
        yield list(arguments)
    else:
        with new_folder(_dated_folder()) as folder:
            yield [f"output={folder}", *arguments]


def single(args: argparse.Namespace, job: Callable[[DictConfig, Path, str], object]) -> int:
    if args.cfg:
        print(OmegaConf.to_yaml(composed(overrides_of([f"output={_dated_folder()}", *args.arguments]))), end="")
        return 0
    with with_output(args.arguments) as arguments:
        config = composed(overrides_of(arguments))
        job(config, Path(config.output), command_line(args.argv))
    return 0
