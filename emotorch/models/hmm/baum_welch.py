"""Baum-Welch training of an `HMM`, batch by batch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from emotorch.functional.framing import length_mask
from emotorch.models.hmm.mixtures import densities, expand, weighted_sums
from emotorch.models.hmm.model import HMM
from emotorch.runtime.batching import padded_batches
from emotorch.runtime.precision import full_precision
from emotorch.runtime.threads import map_batches

_RESIDENT_SHARE = 0.25  # of a GPU's memory; a larger corpus is copied there a batch at a time
_SILENCE_MIXTURES = 2
_QUIETEST = 0.1  # share of the frames from which the silence model starts


class Batch(NamedTuple):
    """(D, T, B) standardised frames of one class, and their (B,) lengths."""

    label: int
    z: Tensor
    lengths: Tensor


def class_batches(model: HMM, sequences: Sequence[Tensor], y: np.ndarray, *, mixtures: int) -> list[Batch]:
    """Batches of prepared sequences, on the model's device if they fit there."""
    device, size = model.mean.device, 4 * sum(sequence.numel() for sequence in sequences)
    fits = device.type != "cuda" or size < _RESIDENT_SHARE * torch.cuda.get_device_properties(device).total_memory
    frames, home = (
        model.batch_frames(model.states * mixtures + model.quiet * _SILENCE_MIXTURES),
        device if fits else "cpu",
    )
    return [
        Batch(label, model.standardised(x.to(device)).to(home), lengths.to(home))
        for label in range(model.classes)
        for _, x, lengths in padded_batches([sequences[n] for n in np.flatnonzero(y == label).tolist()], frames)
    ]


class Expectations(NamedTuple):
    """Mixture statistics, (2, ...) expected stays and departures of each state, and the log likelihood."""

    speech: Tensor
    silence: Tensor
    moves: Tensor
    silence_moves: Tensor
    log_likelihood: Tensor


@torch.no_grad()
def expect(model: HMM, batches: Sequence[Batch]) -> Expectations:
    """The E step."""
    quiet, states = model.quiet, model.states
    speech, silence = model.speech.coefficients().unflatten(0, (-1, states)), model.silence.coefficients()

    def one(batch: Batch) -> Expectations:
        z, lengths = batch.z.to(speech.device), batch.lengths.to(speech.device)
        expansion = expand(z.flatten(1), full=model.full)
        spoken, silent = densities(speech[batch.label], expansion), densities(silence, expansion)
        stay = model.stay[batch.label, :, None].expand(-1, len(lengths))
        chains = model.chains(spoken[0].view(states, *z.shape[1:]), silent[0].view(quiet, *z.shape[1:]), stay, lengths)
        alpha, scores = chains.forward()
        posteriors = chains.posteriors(alpha)
        moves, starts, _ = chains.counts(posteriors)
        before, inside, after = posteriors.flatten(1).split([quiet, states, quiet])
        statistics = [
            weighted_sums(shares.mul_((occupancy / sums)[:, None]), expansion)
            for (_, shares, sums), occupancy in ((spoken, inside), (silent, before + after))
        ]
        before, inside, after = torch.stack([moves[0], moves[1] + starts]).sum(-1).split([quiet, states, quiet], 1)
        return Expectations(statistics[0], statistics[1], inside, before + after, scores.sum())

    total = Expectations(
        *map(speech.new_zeros, (speech.shape, silence.shape, (2, model.classes, states), (2, quiet), ()))
    )
    with full_precision(speech.device):
        for batch, part in zip(batches, map_batches(one, batches, speech.device), strict=True):
            own = total._replace(speech=total.speech[batch.label], moves=total.moves[:, batch.label])
            for sums, addend in zip(own, part, strict=True):
                sums += addend
    return total._replace(speech=total.speech.flatten(0, 1))


def maximise(model: HMM, expected: Expectations, *, variance_floor: float) -> None:
    """The M step."""
    model.speech.update(expected.speech, variance_floor)
    model.silence.update(expected.silence, variance_floor)
    for logits, (stays, departures) in ((model.stay, expected.moves), (model.silence_stay, expected.silence_moves)):
        logits.copy_(((stays + 1e-6) / (departures + 1e-6)).log())


def flat_start(model: HMM, batches: Sequence[Batch], *, variance_floor: float) -> None:
    """Gives every state of a class that class's mean and variance, and silence those of the quietest frames."""
    sums = torch.zeros_like(model.speech.coefficients()[:: model.states])
    silence, clips = torch.zeros_like(sums[:1]), sums.new_zeros(model.classes)
    for label, z, lengths in batches:
        frames = z.flatten(1)[:, length_mask(lengths, z.shape[1]).T.flatten()].to(sums.device)
        expansion = expand(frames, full=model.full)
        sums[label] += expansion.sum(-1)
        silence += expansion[:, frames[0].argsort()[: 1 + int(_QUIETEST * frames.shape[1])]].sum(-1)
        clips[label] += len(lengths)
    model.speech.update(sums.repeat_interleave(model.states, 0), variance_floor)
    model.silence.update(silence.expand(model.quiet, -1, -1), variance_floor)
    dwell = sums[:, 0, -1].sum() / clips.sum() / model.states
    model.stay.fill_((dwell - 1).clamp(min=0.1).log())


def baum_welch(
    model: HMM, batches: Sequence[Batch], *, mixtures: int, iterations: int, variance_floor: float
) -> list[list[float]]:
    """Trains for `iterations` at each size, doubling the mixtures until there are that many.

    Returns:
        The log likelihood per frame before each update, in one list for each stretch between splits or revivals.
    """
    frames = sum(int(batch.lengths.sum()) for batch in batches)
    history: list[list[float]] = []
    while True:
        history.append([])
        for iteration in range(iterations):
            expected = expect(model, batches)
            history[-1].append(float(expected.log_likelihood) / frames)
            maximise(model, expected, variance_floor=variance_floor)
            if iteration < iterations - 1 and model.speech.revive(expected.speech) | model.silence.revive(
                expected.silence
            ):
                history.append([])
        if (size := model.speech.logits.shape[1]) >= mixtures:
            return history
        model.speech.split(min(2 * size, mixtures))
        model.silence.split(min(2 * size, _SILENCE_MIXTURES))
