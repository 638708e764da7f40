"""Decoding by FFmpeg, through PyAV: M4A, WebM and whatever else libsndfile lacks."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

# Only plain containers: a playlist would make FFmpeg open other files and addresses.
_OPTIONS = {
    "protocol_whitelist": "none",
    "format_whitelist": "wav,w64,aiff,au,caf,flac,ogg,mp3,aac,mov,matroska,webm,asf,amr,nistsphere",
}


@contextmanager
def _opened(path: str) -> Iterator[Any]:
    """The first audio stream."""
    import av

    try:
        with open(path, "rb") as file, av.open(file, "r", options=_OPTIONS, metadata_errors="ignore") as container:
            if not container.streams.audio or container.streams.audio[0].codec_context is None:
                raise ValueError("has no audio that can be decoded")
            yield container.streams.audio[0]
    except av.FFmpegError as error:
        raise ValueError("unreadable: not a known audio format, or truncated or damaged") from error


def probe(path: str) -> tuple[int, int, int, str]:
    """Sample rate, channels, samples and codec. Packets are counted, since a streamed file states no length."""
    with _opened(path) as stream:
        packets = (packet for packet in stream.container.demux(stream) if packet.pts is not None)
        end = max((packet.pts + (packet.duration or 0) for packet in packets), default=0)
        seconds = float((end - (stream.start_time or 0)) * stream.time_base)
        container = stream.container
        stated = float(stream.duration * stream.time_base) if stream.duration else (container.duration or 0) / 1e6
        alone = len(container.streams) == 1 or stream.duration
        if alone and container.format.name.startswith(("mov", "matroska")) and stated > seconds + 0.25:
            raise ValueError(f"truncated: the header promises {stated:.1f} s and {seconds:.1f} s are there")
        return stream.rate, stream.channels, round(seconds * stream.rate), stream.codec_context.name


def read(path: str, start: int, stop: int) -> np.ndarray:
    """(N, C) float32 samples `start` to `stop`, or as many as there are."""
    import av

    with _opened(path) as stream:
        rate, origin, seeks = stream.rate, stream.start_time or 0, start > 2 * stream.rate
        if seeks:
            stream.container.seek(origin + int((start / rate - 1) / stream.time_base), stream=stream)
        converter = av.AudioResampler("flt", rate=rate, frame_size=2**15)
        blocks, first, count = [np.zeros((0, stream.channels), np.float32)], None, 0
        for frame in stream.container.decode(stream):
            if first is None:
                first = round((frame.pts - origin) * stream.time_base * rate) if seeks else 0
            blocks += [part.to_ndarray().reshape(part.samples, -1) for part in converter.resample(frame)]
            count += frame.samples
            if first + count >= stop:
                break
        blocks += [part.to_ndarray().reshape(part.samples, -1) for part in converter.resample(None)]
    return np.concatenate(blocks)[max(0, start - (first or 0)) : stop - (first or 0)]
