"""What is predicted: which column, its values as a model takes them, and a model's outputs as people read them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from emotorch.data.clips import DEFAULT_TARGET, Clip, folded
from emotorch.models.base import MOST_CLASSES


@dataclass(frozen=True)
class Classification:
    """Each clip has one of a few classes.

    Attributes:
        target: the column that holds them.
        rename: new names for classes; several may take the same.
        keep: the classes to keep, by their new names; all by default.
    """

    target: str = DEFAULT_TARGET
    rename: Mapping[str, str] = field(default_factory=dict)
    keep: Sequence[str] = ()

    def chosen(self, clips: Sequence[Clip]) -> list[Clip]:
        """The clips of the wanted classes under their new names, and those that lack a class, which are faults."""
        rename = {folded(old): folded(new) for old, new in self.rename.items()}
        wanted, present = set(map(folded, self.keep)), {clip.fields[self.target] for clip in clips} - {""}
        if unknown := (set(rename) - present) | (wanted - {rename.get(name, name) for name in present}):
            raise ValueError(f"the corpus has no class {min(unknown)!r}: its classes are {', '.join(sorted(present))}")
        names = (rename.get(clip.fields[self.target], clip.fields[self.target]) for clip in clips)
        return [
            clip.having({self.target: name})
            for clip, name in zip(clips, names, strict=True)
            if not wanted or name in (*wanted, "")
        ]

    def check(self, values: np.ndarray, corpus: str) -> None:
        if not 2 <= len(classes := self.classes(values)) <= MOST_CLASSES:
            raise ValueError(
                f"training needs 2 to {MOST_CLASSES} classes, and {corpus} has {len(classes)}: {', '.join(classes[:8])}"
            )

    def classes(self, values: np.ndarray) -> list[str]:
        """In the order of a model's outputs."""
        return sorted(set(values))

    def encode(self, values: np.ndarray) -> np.ndarray:
        """(N,) places in `classes`."""
        return np.unique(values, return_inverse=True)[1]

    def decode(self, probabilities: np.ndarray, classes: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """(N,) predicted classes of (N, K) probabilities, and (N,) the confidence in them."""
        return np.array(classes, object)[probabilities.argmax(-1)], probabilities.max(-1)
