"""How long `fewword serve` takes over one short request, and what checking a model folder adds to loading it."""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np

from benchmarks.speed.measuring import fewword, write_tables
from fewword.formats.atomic_output import read_json, write_json
from fewword.kinds import KINDS
from fewword.registry.predict import example_for
from fewword.storage.digests import MANIFEST, check_digests, record_digests
from fewword.vectors.word_vectors import Vectors
from fewword.workspace.layout import Workspace

REQUESTS = 300
SHAPE = (400_000, 300)


def request_times(kind: str, model: Path) -> dict[str, str]:
    command = fewword("serve", model, "--port", "0")
    seconds = []
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server,
        httpx.Client(trust_env=False) as client,
    ):
        assert server.stdout is not None
        try:
            url = server.stdout.readline().split()[-1]
            for _ in range(REQUESTS):
                started = time.perf_counter()
                client.post(url, json={"inputs": example_for(kind)}).raise_for_status()
                seconds.append(time.perf_counter() - started)
        finally:
            server.terminate()
    median, slow = 1_000 * np.percentile(seconds, [50, 95])
    return {"one short request to": kind, "median": f"{median:.1f} ms", "95th percentile": f"{slow:.1f} ms"}


def checking_time() -> dict[str, str]:
    """The files are in the system's cache, as they are whenever a model is loaded a second time."""
    matrix = np.random.default_rng(0).standard_normal(SHAPE, np.float32)
    seconds = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        Vectors([f"word{row}" for row in range(len(matrix))], matrix).save(folder)
        write_json(folder / MANIFEST, {})
        record_digests(folder)
        for _ in range(5):
            started = time.perf_counter()
            check_digests(folder, read_json(folder / MANIFEST))
            seconds.append(time.perf_counter() - started)
    return {
        "work": "Checking the digests of {:,} × {} vectors".format(*SHAPE),
        "time": f"{statistics.median(seconds):.2f} s",
    }


def run(workspace: Workspace, out: Path) -> None:
    write_tables(out, [request_times(kind, workspace.model(kind)) for kind in KINDS], [checking_time()])
