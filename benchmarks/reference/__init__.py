"""The front end in numpy: float64, one utterance at a time. It imports nothing of emotorch.

It is the tests' oracle and the benchmarks' baseline. Its thresholds look at the whole utterance, which is
what emotorch does for clips of up to sixteen seconds.
"""

from benchmarks.reference.features import DEFAULT, PAPER, contours, frame15, utterance59

__all__ = ["DEFAULT", "PAPER", "contours", "frame15", "utterance59"]
