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
from emotorch.functional.framing import FRAME_RATE, length_mask, time_at
from emotorch.kernels.chain import IMPOSSIBLE
from emotorch.models.hmm.chains import Chains
from emotorch.models.hmm.mixtures import Mixtures, densities, expand, weighted_sums
from emotorch.runtime.batching import padded_batches
from emotorch.runtime.precision import full_precision
from emotorch.runtime.threads import map_batches
from emotorch.runtime.weights import AtLeastFloat32

SMALLEST_CORPUS_S, SMALL_CORPUS_S = 60, 240
LONGEST_CLIP_S = 120

_PAUSE, _UNKNOWN = 0, 1  # the first two states
_STATES, _FINAL_STATES = 3, 4
_MOST_TRAINING_FRAMES = 360_000
_FRAMES_A_GAUSSIAN = 100
_VARIANCE_FLOOR = 0.05
_STAY, _PAUSE_STAY = 0.65, 0.95
_PAUSE_AT_ENDS, _PAUSE_BETWEEN_WORDS, _PAUSE_INSIDE = 0.5, 0.1, 1e-4
_SHORTEST_PAUSE = 5  # frames; a shorter one is the closure of the next syllable's stop
_SLOWEST_S = 1.2  # of sound for each syllable
_BATCH_FRAMES = {"cpu": 4000, "cuda": 200_000}
_QUIET = -1.0  # in column 0, the normalised level
# Each step is the weight of the acoustics, which is low while the models are vague, and the mixtures.
_SCHEDULE = [(0.03, 1)] * 4 + [(0.06, 1)] * 3 + [(0.1, 1)] * 3 + [(0.2, 1)] * 2 + [(0.3, 2)] * 3 + [(0.3, 4)] * 3
_ALIGNING_WEIGHT = 0.3
_LEAST_QUIET_SHARE = 0.02  # of the frames start the pause, even in a corpus without any
_UNUSUAL_MISFIT = 5  # median absolute deviations above the median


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


class _Place(NamedTuple):
    """One place in an utterance's chain.

    Attributes:
        state: that emits there.
        syllable: that it belongs to; -1 for a pause.
        stay, arrive, skip: probabilities of coming to it from itself, from one place back, and from two.
        start, end: probabilities of starting in it, and of ending from it.
    """

    state: int
    syllable: int
    stay: float
    arrive: float = 0.0
    skip: float = 0.0
    start: float = 0.0
    end: float = 0.0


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


class Aligner(AtLeastFloat32):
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
    def config(self) -> dict[str, object]:
        _, mixtures, columns = self.mixtures.means.shape
        return {"units": list(self.units), "columns": columns, "mixtures": mixtures, "usual_misfit": self.usual_misfit}

    def _chain(self, syllables: Sequence[Syllable]) -> list[_Place]:
        """Every sound's states in turn, with a pause that may be skipped before, between and after the syllables."""
        places = [_Place(_PAUSE, -1, _PAUSE_STAY, start=_PAUSE_AT_ENDS)]
        arrive, skip = 1 - _PAUSE_STAY, 0.0
        for n, syllable in enumerate(syllables):
            for unit in syllable.units:
                for state in self.units.get(unit, [_UNKNOWN] * _states_of(unit)):
                    places.append(_Place(state, n, _STAY, arrive, skip))
                    arrive, skip = 1 - _STAY, 0.0
            if n == len(syllables) - 1:
                pause = _PAUSE_AT_ENDS
            else:
                pause = _PAUSE_INSIDE if syllables[n + 1].word == syllable.word else _PAUSE_BETWEEN_WORDS
            places.append(_Place(_PAUSE, -1, _PAUSE_STAY, arrive * pause))
            arrive, skip = 1 - _PAUSE_STAY, arrive * (1 - pause)
        places[1] = places[1]._replace(start=1 - _PAUSE_AT_ENDS)
        places[-2:] = [place._replace(end=1.0) for place in places[-2:]]
        return places

    def _batch(self, rows: list[int], x: Tensor, lengths: Tensor, chains: Sequence[Sequence[_Place]]) -> _Batch:
        """Of (R, T, D) frames. A shorter chain is padded with places that cannot be reached."""
        device = self.mixtures.means.device

        def field(name: str) -> Tensor:
            return pad_sequence([torch.tensor([getattr(place, name) for place in chain]) for chain in chains]).to(
                device
            )

        def log_probability(name: str) -> Tensor:
            return field(name).log().clamp(min=IMPOSSIBLE)

        return _Batch(
            rows=rows,
            x=x.permute(2, 1, 0).contiguous().to(device),
            lengths=lengths.to(device),
            states=field("state"),
            syllables=field("syllable"),
            moves=torch.stack([log_probability(move) for move in ("stay", "arrive", "skip")]),
            start=log_probability("start"),
            end=log_probability("end"),
        )

    def _batches(self, utterances: Sequence[Utterance]) -> list[_Batch]:
        frames = _BATCH_FRAMES.get(self.mixtures.means.device.type, _BATCH_FRAMES["cpu"])
        return [
            self._batch(rows, x, lengths, [self._chain(utterances[row].syllables) for row in rows])
            for rows, x, lengths in padded_batches([utterance.frames for utterance in utterances], frames)
        ]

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
        expansion, quiet = (
            expand(frames, full=False),
            frames[0] <= frames[0].quantile(_LEAST_QUIET_SHARE).clamp(min=_QUIET),
        )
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
    times = time_at(torch.stack([starts, stops], -1).double() - 0.5).tolist()  # half-way between two frames' centres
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
    aligner.usual_misfit = float(misfits.median() + _UNUSUAL_MISFIT * (misfits - misfits.median()).abs().median())
    return aligner
