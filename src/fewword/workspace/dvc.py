"""Everything that fewword asks of DVC, and the Git commands that go with it."""

import io
import json
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fewword.errors import InputError, PassingFault, passing_fault
from fewword.formats.atomic_output import atomic_write, write_json
from fewword.workspace.layout import NO_TELEMETRY, Workspace
from fewword.workspace.params import read_yaml
from fewword.workspace.processes import child_process

log = logging.getLogger(__name__)

DVC = (sys.executable, "-m", "dvc")
PINS = ("data.dvc", "dvc.lock")


def _failure(message: str) -> InputError:
    return InputError(passing_fault(OSError(message)) or message)


def call(workspace: Workspace, *command: str, may_fail: bool = False) -> str:
    """What a command prints when it is run in the workspace."""
    variables = os.environ | NO_TELEMETRY
    try:
        done = subprocess.run(command, cwd=workspace.root, env=variables, capture_output=True, text=True)
    except FileNotFoundError:
        raise InputError(f"{command[0]} is not installed, and a workspace needs it.") from None
    if done.returncode and not may_fail:
        raise _failure(f"{workspace.root}: `{' '.join(command)}` failed: {' '.join(done.stderr.split())}")
    return done.stdout


def _is_complete(pin: Path) -> bool:
    try:
        return pin.read_bytes().endswith(b"\n") and isinstance(read_yaml(pin), dict)
    except InputError:
        return False


def mend_pins(workspace: Workspace) -> None:
    """Restore data.dvc and dvc.lock from backups if a full disk or a kill truncated them. DVC writes in place."""
    for name in PINS:
        pin = workspace.root / name
        copy = workspace.scratch / f"{name}.copy"
        if copy.exists() and pin.exists() and not _is_complete(pin):
            if copy.stat().st_size:
                copy.replace(pin)
            else:
                pin.unlink()  # An empty copy means that there was no such file before.
        copy.unlink(missing_ok=True)


@contextmanager
def _guarding_pins(workspace: Workspace) -> Iterator[None]:
    mend_pins(workspace)
    for name in PINS:
        pin = workspace.root / name
        with atomic_write(workspace.scratch / f"{name}.copy") as draft:
            draft.write_bytes(pin.read_bytes() if pin.exists() else b"")
    try:
        yield
    except BaseException:
        mend_pins(workspace)
        raise
    for name in PINS:
        (workspace.scratch / f"{name}.copy").unlink(missing_ok=True)


@contextmanager
def _repository(workspace: Workspace) -> Iterator[Any]:
    """DVC in this process, for the questions that are asked too often to start a command for each."""
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    logging.getLogger("dvc").setLevel(logging.WARNING)  # Its other messages would go to standard output.
    try:
        with Repo(str(workspace.root)) as repository:
            yield repository
    except DvcException as error:
        raise _failure(f"{workspace.root}: DVC: {error}") from error


def pin_data(workspace: Workspace) -> None:
    """Record what is now in data/ in data.dvc."""
    with _guarding_pins(workspace):
        call(workspace, *DVC, "add", "data")


def pinned_data(workspace: Workspace) -> dict[str, Any]:
    """The hash, the size and the number of files that data.dvc holds."""
    pin = workspace.root / "data.dvc"
    if not pin.exists():
        return {}
    if not _is_complete(pin):
        raise InputError(f"{pin}: damaged. Restore it from Git, or delete it to pin data/ as it is.")
    return read_yaml(pin)["outs"][0]


def pinned_files(workspace: Workspace) -> list[dict[str, Any]]:
    """The `path`, `md5` and `size` of each file in data.dvc. A clone that has not pulled may know of none."""
    listing = ("list", ".", "data", "--recursive", "--dvc-only", "--show-hash", "--json")
    files = json.loads(call(workspace, *DVC, *listing, may_fail=True) or "[]")
    with _repository(workspace) as repository:
        for file in files:  # DVC records no sizes, but its cache has the files as they were pinned.
            cached = Path(repository.cache.local.oid_to_path(file["md5"]))
            file["size"] = cached.stat().st_size if cached.exists() else None
    return files


def reproduce(workspace: Workspace, *stages: str) -> None:
    """Run `dvc repro`, with its output on standard error. A failure is raised with its cause."""
    errors = []
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with _guarding_pins(workspace), child_process([*DVC, "repro", *stages], cwd=workspace.root, **streams) as process:
        assert process.stdout is not None
        for line in io.TextIOWrapper(process.stdout, errors="replace", newline=""):
            print(line, end="", file=sys.stderr, flush=True)
            if line.startswith(("fewword: ", "ERROR: ")):
                errors.append(line.partition(": ")[2].strip())
        if code := process.wait():
            raise _failure(" DVC: ".join(errors[-2:]) or f"{workspace.root}: `dvc repro` ended with the code {code}.")


def _must_run(workspace: Workspace, name: str) -> bool:
    """False if the stage is up to date or in the run cache, or has a custom command, which DVC then runs here."""
    from dvc.stage.cache import RunCacheNotFoundError

    with _repository(workspace) as repository, repository.lock:
        stage = repository.stage.get_target(f"{workspace.root / 'dvc.yaml'}:{name}")
        if not stage.changed():
            log.info("Stage '%s' didn't change, skipping", name)
            return False
        if stage.cmd == f"fewword stage {name}":
            try:
                repository.stage_cache.restore(stage)
            except RunCacheNotFoundError:
                log.info("Running stage '%s':", name)
                return True
    reproduce(workspace, "--single-item", name)
    return False


def run_if_changed(workspace: Workspace, name: str, work: Callable[[], None]) -> None:
    """Do a stage's work in this process if DVC finds it out of date, and record its outputs in dvc.lock."""
    if _must_run(workspace, name):
        work()
        with _guarding_pins(workspace), _repository(workspace) as repository:
            repository.commit(f"{workspace.root / 'dvc.yaml'}:{name}", force=True)


def push(workspace: Workspace) -> bool:
    """Push to the default DVC remote. Returns whether there is one."""
    if not call(workspace, *DVC, "config", "core.remote", may_fail=True).strip():
        return False
    try:
        call(workspace, *DVC, "push")
    except InputError as error:
        raise PassingFault(str(error)) from None
    return True


def pin_folder(workspace: Workspace, folder: Path) -> None:
    """Record a folder in a .dvc file beside it."""
    with _repository(workspace) as repository:
        repository.add(str(folder))


def free_cache(workspace: Workspace, data_hashes: set[str], dry_run: bool) -> str:
    """Delete from DVC's cache what neither the workspace nor its Git history uses, except these states of data/."""
    cache = Path(call(workspace, *DVC, "cache", "dir").strip())
    if not cache.resolve().is_relative_to(workspace.root / ".dvc"):
        return f"DVC's cache: left alone, since other projects may share {cache}."
    if dry_run:
        return "DVC's cache: would delete what no commit and no remaining version uses."
    files = [path for path in cache.rglob("*") if path.is_file()]
    sizes = {path: path.stat().st_size for path in files}
    with tempfile.TemporaryDirectory(dir=workspace.root, prefix="kept-data-") as pins:
        for number, data_hash in enumerate(data_hashes):
            pin = {"outs": [{"md5": data_hash, "hash": "md5", "path": f"data-{number}"}]}
            write_json(Path(pins, f"data-{number}.dvc"), pin)
        call(workspace, *DVC, "gc", "--workspace", "--all-commits", "--all-experiments", "--force")
    freed = sum(size for path, size in sizes.items() if not path.exists())
    return f"DVC's cache: freed {freed / 1e6:,.1f} MB."


def out_of_date(workspace: Workspace, *stages: str) -> list[str]:
    """Those of the stages, and of the stages that they depend on, which DVC would run."""
    return list(json.loads(call(workspace, *DVC, "status", "--json", "--with-deps", *stages)))
