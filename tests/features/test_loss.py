import pytest
import torch

from emotorch import ProsodyLoss
from emotorch import functional as F
from tests.helpers import ragged, speech, vowel


def test_it_is_zero_for_the_target_and_measures_log_pitch():
    loss = ProsodyLoss(sample_rate=16000)
    assert loss(vowel(150)[None], vowel(150)[None]) == 0
    assert float(loss.terms(vowel(165)[None], vowel(150)[None])["pitch"]) == pytest.approx(0.0953, abs=0.003)
    assert ProsodyLoss(sample_rate=16000, energy_weight=0)(2 * vowel(150)[None], vowel(150)[None]) < 1e-3


@pytest.mark.parametrize("scale", [0, 1e-7, 1])
def test_crops_and_silence_under_autocast(scale):
    generated = (scale * torch.randn(2, 1, 8192)).bfloat16().requires_grad_()
    with torch.autocast("cpu", torch.bfloat16):
        loss = ProsodyLoss(sample_rate=22050)(
            generated, torch.stack([speech()[3000:11192], torch.zeros(8192)])[:, None]
        )
    loss.backward()
    assert loss.dtype == torch.float32
    assert loss.isfinite()
    assert generated.grad.abs().max() < 1000


def test_padding_does_not_count():
    loss, (a, lengths), (b, _) = ProsodyLoss(sample_rate=16000), ragged([vowel(150)]), ragged([vowel(170)])
    torch.testing.assert_close(loss(a, b, lengths), loss(vowel(150)[None], vowel(170)[None]), atol=1e-4, rtol=1e-4)


def test_a_sound_is_optimised_toward_a_target():
    time, harmonics = torch.arange(8192) / 22050, torch.arange(1, 9)[:, None]

    def sound(log_hz, log_gain):
        return (log_gain.exp() * torch.sin(2 * torch.pi * log_hz.exp() * harmonics * time) / harmonics).sum(0)[None]

    target, loss = sound(*torch.tensor([220, 0.2]).log()), ProsodyLoss(sample_rate=22050)
    parameters = torch.tensor([170, 0.05]).log().requires_grad_()
    optimiser = torch.optim.Adam([parameters], 0.04)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 120)
    for _ in range(120):
        optimiser.zero_grad()
        loss(sound(*parameters), target).backward()
        optimiser.step()
        schedule.step()
    assert parameters.exp().tolist() == pytest.approx([220, 0.2], rel=0.03)
    assert float(F.pitch(sound(*parameters.detach()), sample_rate=22050).hz.median()) == pytest.approx(220, rel=0.03)
