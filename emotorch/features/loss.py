"""`ProsodyLoss`, for training speech synthesis."""

import math

import torch
from torch import Tensor, nn

from emotorch.features.batch import as_batch, check_lengths, check_sample_rate
from emotorch.features.settings import FrontEnd
from emotorch.features.streams.signal import Signal
from emotorch.functional.filters import resample_batch
from emotorch.functional.framing import FRAME
from emotorch.functional.mel import FULL_SCALE
from emotorch.functional.path_pitch import CEILING_HZ, FLOOR_HZ

_QUIET = math.log(1e-4 * FRAME * FULL_SCALE)  # differences below -80 dB of full scale fade out
_FADE = 2.0  # steepness, for each neper


class ProsodyLoss(nn.Module):
    """Mean absolute differences of log pitch, periodicity and log energy between two sounds.

    Pitch counts on the frames that are voiced in both. Nothing is denoised, smoothed or trimmed.
    """

    def __init__(
        self,
        *,
        sample_rate: int,
        pitch_weight: float = 1.0,
        periodicity_weight: float = 1.0,
        energy_weight: float = 1.0,
        pitch_floor_hz: float = FLOOR_HZ,
        pitch_ceiling_hz: float = CEILING_HZ,
    ) -> None:
        super().__init__()
        check_sample_rate(sample_rate)
        self.sample_rate = int(sample_rate)
        self.weights = {"pitch": pitch_weight, "periodicity": periodicity_weight, "energy": energy_weight}
        self.settings = FrontEnd(pitch_floor_hz=pitch_floor_hz, pitch_ceiling_hz=pitch_ceiling_hz, denoise=False)

    def _signal(self, waveforms: Tensor, lengths: Tensor | None) -> Signal:
        waveforms, lengths = as_batch(waveforms, lengths)
        if not torch.compiler.is_compiling():
            check_lengths(waveforms, lengths, self.sample_rate)
        return Signal(
            *resample_batch(waveforms, lengths.to(waveforms.device), sample_rate=self.sample_rate), self.settings
        )

    def terms(self, generated: Tensor, target: Tensor, lengths: Tensor | None = None) -> dict[str, Tensor]:
        """The three unweighted terms, by name."""
        if generated.shape != target.shape:
            raise ValueError(
                f"generated and target must have one shape, got {tuple(generated.shape)} and {tuple(target.shape)}"
            )
        ours, theirs = self._signal(generated, lengths), self._signal(target, lengths)
        a, b = ours.raw_pitch, theirs.raw_pitch
        energy_a, energy_b = (nn.functional.softplus(signal.energy - _QUIET) for signal in (ours, theirs))
        # The gradient of a periodicity grows as 1 / amplitude, so it fades out with the audibility.
        heard_a, heard_b = (torch.sigmoid(_FADE * (signal.energy - _QUIET)) for signal in (ours, theirs))
        both = a.voiced & b.voiced & (heard_a > 0.5)
        differences = {
            "pitch": ((a.hz.clamp(min=1) / b.hz.clamp(min=1)).log(), both),
            "periodicity": (a.periodicity * heard_a - b.periodicity * heard_b, ours.valid),
            "energy": (energy_a - energy_b, ours.valid),
        }
        return {name: (x.abs() * mask).sum() / mask.sum().clamp(min=1) for name, (x, mask) in differences.items()}

    def forward(self, generated: Tensor, target: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Scalar loss between (B, N) or (B, 1, N) waveforms of (B,) samples."""
        terms = self.terms(generated, target, lengths)
        return torch.stack([weight * terms[name] for name, weight in self.weights.items()]).sum()
