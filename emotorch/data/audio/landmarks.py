"""Audio fingerprints that survive a change of gain, cut or encoding.

A clip is reduced to the peaks of its spectrogram. Triples of neighbouring peaks index a corpus, so that only the clips
that share triples at one offset in time need to be compared.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from emotorch.functional.filters import resample
from emotorch.functional.fourier import short_time_spectra
from emotorch.functional.framing import window

_RATE, _SIZE, _HOP = 4000, 192, 32  # 48 ms frames every 8 ms, with bins 21 Hz apart
_FRAME_S = _HOP / _RATE
_BINS = slice(8, 88)  # 170 to 1830 Hz, which speech codecs keep best
_TELEPHONE_BINS = slice(6, None)  # of those: from 300 Hz

_PEAK_REACH = 2  # frames and bins within which a peak is the highest
_CONTEXT_FRAMES = 256  # two seconds
_FAINTEST_IN_CONTEXT, _FAINTEST_IN_CLIP = 0.03, 0.001  # of the highest magnitude there

# A peak forms a triple with any two of the four after it.
_TRIPLE_STEPS = np.array([(0, *pair) for pair in itertools.combinations(range(1, 5), 2)]).T
_LONGEST_GAP = 31  # frames between the peaks of a triple
_FEWEST_TRIPLES = 3
_FRAMES_A_CLIP = 2.0**27  # over twice those of the longest file

# Of a copy's peaks, at least a fifth stay this close to the original's, even through a codec at 12 kbit/s.
_TOLERANCE_FRAMES, _TOLERANCE_BINS = 1.0, 0.3
_LEAST_COINCIDENCE, _FEWEST_COINCIDING = 0.2, 6


class Peaks(NamedTuple):
    """(P,) fractional frames, in ascending order, and (P,) fractional bins."""

    frames: np.ndarray
    bins: np.ndarray

    def later(self, seconds: float) -> "Peaks":
        return Peaks(self.frames + np.float32(seconds / _FRAME_S), self.bins)

    def between(self, start_s: float, end_s: float) -> "Peaks":
        own = slice(*np.searchsorted(self.frames, np.array([start_s, end_s], np.float32) / _FRAME_S))
        return Peaks(self.frames[own], self.bins[own])

    @property
    def span_s(self) -> tuple[float, float]:
        """From the start of the first peak's frame to the end of the last one's."""
        return float(self.frames[0]) * _FRAME_S, float(self.frames[-1]) * _FRAME_S + _SIZE / _RATE


def spectrogram(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """(T, F) complex spectra of the low band of (N,) samples."""
    band = resample(torch.from_numpy(samples)[None], sample_rate=sample_rate, target_rate=_RATE)[0]
    band = torch.nn.functional.pad(band, (0, max(0, _SIZE - len(band))))
    return short_time_spectra(band, size=_SIZE, hop=_HOP, window=window(band, "hann", _SIZE))[:, _BINS].numpy()


def _running_max(x: np.ndarray, reach: int) -> np.ndarray:
    """Of non-negative values along the first axis, within `reach` on either side. `reach` is a power of two."""
    margin = np.zeros((reach, *x.shape[1:]), x.dtype)
    x, width = np.concatenate([margin, x, margin]), 1
    while width < 2 * reach:
        x, width = np.maximum(x[:-width], x[width:]), 2 * width
    return np.maximum(x[:-1], x[1:])


def _summit(before: np.ndarray, here: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Offset of the top of the parabola through three neighbouring magnitudes."""
    return np.asarray(0.5 * (after - before) / (2 * here - before - after + 1e-30))


def find_peaks(spectra: np.ndarray) -> Peaks:
    """The local maxima of a `spectrogram`."""
    size = np.abs(spectra)
    highest_nearby = _running_max(_running_max(size, _PEAK_REACH).T, _PEAK_REACH).T
    floor = np.maximum(
        _FAINTEST_IN_CONTEXT * _running_max(size.max(1), _CONTEXT_FRAMES), _FAINTEST_IN_CLIP * size.max()
    )
    is_peak = (size == highest_nearby) & (size > floor[:, None])
    t, f = (place + 1 for place in np.nonzero(is_peak[1:-1, 1:-1]))
    frames = t + _summit(size[t - 1, f], size[t, f], size[t + 1, f])
    bins = f + _summit(size[t, f - 1], size[t, f], size[t, f + 1])
    order = frames.argsort()
    return Peaks(frames[order].astype(np.float32), bins[order].astype(np.float32))


def _triples(peaks: Peaks) -> tuple[np.ndarray, np.ndarray]:
    """A 32-bit code for the shape of each triple of neighbouring peaks, and the frame of its lowest peak."""
    members = (np.arange(len(peaks.frames))[:, None] + _TRIPLE_STEPS[:, None]).reshape(3, -1)
    low, middle, high = members[:, members[2] < len(peaks.frames)]

    def by_frequency(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        swap = (b - a) * (peaks.bins[a] > peaks.bins[b])
        return a + swap, b - swap

    # Harmonics peak together, so their order in time is chance. Their order in frequency is not.
    low, middle = by_frequency(low, middle)
    middle, high = by_frequency(middle, high)
    low, middle = by_frequency(low, middle)
    bins = peaks.bins.round().astype(int)
    gaps = (peaks.frames[[middle, high]] - peaks.frames[[low, middle]]).round().astype(int)
    digits = bins[low], bins[middle], bins[high], *(gaps + _LONGEST_GAP)
    bases = (_BINS.stop - _BINS.start,) * 3 + (2 * _LONGEST_GAP + 1,) * 2
    close = np.abs(gaps).max(0) <= _LONGEST_GAP
    return np.ravel_multi_index(digits, bases, mode="clip")[close].astype(np.uint32), peaks.frames[low[close]]


def _earlier_places(codes: np.ndarray) -> np.ndarray:
    """(2, N) the first and the latest earlier place that holds the same code as each place, or else that place itself.

    Meeting only these two, a common code costs no more than a rare one.
    """
    keys = codes.astype(np.uint64)
    keys <<= np.uint64(32)
    keys |= np.arange(len(codes), dtype=np.uint32)
    keys.sort()  # several times as fast as an argsort
    places = keys.astype(np.uint32)
    keys >>= np.uint64(32)
    is_first = np.r_[True, keys[1:] != keys[:-1]][: len(keys)]
    del keys
    earlier = np.empty((2, len(codes)), np.uint32)
    earlier[0, places] = places[is_first][is_first.cumsum(dtype=np.uint32) - 1]
    earlier[1, places] = np.where(is_first, places, np.roll(places, 1))
    return earlier


def suspects(clips: Sequence[Peaks]) -> Iterator[tuple[int, int, float]]:
    """Pairs of clips that share several triples at one offset, and the time in the first at which the second starts."""
    triples = list(map(_triples, clips))
    counts = [len(codes) for codes, _ in triples]
    codes, frame = map(np.concatenate, zip(*triples, strict=True))
    del triples
    earlier, owner = _earlier_places(codes), np.repeat(np.arange(len(clips), dtype=np.int32), counts)
    for second, (start, stop) in enumerate(itertools.pairwise([0, *itertools.accumulate(counts)])):
        met = earlier[:, start:stop]
        counts_as_vote = met < start
        counts_as_vote[1] &= met[1] != met[0]
        offsets = (frame[met] - frame[start:stop])[counts_as_vote]
        # One number for a clip and an offset, so that a sort brings the votes for each together.
        votes = np.sort(owner[met][counts_as_vote] * _FRAMES_A_CLIP + offsets)
        edges = np.flatnonzero(np.diff(votes, prepend=-np.inf, append=np.inf) > _TOLERANCE_FRAMES)
        for vote in votes[((edges[:-1] + edges[1:]) // 2)[np.diff(edges) >= _FEWEST_TRIPLES]].tolist():
            first = round(vote / _FRAMES_A_CLIP)
            yield first, second, (vote - first * _FRAMES_A_CLIP) * _FRAME_S


def coincide(a: Peaks, b: Peaks) -> bool:
    """Whether enough of two stretches' peaks, on one clock, lie in the same places for them to be one sound."""
    near = np.abs(a.frames[:, None] - b.frames) < _TOLERANCE_FRAMES
    near &= np.abs(a.bins[:, None] - b.bins) < _TOLERANCE_BINS
    return bool(near.any(0).sum() >= max(_FEWEST_COINCIDING, _LEAST_COINCIDENCE * np.mean(near.shape)))


def likeness(a: np.ndarray, b: np.ndarray) -> float:
    """From 0 to 1, how well the waveforms behind two `spectrogram`s agree at the best shift of up to 24 ms.

    It is the envelope of their cross-correlation, with magnitudes under a square root so that no one vowel decides.
    """
    frames = min(len(a), len(b))
    a, b = (x[:frames, _TELEPHONE_BINS] / np.sqrt(np.abs(x[:frames, _TELEPHONE_BINS]) + 1e-20) for x in (a, b))
    by_shift = np.fft.ifft((a * b.conj()).sum(0), 4 * _SIZE, norm="forward")
    return float(np.abs(by_shift).max() / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-30))
