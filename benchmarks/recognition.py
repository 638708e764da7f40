"""Speaker-independent recognition beside openSMILE's features, on the same folds, and the time to train."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks import common, peers
from emotorch.data.corpora.sources import labelled_clips
from emotorch.evaluation.metrics import uar
from emotorch.models.svm.trainer import COSTS, GAMMAS

OURS = (
    "",
    "augment=0",
    "normalize=speaker",
    "features=utterance59",
    "features=multilevel",
    "model=hmm",
    "model=hmm model.finetune=false",
    "features=whisper",
    "features=extended+whisper",
)


def train(corpus: Path, overrides: list[str], folder: Path) -> tuple[str, float]:
    """The UAR with its interval, and the seconds of the whole command with no cached features."""
    start = time.perf_counter()
    command = [
        sys.executable,
        "-m",
        "emotorch",
        "train",
        str(corpus),
        *overrides,
        f"output={folder}",
        "overwrite=true",
        "cache=false",
    ]
    subprocess.run(command, check=True, capture_output=True)
    facts = json.loads((folder / "metrics.json").read_text())
    return "{:.1f} [{:.1f}, {:.1f}]".format(
        *(100 * x for x in (facts["uar"], *facts["uar_interval"]))
    ), time.perf_counter() - start


def _search(job: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]) -> np.ndarray:
    x, y, speakers, held = job
    x = StandardScaler().fit(x[~held]).transform(x)
    grid = {"C": COSTS, "gamma": [gamma / x.shape[1] for gamma in GAMMAS]}
    search = GridSearchCV(SVC(class_weight="balanced"), grid, scoring="balanced_accuracy", cv=GroupKFold(5))
    search.fit(x[~held], y[~held], groups=speakers[~held])
    return search.predict(x[held]) if held.any() else y[held]


def scikit_learn(x: np.ndarray, y: np.ndarray, speakers: np.ndarray) -> tuple[float, float]:
    """UAR and seconds of the same search as `train`'s: each speaker left out, and then a fit on all."""
    folds = [speakers == speaker for speaker in (*np.unique(speakers), None)]
    results, seconds = peers.on_all_cores(_search, [(x, y, speakers, held) for held in folds], warm=False)
    return 100 * uar(np.concatenate([y[held] for held in folds]), np.concatenate(results)), seconds


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("corpora", nargs="*", default=["emodb", "ravdess"])
    parser.add_argument("--skip", nargs="*", default=[], help="overrides of the rows to leave out")
    args = parser.parse_args()
    print(common.machine())
    for name in args.corpora:
        corpus, rows = common.corpus(args.data, name), []
        clips = labelled_clips(corpus)
        y, speakers = (np.array([clip.fields[column] for clip in clips]) for column in ("emotion", "speaker"))
        with tempfile.TemporaryDirectory() as folder:
            for label, peer in (("eGeMAPSv02", peers.egemaps), ("ComParE 2016", peers.compare_2016)):
                tables, extraction = peers.on_all_cores(peer, [Path(clip.path) for clip in clips])
                (table := pd.concat(tables)).to_csv(path := Path(folder, "table.csv"))
                score, search = scikit_learn(table.to_numpy(float), y, speakers)
                rows.append([f"{label}, scikit-learn", f"{score:.1f}", f"{extraction + search:.0f}"])
                rows.append(
                    [f"{label}, `features=table.csv`", train(corpus, [f"features={path}"], Path(folder, "run"))[0], ""]
                )
            for overrides in (row for row in OURS if row not in args.skip):
                score, seconds = train(corpus, overrides.split(), Path(folder, "run"))
                rows.append([f"`{overrides}`" if overrides else "The defaults", score, f"{seconds:.0f}"])
        common.table(name, ["Features and model", "UAR %", "Seconds"], rows)


if __name__ == "__main__":
    main()
