import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.svm import SVC

from emotorch.models.base import Grouping
from emotorch.models.folds import Labels, inner_folds
from emotorch.models.selection.information import information_gain, significance_factor, summed_fisher_criterion
from emotorch.models.selection.methods import InfoGain, Sequential
from emotorch.models.selection.sequential import rank

WEKA = Path("/usr/share/java/weka.jar")


def planted(count, strengths, seed=0):
    rng = np.random.default_rng(seed)
    y = np.sort(rng.integers(3, size=count))
    means = np.stack([rng.permutation([-1, 0, 1]) for _ in strengths], 1) * strengths
    return rng.normal(size=(count, len(strengths))) + means[y], Labels(
        y, rng.integers(10, size=count), np.arange(count), 3
    )


def plain_loop(x, y, units, folds, forward):
    def recall(chosen):
        own, svm = x[:, np.concatenate([units[unit] for unit in chosen])], SVC(gamma="auto", class_weight="balanced")
        return round(balanced_accuracy_score(y, cross_val_predict(svm, own, y, cv=PredefinedSplit(folds))), 9)

    left, order = list(range(len(units))), []
    while len(left) > 1:
        order.append(max(left, key=lambda unit: recall([*order, unit] if forward else [u for u in left if u != unit])))
        left.remove(order[-1])
    return order + left if forward else left + order[::-1]


@pytest.mark.parametrize("forward", [True, False])
def test_the_ranking_is_that_of_a_plain_loop_over_libsvm(forward):
    x, labels = planted(240, [0.2, 0, 1.0, 0.5, 0, 0, 0.7, 0.1])
    units, folds = np.split(np.arange(8), [2, 3, 5, 6]), inner_folds(labels, seed=0, partitions=3)
    ranking = rank(torch.tensor(x), labels, units, folds, forward=forward)
    assert ranking.orders.tolist() == [plain_loop(x, labels.y, units, own, forward) for own in folds]


@pytest.mark.parametrize(
    "selection",
    [Sequential("forward", "features", 2, keep=3), Sequential("backward", "features", 2, keep=3), InfoGain(3)],
)
def test_planted_features_are_found_among_noise(selection):
    x, labels = planted(400, np.isin(np.arange(14), [2, 7, 11]) * 0.8, seed=3)
    assert selection.choose(
        torch.tensor(x).float(), labels, Grouping.of(np.zeros(14)), seed=0, device="cpu"
    ).tolist() == [2, 7, 11]


def test_shares_are_taken_from_each_level():
    groups = np.array(["frame_pitch", "frame_power", "frame_power", "word_pitch", "word_pitch"])
    groups = Grouping.of(groups)._replace(levels=np.array(["frame"] * 3 + ["word"] * 2))
    assert InfoGain(3, {"frame": 1, "word": 2}).best(np.array([3, 5, 4, 1, 2]), groups).tolist() == [1, 3, 4]
    with pytest.raises(ValueError, match="levels are frame, word"):
        InfoGain(3, {"syllable": 1}).best(np.arange(5), groups)


@pytest.mark.skipif(not (WEKA.exists() and shutil.which("java")), reason="needs Debian's weka")
def test_information_gain_matches_weka(tmp_path):
    x, labels = planted(500, np.linspace(0, 2.5, 40))
    x = np.c_[x, x.round(), np.abs(x).round(1), np.ones(500)].round(6)
    header = ["@relation r", *(f"@attribute f{n} numeric" for n in range(x.shape[1])), "@attribute y {0,1,2}", "@data"]
    (tmp_path / "x.arff").write_text(
        "\n".join(header + [",".join(map(str, [*row, y])) for row, y in zip(x, labels.y, strict=True)])
    )
    command = ["java", "-cp", WEKA, "weka.attributeSelection.InfoGainAttributeEval", "-i", tmp_path / "x.arff"]
    found = re.findall(
        r"^ *([\d.]+) +\d+ f(\d+)$",
        subprocess.run(command, capture_output=True, text=True, check=True).stdout,
        re.MULTILINE,
    )
    expected = [float(gain) for gain, _ in sorted(found, key=lambda pair: int(pair[1]))]
    np.testing.assert_allclose(information_gain(torch.tensor(x), torch.tensor(labels.y), 3), expected, atol=1e-4)


def test_the_papers_measures_on_small_cases():
    x, y = torch.tensor([[0.0, 1], [2, 1], [5, 1], [9, 1]]), torch.tensor([0, 0, 1, 1])
    assert information_gain(x, y, 2).tolist() == pytest.approx([1, 0])
    assert summed_fisher_criterion(x, y) == pytest.approx(6 / 3)
    assert significance_factor(np.array([4, 3, 2, 1]), np.array([True, False, False, False]), 2) == 2
