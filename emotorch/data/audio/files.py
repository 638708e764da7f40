"""Audio files to mono float32 samples: libsndfile where it can, FFmpeg for the rest."""

import os
import re
import stat
from typing import NamedTuple

import numpy as np
import soundfile

from emotorch.data.audio import containers
from emotorch.data.audio.channels import Mix, choose_mix, mixed
from emotorch.functional.framing import HIGHEST_RATE, LOWEST_RATE

SUFFIXES = frozenset(
    [
        ".wav",
        ".wave",
        ".rf64",
        ".w64",
        ".flac",
        ".aif",
        ".aiff",
        ".aifc",
        ".au",
        ".caf",
        ".sph",
        ".ogg",
        ".oga",
        ".opus",
        ".mp3",
        ".m4a",
        ".aac",
        ".mp4",
        ".webm",
        ".wma",
        ".amr",
    ]
)
MOST_CHANNELS = 64
LONGEST_HOURS = 100

_UNKNOWN_SIZE = 0x7F00_0000  # a writer that cannot seek back puts 0 in the header, or a number this large
_MISSING_DATA = re.compile(r"^ *(?:data|SSND|Riff size|riff) *: (\d+) \(should be (\d+)\)", re.MULTILINE)
_DITHER = 4 / 32768


class Info(NamedTuple):
    """What a file's header says. Where `ffmpeg` decodes it, `frames` may be a few milliseconds out."""

    sample_rate: int
    channels: int
    frames: int
    encoding: str
    ffmpeg: bool


def _head(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(4096)


def _probe_sndfile(path: str) -> Info | None:
    try:
        with soundfile.SoundFile(os.fsencode(path) if os.name == "posix" else path) as file:
            info, log = Info(file.samplerate, file.channels, file.frames, file.subtype, False), file.extra_info
    except (soundfile.SoundFileError, TypeError):
        return None
    for promised, present in _MISSING_DATA.findall(log):
        if int(present) + 8 < int(promised) < _UNKNOWN_SIZE:
            raise ValueError(f"truncated: the header promises {promised} bytes and {present} are there")
    if info.encoding in ("VORBIS", "OPUS") and (not info.frames or ("lacks an end-of-stream" in log and "Junk" in log)):
        raise ValueError("truncated: the Ogg stream breaks off inside a page")
    # libsndfile stops at the header's length, which a streamed file lacks and an untagged MP3 only hints at.
    guessed = info.encoding.startswith("MPEG") and not re.search(b"Xing|Info", _head(path))
    return None if guessed or not 0 < info.frames < 2**62 else info


def probe(path: str) -> Info:
    """Reads a file's header. Raises ValueError with the cause if it is no usable audio."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise ValueError("not a regular file")
        if status.st_size == 0:
            raise ValueError("the file is empty")
        if status.st_size < 1024 and _head(path).startswith(b"version https://git-lfs"):
            raise ValueError("a Git LFS pointer, not audio: run `git lfs pull`")
        info = _probe_sndfile(path) or Info(*containers.probe(path), True)
    except OSError as error:
        raise ValueError((error.strerror or str(error)).lower()) from error
    if info.frames <= 0:
        raise ValueError("the file is empty: it has a header and no samples")
    if not LOWEST_RATE <= info.sample_rate <= HIGHEST_RATE:
        raise ValueError(f"a sample rate of {info.sample_rate} Hz is outside {LOWEST_RATE} to {HIGHEST_RATE} Hz")
    if info.channels > MOST_CHANNELS:
        raise ValueError(f"{info.channels} channels are more than the limit of {MOST_CHANNELS}")
    if info.frames > LONGEST_HOURS * 3600 * info.sample_rate:
        raise ValueError(f"longer than the limit of {LONGEST_HOURS} hours")
    return info


def _read_sndfile(path: str, info: Info, start: int, stop: int) -> np.ndarray:
    lead = min(start, info.sample_rate // 2) if info.encoding.startswith("MPEG") else 0  # MP3 needs a run-up
    # libsndfile converts 16-bit samples to floats several times as slowly as numpy does.
    dtype = "int16" if info.encoding == "PCM_16" else "float32"
    try:
        with soundfile.SoundFile(os.fsencode(path) if os.name == "posix" else path) as file:
            if start:
                file.seek(start - lead)
            samples: np.ndarray = file.read(stop - start + lead, dtype=dtype, always_2d=True)[lead:]
    except soundfile.SoundFileError as error:
        raise ValueError(f"truncated or damaged: {error}") from error
    if len(samples) < stop - start:
        raise ValueError(f"truncated: the header promises {info.frames} samples and {start + len(samples)} are there")
    return samples * np.float32(1 / 32768) if dtype == "int16" else samples


def read_channels(path: str, info: Info, start: int, stop: int) -> np.ndarray:
    """(N, C) samples `start` to `stop` at the file's own rate."""
    samples = containers.read(path, start, stop) if info.ffmpeg else _read_sndfile(path, info, start, stop)
    if not len(samples):
        raise ValueError("truncated or damaged: nothing could be decoded")
    return samples


def check_range(samples: np.ndarray) -> None:
    peak = max(samples.max(), -samples.min())
    if not np.isfinite(peak):
        raise ValueError("holds NaN or infinite samples")
    if peak > 2**16:
        raise ValueError(f"holds samples of {peak:.3g}, where full scale is 1")


def read(path: str, info: Info, start: int, stop: int, *, mix: Mix | None = None) -> np.ndarray:
    """(N,) sum of the channels in `mix`, counted from 0. By default they are chosen from these samples."""
    if mix is not None and not all(0 <= channel < info.channels for channel in mix):
        raise ValueError(f"there is no channel {mix[-1]}: the file has {info.channels}, counted from 0")
    samples = read_channels(path, info, start, stop)
    if mix is None and samples.shape[1] > 1:
        check_range(samples)
        mix = choose_mix(samples, info.sample_rate)
    check_range(mono := mixed(samples, mix or (0,)))
    return mono


def is_silent(samples: np.ndarray, info: Info) -> bool:
    """Whether nothing is there but a constant, or the dither of a 16-bit file."""
    return bool(np.ptp(samples) <= (_DITHER if info.encoding == "PCM_16" else 1e-9))
