"""Run a command that cannot outlive its caller, even one that is killed outright.

This file also runs as the supervisor. Its standard input is a pipe from the caller, which closes when the caller ends.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psutil

GRACE_SECONDS = 5


@contextmanager
def child_process(command: Sequence[str], **options: Any) -> Iterator[subprocess.Popen[Any]]:
    """At the end of the block, the command and all that it started are stopped."""
    with subprocess.Popen([sys.executable, "-P", __file__, *command], stdin=subprocess.PIPE, **options) as process:
        try:
            yield process
        finally:
            assert process.stdin is not None
            process.stdin.close()
            process.wait()


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _watch(command: Sequence[str]) -> int:
    """Run the command until it ends, or the caller does. Returns its exit code, as a shell would give it."""
    ended = threading.Event()
    signal.signal(signal.SIGINT, lambda *_: ended.set())
    signal.signal(signal.SIGTERM, lambda *_: ended.set())
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL)

    def wait_for_caller() -> None:
        os.read(0, 1)
        ended.set()

    def wait_for_child() -> None:
        child.wait()
        ended.set()

    threading.Thread(target=wait_for_caller, daemon=True).start()
    threading.Thread(target=wait_for_child, daemon=True).start()
    family: set[psutil.Process] = set()
    is_over = False
    while not is_over:  # Track descendants as they appear, because those of a killed command are reparented.
        is_over = ended.wait(1)
        family = set(filter(_is_alive, family)) | set(psutil.Process().children(recursive=True))
    code = -signal.SIGTERM if child.returncode is None else child.returncode
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        for member in family:
            with suppress(psutil.NoSuchProcess):
                stop(member)
        psutil.wait_procs(list(filter(_is_alive, family)), GRACE_SECONDS)
    return 128 - code if code < 0 else code


if __name__ == "__main__":
    sys.exit(_watch(sys.argv[1:]))
