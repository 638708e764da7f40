"""The same speech, saved as people save it."""

import os

import av
import numpy as np
import pytest
import soundfile
from scipy.signal import ellip, resample_poly, sosfiltfilt

import emotorch
from emotorch.data.audio import files
from emotorch.data.clips import BadInputError
from tests.helpers import outside, speech, write

# Every resampler rolls off before 8 kHz, and the top mel band reaches there: full-band speech would lose a little of it
# on its way through another rate, which moves the mean of MFCC 2 by 0.25. So the speech ends at 7.2 kHz.
X = sosfiltfilt(ellip(10, 0.01, 80, 7200, fs=16000, output="sos"), speech(3))
X = (0.5 * X / np.abs(X).max()).astype(np.float32)


def at(rate):
    return resample_poly(X, rate, 16000, window=("kaiser", 8))


def encode(path, codec, samples=None, **options):
    samples = at(48000) if samples is None else samples
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, 48000, layout="mono", bit_rate=128_000)
        frame = av.AudioFrame.from_ndarray(samples.astype(np.float32)[None], "flt", "mono")
        frame.sample_rate, frame.pts = 48000, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def streamed(path, size):
    content = bytearray(write(path, X).read_bytes())
    content[4:8] = content[40:44] = size.to_bytes(4, "little")
    path.write_bytes(content)
    return path


def form(name, samples=X, rate=16000, **options):
    return lambda folder: write(folder / name, samples, rate, **options)


FORMS = {
    **{f"{rate} Hz": form("a.wav", at(rate), rate) for rate in (8000, 11025, 16001, 22254, 44100, 48000, 96000)},
    **{kind: form("a.wav", subtype=kind) for kind in ("PCM_U8", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW")},
    **{kind: form("a.wav", format=kind) for kind in ("WAVEX", "RF64")},
    **{suffix: form(f"a.{suffix}") for suffix in ("flac", "aiff", "ogg", "mp3")},
    "big-endian": form("a.wav", endian="BIG"),
    "streamed, length 0": lambda folder: streamed(folder / "a.wav", 0),
    "streamed, length unknown": lambda folder: streamed(folder / "a.wav", 0xFFFFFFFF),
    "m4a": lambda folder: encode(folder / "a.m4a", "aac"),
    "webm": lambda folder: encode(folder / "a.webm", "libopus"),
    "webm without a length": lambda folder: encode(folder / "a.webm", "libopus", live="1"),
    "mp3 without a length": lambda folder: encode(folder / "a.mp3", "libmp3lame", write_xing="0"),
    "very quiet": form("a.wav", 1e-5 * X, subtype="FLOAT"),
    "beyond full scale": form("a.wav", 3.5 * X, subtype="FLOAT"),
    "offset": form("a.wav", X + 0.3),
    "digital silence": form("a.wav", np.pad(X, (32000, 48000))),
    "one channel of two": form("a.wav", np.c_[0 * X, X]),
    "opposite phase": form("a.wav", np.c_[X, -X]),
    "capitals": form("A.WAV"),
    "Chinese": form("录音 一.wav"),
    "commas and brackets": form("a, b [1] (2) $x.wav"),
    "a wrong suffix": form("a.mp3", format="WAV"),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return emotorch.extract(write(tmp_path_factory.mktemp("clean") / "a.wav", X), "utterance59").iloc[0]


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_same_pitch_and_nearly_the_same_features(name, clean, tmp_path):
    FORMS[name](tmp_path)
    row = emotorch.extract(tmp_path, "utterance59").iloc[0]
    for column, tolerance in (
        ("pitch_mean_hz", 0.01),
        ("pitch_p90_hz", 0.01),
        ("f1_mean_hz", 0.06),
        ("f2_mean_hz", 0.06),
        ("energy_range", 0.2),
    ):
        assert row[column] == pytest.approx(clean[column], rel=tolerance), column
    if not any(word in name for word in ("8000", "11025", "U8", "ULAW", "ogg", "mp3", "m4a", "webm")):
        np.testing.assert_allclose(row[1:].astype(float), clean[1:].astype(float), rtol=0.1, atol=0.15)


@pytest.mark.parametrize("name", ["mp3", "ogg", "flac", "m4a", "webm"])
def test_a_stretch_of_a_compressed_file_is_that_stretch(name, tmp_path):
    long = np.tile(at(48000), 4)
    codec = {"m4a": "aac", "webm": "libopus"}.get(name)
    path = str(encode(tmp_path / f"a.{name}", codec, long) if codec else write(tmp_path / f"a.{name}", long, 48000))
    info = files.probe(path)
    whole, part = files.read(path, info, 0, info.frames), files.read(path, info, 200_000, 230_000)
    assert info.frames == pytest.approx(len(long), abs=1100)
    shift = np.correlate(whole[199_900:230_100], part).argmax() - 100
    assert abs(shift) <= (48 if name == "webm" else 0)  # WebM's clock ticks in milliseconds
    assert np.abs(part - whole[200_000 + shift : 230_000 + shift]).max() < 0.02


def test_a_channel_can_be_picked(tmp_path):
    low, high = speech(1, 100)[:20000], speech(1, 200)[:20000]
    path = write(tmp_path / "call.wav", np.c_[low, high])
    first, second = (emotorch.extract(path, "utterance59", channel=n).pitch_mean_hz[0] for n in (0, 1))
    assert second / first == pytest.approx(2, rel=0.02)
    with pytest.raises(BadInputError, match="no channel 2"):
        emotorch.extract(path, channel=2)


def holding(content):
    return lambda folder: (folder / "a.wav").write_bytes(content) * 0 or folder / "a.wav"


def cut(make):
    def truncated(folder):
        path = make(folder)
        path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
        return path

    return truncated


FAULTS = [
    ("empty", holding(b"")),
    ("empty", form("a.wav", X[:0])),
    ("unreadable", holding(b"This is not audio. " * 99)),
    ("unreadable", holding(b"ffconcat version 1.0\nfile b.wav\n")),
    ("Git LFS pointer", holding(b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n")),
    ("no such file", lambda folder: folder / "a.wav"),
    ("silent", form("a.wav", 0 * X)),
    ("silent", form("a.wav", 0 * X + 0.2)),
    ("silent", form("a.wav", np.random.default_rng(0).integers(-1, 2, 16000).astype(np.int16))),
    ("too short", form("a.wav", X[5000:5300])),
    ("NaN", form("a.wav", np.r_[X, np.nan], subtype="FLOAT")),
    ("sample rate", form("a.wav", X, 1000)),
    ("channels", form("a.wav", np.zeros((2000, 65)))),
    *(("truncated", cut(FORMS[name])) for name in ("PCM_24", "RF64", "flac", "aiff", "ogg", "mp3", "m4a", "webm")),
]


@pytest.mark.parametrize(("cause", "make"), FAULTS)
def test_a_bad_file_is_named_with_its_cause_and_the_good_row_is_kept(cause, make, tmp_path, cli):
    bad, good = make(tmp_path), write(tmp_path / "b.wav", X)
    status, _, messages = cli("extract", bad, good, "--features=utterance59", "-o", tmp_path / "out.csv")
    (line,) = [line for line in messages.splitlines() if line.startswith("error")]
    assert status == 1
    assert f"{bad}: " in line
    assert cause in line.removeprefix(f"error: {bad}")
    assert len((tmp_path / "out.csv").read_text().splitlines()) == 2


def test_scans_pass_over_hidden_files_and_survive_links_and_odd_names(tmp_path):
    for name in ("a/one.wav", "a/._one.wav", ".hidden/two.wav", "__MACOSX/three.wav"):
        write(tmp_path / name, X)
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    (tmp_path / "notes.pdf").write_text("")
    soundfile.write(os.fsencode(tmp_path) + b"/latin\xe9.wav", X, 16000, format="WAV")
    assert [os.path.relpath(file, tmp_path) for file in emotorch.extract(tmp_path, "utterance59").file] == [
        "a/one.wav",
        "latin\ufffd.wav",
    ]


def test_other_projects_sample_files_are_read_or_refused_by_name():
    with pytest.warns(UserWarning, match="left out"):
        table = emotorch.extract(folder := outside("formats"), "utterance59")
    assert len(table) + len(table.attrs["faults"]) == len(list(folder.rglob("*.wav")))
    assert np.ptp(table[table.file.str.contains("bobby")].pitch_mean_hz) < 0.1
