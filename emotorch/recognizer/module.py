"""`Recognizer`: extractor, normaliser, chosen columns and classifier as one module."""

from collections.abc import Hashable, Sequence

import numpy as np
import torch
from torch import Tensor

from emotorch.alignment.aligner import Aligner
from emotorch.features.batch import as_batch
from emotorch.features.extractor import Extractor
from emotorch.features.segments import Segments
from emotorch.models.base import Features, Model, take_columns
from emotorch.runtime.weights import AtLeastFloat32

FEWEST_CLIPS_A_SPEAKER = 5

_FLAT = 1e-4  # a column that varies by less than this, relative to its size, varies only by rounding


def normalise_by_speaker(x: Tensor, speakers: Sequence[Hashable]) -> Tensor:
    """(N, D) rows in standard scores of their own speaker's rows."""
    rows: dict[Hashable, list[int]] = {}
    for row, speaker in enumerate(speakers.tolist() if isinstance(speakers, Tensor) else speakers):
        rows.setdefault(speaker, []).append(row)
    if few := [str(speaker) for speaker, own in rows.items() if len(own) < FEWEST_CLIPS_A_SPEAKER]:
        raise ValueError(
            f"normalize=speaker needs {FEWEST_CLIPS_A_SPEAKER} clips or more of each speaker, "
            f"and these have fewer: {', '.join(few)}"
        )
    scaled = []
    for own in rows.values():
        variance, mean = torch.var_mean(x[own], 0, correction=0)
        scaled.append((x[own] - mean) / (variance + (_FLAT * mean) ** 2 + _FLAT**2).sqrt())
    return torch.cat(scaled)[np.concatenate(list(rows.values())).argsort()]


class Recognizer(AtLeastFloat32):
    """Maps waveforms to log-probabilities, differentiably.

    Attributes:
        column_names: of the extractor's columns that the classifier takes, in its order.
        columns: their places among the extractor's.
        classes: their names, in the order of the scores.
        normalize: "speaker" if each clip's features are scaled by its speaker's other clips, else "none".
        aligner: finds syllables in transcribed audio, if the features need them and were trained on text.
        about: a sentence on what it was trained on.
    """

    columns: Tensor

    def __init__(
        self,
        extractor: Extractor,
        classifier: Model,
        *,
        column_names: Sequence[str],
        classes: Sequence[str],
        normalize: str = "none",
        aligner: Aligner | None = None,
        about: str = "",
    ) -> None:
        super().__init__()
        self.extractor, self.classifier, self.aligner = extractor, classifier, aligner
        self.column_names, self.classes, self.normalize, self.about = (
            list(column_names),
            list(classes),
            normalize,
            about,
        )
        places = {name: place for place, name in enumerate(extractor.names)}
        self.register_buffer(
            "columns", torch.tensor([places[name] for name in column_names], device=classifier.mean.device)
        )

    @property
    def sample_rate(self) -> int:
        return self.extractor.sample_rate

    def _normalised(self, features: Features, speakers: Sequence[Hashable] | None) -> Features:
        if self.normalize == "none":
            return features
        if speakers is None or len(speakers) != len(features):
            raise ValueError("this model was trained with normalize=speaker: pass `speakers`, one for each clip")
        assert isinstance(features, Tensor)
        return normalise_by_speaker(features, speakers)

    def score(self, features: Features, speakers: Sequence[Hashable] | None = None) -> Tensor:
        """(N, K) log-probabilities of what `extractor` gave for any number of clips."""
        return self.classifier.scores(self._normalised(take_columns(features, self.columns), speakers))

    def forward(
        self,
        waveforms: Tensor,
        lengths: Tensor | None = None,
        segments: Segments | None = None,
        *,
        speakers: Sequence[Hashable] | None = None,
    ) -> Tensor:
        """(B, K) log-probabilities of (B, N) waveforms with (B,) lengths."""
        waveforms, lengths = as_batch(waveforms, lengths)
        features = self.extractor(waveforms, lengths, segments).to(self.columns.device).index_select(-1, self.columns)
        frames = self.extractor.frame_lengths(lengths).to(features.device)
        return torch.as_tensor(self.classifier(self._normalised(features, speakers), frames))
