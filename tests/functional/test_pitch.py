"""The pitch tracker on sounds whose truth is known: other voices, hum, knocks, and pitches outside its range."""

import numpy as np
import pytest
import torch
from scipy.signal import lfilter

from emotorch import functional as F
from emotorch.data import synthetic
from tests.helpers import hum, speech, tone, vowel


def pitch_of(x, **options):
    return F.pitch(F.remove_offset(torch.as_tensor(x).float()[None]), sample_rate=16000, **options).hz[0].numpy()


def on_whole_frames(x):
    return x[: len(x) // 160 * 160]


def agreement(a, b):
    return np.mean(np.abs(a - b) <= 0.05 * b)


@pytest.mark.parametrize("pitch_hz", [380, 550, 750])
def test_a_high_voice_amid_a_low_one_keeps_its_pitch(pitch_hz):
    man = on_whole_frames(torch.cat([speech(n, 100) for n in range(3)]))
    found = pitch_of(torch.cat([man, vowel(pitch_hz, 1, (900, 1900, 3300)), man]))[len(man) // 160 :][5:92]
    np.testing.assert_allclose(found, pitch_hz, rtol=0.01)


@pytest.mark.parametrize("mains_hz", [50, 60, 100])
def test_hum_behind_speech_is_not_voiced(mains_hz):
    x = torch.nn.functional.pad(speech(1, 190), (16000, 16000))
    found = pitch_of(x + hum(len(x), mains_hz) * speech(1, 190).std() * 10 ** (-15 / 20))
    assert not found[:95].any()
    assert not found[-95:].any()
    assert agreement(found, pitch_of(x)) > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_a_whisper_has_no_pitch(seed):
    x = np.diff(np.random.default_rng(seed).normal(size=24001)) * np.sin(np.linspace(0, 4 * np.pi, 24000)) ** 2
    for hz in (500 + 120 * seed, 1300, 2500):
        x = lfilter([1], [1, -2 * 0.975 * np.cos(2 * np.pi * hz / 16000), 0.975**2], x)
    assert (pitch_of(0.1 * x / x.std()) > 0).mean() < 0.03


@pytest.mark.parametrize(
    ("pitch_hz", "options"),
    [(30, {}), (42, {}), (900, {}), (1400, {}), (2000, {}), (70, {"floor_hz": 100}), (400, {"ceiling_hz": 300})],
)
def test_a_pitch_outside_the_range_is_unvoiced(pitch_hz, options):
    assert (pitch_of(vowel(pitch_hz, 1), **options) > 0).mean() < 0.03


@pytest.mark.parametrize("pitch_hz", [43, 55, 82, 131, 262, 440, 700, 1000, 1400, 1580])
def test_tones_and_held_vowels_are_tracked_across_the_widest_range(pitch_hz):
    for x in (tone(pitch_hz, 2), vowel(pitch_hz, 2)):
        np.testing.assert_allclose(pitch_of(x, floor_hz=40, ceiling_hz=1600)[5:-5], pitch_hz, rtol=0.012)


@pytest.mark.parametrize("base_hz", [110, 330, 660])
def test_song_is_followed_through_leaps_and_vibrato(base_hz):
    time = np.arange(48000) / 16000
    truth = base_hz * 2 ** ((np.repeat([0, 2, -5, -1], 12000) + 0.6 * np.sin(2 * np.pi * 5.5 * time)) / 12)
    found = pitch_of(0.1 * synthetic.voice(truth, np.array([750, 1250, 2800, 3600])))
    assert agreement(found, truth[200::160][: len(found)]) > 0.96


@pytest.mark.parametrize("neighbour", ["knock", "shout"])
def test_a_loud_neighbour_does_not_silence_quiet_speech(neighbour):
    quiet = 0.02 * speech(2, 150)
    loud = torch.randn(3200) * torch.exp(-torch.arange(3200) / 300) if neighbour == "knock" else speech(3, 220)
    lead = torch.cat([on_whole_frames(loud), 6e-5 * torch.randn(4800)])
    assert agreement(pitch_of(torch.cat([lead, quiet]))[len(lead) // 160 :], pitch_of(quiet)) > 0.93
