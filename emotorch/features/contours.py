"""Named (B, T) streams, computed on first use. Every feature set is a view of these."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from emotorch.features.segments import Segments
from emotorch.features.settings import FrontEnd
from emotorch.features.signal import Signal
from emotorch.functional.anchoring import anchor


class Column(NamedTuple):
    """A feature: a stream as it is, or one of `Statistics` of it over the frames of the stream `region`."""

    name: str
    unit: str
    group: str
    stream: str
    statistic: str = ""
    region: str = ""


Producer = Callable[["Contours"], Iterable[Tensor]]

UNITS: dict[str, str] = {}
MEASURED: list[str] = []
_PRODUCERS: dict[str, tuple[Producer, tuple[str, ...]]] = {}


def streams(units: dict[str, str], *, measured: bool = False) -> Callable[[Producer], Producer]:
    """Registers a function that gives the named streams in order; `measured` ones read the signal."""

    def register(producer: Producer) -> Producer:
        UNITS.update(units)
        MEASURED.extend(units if measured else ())
        _PRODUCERS.update(dict.fromkeys(units, (producer, tuple(units))))
        return producer

    return register


class Contours:
    """The streams of one batch."""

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

    @cached_property
    def _anchored(self) -> "Contours":
        return Contours(Signal(*anchor(self.signal.waveform, self.signal.lengths), self.settings), self.settings)

    def __getitem__(self, name: str) -> Tensor:
        if name not in self._known:
            producer, names = _PRODUCERS[name]
            self._known.update(zip(names, producer(self), strict=True))
        return self._known[name]

    def stack(self, names: Sequence[str]) -> Tensor:
        """(S, B, T) of several streams, flags among them as 0 and 1."""
        return torch.stack([self[name] for name in names])
