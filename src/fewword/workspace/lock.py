"""One run at a time in a workspace. The system frees the lock of a process that is killed."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from fewword.errors import InputError
from fewword.workspace.layout import Workspace, environment

HELD = "FEWWORD_LOCKED"  # This tells the stages that the run which started them has the lock.
_taken_here: set[Workspace] = set()


class Busy(InputError):
    """Another run has the workspace."""


def is_locked_by_this_process(workspace: Workspace) -> bool:
    return workspace in _taken_here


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
        for pattern in ("outputs/.*.partial", "data/.*.partial", "data/vectors/.*.partial"):
            for draft in workspace.root.glob(pattern):  # A run that was killed left it.
                shutil.rmtree(draft, ignore_errors=True)
        with environment(**{HELD: str(workspace.root)}):
            yield
    finally:
        _taken_here.remove(workspace)
        lock.release()
