"""Hydra's side of `train` and `select`: overrides in, ordinary objects out.

The files in conf/ name the library's own dataclasses as their schemas, so each default is written once, there.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException
from omegaconf import MISSING, DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from emotorch import conf
from emotorch.data.tables import sheets
from emotorch.evaluation.experiment import Experiment
from emotorch.evaluation.protocols import Holdout, SpeakerDependent, SpeakerIndependent
from emotorch.features.settings import PRESETS
from emotorch.models.kinds import KINDS
from emotorch.models.selection.methods import InfoGain, Selection, Sequential
from emotorch.pipeline.loader import Loader
from emotorch.training.corpus import CorpusReader
from emotorch.training.recipe import Recipe

_OVERRIDE = re.compile(r"~[\w.]+$|[+~]*[\w.@/]+=")
_MAPPINGS = ("rename", "selection.shares")
_PATHS = ("data", "output", "protocol.test", "frontend.encoder")


@dataclass
class Config(CorpusReader, Recipe):
    """Every setting: a recipe's, those for reading a corpus, and these."""

    frontend: Any = MISSING
    model: Any = MISSING
    selection: Any = MISSING
    protocol: Any = MISSING
    data: str | None = None
    output: str = MISSING
    overwrite: bool = False
    cache: bool = True
    device: str | None = None
    workers: int | None = None
    channel: int | None = None


_SCHEMAS: dict[str | None, dict[str, Any]] = {
    None: {"config": Config},
    "frontend": PRESETS,
    "model": KINDS,
    "selection": {"none": Selection, "sequential": Sequential, "info_gain": InfoGain},
    "protocol": {"speaker_independent": SpeakerIndependent, "speaker_dependent": SpeakerDependent, "holdout": Holdout},
}


def experiment_of(composed: DictConfig) -> Experiment:
    """A job's config as the library takes it."""
    with plain_errors():
        config = OmegaConf.to_object(composed)
    assert isinstance(config, Config)

    def own_fields(kind: Any) -> dict[str, Any]:
        return {field.name: getattr(config, field.name) for field in fields(kind)}

    return Experiment(
        data=config.data,
        recipe=Recipe(**own_fields(Recipe)),
        protocol=config.protocol,
        reader=CorpusReader(**own_fields(CorpusReader)),
        loader=Loader.of(config.device, config.workers, config.channel),
        cache=config.cache,
    )


def _literal(key: str, text: str) -> str:
    """An override whose value stays text, whatever Hydra's grammar would make of it."""
    escaped = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
    return f"{key}={QuotedString(escaped, Quote.single).with_quotes()}"


def overrides_of(arguments: Sequence[str], *, absolute: bool = False) -> list[str]:
    """Hydra's overrides for a command line, in which DATA is positional and paths need no quoting."""
    positional = [argument for argument in arguments if not _OVERRIDE.match(argument) or os.path.exists(argument)]
    if len(positional) > 1:
        raise ValueError(f"expected one DATA and then key=value overrides, got {' and '.join(positional)}")
    overrides = []
    for argument in arguments:
        key, _, value = ("data", "", argument) if argument in positional else argument.partition("=")
        is_path = key in _PATHS or (
            key == "features" and Path(value).suffix.lower() in sheets.SUFFIXES and os.path.exists(value)
        )
        if is_path and value not in ("", "null"):
            value = os.path.expanduser(value[1:-1] if len(value) > 1 and value[0] == value[-1] in "'\"" else value)
            argument = _literal(
                key, os.path.abspath(value) if absolute and (key == "output" or os.path.exists(value)) else value
            )
        overrides.append(f"++{argument}" if key.startswith(_MAPPINGS) else argument)  # its keys are all new to Hydra
    return overrides


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turns Hydra's errors into one line."""
    try:
        yield
    except MissingConfigException as error:
        options = [option for option in error.options or () if not option.startswith("schema_")]
        raise ValueError(
            f"there is no {(error.missing_cfg_file or '').replace('/', '=')}: choose from {', '.join(options)}"
        ) from error
    except (HydraException, OmegaConfBaseException) as error:
        first, cause = (str(e or "").strip().partition("\n")[0] for e in (error, error.__cause__))
        if first.startswith("Could not override"):
            raise ValueError(f"unknown setting {first.split(chr(39))[1]}: add --cfg to list the settings") from error
        if first.startswith("Ambiguous"):
            raise ValueError(f"bad override: {first}. To sweep over several values, add -m") from error
        raise ValueError(f"bad override: {first}" if cause in first else f"bad override: {first}: {cause}") from error


@contextmanager
def hydra_session() -> Iterator[Any]:
    """Hydra itself, set up on conf/. `@hydra.main` would parse the command line in its own way."""
    for group, schemas in _SCHEMAS.items():
        for name, schema in schemas.items():
            ConfigStore.instance().store(f"schema_{name}", schema, group)
    with plain_errors(), initialize_config_dir(os.path.dirname(conf.__file__), job_name="emotorch", version_base="1.3"):
        yield GlobalHydra.instance().hydra


def composed(overrides: list[str]) -> DictConfig:
    with hydra_session():
        return compose("config", overrides)
