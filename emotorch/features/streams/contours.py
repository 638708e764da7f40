"""The streams of one batch, computed on first use. Every feature set is a view of these."""

from collections.abc import Sequence

import torch
from torch import Tensor

from emotorch.features.segments import Segments
from emotorch.features.settings import FrontEnd
from emotorch.features.streams.signal import Signal
from emotorch.features.streams.table import STREAMS
from emotorch.functional.anchoring import anchor
from emotorch.runtime.lazy import lazy


class Contours:
    """`contours[name]` is a stream: (B, T), or (B,) if it has one value a clip."""

    def __init__(
        self, signal: Signal | dict[str, Tensor], settings: FrontEnd, segments: Segments | None = None
    ) -> None:
        """Starts from a signal, or from all of its `MEASURED` streams."""
        self.settings, self.segments = settings, segments
        self._signal = signal if isinstance(signal, Signal) else None
        self._known = {} if isinstance(signal, Signal) else dict(signal)

    @property
    def signal(self) -> Signal:
        if self._signal is None:
            raise ValueError("these features need the whole waveform at once: cut the recording into shorter clips")
        return self._signal

    @property
    def anchored(self) -> "Contours":
        """The same clips on a grid that is fixed to their sound. A long recording keeps its own."""
        return self if self._signal is None else self._anchored  # holding itself, it would outlive its last use

    @lazy
    def _anchored(self) -> "Contours":
        return Contours(Signal(*anchor(self.signal.waveform, self.signal.lengths), self.settings), self.settings)

    def __getitem__(self, name: str) -> Tensor:
        if name not in self._known:
            self._known.update(STREAMS[name].producer(self))
        return self._known[name]

    def stack(self, names: Sequence[str]) -> Tensor:
        """(S, B, T) of several streams, flags among them as 0 and 1."""
        return torch.stack([self[name] for name in names])
