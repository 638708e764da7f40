"""Perturbed copies of training clips, made on the device."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from emotorch.features.segments import Segments
from emotorch.functional.filters import resample
from emotorch.functional.framing import SAMPLE_RATE, zero_padding
from emotorch.runtime.constants import constant


@constant
def _noise() -> Tensor:
    """The same for every clip, so that a copy does not depend on its batch."""
    return torch.randn(8 * SAMPLE_RATE, generator=torch.Generator().manual_seed(0))


class Perturbation(NamedTuple):
    """Another voice and another microphone.

    Attributes:
        speed: scales tempo, pitch and formants alike.
        tilt: of the filter 1 + tilt / z; a positive one dulls the sound.
        noise_db: of white noise, relative to the clip's power.
    """

    speed: float
    tilt: float
    noise_db: float
    gain_db: float

    def apply(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Changes a (B, N) batch at 16 kHz, and its (B,) lengths."""
        rate, sizes = round(self.speed * SAMPLE_RATE), lengths.to(waveforms.device)
        x = zero_padding(waveforms, sizes)
        x = zero_padding(x - (x.sum(-1) / sizes)[:, None], sizes)
        level = (x.square().sum(-1) / sizes).sqrt()[:, None] * 10 ** (self.noise_db / 20)
        x = resample(x + self.tilt * pad(x, (1, -1)), sample_rate=rate, target_rate=SAMPLE_RATE)
        noise = _noise(x)
        x = x + level * noise.repeat(-(-x.shape[1] // len(noise)))[: x.shape[1]]
        return x * 10 ** (self.gain_db / 20), lengths * SAMPLE_RATE // rate

    def frames(self, frames: slice, *, origin: int) -> slice:
        """Where a chunk's frames lie after the change. `origin` is its first frame in the clip, so none slips."""
        start, stop = (
            n and round((origin + n) / self.speed) - round(origin / self.speed) for n in (frames.start, frames.stop)
        )
        return slice(start, stop)

    def retime(self, segments: Segments) -> Segments:
        return segments._replace(times=segments.times / self.speed)


PERTURBATIONS = (
    Perturbation(0.9, 0.4, -40.0, -6.0),
    Perturbation(1.1, -0.4, -40.0, 6.0),
    Perturbation(0.95, -0.3, -28.0, 3.0),
    Perturbation(1.05, 0.3, -28.0, -3.0),
)
