"""The intervals' coverage, by simulation."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binomtest

from emotorch.evaluation import intervals
from emotorch.evaluation import metrics as scoring

TRIALS = 1000
# Speakers, each one's clips of each class, each class's mean log odds of a hit, and the speakers' deviation from it.
CASES = {
    "eight speakers alike": (8, [2] * 7, [1.0] * 7, 0),
    "five speakers alike": (5, [5] * 3, [0.5] * 3, 0),
    "speakers that differ": (8, [20] * 3, [0.7] * 3, 0.7),
    "many speakers": (40, [3] * 4, [0, 1, 2, 0.5], 0.5),
    "nearly all right": (6, [3] * 4, [3.9] * 4, 0),
    "one rare, hard class": (10, [1, 15, 15], [0, 3, 3], 0.2),
    "two speakers alike": (2, [6] * 4, [2.2] * 4, 0),
}


def simulated(case, rng, handicap=0.0):
    """Hits, their classes and speakers, and the UAR that the same model would have on all speakers."""
    speakers, clips, odds, spread = CASES[case]
    y, speaker = np.tile(np.repeat(np.arange(len(clips)), clips), speakers), np.repeat(np.arange(speakers), sum(clips))
    odds, (nodes, weights) = np.array(odds) - handicap, np.polynomial.hermite_e.hermegauss(20)
    truth = np.average(expit(odds[:, None] + spread * nodes).mean(0), weights=weights)
    return rng.random(len(y)) < expit(odds[y] + rng.normal(0, spread, speakers)[speaker]), y, speaker, truth


@pytest.mark.parametrize("case", CASES)
def test_uar_is_covered_by_an_interval_that_is_not_needlessly_wide(case):
    rng, covered, widths, scores = np.random.default_rng(0), [], [], []
    for _ in range(TRIALS):
        hits, y, speaker, truth = simulated(case, rng)
        low, high = intervals.share_interval(hits, y, speaker)
        covered.append(low <= truth <= high), widths.append(high - low)
        scores.append(np.mean([hits[y == k].mean() for k in set(y)]))
    assert np.mean(covered) > 0.93  # 0.95 less three standard errors of the simulation
    assert np.mean(widths) < 1.5 * 2 * 1.96 * np.std(scores)


@pytest.mark.parametrize("case", CASES)
def test_a_difference_is_covered(case):
    rng, covered = np.random.default_rng(0), []
    for _ in range(TRIALS):
        (hits, y, speaker, truth), (other, _, _, other_truth) = simulated(case, rng), simulated(case, rng, 0.5)
        low, high = intervals.difference_interval(hits, other, y, speaker)
        covered.append(low <= truth - other_truth <= high)
    assert np.mean(covered) > 0.93


@pytest.mark.parametrize("right", [10, 14])
def test_speakers_who_happen_to_score_alike_still_get_wilsons_interval(right):
    truth, speaker = np.tile(["a", "b"], 56), np.repeat(np.arange(8), 14).astype(str)
    predicted = np.where(np.arange(112) % 14 < right, truth, np.roll(truth, 1))
    facts, wilson = scoring.metrics(scoring.Tested(truth, predicted, speaker), ["a", "b"]), binomtest(8 * right, 112)
    assert facts["uar_interval"] == pytest.approx(wilson.proportion_ci(method="wilson"), abs=1e-4)
    assert facts["accuracy_interval"] == pytest.approx(facts["uar_interval"])
