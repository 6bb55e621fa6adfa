"""The time and the private memory of a whole command."""

import os
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

from benchmarks.common import markdown

THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS")
CORES = os.cpu_count() or 1
Command = Sequence[str | Path]


class Cost(NamedTuple):
    seconds: float
    private_bytes: int  # at the peak; mapped files do not count
    printed: str


def fewword(*arguments: str | Path) -> Command:
    return [sys.executable, "-m", "fewword", *arguments]


def job(name: str, *arguments: str | Path) -> Command:
    return [sys.executable, Path(__file__).with_name("jobs.py"), name, *arguments]


def measure(command: Command, threads: int = CORES, folder: Path | None = None) -> Cost:
    variables = os.environ | dict.fromkeys(THREADS, str(threads))
    with tempfile.TemporaryFile("w+") as printed:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(command, cwd=folder, env=variables, stdout=printed, stderr=printed)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                memory = process.memory_info()
                peak = max(peak, memory.rss - getattr(memory, "shared", 0))
            time.sleep(0.02)
        seconds = time.perf_counter() - started
        printed.seek(0)
        if process.returncode:
            raise RuntimeError(f"{command} failed: {printed.read()}")
        return Cost(seconds, peak, printed.read())


def race(commands: Sequence[Command], rounds: int, threads: int = CORES) -> list[float]:
    """The median seconds of each command. They take turns, so that a slow spell of the machine meets them all."""
    times = [[measure(command, threads).seconds for command in commands] for _ in range(rounds)]
    return [median(each) for each in zip(*times, strict=True)]


def versus(work: str, ours: float, peer: str, theirs: float) -> dict[str, str]:
    times = {"fewword": f"{ours:.1f} s", "peer": peer, "its time": f"{theirs:.1f} s"}
    return {"work": work, **times, "ratio": f"{theirs / ours:.1f}"}


def write_tables(out: Path, *tables: Sequence[Mapping[str, str]]) -> None:
    (out / "tables.md").write_text("\n\n".join(map(markdown, tables)) + "\n", "utf-8")
