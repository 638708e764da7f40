"""`whisper`: the layers of a pretrained Whisper encoder, pooled over the speech."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import gelu, pad

from emotorch.features.contours import Column, Contours
from emotorch.features.views import FeatureSet
from emotorch.functional.fourier import short_time_spectra
from emotorch.functional.framing import FRAME, HOP, length_mask
from emotorch.functional.precision import constant
from emotorch.functional.runs import frame_index
from emotorch.functional.statistics import Statistics
from emotorch.functional.weights import weights_digest

_POOLED = ("mean", "std")
_LEVEL = 0.05  # mean magnitude that the speech is scaled to
_MARGIN = 10  # frames heard on either side of the endpoints
_RANGE = 8.0  # powers of ten below its peak at which Whisper floors the spectrogram


@constant
def _mel_filters(bands: int) -> Tensor:
    from transformers import WhisperFeatureExtractor

    return torch.from_numpy(WhisperFeatureExtractor(feature_size=bands).mel_filters)


@constant
def _hann() -> Tensor:
    return torch.hann_window(FRAME, dtype=torch.float64)


def _pretrained(encoder: str) -> Any:
    """The encoder of a Whisper checkpoint. transformers would fill in what another kind lacks with random weights."""
    try:
        from transformers import AutoConfig, WhisperModel
    except ImportError as error:
        raise ImportError("the whisper features need the extra: pip install 'emotorch[encoder]'") from error
    if (kind := AutoConfig.from_pretrained(encoder, trust_remote_code=False).model_type) != "whisper":
        raise ValueError(f"{encoder} is a {kind} model, and the whisper features need a Whisper model")
    model, report = WhisperModel.from_pretrained(
        encoder, dtype=torch.float32, attn_implementation="sdpa", output_loading_info=True, ignore_mismatched_sizes=True
    )
    unfilled = [*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])]
    if lacking := sorted(name for name in unfilled if name.startswith("encoder.")):
        raise ValueError(f"{encoder} lacks {len(lacking)} of the weights of its Whisper encoder, such as {lacking[0]}")
    return model.encoder


class Whisper(FeatureSet):
    """Runs the frozen encoder on just the frames of a clip, not on 30 seconds of padding."""

    anchored = True

    def __init__(self, encoder: str) -> None:
        model = _pretrained(encoder)
        super().__init__(
            [
                Column(f"whisper{layer}_{statistic}{unit}", "1", f"whisper{layer}", "", statistic)
                for layer in range(1, len(model.layers) + 1)
                for statistic in _POOLED
                for unit in range(model.config.d_model)
            ]
        )
        self.encoder, self.digest = model.requires_grad_(False).eval(), weights_digest(model)

    def train(self, mode: bool = True) -> "Whisper":
        return super().train(False)

    def _spectrogram(self, contours: Contours) -> tuple[Tensor, Tensor]:
        """(B, bands, T) of the speech at a fixed level, moved to the start of its row, and its (B, T) mask."""
        heard = torch.max_pool1d(contours["speech"].float(), 2 * _MARGIN + 1, 1, _MARGIN).bool() & contours["valid"]
        index = (heard.int().argmax(-1, keepdim=True) + frame_index(heard)).clamp(max=heard.shape[-1] - 1)
        mask = length_mask(heard.sum(-1).clamp(min=1), heard.shape[-1])
        clean = contours.signal.clean
        power = torch.view_as_real(short_time_spectra(clean, size=FRAME, hop=HOP, window=_hann(clean))).square().sum(-1)
        mels = (power @ _mel_filters(clean, self.encoder.config.num_mel_bins)).clamp(min=1e-30).log10().mT
        mels = mels + 2 / math.log(10) * (math.log(_LEVEL * FRAME * 32768) - contours["mean_energy"][:, None])
        mels = torch.where(mask[:, None], mels.gather(-1, index[:, None].expand_as(mels)), -30.0)
        return (mels.maximum(mels.amax((1, 2), keepdim=True) - _RANGE) + 4) / 4 * mask[:, None], mask

    def forward(self, contours: Contours) -> Tensor:
        mels, mask = self._spectrogram(contours)
        positions = self.encoder.embed_positions.weight
        hidden = gelu(self.encoder.conv1(mels.to(positions.dtype))) * mask[:, None]
        hidden, mask = gelu(self.encoder.conv2(hidden)).mT, mask[:, ::2]
        # Beyond the 30 seconds that the encoder has positions for, a clip is heard in windows.
        rows, width = len(mask), min(mask.shape[-1], len(positions))
        extra = -mask.shape[-1] % width
        hidden, mask = pad(hidden, (0, 0, 0, extra)).reshape(-1, width, hidden.shape[-1]), pad(mask, (0, extra))
        hidden = hidden + positions[:width]
        attention = (-1e4 * ~mask.view(-1, 1, 1, width)).to(hidden.dtype)
        pooled = []
        for layer in self.encoder.layers:
            output = layer(hidden, attention)
            hidden = output[0] if isinstance(output, tuple) else output  # a tuple before transformers 5.4
            summary = Statistics(hidden.reshape(rows, -1, hidden.shape[-1]).mT, mask[:, None])
            pooled += [summary[statistic] for statistic in _POOLED]
        return torch.cat(pooled, -1).to(mels.dtype)
