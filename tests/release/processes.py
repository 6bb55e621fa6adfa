"""Runs programs in a workspace as its user would, and keeps a server alive for the length of a block."""

import os
import socket
import subprocess
import sysconfig
import time
from contextlib import contextmanager

import httpx

VARIABLES = {
    "DO_NOT_TRACK": "1",
    "DVC_NO_ANALYTICS": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "GIT_AUTHOR_NAME": "test",
    "GIT_AUTHOR_EMAIL": "test@localhost",
    "GIT_COMMITTER_NAME": "test",
    "GIT_COMMITTER_EMAIL": "test@localhost",
}
PATIENCE_SECONDS = 300


def _environment(variables):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    return os.environ | VARIABLES | {"PATH": path} | variables


def run(folder, *command, **variables):
    """The finished process of a command that must succeed."""
    done = subprocess.run(command, cwd=folder, env=_environment(variables), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@contextmanager
def running(folder, *command, pipes=None, **variables):
    environment = _environment(variables)
    with subprocess.Popen(command, cwd=folder, env=environment, stdin=pipes, stdout=pipes, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def wait_for(condition, process):
    """The first true value of `condition`, which `process` is to bring about."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        if found := condition():
            return found
        assert process.poll() is None, f"{process.args} ended early"
        assert time.monotonic() < deadline, f"waited in vain for {process.args}"
        time.sleep(0.25)


def answers(url):
    try:
        return httpx.get(url).is_success
    except httpx.TransportError:
        return False


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def prefect_server(workspace):
    """Serves the workspace's own Prefect database on loopback. Yields the variables that lead a program to it."""
    port = free_port()
    url = f"http://127.0.0.1:{port}/api"
    variables = {"PREFECT_API_URL": url, "PREFECT_HOME": str(workspace / ".fewword/prefect")}
    command = ["prefect", "server", "start", "--host=127.0.0.1", f"--port={port}", "--no-ui", "--no-services"]
    with running(workspace, *command, **variables) as server:
        wait_for(lambda: answers(f"{url}/health"), server)
        yield variables


def deployments(variables):
    """What the Prefect server has stored."""
    return httpx.post(f"{variables['PREFECT_API_URL']}/deployments/filter", timeout=PATIENCE_SECONDS).json()
