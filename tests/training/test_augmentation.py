"""Damaged copies, and the bandwidth of a model."""

import json

import numpy as np
import pytest
import scipy.signal
import soundfile
import torch

import emotorch
from emotorch.training import acoustics, recipe
from emotorch.training.augmentation import Damage
from tests.helpers import SVM59, metrics_of, ragged, speech, write


def test_a_copy_follows_from_its_seed_whatever_its_batch():
    clips, damage = [speech(n) for n in range(12)], Damage({n: 100 + n for n in range(12)})
    together, lengths = damage.apply(*ragged(clips), range(12))
    for row, x in enumerate(clips):
        alone, length = damage.apply(x[None], torch.tensor([len(x)]), [row])
        assert length == lengths[row]
        assert (alone[0] - together[row, :length]).norm() < 2e-3 * alone.norm()  # mu-law may round another way
        assert not together[row, length:].any()


def test_seeds_give_every_kind_of_damage():
    x, rows = torch.nn.functional.pad(speech(), (8000, 8000)), range(60)
    copies, lengths = Damage({n: n for n in rows}).apply(x.expand(60, -1), torch.full((60,), len(x)), rows)
    hz, power = scipy.signal.welch(copies.numpy(), 16000)
    telephones = power[:, hz > 4200].sum(1) < 1e-7 * power.sum(1)
    noisy = copies[:, :6000].std(1) > 0.01 * copies.std(1)
    assert len(lengths.unique()) == 5
    assert 5 < telephones.sum() < 30
    assert 30 < noisy.sum() < 58


@pytest.mark.parametrize("seed", range(4))
def test_a_room_rings_as_long_as_rooms_do(seed):
    echoes = acoustics.room(np.random.default_rng(seed))[800:]
    decay_db = 10 * np.log10(np.cumsum(echoes[::-1] ** 2)[::-1] / (echoes**2).sum())  # Schroeder's integral
    assert 0.08 < 3 * (decay_db > -20).sum() / 16000 < 0.95


@pytest.mark.parametrize("hours", [0.01, 0.5, 2, 10, 1000])
def test_a_corpus_of_any_size_gets_copies_within_the_budget(hours):
    assert 0 < recipe.Recipe().copies(3600 * hours) * 3600 * hours <= 12_000


def test_where_the_budget_is_short_only_some_clips_get_a_copy(train, monkeypatch):
    monkeypatch.setattr(recipe, "_DAMAGE_BUDGET_S", 60)
    assert metrics_of(train(lambda table: table))["augment"] == 0.5


def test_a_model_of_telephone_speech_hears_wide_files_as_telephones(train, tmp_path, manifest):
    def at_8_khz(path):
        narrow = emotorch.functional.resample(
            torch.tensor(soundfile.read(path)[0])[None], sample_rate=16000, target_rate=8000
        )
        return write(tmp_path / "narrow" / path.rpartition("/")[2], narrow[0], 8000, subtype="FLOAT")

    run = train(lambda table: table.assign(file=table.file.map(at_8_khz)), *SVM59)
    assert json.loads((run / "model" / "model.json").read_text())["front_end"]["bandwidth_hz"] == 4000
    for path in sorted(manifest.parent.glob("*.wav"))[::10]:
        wide, narrow = (soundfile.read(own, dtype="float32") for own in (path, tmp_path / "narrow" / path.name))
        heard = [emotorch.load(run, sample_rate=rate)(torch.tensor(x)[None]).exp() for x, rate in (wide, narrow)]
        torch.testing.assert_close(*heard, atol=0.02, rtol=0)
