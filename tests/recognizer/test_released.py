"""What users stored with a released version opens in this one."""

import json

import numpy as np
import pandas as pd
import pytest

import emotorch
from benchmarks.common import DATA
from emotorch.features.settings import VERSION
from tests.helpers import metrics_of, outside, read_csv

RUNS = ("extended", "paper", "hmm", "multilevel")
MOST_ANSWERS_LOST = 4  # of 107, to a front end that measures better


@pytest.fixture(scope="module")
def released():
    outside("emodb")
    if not (folder := DATA.parent / "released" / "0.1.0").exists():
        pytest.skip(f"needs the runs that version 0.1.0 made, which are not in {folder}")
    return folder


@pytest.mark.parametrize("name", RUNS)
def test_a_released_model_answers_as_it_did(name, released, tmp_path, cli):
    assert cli("predict", released / name, released / "unheard.csv", "-o", tmp_path / "now.csv")[0] == 0
    then, now = read_csv(released / name / "unheard.csv"), read_csv(tmp_path / "now.csv")
    truth = read_csv(released / "unheard.csv").emotion
    assert (now.columns.tolist(), now.file.tolist()) == (then.columns.tolist(), then.file.tolist())
    assert (now.predicted == truth).sum() >= (then.predicted == truth).sum() - MOST_ANSWERS_LOST
    if json.loads((released / name / "model" / "model.json").read_text())["front_end_version"] == VERSION:
        assert now.predicted.tolist() == then.predicted.tolist()
        # Another processor rounds differently, which may tip a frame's voicing in a clip or two.
        assert np.quantile(np.abs(now.iloc[:, 2:] - then.iloc[:, 2:]).max(axis=1), 0.95) < 1e-3


def test_compare_reads_the_released_runs(released, tmp_path, cli):
    assert cli("compare", *(released / name for name in RUNS), "-o", tmp_path / "all.csv")[0] == 0
    assert read_csv(tmp_path / "all.csv").uar.tolist() == pytest.approx([metrics_of(released / n)["uar"] for n in RUNS])


@pytest.mark.parametrize("name", RUNS)
def test_the_released_settings_are_still_settings(name, released, cli):
    import yaml

    stored = yaml.safe_load((released / name / "config.yaml").read_text())
    kind = metrics_of(released / name)["model"]
    current = yaml.safe_load(cli("train", "--cfg", f"model={kind}")[1])
    for group in ("frontend", "model", "protocol"):
        assert set(stored[group]) <= set(current[group])
    assert set(stored) <= set(current)


def test_a_released_table_serves_as_features_and_keeps_its_columns(released, tmp_path, cli):
    table, manifest = released / "utterance59.parquet", released / "unheard.csv"
    assert cli("train", manifest, f"features={table}", f"output={tmp_path}")[0] == 0
    assert (metrics_of(tmp_path)["columns"], metrics_of(tmp_path)["clips"]) == (59, 107)
    then, now = pd.read_parquet(table), emotorch.extract(manifest, "utterance59")
    assert now.columns.tolist() == then.columns.tolist()
    assert now.select_dtypes("number").corrwith(then.select_dtypes("number")).median() > 0.95
