"""One run at a time in a workspace. The system frees the lock of a process that is killed."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil
from filelock import FileLock, Timeout

from fewword.environment import environment
from fewword.errors import InputError
from fewword.formats.atomic_output import REPLACED, finish_replacing
from fewword.workspace.layout import Workspace

HELD = "FEWWORD_LOCKED"  # This tells the stages that the run which started them has the lock.
_taken_here: set[Workspace] = set()


class Busy(InputError):
    """Another run has the workspace."""


def is_locked_by_this_process(workspace: Workspace) -> bool:
    return workspace in _taken_here


def _still_runs(pid: int, command: str, locked_at: float) -> bool:
    """Guards against PID reuse: a process that started later, or has other arguments, is not the holder."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        has_same_arguments = " ".join(process.cmdline()).endswith(command.partition(" ")[2])
        return pid != os.getpid() and has_same_arguments and process.create_time() < locked_at + 2
    return False


def _clear_dvc_lock(workspace: Workspace) -> None:
    """Remove DVC's rwlock if it is stale. DVC itself trusts it for as long as any process has the holder's PID."""
    note = workspace.root / ".dvc/tmp/rwlock"
    with suppress(FileNotFoundError, ValueError):  # A note that was cut off has no holders.
        locks = json.loads(note.read_text())
        readers = [holder for holders in locks.get("read", {}).values() for holder in holders]
        holders = [*readers, *locks.get("write", {}).values()]
        if any(_still_runs(int(each["pid"]), each["cmd"], note.stat().st_mtime) for each in holders):
            return
    note.unlink(missing_ok=True)


def _tidy_after_killed_runs(workspace: Workspace) -> None:
    _clear_dvc_lock(workspace)
    for name in ("outputs", "data", "data/vectors", "data/text", "data/domain", "data/benchmarks", "champions"):
        for old in (workspace.root / name).glob(f".*{REPLACED}"):
            finish_replacing(old.with_name(old.name.removeprefix(".").removesuffix(REPLACED)))
    for name in ("outputs", "data", "data/vectors"):
        for draft in (workspace.root / name).glob(".*.partial"):
            shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def exclusive(workspace: Workspace) -> Iterator[None]:
    if os.environ.get(HELD) == str(workspace.root):
        yield
        return
    workspace.scratch.mkdir(exist_ok=True)
    lock = FileLock(workspace.scratch / "run.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise Busy(f"{workspace.root}: another run is using this workspace. Wait for it to end.") from None
    _taken_here.add(workspace)
    try:
        _tidy_after_killed_runs(workspace)
        with environment(**{HELD: str(workspace.root)}):
            yield
    finally:
        _taken_here.remove(workspace)
        lock.release()
