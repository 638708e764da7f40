"""torchaudio as an oracle for our stages, and as a neighbour in a user's pipeline."""

import pytest
import torch
import torchaudio
from torch.nn.functional import pad
from torchaudio import transforms

import emotorch
from emotorch import functional as F
from tests.helpers import speech


@pytest.mark.parametrize(("rate", "target"), [(44100, 16000), (48000, 16000), (8000, 16000), (16000, 22050)])
def test_resampling(rate, target):
    hz, phase = torch.rand(2, 30, 1, dtype=torch.float64)
    time = torch.arange(rate, dtype=torch.float64) / rate
    x = torch.sin(2 * torch.pi * (0.42 * min(rate, target) * hz * time + phase)).mean(0, keepdim=True)
    theirs = torchaudio.functional.resample(
        x, rate, target, lowpass_filter_width=64, resampling_method="sinc_interp_kaiser"
    )
    ours = F.resample(x, sample_rate=rate, target_rate=target)
    assert ours.shape == theirs.shape
    torch.testing.assert_close(ours[:, 400:-400], theirs[:, 400:-400], atol=1e-4, rtol=0)


def test_spectra():
    x = speech().double()[None]
    window = torch.hamming_window(400, periodic=False, dtype=torch.float64)
    centred = pad(torchaudio.functional.preemphasis(x, 0.97), (56, 56))  # it centres the window in the FFT
    theirs = torchaudio.functional.spectrogram(centred, 0, window, 512, 160, 400, 1.0, False, center=False)
    torch.testing.assert_close(F.spectrum(x) / 32768, theirs.mT)


def test_deltas():
    x, everywhere = torch.randn(3, 2, 50), torch.ones(2, 50, dtype=torch.bool)
    deltas = transforms.ComputeDeltas(win_length=3)
    torch.testing.assert_close(F.velocity(x, everywhere), deltas(x))
    torch.testing.assert_close(F.acceleration(x, everywhere), deltas(deltas(x)))


def test_its_transforms_chain_with_our_modules():
    x = F.resample(speech()[None], sample_rate=16000, target_rate=48000).requires_grad_()
    chain = torch.nn.Sequential(transforms.Resample(48000, 16000), transforms.Vol(0.5), emotorch.load("emodb"))
    scores = chain(x)
    assert scores.argmax() == emotorch.load("emodb", sample_rate=48000)(x).argmax()
    assert torch.autograd.grad(scores[0, 0], x)[0].abs().sum() > 0

    lengths, extractor = torch.tensor([len(speech())]), emotorch.Extractor("utterance59")
    faster = extractor(*transforms.Speed(16000, 1.25)(speech()[None], lengths))
    assert float(faster[0, 0] / extractor(speech()[None])[0, 0]) == pytest.approx(1.25, rel=0.02)  # the mean pitch

    contours = emotorch.Extractor("contours", hop_length=200)(speech()[None])
    assert contours.shape[1] == transforms.Spectrogram()(speech()[None]).shape[-1]
