"""Sounds that the tests make, and the way to corpora that are not part of the project."""

import json

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
from torch.nn.utils.rnn import pad_sequence

from benchmarks.common import DATA
from emotorch.data import synthetic

SVM59 = ("features=utterance59",)
FORWARD = (*SVM59, "selection=forward", "selection.partitions=2")
PLAIN_HMM = ("model=hmm", "model.finetune=false", "model.mixtures=2")


def outside(name):
    if not (DATA / name).exists():
        pytest.skip(f"needs the public data {name}, which is not in {DATA}: see docs/benchmarks.md")
    return DATA / name


def real_clips(every):
    return [soundfile.read(path)[0] for path in sorted(outside("emodb/wav").glob("*.wav"))[::every]]


def speech(seed=0, pitch_hz=130):
    """(N,) float32 samples of a synthetic sentence."""
    samples, _ = synthetic.sentence(np.random.default_rng(seed), synthetic.EMOTIONS["happy"], pitch_hz=pitch_hz)
    return torch.tensor(samples, dtype=torch.float32)


def vowel(pitch_hz, seconds=0.5, formants=(600, 1300, 2500, 3400, 4400)):
    samples = synthetic.voice(np.full(int(16000 * seconds), float(pitch_hz)), np.array(formants))
    return 0.1 * torch.tensor(samples, dtype=torch.float32)


def tone(hz, seconds):
    return 0.1 * torch.sin(2 * np.pi * hz * torch.arange(int(16000 * seconds), dtype=torch.float64) / 16000).float()


def hum(samples, mains_hz=50):
    """At unit power."""
    x = sum(tone(k * mains_hz, samples / 16000 + 1)[:samples] / k for k in range(1, 8))
    return x / x.std()


def ragged(clips, padding=None):
    """A batch padded with loud noise, or with one value, and its lengths."""
    lengths = torch.tensor([len(clip) for clip in clips])
    batch = pad_sequence([*clips, torch.zeros(int(lengths.max()) + 777)], batch_first=True)[:-1]
    filler = torch.randn_like(batch) if padding is None else padding
    return torch.where(torch.arange(batch.shape[1]) < lengths[:, None], batch, filler), lengths


def write(path, samples, rate=16000, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.asarray(samples), rate, **options)
    return path


def read_csv(path):
    return pd.read_csv(path, dtype={"speaker": str}, keep_default_na=False)


def metrics_of(run):
    return json.loads((run / "metrics.json").read_text())


def edited(manifest, path, change):
    """A copy of a manifest, with absolute paths, after `change(table)`."""
    table = read_csv(manifest)
    table["file"] = [str(manifest.parent / file) for file in table.file]
    change(table).to_csv(path, index=False)
    return path
