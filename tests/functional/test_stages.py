"""Each stage against an oracle of its own."""

import numpy as np
import pytest
import scipy.linalg
import scipy.ndimage
import scipy.signal
import scipy.stats
import torch

from emotorch import Extractor
from emotorch import functional as F
from emotorch.functional.anchoring import anchor, trim
from tests.helpers import outside, speech, vowel


@pytest.mark.parametrize("khz", [8, 11, 16])
def test_etsi_vectors(khz):
    stem = outside("etsi") / f"instchk_{khz}kHz"
    samples = torch.from_numpy(np.fromfile(stem.with_suffix(".raw"), ">i2").astype(np.int16))
    expected = np.fromfile(stem.with_suffix(".fea"), ">f4", offset=12).reshape(-1, 14)
    assert np.abs(F.etsi_features(samples[None], sample_rate=1000 * khz)[0].numpy() - expected).max() < 1e-3


def test_silence_reaches_the_standards_floors():
    features = F.etsi_features(torch.zeros(1, 800), sample_rate=16000)
    assert features[0, 0, -2:].tolist() == pytest.approx([-1150, -50], abs=1e-3)


def test_offset_removal_is_the_standards_recursion():
    x = torch.randn(2, 50_000, dtype=torch.float64) + 3
    np.testing.assert_allclose(F.remove_offset(x), scipy.signal.lfilter([1, -1], [1, -0.999], x), atol=1e-9)


@pytest.mark.parametrize("rate", [8000, 11025, 16001, 22254, 44100, 96000])
def test_resampling_keeps_a_tone_and_stops_an_alias(rate):
    def tone(hz, at):
        return torch.sin(2 * torch.pi * hz * torch.arange(2 * at, dtype=torch.float64) / at)[None]

    x = tone(3000, rate) + (tone(9000, rate) if rate > 18000 else 0)
    result = F.resample(x, sample_rate=rate, target_rate=16000)
    assert result.shape == (1, 32000)
    assert (result - tone(3000, 16000))[0, 400:-400].abs().max() < 1e-4


def test_levinson_solves_the_normal_equations_and_roots_finds_their_poles():
    frames = F.frames(F.pre_emphasis(speech().double()))[20:80] * F.window(torch.zeros(1).double(), "hamming", 400)
    for order in (12, 18, 24):
        r = torch.stack([(frames[:, k:] * frames[:, : 400 - k]).sum(-1) for k in range(order + 1)], -1)
        expected = [-scipy.linalg.solve_toeplitz(np.r_[row[0] * (1 + 1e-5), row[1:-1]], row[1:]) for row in r.numpy()]
        np.testing.assert_allclose(F.levinson(r), expected, atol=1e-7)
        for ours, a in zip(F.roots(F.levinson(r).float()).numpy(), expected, strict=True):
            assert np.abs(ours[:, None] - np.roots(np.r_[1, a])).min(0).max() < 2e-3


def test_full_band_autocorrelation_is_the_frames_own():
    x = speech().double()[None, :4000]
    frames = F.frames(F.pre_emphasis(x)) * torch.from_numpy(np.hamming(400))
    direct = torch.stack([(frames[..., k:] * frames[..., : 400 - k]).sum(-1) for k in range(11)], -1)
    ours = F.autocorrelation(F.spectrum(x), torch.tensor([[8000]]), order=10)
    torch.testing.assert_close(ours / ours[..., :1], direct / direct[..., :1])


@pytest.mark.parametrize("hz", [55, 83, 120, 219, 333, 470, 640, 780])
def test_pitch_of_a_steady_vowel(hz):
    found = F.pitch(vowel(hz)[None], sample_rate=16000)
    assert found.hz[0, 5:-5].sub(hz).abs().max() < 0.002 * hz
    assert found.periodicity[0, 5:-5].min() > 0.95


def test_noise_is_unvoiced_and_the_greedy_tracker_follows_a_vowel():
    assert not F.pitch(torch.randn(2, 16000), sample_rate=16000).voiced.any()
    found = F.greedy_pitch(vowel(200)[None], torch.ones(1, 48, dtype=torch.bool))
    assert found.hz[0, 5:-5].sub(200).abs().max() < 2


@pytest.mark.parametrize(
    ("pitch", "truth"),
    [(100, (700, 1100, 2500, 3400, 4400)), (130, (320, 2200, 2900, 3600, 4500)), (210, (620, 1950, 2950, 4000, 5000))],
)
def test_formants_of_a_steady_vowel(pitch, truth):
    spectra = F.spectrum(vowel(pitch, formants=truth)[None])
    found = F.formants(spectra, torch.full((1, 48), float(pitch))).hz[:, 0].median(-1).values
    assert found.tolist() == pytest.approx(truth[:3], abs=45)


def test_wiener_removes_noise_and_leaves_a_clip_without_pauses_alone():
    clean = speech()[None]
    noisy = clean + 0.2 * clean.std() * torch.randn_like(clean)
    assert (F.wiener(noisy) - clean).std() < 0.65 * (noisy - clean).std()
    torch.testing.assert_close(F.wiener(vowel(150)[None]), vowel(150)[None])


def test_frames_are_classified_and_endpoints_found():
    x = torch.cat([torch.zeros(4000), 0.02 * torch.randn(1600), vowel(150), 1e-5 * torch.randn(4000)])[None]
    energy = F.log_energy(x)
    kinds = F.classify_frames(energy, F.zero_crossing_rate(x), torch.ones_like(energy, dtype=torch.bool))
    assert kinds[0, [10, 29, 60, 100]].tolist() == [F.SILENT, F.UNVOICED, F.VOICED, F.SILENT]
    speaking = F.endpoints(kinds != F.SILENT, kinds == F.VOICED)[0].nonzero()
    assert (int(speaking[0]), int(speaking[-1])) == (23, 84)


@pytest.mark.parametrize("seed", range(20))
def test_contour_operations_match_numpy_and_scipy(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(4, 60)
    x, mask = rng.normal(5, 2, size), rng.random(size) < 0.7
    mask[[1, 2, -1]] = True
    X, M, everywhere = torch.tensor(x)[None], torch.tensor(mask)[None], torch.ones(1, size, dtype=torch.bool)
    np.testing.assert_allclose(
        F.median_filter(X, everywhere, width=7)[0], scipy.ndimage.median_filter(x, 7, mode="nearest")
    )
    np.testing.assert_allclose(F.interpolate(X, M)[0], np.interp(np.arange(size), np.flatnonzero(mask), x[mask]))
    np.testing.assert_allclose(F.velocity(X, everywhere)[0, 1:-1], np.gradient(x)[1:-1])
    own, summary = x[mask], F.Statistics(X, M)
    expected = {
        "mean": own.mean(),
        "std": own.std(),
        "skewness": scipy.stats.skew(own),
        "p90": np.percentile(own, 90),
        "p25": np.percentile(own, 25),
        "p99.5": np.percentile(own, 99.5),
        "p0": own.min(),
        "range": np.ptp(np.percentile(own, [10, 90])),
        "slope": np.polyfit(np.flatnonzero(mask), own, 1)[0],
        "step": np.abs(np.diff(x))[mask[1:] & mask[:-1]].mean(),
        "first": own[0],
        "last": own[-1],
    }
    assert {name: float(summary[name]) for name in expected} == pytest.approx(expected, abs=1e-4)
    assert all(F.Statistics(X, ~everywhere)[name] == 0 for name in expected)


def test_anchoring_undoes_any_padding_with_zeros():
    x = speech()
    trimmed = [
        trim(torch.nn.functional.pad(x, (n, 99))[None], torch.tensor([len(x) + n + 99])) for n in (0, 1, 77, 5000)
    ]
    cuts = [anchor(y, n, F.length_mask(F.frame_count(n), F.frame_count(y.shape[1]))) for y, n in trimmed]
    for shifted, length in cuts:
        torch.testing.assert_close(shifted[0, :length], cuts[0][0][0, : cuts[0][1]])


def test_integers_are_scaled_or_refused():
    x = (speech() * 32768).short()[None]
    torch.testing.assert_close(F.log_energy(x), F.log_energy(x / 32768))
    with pytest.raises(TypeError, match="int32"):
        F.log_energy(x.int())


@pytest.mark.parametrize(
    "use",
    [
        lambda x, lengths: F.pitch(x, lengths, sample_rate=16000),
        lambda x, lengths: F.pitch(x, lengths, sample_rate=22050),
        F.wiener,
        lambda _, lengths: F.frame_count(lengths),
        lambda _, lengths: Extractor("contours").frame_lengths(lengths),
        lambda _, lengths: Extractor("contours", hop_length=256).frame_lengths(lengths),
    ],
)
def test_lengths_from_0_to_1_are_refused(use):
    with pytest.raises(ValueError, match="shares of the batch's width"):
        use(torch.randn(2, 8000), torch.tensor([1.0, 0.5]))


def test_the_first_argument_may_be_given_by_name():
    x = vowel(150)[None]
    assert torch.equal(F.pitch(waveform=x, sample_rate=16000).hz, F.pitch(x, sample_rate=16000).hz)
    assert torch.equal(F.mel_bands(spectra=F.spectrum(waveform=x)), F.mel_bands(F.spectrum(x)))
    with pytest.raises(TypeError, match="waveform"):
        F.pitch(sample_rate=16000)
