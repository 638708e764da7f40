"""What `train` and `select` share: from Hydra's config to the library, and back to the terminal."""

import argparse
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from emotorch import api
from emotorch.cli.config import composed, experiment_of, overrides_of
from emotorch.cli.terminal import progress_bar, say, show, show_columns
from emotorch.reports.page import percent
from emotorch.runtime.outputs import new_folder
from emotorch.runtime.workers import keep_freed_memory
from emotorch.training.corpus import corpus_name

_RANKS_SHOWN = 20


def _recording(config: DictConfig, command: str) -> dict[str, Any]:
    return {"settings": OmegaConf.to_yaml(config, resolve=True), "command": command, "progress_bar": progress_bar}


def train(config: DictConfig, folder: Path, command: str, *, again: bool = False) -> dict[str, Any]:
    """Trains, says how it went, and returns the metrics.

    Args:
        again: the folder may hold what this same job left, and that is to be replaced.
    """
    keep_freed_memory()
    experiment = experiment_of(config)
    facts = api.train(experiment, folder, overwrite=config.overwrite or again, **_recording(config, command)).metrics
    low, high = facts["uar_interval"]
    show(
        f"UAR {percent(facts['uar'])} (95 % interval {100 * low:.1f} to {100 * high:.1f}), "
        f"accuracy {percent(facts['accuracy'])}: "
        f"{facts['protocol']} on {facts['corpus']}. See {folder / 'report.html'}."
    )
    if experiment.recipe.table:
        say("No model was saved: emotorch cannot compute that table's features from new audio.")
    return facts


def select(config: DictConfig, folder: Path, command: str) -> None:
    keep_freed_memory()
    config.augment = 0
    table = api.select(
        experiment_of(config), folder, overwrite=config.overwrite, **_recording(config, command)
    ).unit_table()
    show_columns({name: column[:_RANKS_SHOWN] for name, column in table.items() if "mean_rank" not in name})
    show(f"Ranked on {corpus_name(config.data)}. See {folder / 'rankings.html'}.")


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
