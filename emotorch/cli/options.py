"""The options that several commands share."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from emotorch.cli.terminal import progress_bar

if TYPE_CHECKING:
    from emotorch.alignment.aligner import Aligner
    from emotorch.data.clips import Clip
    from emotorch.pipeline.loader import Loader

PATHS = "audio files, folders, manifests or Kaldi data folders"
MODEL = "a run's folder, its model/, or `emodb` for the starter model"
ENCODER = "where the model's encoder is now, if it has moved"


def add_reading(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading")
    group.add_argument(
        "--channel", type=int, metavar="N", help="the channel to read, counted from 0 (default: a mix of all)"
    )
    group.add_argument("--encoding", default="utf-8", help="of manifests (default: utf-8)")
    group.add_argument("--device", help="cpu, cuda or cuda:N (default: CUDA where there is one)")
    group.add_argument("--workers", type=int, metavar="N", help="processes (default: one a core)")


def add_transcript(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("syllables, for a single file")
    group.add_argument("--text", help="what is said in it")
    group.add_argument("--alignment", metavar="TEXTGRID", help="its syllables' times")
    group.add_argument("--keyword")


def with_transcript(clips: "list[Clip]", args: argparse.Namespace) -> "list[Clip]":
    fields = {name: value for name in ("text", "alignment", "keyword") if (value := getattr(args, name))}
    if fields and len(clips) > 1:
        raise ValueError(f"--{min(fields)} describes one file: give several in a manifest")
    return [clip.having(fields) for clip in clips] if fields else clips


@contextmanager
def loader(args: argparse.Namespace, label: str) -> "Iterator[Loader]":
    """The loader that the options ask for, with its progress bar and its limit on the cores."""
    from emotorch.pipeline.loader import Loader
    from emotorch.runtime.threads import cores_limited
    from emotorch.runtime.workers import keep_freed_memory

    keep_freed_memory()
    made = Loader.of(args.device, args.workers, args.channel)
    with cores_limited(args.workers), progress_bar(label) as made.progress:
        yield made


def saved_aligner(model: str | None) -> "Aligner | None":
    from emotorch.recognizer.saving import load

    if model is None:
        return None
    if (aligner := load(model).aligner) is None:
        raise ValueError(
            f"{model} has no aligner: a model keeps one when it is trained with features=multilevel on `text`"
        )
    return aligner
