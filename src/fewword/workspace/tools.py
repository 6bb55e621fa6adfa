"""Git and DVC, called as a user would call them."""

import os
import subprocess
import sys

from fewword.errors import InputError
from fewword.workspace.layout import NO_TELEMETRY, Workspace
from fewword.workspace.params import read_yaml

DVC = (sys.executable, "-m", "dvc")


def attempt(workspace: Workspace, *command: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command, cwd=workspace.root, env=os.environ | NO_TELEMETRY, capture_output=True, text=True
        )
    except FileNotFoundError:
        raise InputError(f"{command[0]} is not installed, and a workspace needs it.") from None


def call(workspace: Workspace, *command: str) -> None:
    done = attempt(workspace, *command)
    if done.returncode:
        raise InputError(f"{workspace.root}: `{' '.join(command)}` failed: {' '.join(done.stderr.split())}")


def pin_data(workspace: Workspace) -> None:
    """Record what is now in data/ in data.dvc."""
    call(workspace, *DVC, "add", "data")


def reproduce(workspace: Workspace, *stages: str) -> int:
    """`dvc repro`, with its talk on standard error. Returns its exit code."""
    return subprocess.run([*DVC, "repro", *stages], cwd=workspace.root, stdout=sys.stderr).returncode


def provenance(workspace: Workspace, kind: str) -> dict[str, str]:
    """The Git commit and the hash of the raw data, as tags for MLflow."""
    commit = attempt(workspace, "git", "rev-parse", "--verify", "--quiet", "HEAD").stdout.strip() or "none"
    pinned = workspace.root / "data.dvc"
    return {
        "mlflow.source.git.commit": commit,
        "data_hash": read_yaml(pinned)["outs"][0].get("md5", "none") if pinned.exists() else "none",
        "sample": str(workspace.is_sample(kind)).lower(),
    }
