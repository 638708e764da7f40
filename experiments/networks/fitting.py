"""What the two trainings share: first weights, and gradient descent on rows of several lengths."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from emotorch import functional as F

ROW_SECONDS = (1, 2, 4, 4, 4, 8)
BLOCK_S = 96  # of rows of one length, which are made and analysed together

Rows = tuple[Tensor, ...]  # inputs and labels, with one row of each for a scene


def centred(waveforms: Sequence[np.ndarray]) -> Tensor:
    """(B, N) samples without offset, from waveforms of about unit power."""
    return F.remove_offset(0.03 * torch.from_numpy(np.stack(waveforms)).float())


def analysed(waveforms: Sequence[np.ndarray]) -> tuple[Tensor, Tensor, Tensor]:
    """(B, N) samples without offset, their (B,) lengths and their (B, T, 23) mel bands."""
    clean = centred(waveforms)
    return clean, torch.full((len(clean),), clean.shape[1]), F.mel_bands(F.spectrum(clean))


def first_weights(layers: dict[str, tuple[int, int]]) -> dict[str, Tensor]:
    """For dense layers of so many inputs and outputs."""
    weights = {}
    for name, (inputs, outputs) in layers.items():
        weights[f"{name}.weight"] = torch.randn(inputs, outputs) * 0.6 / inputs**0.5
        weights[f"{name}.bias"] = torch.zeros(outputs)
    return weights


def trunk_layers(inputs: int, channels: int, taps: Sequence[tuple[int, ...]]) -> dict[str, tuple[int, int]]:
    convolutions = {f"convolution{n}": (len(own) * channels, channels) for n, own in enumerate(taps)}
    return {"input": (inputs, channels), **convolutions}


def descend(
    weights: dict[str, Tensor], loss: Callable[[Rows], Tensor], blocks: list[Rows], *, steps: int, blocks_a_step: float
) -> None:
    """Fits the weights in place. Each step takes random rows of one length."""
    by_length: dict[int, list[Rows]] = {}
    for block in blocks:
        by_length.setdefault(len(block[0]), []).append(block)
    pools = {rows: [torch.cat(part) for part in zip(*own, strict=True)] for rows, own in by_length.items()}
    optimiser = torch.optim.AdamW([x.requires_grad_() for x in weights.values()], weight_decay=0.03, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=steps, pct_start=0.1)
    losses = []
    for step in range(1, steps + 1):
        rows = len(blocks[step % len(blocks)][0])
        chosen = torch.randint(len(pools[rows][0]), (round(rows * blocks_a_step),))
        value = loss(tuple(part[chosen].float() for part in pools[rows]))
        optimiser.zero_grad()
        value.backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
        optimiser.step()
        schedule.step()
        losses.append(value.item())
        if step % (steps // 4) == 0:
            print(f"  step {step}: loss {np.mean(losses[-200:]):.4f}", flush=True)
    for x in weights.values():
        x.requires_grad_(False)
