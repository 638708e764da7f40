"""Several channels become one."""

import numpy as np
import pytest
import torch

import emotorch
from emotorch.data.audio import excerpts, files
from tests.helpers import speech, write


def mono(path):
    info = files.probe(str(path))
    return files.read(str(path), info, 0, info.frames)


@pytest.mark.parametrize("delay", [0, 1, 8, 50, 130])
@pytest.mark.parametrize("gain", [1, -1, 0.4])
def test_two_microphones_on_one_voice_give_one_of_them(delay, gain, tmp_path):
    x = speech().numpy()
    path = write(tmp_path / "a.wav", np.c_[x, gain * np.roll(x, delay)], subtype="FLOAT")
    np.testing.assert_array_equal(mono(path), x)


def test_the_nearer_microphone_is_the_one_that_is_kept(tmp_path):
    x = speech().numpy()
    np.testing.assert_array_equal(mono(write(tmp_path / "a.wav", np.c_[0.3 * np.roll(x, 40), x], subtype="FLOAT")), x)


@pytest.mark.parametrize("crosstalk", [0, 0.15])
def test_both_sides_of_a_call_are_kept(crosstalk, tmp_path):
    a, b = speech(1, 100).numpy(), speech(2, 200).numpy()
    sides = np.c_[np.r_[a, 0 * b], np.r_[0 * a, b]]
    sides = sides + crosstalk * np.roll(sides[:, ::-1], 30, 0)
    np.testing.assert_allclose(mono(write(tmp_path / "a.wav", sides, subtype="FLOAT")), sides.sum(1), atol=1e-6)


@pytest.mark.parametrize("second", ["joins late", "is a second microphone that fails"])
def test_a_long_recording_has_one_level_in_all_its_chunks(second, tmp_path, monkeypatch):
    monkeypatch.setattr(excerpts, "CHUNK_S", 49)
    talk = torch.cat([speech(n) for n in range(160)]).numpy()
    late = np.arange(len(talk)) > 0.8 * len(talk)
    other = talk[::-1] * late if second == "joins late" else 1.5 * np.roll(talk, 8) * ~late
    path = write(tmp_path / "a.wav", np.c_[talk, other], subtype="FLOAT")
    mixed, first = (emotorch.extract(path, streams=["energy"], channel=n).log_energy for n in (None, 0))
    assert np.ptp(np.percentile((mixed - first)[: int(0.79 * len(first))], [25, 75])) < 0.05
    assert mixed[-2000:].median() > first[-2000:].median() - 0.1  # the first channel's end is not lost
