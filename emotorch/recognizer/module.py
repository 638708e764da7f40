"""`Recognizer`: extractor, normaliser, chosen columns and classifier as one module."""

from collections.abc import Hashable, Sequence

import numpy as np
import torch
from torch import Tensor

from emotorch.alignment.aligner import Aligner
from emotorch.features.extractor import Extractor
from emotorch.features.segments import Segments
from emotorch.models.base import Fitted
from emotorch.models.hmm import HMM
from emotorch.models.hmm_trainer import score_sequences
from emotorch.models.svm import SVM

FEWEST_CLIPS_A_SPEAKER = 5

Features = Tensor | list[Tensor]  # (N, D) rows, or N sequences of (T, D) frames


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
    parts = [(x[own], x[own].mean(0)) for own in rows.values()]
    scaled = [(own - mean) / (own.var(0, correction=0) + (1e-4 * mean) ** 2 + 1e-8).sqrt() for own, mean in parts]
    return torch.cat(scaled)[np.concatenate(list(rows.values())).argsort()]


def classify(classifier: SVM | HMM, columns: Tensor, features: Features) -> Tensor:
    """(N, K) log-probabilities of extracted features."""
    if isinstance(classifier, HMM):
        return score_sequences(classifier, list(features))
    assert isinstance(features, Tensor)
    return torch.as_tensor(classifier(features.to(columns.device)[:, columns]))


class Recognizer(Fitted):
    """Maps waveforms to log-probabilities, differentiably.

    Attributes:
        classes: their names, in the order of the scores.
        normalize: "speaker" if each clip's features are scaled by its speaker's other clips, else "none".
        aligner: finds syllables in transcribed audio, if the features need them and were trained on text.
        about: a sentence on what it was trained on.
    """

    columns: Tensor

    def __init__(
        self,
        extractor: Extractor,
        classifier: SVM | HMM,
        *,
        columns: Tensor,
        classes: Sequence[str],
        normalize: str = "none",
        aligner: Aligner | None = None,
        about: str = "",
    ) -> None:
        super().__init__()
        self.extractor, self.classifier, self.aligner = extractor, classifier, aligner
        self.classes, self.normalize, self.about = list(classes), normalize, about
        self.register_buffer("columns", columns)

    @property
    def sample_rate(self) -> int:
        return self.extractor.sample_rate

    def score(self, features: Features, speakers: Sequence[Hashable] | None = None) -> Tensor:
        """(N, K) log-probabilities of what `extractor` gives."""
        if self.normalize == "speaker":
            if speakers is None or len(speakers) != len(features):
                raise ValueError("this model was trained with normalize=speaker: pass `speakers`, one for each clip")
            assert isinstance(features, Tensor)
            features = normalise_by_speaker(features, speakers)
        return classify(self.classifier, self.columns, features)

    def forward(
        self,
        waveforms: Tensor,
        lengths: Tensor | None = None,
        segments: Segments | None = None,
        *,
        speakers: Sequence[Hashable] | None = None,
    ) -> Tensor:
        """(B, K) log-probabilities of (B, N) waveforms with (B,) lengths."""
        features = self.extractor(waveforms, lengths, segments)
        if not self.extractor.per_frame:
            return self.score(features, speakers)
        samples = torch.full((len(waveforms),), waveforms.shape[-1]) if lengths is None else torch.as_tensor(lengths)
        return torch.as_tensor(self.classifier(features, self.extractor.frame_lengths(samples).to(features.device)))
