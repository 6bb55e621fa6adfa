"""Import torch, MLflow and Prefect once for a run, where each stage would spend ten seconds on it.

One process imports them while the first stages run. A stage hands it its streams, and a fork of it does the work.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fewword.workspace.layout import environment
from fewword.workspace.processes import tethered

SOCKET = "FEWWORD_PRELOADED"


@contextmanager
def preloading() -> Iterator[None]:
    """Only on Linux: elsewhere, a fork is not safe after such imports."""
    if sys.platform != "linux":
        yield
        return
    with (
        tempfile.TemporaryDirectory(prefix="fewword-") as private,
        environment(**{SOCKET: f"{private}/socket"}),
        tethered([sys.executable, "-P", "-m", "fewword.cli.preloaded"], stdout=subprocess.DEVNULL),
    ):
        yield


def hand_over(stage: str) -> int | None:
    """The stage's exit code, or None if nothing is preloaded. The fork ends with this process."""
    if (path := os.environ.pop(SOCKET, None)) is None:
        return None
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(path)
            socket.send_fds(connection, [b"."], [0, 1, 2])
            connection.sendall(json.dumps([stage, str(Path.cwd()), dict(os.environ)]).encode() + b"\n")
            if not connection.recv(1):
                return None
        except OSError:
            return None
        code = connection.recv(1)
    if not code:
        print(f"fewword: the stage {stage} was killed, perhaps for lack of memory.", file=sys.stderr)
    return code[0] if code else 137
