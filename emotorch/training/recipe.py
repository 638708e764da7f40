"""What is to be trained."""

from dataclasses import dataclass, field
from pathlib import Path

from emotorch.data.tables import sheets
from emotorch.features.sets.table import DEFAULT_FEATURES
from emotorch.features.settings import FrontEnd
from emotorch.models.base import Trainer
from emotorch.models.selection.methods import Selection
from emotorch.models.svm.trainer import SVMTrainer
from emotorch.training.augmentation import PERTURBATIONS

_MOST_CLIPS_TO_PERTURB = 2000


@dataclass
class Recipe:
    """Everything that decides a model, but for its corpus.

    Attributes:
        features: a set's name, or the path of a table. None is the model's own default.
        normalize: "speaker" scales each clip's features by its speaker's other clips.
        augment: perturbed copies of each training clip. None is two for `extended` on a small corpus, else none.
    """

    features: str | None = None
    frontend: FrontEnd = field(default_factory=FrontEnd)
    model: Trainer = field(default_factory=SVMTrainer)
    selection: Selection = field(default_factory=Selection)
    normalize: str = "none"
    augment: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.normalize not in ("none", "speaker"):
            raise ValueError(f"normalize must be none or speaker, got {self.normalize!r}")
        if self.augment is not None and not 0 <= self.augment <= len(PERTURBATIONS):
            raise ValueError(f"augment must be from 0 to {len(PERTURBATIONS)} copies, got {self.augment}")
        if self.seed < 0:
            raise ValueError(f"seed must be 0 or more, got {self.seed}")
        if self.per_frame and (type(self.selection) is not Selection or self.normalize != "none" or self.table):
            raise ValueError(
                "selection, normalize and feature tables work on whole clips' features: they need model=svm"
            )
        if self.augment and self.table:
            raise ValueError("augment perturbs audio, so it cannot be used with a feature table")

    @property
    def per_frame(self) -> bool:
        return self.model.model.per_frame

    @property
    def feature_set(self) -> str:
        return self.features or self.model.default_features

    @property
    def table(self) -> Path | None:
        return path if (path := Path(self.feature_set)).suffix.lower() in sheets.SUFFIXES else None

    def copies(self, clips: int) -> int:
        if self.augment is not None:
            return self.augment
        plain = self.feature_set == DEFAULT_FEATURES and type(self.selection) is Selection
        return 2 if plain and clips <= _MOST_CLIPS_TO_PERTURB else 0
