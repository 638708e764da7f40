"""Time and peak memory of whole commands as their input grows tenfold. Linux only; it needs about 4 GB of disk."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import common, inputs


def _memory(process: int) -> int:
    """Bytes of a process and its descendants, with shared pages counted once."""
    try:
        own = next(
            line for line in Path(f"/proc/{process}/smaps_rollup").read_text().splitlines() if line.startswith("Pss:")
        )
        children = " ".join(path.read_text() for path in Path(f"/proc/{process}/task").glob("*/children"))
    except (OSError, StopIteration):
        return 0
    return 1024 * int(own.split()[1]) + sum(_memory(int(child)) for child in children.split())


def measure(*arguments: object) -> list[str]:
    start, peak = time.perf_counter(), 0
    process = subprocess.Popen(
        [sys.executable, "-m", "emotorch", *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while process.poll() is None:
        peak = max(peak, _memory(process.pid))
        time.sleep(0.1)
    if process.returncode:
        raise SystemExit(f"emotorch {arguments} failed")
    return [f"{time.perf_counter() - start:.0f}", f"{peak / 2**30:.2f}"]


def main() -> None:
    data, rows = common.parser(__doc__).parse_args().data, []
    talk = inputs.speech(data)
    for hours in (1, 10):
        with tempfile.TemporaryDirectory() as name:
            (path,) = inputs.write_clips(Path(name, "audio"), talk, [3600 * hours])
            rows.append(
                [
                    f"`contours` of one {hours}-hour file",
                    *measure("extract", path, "--features=contours", "-o", f"{name}/out.parquet"),
                ]
            )
    # Labels follow the source clips, in whose order the speech lies.
    sources = sorted(common.corpus(data, "emodb").rglob("*.wav"))
    ends = np.cumsum([(path.stat().st_size - 44) // 2 for path in sources])
    for count in (500, 5000, 50000):
        with tempfile.TemporaryDirectory() as name:
            paths = inputs.write_clips(Path(name, "audio"), talk, [1.0] * count)
            owners = [sources[np.searchsorted(ends, (16000 * n + 8000) % ends[-1])].stem for n in range(count)]
            lines = [
                f"{path},{owner[5]},{owner[:2]},{'test' if owner[:2] == '08' else 'train'}"
                for path, owner in zip(paths, owners, strict=True)
            ]
            (manifest := Path(name, "clips.csv")).write_text("\n".join(["file,emotion,speaker,split", *lines]))
            rows.append(
                [
                    f"`extended` of {count:,} one-second files",
                    *measure("extract", manifest, "-o", f"{name}/out.parquet"),
                ]
            )
            settings = "features=utterance59", "protocol=holdout", "cache=false", f"output={name}/run"
            rows.append(["`train` on them: `utterance59`, holdout", *measure("train", manifest, *settings)])
    common.table(f"Whole commands ({common.machine()})", ["Work", "Seconds", "GiB, all processes"], rows)


if __name__ == "__main__":
    main()
