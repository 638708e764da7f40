"""Decodes batches in worker processes for a GPU, and hands them over in a bounded amount of memory.

Torch would pass tensors through /dev/shm, of which a container has 64 MB, and a pipe would copy them three times.
Anonymous memory that is mapped before the workers fork has neither fault.
"""

import mmap
from collections.abc import Generator, Sequence

import numpy as np

from emotorch.data.audio.excerpts import Batch, Excerpt, batch_shape, load
from emotorch.runtime.workers import parallel_map

MOST_BYTES = 2 << 30  # in flight, unless two batches alone are larger


def decoded_batches(
    batches: Sequence[list[Excerpt]], *, channel: int | None, workers: int
) -> Generator[Batch, None, None]:
    """Each batch in turn. Its waveforms are overwritten once the next one is asked for."""
    if not batches:
        return
    slot_bytes = 4 * max(rows * width for rows, width in map(batch_shape, batches))
    slots = max(2, min(MOST_BYTES // slot_bytes, 2 * workers))
    memory = np.frombuffer(mmap.mmap(-1, slots * slot_bytes), np.float32).reshape(slots, -1)

    def slot(number: int) -> np.ndarray:
        rows, width = batch_shape(batches[number])
        return memory[number % slots, : rows * width].reshape(rows, width)

    def decode(number: int) -> Batch:
        return load(batches[number], channel=channel, out=slot(number))._replace(waveforms=np.zeros(0))

    for number, batch in enumerate(parallel_map(decode, range(len(batches)), workers=workers, ahead=slots - 1)):
        yield batch._replace(waveforms=slot(number)[: len(batch.excerpts)])
