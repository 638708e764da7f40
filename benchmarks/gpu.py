"""Checks every CUDA path against the CPU, and prints the GPU rows. It needs no corpus: the speech is synthetic."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch

import emotorch
from benchmarks import classifiers, common, inputs, peers, reference, speed
from emotorch.data.synthetic import EMOTIONS, sentence


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--device", default="cuda", help="`cpu` rehearses the script at a small size")
    device = parser.parse_args().device
    if device != "cpu" and not torch.cuda.is_available():
        raise SystemExit("There is no CUDA device, so nothing was checked or measured.")
    subprocess.run([sys.executable, "-m", "pytest", "-q", "-k", "cuda"], cwd=Path(__file__).parents[1], check=True)
    scale, rng = 1 if device == "cpu" else 100, np.random.default_rng(0)
    clips = [sentence(rng, prosody, pitch_hz=hz)[0] for prosody in EMOTIONS.values() for hz in range(100, 240, 10)]
    talk = np.concatenate(clips).astype(np.float32)

    print(common.machine())
    common.table(
        "Resident tensors",
        ["Module", "Seconds of audio a second", "With backward, over forward"],
        speed.resident(talk, device, 30 * scale),
    )
    common.table("By stage", ["Stage", "Microseconds a frame"], speed.stages(talk, device, 30 * scale))
    with peers.threadpool_limits(1):
        numpy_rate = 3 / common.seconds(lambda: reference.utterance59(talk[:48000].astype(float)), repeats=21)
    with tempfile.TemporaryDirectory() as name:
        lengths = rng.uniform(1.5, 6.5, 200 * scale)
        inputs.write_clips(Path(name, "audio"), talk, lengths)
        from_files = lengths.sum() / common.seconds(lambda: emotorch.extract(name, "utterance59", device=device))
    rankings, selection = classifiers.our_selection(device)
    rows = [
        ["The numpy reference on one core", f"{numpy_rate:,.0f} s of audio a second"],
        ["`utterance59` from WAV files", f"{from_files:,.0f} s of audio a second"],
        [
            "One EM iteration, 5 states and 16 mixtures",
            f"{classifiers.our_em(300 * scale, device):,.0f} frames a second",
        ],
        ["Selection of the first paper's size", f"{selection:.1f} s"],
        ["The same by scikit-learn on all cores", f"{classifiers.sklearn_selection(rankings, 30)[0]:,.0f} s"],
    ]
    common.table("Whole jobs", ["Work", "Measured"], rows)


if __name__ == "__main__":
    main()
