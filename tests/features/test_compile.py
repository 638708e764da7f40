"""The modules under `torch.compile`. The backend traces both passes as Inductor's does, and then builds no C++."""

import shutil

import pytest
import torch

import emotorch
from emotorch import functional as F
from emotorch.functional.context import nearby_max
from emotorch.kernels.products import product
from tests.helpers import PLAIN_HMM, ragged, speech

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def assert_same_when_compiled(module, *others):
    x, lengths = ragged([speech(2)[:12000], speech(3)[:9000]])
    results = []
    for function in (torch.compile(module, fullgraph=True, dynamic=False, backend="aot_eager"), module):
        values = function(x.requires_grad_(), *others, lengths)
        weights = torch.randn(values.shape, generator=torch.Generator().manual_seed(0))
        results.append((values, torch.autograd.grad((weights * values).sum(), x)[0]))
    (values, gradient), (expected, expected_gradient) = results
    torch.testing.assert_close(values, expected, atol=1e-4, rtol=1e-4)
    assert (gradient - expected_gradient).norm() < 1e-3 * expected_gradient.norm()


def test_an_extractor_on_another_rate_and_grid():
    assert_same_when_compiled(emotorch.Extractor("contours", sample_rate=22050, hop_length=256, preset="paper"))


def test_the_loss():
    assert_same_when_compiled(emotorch.ProsodyLoss(sample_rate=16000), ragged([speech(4)[:12000], speech(5)[:9000]])[0])


@pytest.mark.parametrize("kind", ["svm", "hmm"])
def test_a_loaded_model(kind, trained):
    assert_same_when_compiled(emotorch.load("emodb" if kind == "svm" else trained(*PLAIN_HMM)))


def test_multilevel_with_its_segments():
    times = torch.tensor([[[0.1, 0.4], [0.5, 0.7]]])
    segments = emotorch.Segments(times, torch.tensor([[0, 1]]), torch.tensor([[1, 4]]), torch.tensor([[True, False]]))
    extractor, x = emotorch.Extractor("multilevel"), speech()[None, :12000]
    compiled = torch.compile(extractor, fullgraph=True, dynamic=False, backend="eager")
    torch.testing.assert_close(compiled(x, None, segments), extractor(x, None, segments), atol=1e-3, rtol=1e-3)


@pytest.mark.skipif(not shutil.which("g++"), reason="Inductor needs a C++ compiler")
def test_inductor_builds_a_level_that_ends_within_a_second():
    def relative(x):
        return (x - nearby_max(x, x > -1)).exp()

    x = torch.randn(2, 208)
    torch.testing.assert_close(torch.compile(relative, fullgraph=True)(x), relative(x))


def test_a_product_in_a_graph_ignores_autocast_and_has_its_gradient():
    a, b = torch.randn(2, 5, 7, requires_grad=True), torch.randn(7, 3, requires_grad=True)
    with torch.autocast("cpu", torch.bfloat16):
        ours = torch.compile(product, fullgraph=True, backend="aot_eager")(a, b)
    assert torch.equal(ours, a @ b)
    assert torch.autograd.gradcheck(torch.ops.emotorch.product, (a.double(), b.double()))


def test_a_failed_export_leaves_nothing_behind():
    class Failing(torch.nn.Module):
        def forward(self, x):
            F.resample(x, sample_rate=12340, target_rate=16000)  # a rate whose filter is not cached yet
            raise NotImplementedError

    with pytest.raises(NotImplementedError):
        torch.export.export(Failing(), (torch.randn(1, 5000),))
    assert type(F.resample(torch.randn(1, 5000), sample_rate=12340, target_rate=16000)) is torch.Tensor
