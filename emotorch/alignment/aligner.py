"""A forced aligner: a GMM-HMM of sounds, trained from a flat start on transcribed clips."""

import functools
import itertools
import math
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence

from emotorch.alignment.syllables import Syllable
from emotorch.functional.chain import IMPOSSIBLE, Chains
from emotorch.functional.framing import FRAME, FRAME_RATE, HOP, SAMPLE_RATE, length_mask
from emotorch.functional.precision import full_precision
from emotorch.functional.threads import map_batches
from emotorch.models.base import Fitted
from emotorch.models.baum_welch import padded_batches
from emotorch.models.mixtures import Mixtures, densities, expand, weighted_sums

SMALLEST_CORPUS_S, SMALL_CORPUS_S = 60, 240
LONGEST_CLIP_S = 120

_PAUSE, _UNKNOWN = 0, 1  # the first two states
_STATES, _FINAL_STATES = 3, 4
_MOST_TRAINING_FRAMES = 360_000
_FRAMES_A_GAUSSIAN = 100
_VARIANCE_FLOOR = 0.05
_STAY, _PAUSE_STAY = 0.65, 0.95
_PAUSE_BETWEEN_WORDS, _PAUSE_INSIDE = 0.1, 1e-4
_SHORTEST_PAUSE = 5  # frames; a shorter one is the closure of the next syllable's stop
_SLOWEST_S = 1.2  # of sound for each syllable
_BATCH_FRAMES = {"cpu": 4000, "cuda": 200_000}
_QUIET = -1.0  # in column 0, the normalised level
# Each step is the weight of the acoustics, which is low while the models are vague, and the mixtures.
_SCHEDULE = [(0.03, 1)] * 4 + [(0.06, 1)] * 3 + [(0.1, 1)] * 3 + [(0.2, 1)] * 2 + [(0.3, 2)] * 3 + [(0.3, 4)] * 3
_ALIGNING_WEIGHT = 0.3


class Utterance(NamedTuple):
    """(T, D) frames of the `aligner` feature set, and what was said."""

    frames: Tensor
    syllables: Sequence[Syllable]


def _states_of(unit: str) -> int:
    return _FINAL_STATES if unit.startswith("-") else _STATES


def check_fit(utterance: Utterance) -> None:
    """Raises ValueError if the transcript cannot be what the clip says."""
    frames, count = len(utterance.frames), len(utterance.syllables)
    if frames < sum(_states_of(unit) for syllable in utterance.syllables for unit in syllable.units):
        raise ValueError(f"the text does not fit the audio: {count} syllables in {frames / FRAME_RATE:.2f} s")
    if (sound := int((utterance.frames[:, 0] > 0).sum()) / FRAME_RATE) > _SLOWEST_S * count + 1:
        raise ValueError(f"the text does not fit the audio: {count} syllables for {sound:.1f} s of speech")


class _Batch(NamedTuple):
    """R utterances: (D, T, R) frames, (R,) lengths, and the (S, R) state and syllable of each place in a chain."""

    rows: list[int]
    x: Tensor
    lengths: Tensor
    states: Tensor
    syllables: Tensor
    moves: Tensor
    start: Tensor
    end: Tensor

    def chains(self, density: Tensor) -> Chains:
        """From (U, T, R) log densities of all the states."""
        return Chains(density.take_along_dim(self.states[:, None], 0), self.moves, self.start, self.end, self.lengths)


class Aligner(Fitted):
    """Finds the times of a transcript's syllables.

    Args:
        units: the sounds that it knows; any other gets a model of speech in general.
        usual_misfit: above which an alignment is in doubt.
    """

    def __init__(self, *, units: Sequence[str], columns: int, mixtures: int = 1, usual_misfit: float = 0.0) -> None:
        super().__init__()
        edges = list(itertools.accumulate(map(_states_of, units), initial=_UNKNOWN + 1))
        self.units = {unit: range(*pair) for unit, pair in zip(units, itertools.pairwise(edges), strict=True)}
        self.mixtures, self.usual_misfit = Mixtures(edges[-1], mixtures, columns, full=False), usual_misfit

    @property
    def config(self) -> dict[str, object]:  # type: ignore[override]
        _, mixtures, columns = self.mixtures.means.shape
        return {"units": list(self.units), "columns": columns, "mixtures": mixtures, "usual_misfit": self.usual_misfit}

    def _chain(self, syllables: Sequence[Syllable]) -> Tensor:
        """(S, 7) state, syllable or -1, and probabilities: staying, arriving, skipping a pause, starting, ending."""
        places = [(_PAUSE, -1, _PAUSE_STAY, 0.0, 0.0, 0.5, 0.0)]
        arrive, skip = 1 - _PAUSE_STAY, 0.0
        for n, syllable in enumerate(syllables):
            for state in (s for unit in syllable.units for s in self.units.get(unit, [_UNKNOWN] * _states_of(unit))):
                places.append((state, n, _STAY, arrive, skip, 0.5 * (len(places) == 1), 0.0))
                arrive, skip = 1 - _STAY, 0.0
            last = n == len(syllables) - 1
            pause = 0.5 if last else _PAUSE_INSIDE if syllables[n + 1].word == syllable.word else _PAUSE_BETWEEN_WORDS
            places.append((_PAUSE, -1, _PAUSE_STAY, arrive * pause, 0.0, 0.0, 0.0))
            arrive, skip = 1 - _PAUSE_STAY, arrive * (1 - pause)
        chain = torch.tensor(places)
        chain[-2:, -1] = 1
        return chain

    def _batches(self, utterances: Sequence[Utterance]) -> list[_Batch]:
        device, batches = self.mixtures.means.device, []
        for rows, x, lengths in padded_batches([u.frames for u in utterances], _BATCH_FRAMES.get(device.type, 4000)):
            chain = pad_sequence([self._chain(utterances[row].syllables) for row in rows]).movedim(-1, 0).to(device)
            logs = chain[2:].log().clamp(min=IMPOSSIBLE)
            x = x.permute(2, 1, 0).contiguous().to(device)
            batches.append(
                _Batch(
                    rows,
                    x,
                    lengths.to(device),
                    chain[0].long(),
                    chain[1].long(),
                    logs[:3].contiguous(),
                    logs[3],
                    logs[4],
                )
            )
        return batches

    def _statistics(self, batch: _Batch, coefficients: Tensor, weight: float) -> Tensor:
        expansion = expand(batch.x.flatten(1), full=False)
        density, shares, sums = densities(coefficients, expansion)
        chains = batch.chains(weight * density.view(-1, *batch.x.shape[1:]))
        posteriors = chains.posteriors(chains.forward()[0])
        # A product with each place's state, since scatter_add on CUDA adds in no fixed order.
        owners = torch.nn.functional.one_hot(batch.states.T, len(density)).to(density.dtype)
        occupancy = (owners.mT @ posteriors.permute(2, 0, 1).contiguous()).permute(1, 2, 0).flatten(1)
        return weighted_sums(shares.mul_((occupancy / sums)[:, None]), expansion).double()

    def _flat_start(self, utterances: Sequence[Utterance]) -> None:
        """All the sounds start as speech in general, and the pause as the quiet frames."""
        frames = torch.cat([utterance.frames for utterance in utterances]).to(self.mixtures.means.device).T
        expansion, quiet = expand(frames, full=False), frames[0] <= frames[0].quantile(0.02).clamp(min=_QUIET)
        sums = expansion.sum(-1).repeat(len(self.mixtures.means), 1)
        sums[_PAUSE] = expansion[:, quiet].sum(-1)
        self.mixtures.update(sums[:, None].double(), _VARIANCE_FLOOR)

    def _align(self, batch: _Batch, coefficients: Tensor) -> tuple[Tensor, Tensor]:
        """(R, T) each frame's syllable or -1, and (R,) how much worse the speech fits it than the best sound."""
        density = densities(coefficients, expand(batch.x.flatten(1), full=False))[0].view(-1, *batch.x.shape[1:])
        path, _ = batch.chains(_ALIGNING_WEIGHT * density).viterbi()
        valid = length_mask(batch.lengths, len(path)).T
        owner = batch.syllables.gather(0, path).masked_fill(~valid, -1)
        shortfall = density.amax(0) - density.gather(0, batch.states.gather(0, path)[None])[0]
        speech = valid & ((owner >= 0) | (batch.x[0] > 0))
        return owner.T.cpu(), ((shortfall * speech).sum(0) / speech.sum(0)).cpu()

    @torch.no_grad()
    def align(self, utterances: Sequence[Utterance]) -> list[tuple[list[Syllable], float]]:
        """Each utterance's syllables with times from its start, and its misfit. All must pass `check_fit`."""
        batches, coefficients, results = self._batches(utterances), self.mixtures.coefficients(), {}
        with full_precision(coefficients.device):
            found = map_batches(lambda batch: self._align(batch, coefficients), batches, coefficients.device)
        for batch, (owners, misfits) in zip(batches, found, strict=True):
            for row, owner, misfit in zip(batch.rows, owners, misfits.tolist(), strict=True):
                results[row] = _timed(utterances[row].syllables, owner), misfit
        return [results[row] for row in range(len(utterances))]


def _timed(syllables: Sequence[Syllable], owner: Tensor) -> list[Syllable]:
    frames = (owner >= 0).nonzero()[:, 0]
    edges = pad(owner[frames].bincount().cumsum(0), (1, 0))
    starts, stops = frames[edges[:-1]], frames[edges[1:] - 1] + 1
    starts[1:] = torch.where(starts[1:] - stops[:-1] < _SHORTEST_PAUSE, stops[:-1], starts[1:])
    times = ((torch.stack([starts, stops], -1).double() * HOP + (FRAME - HOP) / 2) / SAMPLE_RATE).tolist()
    return [syllable._replace(start=start, end=end) for syllable, (start, end) in zip(syllables, times, strict=True)]


@torch.no_grad()
def train_aligner(utterances: Sequence[Utterance], *, device: torch.device) -> Aligner:
    """Trains on utterances that pass `check_fit`; on an even sample of them past one hour."""
    frames = sum(len(utterance.frames) for utterance in utterances)
    if (seconds := frames / FRAME_RATE) < SMALLEST_CORPUS_S:
        raise ValueError(
            f"the corpus is too small to train an aligner: {seconds:.0f} s of transcribed audio, and at least "
            f"{SMALLEST_CORPUS_S} s are needed. Add clips, give TextGrids in an `alignment` column, "
            "or use a saved model's aligner"
        )
    if seconds < SMALL_CORPUS_S:
        warnings.warn(
            f"{seconds:.0f} s of audio is a small corpus for an aligner: check some of its times", stacklevel=2
        )
    utterances = utterances[:: math.ceil(frames / _MOST_TRAINING_FRAMES)]
    units = sorted({unit for utterance in utterances for syllable in utterance.syllables for unit in syllable.units})
    aligner = Aligner(units=units, columns=utterances[0].frames.shape[1]).to(device)
    aligner._flat_start(utterances)
    batches, model = aligner._batches(utterances), aligner.mixtures
    affordable = max(1, frames // (_FRAMES_A_GAUSSIAN * len(model.means)))
    with full_precision(device):
        for weight, mixtures in _SCHEDULE:
            model.split(min(mixtures, affordable))
            expect = functools.partial(aligner._statistics, coefficients=model.coefficients(), weight=weight)
            statistics = torch.stack(map_batches(expect, batches, device)).sum(0)
            statistics[_UNKNOWN] = 0
            model.update(statistics, _VARIANCE_FLOOR)
    misfits = torch.tensor([misfit for _, misfit in aligner.align(utterances)])
    aligner.usual_misfit = float(misfits.median() + 5 * (misfits - misfits.median()).abs().median())
    return aligner
