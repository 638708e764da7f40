"""Cuts a long recording into stretches of about a sentence."""

from collections.abc import Iterator

import numpy as np

from emotorch.functional.framing import FRAME_RATE

# In frames.
_GAP, _MARGIN = 40, 15
_SHORT_PAUSE = 45
_FEWEST_SPOKEN = 20
_SHORTEST, _LONGEST = 150, 1000


def _cut_long(quietness: np.ndarray, start: int, stop: int) -> Iterator[tuple[int, int]]:
    """Speech that goes on too long is cut where it is quietest."""
    while stop - start > _LONGEST:
        cut = start + _SHORTEST + int(quietness[start + _SHORTEST : min(start + _LONGEST, stop - _SHORTEST)].argmax())
        yield start, cut
        start = cut
    yield start, stop


def stretches(log_energy: np.ndarray, speaking: np.ndarray) -> list[tuple[float, float]]:
    """Start and end in seconds of each stretch of speech, from (T,) contours."""
    frames, quietness = np.flatnonzero(speaking), -np.convolve(log_energy, np.ones(20), "same")
    runs = [run for run in np.split(frames, np.flatnonzero(np.diff(frames) > _GAP) + 1) if len(run) >= _FEWEST_SPOKEN]
    spans: list[tuple[int, int]] = []
    for run in runs:
        start, stop = max(0, run[0] - _MARGIN), min(len(speaking) + 2, run[-1] + _MARGIN)
        # A word or two says little, so it joins its neighbour across a short pause.
        if spans and start - spans[-1][1] < _SHORT_PAUSE and min(stop - start, spans[-1][1] - spans[-1][0]) < _SHORTEST:
            start = spans.pop()[0]
        spans.append((start, stop))
    return [(start / FRAME_RATE, stop / FRAME_RATE) for span in spans for start, stop in _cut_long(quietness, *span)]
