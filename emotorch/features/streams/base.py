"""What a stream is, and what the function that produces it may ask for."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple, Protocol

from torch import Tensor

from emotorch.features.settings import FrontEnd
from emotorch.features.streams.signal import Signal

Values = dict[str, Tensor]


class Source(Protocol):
    """A batch's other streams by name, its signal and its settings. `Contours` is the one there is."""

    settings: FrontEnd

    @property
    def signal(self) -> Signal: ...

    def __getitem__(self, name: str) -> Tensor: ...

    def stack(self, names: Sequence[str]) -> Tensor: ...


class Stream(NamedTuple):
    """A row of the table of streams.

    Attributes:
        names: one, or those of a family that shares the rest of the row.
        unit: "flag" for bool values, and "1" for a pure number.
        producer: gives this stream by name, with any others that come out of the same work.
        definition: one line, for the manual.
        axis: "frame" for (B, T) values, "clip" for (B,).
        voiced_only: whether it says nothing where there is no voice. For a flag: whether it is False there.
    """

    names: str | tuple[str, ...]
    unit: str
    producer: Callable[[Source], Values]
    definition: str
    axis: Literal["frame", "clip"] = "frame"
    voiced_only: bool = False

    @property
    def members(self) -> tuple[str, ...]:
        return (self.names,) if isinstance(self.names, str) else self.names


def by_name(rows: Iterable[Stream]) -> dict[str, Stream]:
    table: dict[str, Stream] = {}
    for row in rows:
        for name in row.members:
            if name in table:
                raise ValueError(f"two streams are named {name!r}")
            table[name] = row
    return table


def named(names: Sequence[str], stacked: Tensor) -> Values:
    """(S, ...) values under their S names."""
    return dict(zip(names, stacked.unbind(), strict=True))
