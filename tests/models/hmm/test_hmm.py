import itertools

import numpy as np
import pytest
import torch
from hmmlearn.hmm import GMMHMM
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import emotorch
from emotorch.models.folds import Labels
from emotorch.models.hmm import baum_welch, finetune
from emotorch.models.hmm.model import HMM
from emotorch.models.hmm.trainer import HMMTrainer
from emotorch.runtime.storage import cache_folder

CPU = torch.device("cpu")


def known_model(full):
    model, shape = HMM(columns=2, classes=1, states=3, mixtures=2, full=full), (3, 2, 2)
    roots = 0.6 * torch.eye(2) + 0.15 * torch.randn(*shape, 2)
    covariances = (roots @ roots.mT).double()
    means = 4.0 * torch.cartesian_prod(torch.arange(3), torch.arange(2)).view(shape)
    model.speech.assign(torch.tensor([[0.3, 0.7]] * 3), means, covariances if full else covariances.diagonal(0, -2, -1))
    model.stay[:] = torch.tensor([0.9, 0.8, 0.85]).logit()
    return model


def sample(model, count):
    covariances, sequences = model.speech.covariances().float(), []
    roots = torch.linalg.cholesky(covariances if model.full else covariances.diag_embed())
    for _ in range(count):
        states = torch.arange(3).repeat_interleave(
            torch.distributions.Geometric(logits=-model.stay[0]).sample().long() + 1
        )
        which = states, torch.multinomial(model.speech.logits.softmax(-1)[states], 1)[:, 0]
        sequences.append(model.speech.means[which] + (roots[which] @ torch.randn(len(states), 2, 1))[..., 0])
    return sequences


def as_hmmlearn(model):
    """With a fourth state, which alone emits a far-off last frame: that is how hmmlearn can be made to end."""
    peer, stay = (
        GMMHMM(4, 2, covariance_type="full" if model.full else "diag", n_iter=1, init_params=""),
        model.stay[0].double().sigmoid().numpy(),
    )
    peer.startprob_, peer.transmat_ = np.eye(4)[0], np.diag([*stay, 1]) + np.diag(1 - stay, 1)
    unit = np.eye(2) if model.full else np.ones(2)
    peer.weights_ = np.r_[model.speech.logits.double().softmax(-1), [[0.5, 0.5]]]
    peer.means_, peer.covars_ = (
        np.r_[model.speech.means, np.full((1, 2, 2), 99.0)],
        np.r_[model.speech.covariances(), [[unit, unit]]],
    )
    return peer


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("full", [False, True])
def test_scores_and_one_em_step_match_hmmlearn(full):
    model = known_model(full)
    sequences = sample(model, 30)
    model.speech.means += 0.7 * torch.randn_like(model.speech.means)
    peer, ended = as_hmmlearn(model), [np.r_[x.double().numpy(), [[99, 99]]] for x in sequences]
    for x, longer in zip(sequences[:5], ended, strict=False):
        score = model.log_likelihoods(model.standardised(x[None]), torch.tensor([len(x)]))
        assert float(score) == pytest.approx(peer.score(longer) + np.log(2 * np.pi), abs=2e-3)

    old_means = peer.means_.copy()
    peer.fit(np.concatenate(ended), list(map(len, ended)))
    batches = baum_welch.class_batches(model, sequences, np.zeros(30), mixtures=2)
    baum_welch.maximise(model, baum_welch.expect(model, batches), variance_floor=1e-9)
    shift = (peer.means_ - old_means)[:3]  # hmmlearn centres its new covariances on the old means
    excess = shift[..., None] * shift[..., None, :] if full else shift**2
    np.testing.assert_allclose(model.speech.means, peer.means_[:3], atol=1e-3)
    np.testing.assert_allclose(model.speech.covariances(), peer.covars_[:3] - excess, atol=1e-3)
    np.testing.assert_allclose(model.speech.logits.softmax(-1), peer.weights_[:3], atol=1e-4)
    np.testing.assert_allclose(model.stay[0].sigmoid(), peer.transmat_.diagonal()[:3], atol=1e-4)


@pytest.mark.parametrize("full", [False, True])
def test_training_from_a_flat_start_recovers_the_generating_model(full):
    truth, model = known_model(full), HMM(columns=2, classes=1, states=3, mixtures=1, full=full)
    batches = baum_welch.class_batches(model, sample(truth, 600), np.zeros(600), mixtures=2)
    baum_welch.flat_start(model, batches, variance_floor=1e-3)
    baum_welch.baum_welch(model, batches, mixtures=2, iterations=40, variance_floor=1e-3)
    order = torch.arange(3)[:, None], model.speech.means[..., 1].argsort(-1)
    torch.testing.assert_close(model.speech.means[order], truth.speech.means, atol=0.08, rtol=0)
    torch.testing.assert_close(model.speech.covariances()[order], truth.speech.covariances(), atol=0.08, rtol=0)
    torch.testing.assert_close(
        model.speech.logits.softmax(-1)[order], truth.speech.logits.softmax(-1), atol=0.03, rtol=0
    )
    torch.testing.assert_close(model.stay.sigmoid(), truth.stay.sigmoid(), atol=0.02, rtol=0)


@pytest.fixture(scope="module")
def frames(manifest):
    table = emotorch.extract(manifest, "frame15")
    clips = list(table.groupby("file"))
    y, speaker = (
        np.unique([clip[name].iloc[0] for _, clip in clips], return_inverse=True)[1] for name in ("emotion", "speaker")
    )
    return [torch.tensor(clip.iloc[:, -15:].to_numpy()) for _, clip in clips], Labels(y, speaker, np.arange(len(y)), 5)


@pytest.mark.parametrize("covariance", ["diag", "full"])
def test_the_likelihood_never_falls_between_splits_and_revivals(frames, covariance):
    model, sequences = HMMTrainer(covariance=covariance)._start(*frames, CPU)
    batches = baum_welch.class_batches(model, sequences, frames[1].y, mixtures=12)
    baum_welch.flat_start(model, batches, variance_floor=0.05)
    history = baum_welch.baum_welch(model, batches, mixtures=12, iterations=5, variance_floor=0.05)
    assert all(after > before - 1e-4 for stretch in history for before, after in itertools.pairwise(stretch))
    assert history[-1][-1] > history[0][0] + 3


def test_a_starved_component_is_revived():
    model = known_model(False)
    batches = baum_welch.class_batches(model, sample(model, 50), np.zeros(50), mixtures=2)
    model.speech.means[1, 0] = 500
    baum_welch.baum_welch(model, batches, mixtures=2, iterations=30, variance_floor=1e-3)
    assert model.speech.means[1, :, 1].sort().values.tolist() == pytest.approx([0, 4], abs=0.3)


def test_silence_is_optional_and_digital_silence_is_not_heard(frames):
    sequences, labels = frames
    model = HMMTrainer(finetune=False, mixtures=2).fit(sequences, labels, seed=0, device=CPU)
    x = sequences[0]
    dead = torch.zeros(200, 15).index_fill(1, torch.tensor(0), -9)

    def scores(frames):
        return model(frames[None], torch.tensor([len(frames)]))

    torch.testing.assert_close(scores(torch.cat([dead, x, dead])), scores(x))
    assert all(scores(part).isfinite().all() for part in (x[20:-20], x[30:32], x[30:31], dead))


def test_the_estimator_takes_ragged_short_and_constant_input():
    rng = np.random.default_rng(0)
    y = np.array(["down", "up"] * 20)
    X = [
        np.c_[np.linspace(-2, 2, n) * (1 if label == "up" else -1) + rng.normal(0, 0.5, n), np.ones(n)]
        for label, n in zip(y, rng.integers(2, 30, 40), strict=True)
    ]
    for covariance in ("diag", "full"):
        estimator = emotorch.HMMClassifier(states=4, mixtures=3, covariance=covariance)
        assert cross_val_score(estimator, X, y, cv=3).mean() > 0.9
        np.testing.assert_allclose(clone(estimator).fit(X, y).predict_proba(X).sum(1), 1)
    with pytest.raises(ValueError, match="fewer states or mixtures"):
        emotorch.HMMClassifier(mixtures=200).fit(X, y)
    with pytest.raises(ValueError, match="NaN"):
        emotorch.HMMClassifier().fit([x * np.nan for x in X], y)


def test_fine_tuning_lowers_the_loss_and_resumes_where_it_stopped(frames, monkeypatch):
    sequences, labels = frames

    def fit(**options):
        return HMMTrainer(mixtures=1, epochs=4, **options).fit(sequences, labels, seed=0, device=CPU)

    def loss(model):
        return sum(
            -float(model(x[None], torch.tensor([len(x)]))[0, y]) for x, y in zip(sequences, labels.y, strict=True)
        )

    unbroken, step, epochs = fit(), finetune.FineTuning.training_step, []
    assert loss(unbroken) < loss(fit(finetune=False))

    def stumble(self, *args):
        epochs.append(self.current_epoch)
        if epochs.count(2) == 1 and self.current_epoch == 2:
            raise MemoryError
        return step(self, *args)

    monkeypatch.setattr(finetune.FineTuning, "training_step", stumble)
    with pytest.raises(MemoryError):
        fit()
    torch.testing.assert_close(fit().state_dict(), unbroken.state_dict())
    assert epochs == sorted(epochs)
    assert not list(cache_folder().glob("checkpoints/*"))


def test_fine_tuning_on_two_processes_with_a_space_in_the_caches_path(frames, tmp_path, monkeypatch):
    monkeypatch.setenv("EMOTORCH_CACHE", str(tmp_path / "my cache 100%"))
    sequences, labels = frames
    model = HMMTrainer(mixtures=1, epochs=2, devices=2).fit(sequences, labels, seed=0, device=CPU)
    right = [
        int(model(x[None], torch.tensor([len(x)])).argmax()) == y for x, y in zip(sequences, labels.y, strict=True)
    ]
    assert np.mean(right) > 0.6
    assert model.speech.logits.shape == (25, 1)
