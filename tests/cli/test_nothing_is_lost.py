"""Outputs replace only what emotorch wrote, and no two runs share one."""

import shutil
import threading
from datetime import datetime

import pandas as pd
import pytest

from emotorch.cli import jobs, main, multirun
from emotorch.pipeline import job, parts
from tests.helpers import SVM59, metrics_of, read_csv, speech, write

QUICK = (*SVM59, "protocol.folds=2")
SWEEP = ("-m", *QUICK, "model.C=1,2")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def put(path, content="mine"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    return path


def test_a_corpus_in_the_folder_model_survives_training_twice(manifest, tmp_path, cli):
    shutil.copytree(manifest.parent, tmp_path / "model")
    read_csv(manifest).assign(file=lambda table: "model/" + table.file).to_csv(tmp_path / "m.csv", index=False)
    before = contents(tmp_path)
    for _ in range(2):
        assert cli("train", tmp_path / "m.csv", *QUICK, f"output={tmp_path}", "overwrite=true")[0] == 0
    assert before.items() <= contents(tmp_path).items()
    assert cli("predict", tmp_path, manifest)[0] == 0


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *((("train",), name) for name in ("config.yaml", "report.html", "metrics.json", "predictions.csv", "model")),
        *((("train",), name) for name in ("model/model.json", "model/weights.safetensors", "report.html/a.wav")),
        *((("select",), name) for name in ("features.csv", "rankings.csv")),
        *((("train", *SWEEP), name) for name in ("sweep.csv", "multirun.yaml", "0/job.json")),
    ],
)
def test_someone_elses_file_of_a_results_name_is_never_replaced(command, name, manifest, tmp_path, cli):
    put(tmp_path / name)
    status, _, messages = cli(command[0], manifest, *command[1:], f"output={tmp_path}", "overwrite=true")
    assert (status, "did not write" in messages, contents(tmp_path)) == (1, True, {tmp_path / name: b"mine"})


@pytest.mark.parametrize("command", [("select", *SVM59, "selection=info_gain"), ("select", *SVM59), ("train", *SWEEP)])
def test_our_own_results_are_replaced_when_asked(command, manifest, tmp_path, cli):
    statuses = [cli(*command, manifest, f"output={tmp_path}", f"overwrite={flag}")[0] for flag in (False, False, True)]
    assert statuses == [0, 1, 0]


@pytest.mark.parametrize("foreign", ["part-00000.parquet", ".git/HEAD"])
@pytest.mark.parametrize("large", [False, True])
def test_a_folder_of_parts_is_replaced_only_if_it_is_all_ours(foreign, large, manifest, tmp_path, cli, monkeypatch):
    command = "extract", manifest, "--features=utterance59", "-o", (output := tmp_path / "t.parquet")
    assert cli(*command, "--shard=0/1")[0] == 0
    monkeypatch.setattr(parts, "LARGE_BYTES", 0 if large else parts.LARGE_BYTES)
    pd.DataFrame({"theirs": [1]}).to_parquet(put(output / foreign))
    before = contents(tmp_path)
    assert (cli(*command)[0], cli("predict", "emodb", manifest, "-o", output)[0]) == (1, 1)
    assert contents(tmp_path) == before

    shutil.move(output / foreign.partition("/")[0], tmp_path / "away")
    assert (cli(*command)[0], output.is_dir(), len(pd.read_parquet(output))) == (0, large, 50)


def test_a_timeline_goes_beside_an_unrelated_picture(tmp_path, cli):
    picture, clip = put(tmp_path / "call.png"), write(tmp_path / "call.wav", speech())
    for _ in range(2):
        status, _, messages = cli("predict", "emodb", clip, "--timeline", "-o", tmp_path / "call.csv")
        assert (status, "call-2.png" in messages, picture.read_text()) == (0, True, "mine")
    assert cli("predict", "emodb", clip, "--timeline", "--plot", picture)[0] == 0
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_a_sweep_neither_deletes_nor_reads_other_jobs(manifest, tmp_path, cli):
    other = put(tmp_path / "cluster" / "job.json", '{"job": "mine"}')
    assert cli("train", manifest, *SWEEP, f"output={tmp_path}")[0] == 0
    assert cli("train", manifest, "-m", *QUICK, "model.C=3", f"output={tmp_path}", "overwrite=true")[0] == 0
    assert (other.read_text(), read_csv(tmp_path / "sweep.csv")["model.C"].tolist()) == ('{"job": "mine"}', [3])


def during(first, second, monkeypatch):
    """The exit statuses of two commands, of which the second runs while the first is at work."""
    compute, statuses = job.Job._compute, []

    def interrupted(*args):
        monkeypatch.setattr(job.Job, "_compute", compute)
        thread = threading.Thread(target=lambda: statuses.append(main.main(list(map(str, second)))))
        thread.start(), thread.join()
        return compute(*args)

    monkeypatch.setattr(job.Job, "_compute", interrupted)
    return [main.main(list(map(str, first))), *statuses]


@pytest.mark.parametrize(
    "command",
    [
        ("train", *QUICK, "cache=false", "workers=1", "overwrite=true", "output=out"),
        ("extract", "--workers=1", "-o", "out.csv"),
        ("extract", "--workers=1", "--shard=0/2", "-o", "out.parquet"),
        ("predict", "emodb", "--workers=1", "-o", "out.csv"),
    ],
    ids=lambda command: " ".join(command[:3]),
)
def test_a_second_run_on_one_output_is_refused(command, manifest, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert during((*command, manifest), (*command, manifest), monkeypatch) == [0, 1]
    assert "another run is writing out" in capsys.readouterr().err
    assert not list(tmp_path.rglob(".*"))


def test_runs_that_start_in_one_second_get_a_folder_each(manifest, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(jobs, "datetime", type("Stopped", (), {"now": lambda: datetime(2030, 1, 1)}))
    command = "train", manifest, *QUICK, "cache=false", "workers=1"
    assert during((*command, "seed=1"), (*command, "seed=2"), monkeypatch) == [0, 0]
    assert main.main(["train", "no such corpus"]) == 1
    assert [metrics_of(run)["seed"] for run in sorted((tmp_path / "outputs").iterdir())] == [1, 2]


@pytest.mark.parametrize("change", ["a label", "a recording"])
def test_a_sweep_does_not_go_on_with_another_corpus(change, manifest, tmp_path, cli):
    corpus, output = shutil.copytree(manifest.parent, tmp_path / "corpus") / "manifest.csv", tmp_path / "sweep"
    assert cli("train", corpus, "-m", *QUICK, "model.C=1", f"output={output}")[0] == 0
    (output / "sweep.csv").unlink(), (output / "sweep.html").unlink()  # as if it had been stopped after one job
    if change == "a label":
        corpus.write_text(corpus.read_text().replace(",sad,", ",bored,", 1))
    else:
        write(corpus.with_name("voice1_sad_1.wav"), speech())
    before = contents(output)
    status, _, messages = cli("train", corpus, *SWEEP, f"output={output}")
    assert (status, "corpus has changed" in messages, contents(output)) == (1, True, before)


def test_a_corpus_that_changes_under_a_running_sweep_fails_the_later_jobs(manifest, tmp_path, cli, monkeypatch):
    corpus, train = shutil.copytree(manifest.parent, tmp_path / "corpus") / "manifest.csv", multirun.train

    def edit_then_train(config, *args, **options):
        if config.model.C == 2:
            corpus.write_text(corpus.read_text().replace(",sad,", ",bored,", 1))
        return train(config, *args, **options)

    monkeypatch.setattr(multirun, "train", edit_then_train)
    assert cli("train", corpus, *SWEEP, f"output={tmp_path / 'sweep'}")[0] == 1
    assert read_csv(tmp_path / "sweep" / "sweep.csv").error.tolist() == ["", "the corpus changed while the sweep ran"]


@pytest.mark.parametrize(
    ("other", "difference"),
    [(["--pitch-ceiling=400"], "settings"), (["--features=frame15"], "features"), (["extra.wav"], "clips")],
)
def test_shards_of_different_jobs_do_not_join(other, difference, manifest, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "extra.wav", speech())
    command = "extract", manifest, "--features=utterance59", "-o", "t.parquet"
    assert cli(*command, "--shard=0/2")[0] == 0
    status, _, messages = cli(*command, "--shard=1/2", *other)
    assert (status, f"in its {difference}" in messages, len(pd.read_parquet("t.parquet"))) == (1, True, 25)


def test_shards_that_run_at_once_are_checked_when_they_finish(manifest, tmp_path, monkeypatch):
    command = "extract", manifest, "--features=utterance59", "--workers=1", "-o", tmp_path / "t.parquet"
    assert during((*command, "--shard=0/2"), (*command, "--shard=1/2", "--smoothing=5"), monkeypatch) == [1, 0]
