"""A left-to-right GMM-HMM for each class, between optional passes through one shared silence model."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid, max_pool1d, pad

from emotorch.functional.chain import IMPOSSIBLE, Chains
from emotorch.functional.framing import length_mask
from emotorch.functional.precision import full_precision
from emotorch.functional.runs import frame_index, span
from emotorch.models.base import Fitted
from emotorch.models.mixtures import Mixtures, expand, log_density

SILENCE_STATES = 5

_MARGIN = 30  # frames beyond the loud ones that the model sees
_LOUD, _DEAD = 3.7, 7.5  # nepers below the loudest frame: speech, and digital silence
_CLIP = 8.0  # deviations


class HMM(Fitted):
    """Maps (B, T, D) frames with (B,) lengths to (B, K) log-probabilities.

    Args:
        silence_mixtures: 0 for no silence model. With one, column 0 must be a log energy.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(
        self, *, columns: int, classes: int, states: int, mixtures: int, full: bool, silence_mixtures: int = 0
    ) -> None:
        super().__init__()
        self.classes, self.states, self.full = classes, states, full
        self.quiet = SILENCE_STATES if silence_mixtures else 0
        self.speech = Mixtures(classes * states, mixtures, columns, full=full)
        self.silence = Mixtures(self.quiet, max(1, silence_mixtures), columns, full=full)
        self.stay = nn.Parameter(torch.zeros(classes, states), requires_grad=False)  # logits of the self-loops
        self.silence_stay = nn.Parameter(torch.zeros(self.quiet), requires_grad=False)
        self.log_slope = nn.Parameter(torch.zeros(()), requires_grad=False)
        self.register_buffer("mean", torch.zeros(columns))
        self.register_buffer("deviation", torch.ones(columns))

    @property
    def config(self) -> dict[str, object]:  # type: ignore[override]
        return {
            "columns": len(self.mean),
            "classes": self.classes,
            "states": self.states,
            "mixtures": self.speech.logits.shape[1],
            "full": self.full,
            "silence_mixtures": self.silence.logits.shape[1] if self.quiet else 0,
        }

    def prepare(self, x: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Drops silence far from the speech and stretches clips shorter than the model."""
        mask = length_mask(lengths, x.shape[1])
        x = torch.where(mask[..., None], x, 0)
        if self.quiet:
            level = x[..., 0].detach().masked_fill(~mask, IMPOSSIBLE)
            level = level - level.amax(-1, keepdim=True)
            mask = span((max_pool1d(level, 2 * _MARGIN + 1, 1, _MARGIN) > -_LOUD) & (level > -_DEAD))
        kept = mask.sum(-1, keepdim=True)
        lengths = kept.clamp(min=self.states)
        index = (
            mask.int().argmax(-1, keepdim=True)
            + frame_index(pad(mask, (0, max(0, self.states - x.shape[1])))) * kept // lengths
        )
        return x.take_along_dim(index.clamp(max=x.shape[1] - 1)[..., None], 1), lengths[:, 0]

    def standardised(self, x: Tensor) -> Tensor:
        """(D, T, B) from prepared (B, T, D) frames."""
        z = (x - self.mean) / self.deviation
        return (z.clamp(-_CLIP, _CLIP) if self.quiet else z).permute(2, 1, 0).contiguous()

    def chains(self, speech: Tensor, silence: Tensor, stay: Tensor, lengths: Tensor) -> Chains:
        """Joins (S, T, R) speech and (5, T, R) silence densities, with (S, R) self-loop logits, into R chains.

        Either silence may be left out, with probability one half.
        """
        quiet, half = self.quiet, math.log(0.5) if self.quiet else 0.0
        around = self.silence_stay[:, None].expand(-1, stay.shape[1])
        logits = torch.cat([around, stay, around]).to(speech.dtype)
        place = torch.arange(len(logits), device=logits.device)[:, None]
        last_speech = place == quiet + self.states - 1
        leave = logsigmoid(-logits) + half * last_speech.to(logits.dtype)
        moves = torch.stack([logsigmoid(logits), pad(leave, (0, 0, 1, -1), value=IMPOSSIBLE)])
        start = torch.full_like(logits, IMPOSSIBLE).masked_fill((place == 0) | (place == quiet), half)
        end = leave.masked_fill(~(last_speech | (place == len(logits) - 1)), IMPOSSIBLE)
        return Chains(torch.cat([silence, speech, silence]) if quiet else speech, moves, start, end, lengths)

    def class_chains(self, z: Tensor, lengths: Tensor) -> Chains:
        """The K x B chains of every class, in that order, on `standardised` frames."""
        expansion, shape = expand(z.flatten(1), full=self.full), z.shape[1:]
        speech = log_density(self.speech.coefficients(), expansion).view(self.classes, self.states, *shape)
        silence = log_density(self.silence.coefficients(), expansion).view(self.quiet, *shape)
        stay = self.stay.T.repeat_interleave(len(lengths), 1)
        return self.chains(
            speech.permute(1, 2, 0, 3).flatten(2),
            silence.repeat(1, 1, self.classes),
            stay,
            lengths.repeat(self.classes),
        )

    def log_likelihoods(self, z: Tensor, lengths: Tensor) -> Tensor:
        """(B, K) float64 forward scores of `standardised` frames."""
        with full_precision(z.device):
            return self.class_chains(z, lengths).score().view(self.classes, -1).T

    def log_probabilities(self, z: Tensor, lengths: Tensor) -> Tensor:
        """(B, K) from `standardised` frames. Frames are far from independent, so scores count per frame."""
        return (self.log_slope.exp() * self.log_likelihoods(z, lengths) / lengths[:, None]).log_softmax(-1).to(z.dtype)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        x, lengths = self.prepare(x, lengths)
        return self.log_probabilities(self.standardised(x), lengths)
