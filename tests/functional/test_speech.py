"""Speech detection, and what rests on it."""

import numpy as np
import pytest
import torch

import emotorch
from benchmarks import conditions
from emotorch import Extractor
from emotorch import functional as F
from tests.helpers import DATA, hum, outside, read_csv, real_clips, speech, tone, vowel, write

NOT_SPEECH = {
    "beep": lambda: tone(440, 0.5),
    "whistle": lambda: tone(1000, 2),
    "hum": lambda: 0.1 * hum(48000),
    "noise": lambda: 0.1 * torch.randn(48000),
    "clicks": lambda: (torch.arange(48000) % 4000 == 0).float(),
}


def probability(x):
    spectra = F.spectrum(F.remove_offset(x[None]))
    return F.speech_probability(spectra, F.mel_bands(spectra), torch.ones(spectra.shape[:2], dtype=torch.bool))[0]


def has_speech(x):
    return bool(F.speaking(probability(torch.as_tensor(x).float())[None]).any())


@pytest.mark.parametrize("pitch_hz", [95, 140, 220, 300])
def test_sentences_and_held_vowels_are_speech(pitch_hz):
    assert has_speech(speech(pitch_hz, pitch_hz))
    assert has_speech(vowel(pitch_hz, 2))


def test_it_looks_less_than_half_a_second_ahead_and_ignores_gain():
    x = torch.cat([speech(0), speech(1)])
    changed = torch.cat([x[:24000], 30 * torch.randn(9000)])
    settled = (24000 - 8000) // 160
    torch.testing.assert_close(probability(changed)[:settled], probability(x)[:settled], atol=1e-4, rtol=0)
    torch.testing.assert_close(probability(0.001 * x), probability(x), atol=1e-3, rtol=0)


def test_real_voices_are_speech_and_few_unheard_sounds_are():
    outside("sounds")
    sounds = conditions.everyday_sounds(DATA, held_out=True)
    assert np.mean([has_speech(conditions.read(path)) for path in sounds.path[~sounds.human]]) <= 0.05
    assert all(has_speech(conditions.read(path)) for path in sounds.path[sounds.category == "baby cry"])
    assert np.mean([has_speech(conditions.read(path)) for path in outside("ravdess").rglob("*.flac")]) >= 0.995


@pytest.mark.parametrize("gain", [0.01, 10])
def test_a_beep_before_a_clip_hardly_moves_its_features(gain):
    extractor, clips = Extractor(), [torch.tensor(x).float() for x in real_clips(25)]
    plain = torch.cat([extractor(x[None]) for x in clips])
    beeped = torch.cat([extractor(torch.cat([gain * tone(600, 0.31), torch.zeros(1500), x])[None]) for x in clips])
    assert ((beeped - plain).abs() / plain.std(0).clamp(min=1e-6)).mean(1).median() < 0.05  # of the clips' spread
    pitch = extractor.names.index("pitch_st_voiced_mean")
    assert (beeped - plain)[:, pitch].abs().quantile(0.9) < 0.25  # semitones


@pytest.mark.parametrize("name", NOT_SPEECH)
def test_a_file_without_speech_gets_no_emotion_but_is_still_measured(name, tmp_path, cli):
    other, spoken = write(tmp_path / "other.wav", NOT_SPEECH[name]()), write(tmp_path / "spoken.wav", speech())
    status, _, messages = cli("predict", "emodb", other, spoken, "-o", tmp_path / "out.csv")
    assert (status, read_csv(tmp_path / "out.csv").file.tolist()) == (1, [str(spoken)])
    assert "other.wav: no speech was found" in messages
    with pytest.warns(UserWarning, match="No speech was found in .*other.wav, so"):
        table = emotorch.extract([other, spoken], "utterance59")
    assert len(table) == 2
    assert table.energy_low_band_mean[0] != 0


def test_a_timeline_labels_the_speech_and_nothing_else(tmp_path, cli):
    pause = torch.zeros(24000)
    parts = [tone(440, 2), pause, speech(0), pause, 0.1 * hum(48000), pause, speech(1), pause, tone(300, 1)]
    path, ends = write(tmp_path / "a.wav", torch.cat(parts)), np.cumsum([len(part) for part in parts]) / 16000
    assert cli("predict", "emodb", path, "--timeline", "-o", tmp_path / "out.csv")[0] == 0
    np.testing.assert_allclose(read_csv(tmp_path / "out.csv")[["start", "end"]], [ends[1:3], ends[5:7]], atol=0.4)


def test_training_names_a_clip_without_speech_and_goes_on(train, tmp_path):
    beep = write(tmp_path / "beep.wav", tone(440, 1))
    run = train(lambda table: table.assign(file=[str(beep), *table.file[1:]]), "features=utterance59")
    assert "No speech was found in" in (run / "metrics.json").read_text()
