"""All that decides a run: its corpus, recipe and protocol, and where it is computed."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

from emotorch.evaluation.protocols import Folds, Protocol, SpeakerIndependent
from emotorch.pipeline.loader import Loader, Progress
from emotorch.training.corpus import CorpusReader
from emotorch.training.examples import Examples
from emotorch.training.recipe import Recipe

ProgressBar = Callable[[str], AbstractContextManager[Progress | None]]


def no_progress_bar(label: str) -> AbstractContextManager[None]:
    return nullcontext()


@dataclass
class Experiment:
    """What `train` and `select` are given.

    Attributes:
        data: a manifest or a corpus's folder; None is the built-in synthetic corpus.
        cache: keep features and finished folds between runs.
    """

    data: str | None = None
    recipe: Recipe = field(default_factory=Recipe)
    protocol: Protocol = field(default_factory=SpeakerIndependent)
    reader: CorpusReader = field(default_factory=CorpusReader)
    loader: Loader = field(default_factory=Loader)
    cache: bool = True

    @property
    def test_corpus(self) -> str | None:
        return getattr(self.protocol, "test", None)

    @property
    def inputs(self) -> list[str | Path]:
        """The paths that the user named."""
        return [path for path in (self.data, self.test_corpus, self.recipe.table) if path]

    def prepare(self, progress_bar: ProgressBar = no_progress_bar) -> tuple[Examples, Folds]:
        """Reads the corpus, takes its features and divides it."""
        corpus = self.reader.read(self.data, self.loader, test=self.test_corpus)
        folds = self.protocol.divide(corpus, seed=self.recipe.seed)  # refuses an unsuitable corpus before any work
        recipe = self.recipe.for_sample_rates([corpus.excerpts[n].info.sample_rate for n in folds.final_rows])
        with progress_bar("Extracting") as progress:
            loader = replace(self.loader, progress=progress)
            examples = Examples(corpus, recipe, loader, reader=self.reader, cache=self.cache)
        loader.progress = None  # a fold that extracts anew has no bar of its own
        return examples, self.protocol.divide(examples.corpus, seed=self.recipe.seed)
