"""One local Prefect server for all the stages of a run, in place of a temporary one for each."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import httpx

from fewword.errors import InputError
from fewword.workspace.layout import Workspace

API_URL = "PREFECT_API_URL"
STARTING = "FEWWORD_PREFECT_STARTING"  # tells a stage that the server is ours, and worth waiting for
START_SECONDS = 180


def _answers(url: str) -> bool:
    with suppress(httpx.HTTPError):
        httpx.get(f"{url.rstrip('/')}/health", timeout=10)
        return True
    return False


def _wait(url: str, seconds: float, server: subprocess.Popen[bytes] | None = None) -> bool:
    deadline = time.monotonic() + seconds
    while not _answers(url):
        if time.monotonic() > deadline or (server and server.poll() is not None):
            return False
        time.sleep(0.25)
    return True


def require_server() -> None:
    """Before a flow: if a server is named, make sure that it is there."""
    url = os.environ.get(API_URL)
    if url and not _wait(url, START_SECONDS if STARTING in os.environ else 0):
        advice = "See .fewword/prefect.log." if STARTING in os.environ else f"Start it, or unset {API_URL}."
        raise InputError(f"The Prefect server at {url} does not answer. {advice}")


@contextmanager
def shared_server(workspace: Workspace) -> Iterator[None]:
    """Unless a server is named, start one on loopback. It starts while the first stages run."""
    if os.environ.get(API_URL):
        yield
        return
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}/api"
    start = ["server", "start", "--host", "127.0.0.1", "--port", str(port), "--no-ui", "--no-services"]
    os.environ.update({API_URL: url, STARTING: "1"})
    with (workspace.state / "prefect.log").open("wb") as log:
        server = subprocess.Popen([sys.executable, "-m", "prefect", *start], stdout=log, stderr=log)
    try:
        yield
    finally:
        del os.environ[API_URL], os.environ[STARTING]
        _wait(url, START_SECONDS, server)  # stopping it in the middle of creating its database would damage that
        server.terminate()
        try:
            server.wait(30)
        except subprocess.TimeoutExpired:
            server.kill()
