"""What the benchmarks share."""

import argparse
import os
import platform
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path

DATA = Path(os.environ.get("EMOTORCH_DATA", Path(__file__).parents[2] / "shared" / "data"))


def parser(description: str | None) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    result.add_argument("--data", type=Path, default=DATA, help="the folder of corpora (default: $EMOTORCH_DATA)")
    return result


def corpus(data: Path, name: str) -> Path:
    if not (data / name).exists():
        raise SystemExit(
            f"{data / name} is missing: docs/benchmarks.md lists the corpora, and --data says where they are"
        )
    return data / name


def seconds(work: Callable[[], object], *, repeats: int = 3, warm: bool = True) -> float:
    """The median time of some calls, after one that is not timed."""
    import torch

    times = []
    for _ in range(repeats + warm):
        start = time.perf_counter()
        work()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[warm:])


def machine() -> str:
    import torch

    info = Path("/proc/cpuinfo")
    models = (
        [line.partition(": ")[2] for line in info.read_text().splitlines() if "model name" in line]
        if info.exists()
        else []
    )
    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    return f"{(models or [platform.processor()])[0]}, {torch.get_num_threads()} cores, {gpu}, torch {torch.__version__}"


def table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Prints Markdown."""
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
