"""Git and DVC, called as a user would call them."""

import json
import os
import subprocess
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fewword.errors import InputError, passing_fault
from fewword.formats.output import atomic_write
from fewword.workspace.layout import NO_TELEMETRY, Workspace
from fewword.workspace.params import read_yaml
from fewword.workspace.processes import tethered

DVC = (sys.executable, "-m", "dvc")
RETRAINING = "FEWWORD_RETRAINING_RUN"  # the id of the Prefect run that the stages belong to


def attempt(workspace: Workspace, *command: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command, cwd=workspace.root, env=os.environ | NO_TELEMETRY, capture_output=True, text=True
        )
    except FileNotFoundError:
        raise InputError(f"{command[0]} is not installed, and a workspace needs it.") from None


def _failure(said: str) -> InputError:
    return InputError(passing_fault(OSError(said)) or said)


def call(workspace: Workspace, *command: str) -> str:
    done = attempt(workspace, *command)
    if done.returncode:
        raise _failure(f"{workspace.root}: `{' '.join(command)}` failed: {' '.join(done.stderr.split())}")
    return done.stdout


def _is_whole(path: Path) -> bool:
    try:
        return path.read_bytes().endswith(b"\n") and isinstance(read_yaml(path), dict)
    except (InputError, FileNotFoundError):
        return False


def _pins_and_copies(workspace: Workspace) -> list[tuple[Path, Path]]:
    return [(workspace.root / name, workspace.scratch / f"{name}.copy") for name in ("data.dvc", "dvc.lock")]


def mend_pins(workspace: Workspace) -> None:
    """DVC rewrites these files in place, so a full disk or a kill can cut them off. Their copies outlast that."""
    for pin, copy in _pins_and_copies(workspace):
        if copy.exists() and pin.exists() and not _is_whole(pin):
            copy.replace(pin) if copy.stat().st_size else pin.unlink()
        copy.unlink(missing_ok=True)


@contextmanager
def _guarding_pins(workspace: Workspace) -> Iterator[None]:
    mend_pins(workspace)
    for pin, copy in _pins_and_copies(workspace):
        with atomic_write(copy) as draft:
            draft.write_bytes(pin.read_bytes() if pin.exists() else b"")
    try:
        yield
    finally:
        mend_pins(workspace)


def pin_data(workspace: Workspace) -> None:
    """Record what is now in data/ in data.dvc."""
    with _guarding_pins(workspace):
        call(workspace, *DVC, "add", "data")


def pinned_data(workspace: Workspace) -> dict[str, Any]:
    pin = workspace.root / "data.dvc"
    if pin.exists() and not _is_whole(pin):
        raise InputError(f"{pin}: damaged. Restore it from Git, or delete it to pin data/ as it is.")
    return read_yaml(pin)["outs"][0] if pin.exists() else {}


def reproduce(workspace: Workspace, *stages: str) -> int:
    """`dvc repro`, with its talk on standard error. Returns its exit code."""
    with (
        _guarding_pins(workspace),
        tethered([*DVC, "repro", *stages], cwd=workspace.root, stdout=sys.stderr) as process,
    ):
        return process.wait()


def bring_up_to_date(workspace: Workspace, *stages: str) -> None:
    """`dvc repro` with nobody watching: a failure is raised with its cause."""
    errors = deque[str](maxlen=2)
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "errors": "replace"}
    with _guarding_pins(workspace), tethered([*DVC, "repro", *stages], cwd=workspace.root, **streams) as process:
        for line in process.stdout or ():
            print(line, end="", file=sys.stderr)
            errors += (
                [line.strip().removeprefix("fewword: ").removeprefix("ERROR: ")]
                if line.startswith(("fewword: ", "ERROR"))
                else []
            )
        if code := process.wait():
            raise _failure(" DVC: ".join(errors) or f"{workspace.root}: `dvc repro` ended with the code {code}.")


def push(workspace: Workspace) -> bool:
    """To the default DVC remote, if there is one."""
    if not attempt(workspace, *DVC, "config", "core.remote").stdout.strip():
        return False
    call(workspace, *DVC, "push")
    return True


def provenance(workspace: Workspace, kind: str) -> dict[str, str]:
    """The Git commit and the hash of the raw data, as tags for MLflow."""
    commit = attempt(workspace, "git", "rev-parse", "--verify", "--quiet", "HEAD").stdout.strip() or "none"
    return {
        "mlflow.source.git.commit": commit,
        "data_hash": pinned_data(workspace).get("md5", "none"),
        **({"prefect_flow_run": os.environ[RETRAINING]} if RETRAINING in os.environ else {}),
        "sample": str(workspace.is_sample(kind)).lower(),
    }


def out_of_date(workspace: Workspace, *stages: str, upstream: bool = False) -> list[str]:
    return list(json.loads(call(workspace, *DVC, "status", "--json", *["--with-deps"] * upstream, *stages)))
