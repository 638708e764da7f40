import os

import pytest
import torch

from emotorch.cli.main import main
from emotorch.data.synthetic import write_corpus
from tests.helpers import edited


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["EMOTORCH_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.pop("EMOTORCH_TRACEBACK", None)
    if "PYTEST_XDIST_WORKER" in os.environ:  # the other test processes have the other cores
        torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def manifest(tmp_path_factory):
    """Five synthetic speakers, with two takes of each of five emotions."""
    return write_corpus(tmp_path_factory.mktemp("corpus"), speakers=5, takes=2, seed=1)


@pytest.fixture(scope="session")
def trained(manifest, tmp_path_factory):
    """A function from overrides to the folder of a finished run, each of which is trained once."""
    runs = {}

    def train(*overrides):
        if overrides not in runs:
            runs[overrides] = tmp_path_factory.mktemp("run")
            assert main(["train", str(manifest), f"output={runs[overrides]}", *overrides]) == 0
        return runs[overrides]

    return train


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, and returns its status, output and messages."""

    def run(*arguments):
        capsys.readouterr()
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def train(manifest, tmp_path, cli):
    """Trains on an edited manifest, and returns the run's folder; or the messages, if it is to fail."""

    def run(change, *overrides, fails=False):
        folder = tmp_path / f"run{len(list(tmp_path.glob('run*')))}"
        status, _, messages = cli("train", edited(manifest, tmp_path / "m.csv", change), f"output={folder}", *overrides)
        assert (status, folder.exists()) == (fails, not fails), messages
        return messages if fails else folder

    return run
