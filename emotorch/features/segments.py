"""Syllable and word times, as tensors."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor
from torch.nn.utils.rnn import pad_sequence


class Segments(NamedTuple):
    """Where a batch's syllables lie. A row's unused places have an end no later than their start.

    Attributes:
        times: (B, S, 2) start and end of each syllable in seconds, in order.
        word: (B, S) index of its word, counted from 0.
        tone: (B, S) 1 to 5, or 0 where there is none.
        keyword: (B, S) bool, True on the keyword's syllables.
    """

    times: Tensor
    word: Tensor
    tone: Tensor
    keyword: Tensor

    def take(self, rows: list[int]) -> "Segments":
        return Segments(*(field[rows] for field in self))

    @staticmethod
    def join(rows: Sequence["Segments"]) -> "Segments":
        """One batch from batches of one row each."""
        return Segments(
            *(pad_sequence([row[0] for row in field], batch_first=True) for field in zip(*rows, strict=True))
        )
