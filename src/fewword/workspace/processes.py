"""Run a command that cannot outlive its caller, even one that is killed outright.

This file is the go-between. Its standard input is a pipe from the caller, which closes when the caller ends.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psutil

GRACE_SECONDS = 5


@contextmanager
def tethered(command: Sequence[str], **options: Any) -> Iterator[subprocess.Popen[Any]]:
    """At the end of the block, the command and all that it started are stopped."""
    with subprocess.Popen([sys.executable, "-P", __file__, *command], stdin=subprocess.PIPE, **options) as process:
        try:
            yield process
        finally:
            assert process.stdin is not None
            process.stdin.close()
            process.wait()


def _watch(command: Sequence[str]) -> int:
    over, family = threading.Event(), set[psutil.Process]()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: over.set())
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL)

    def end_after(wait: Callable[[], object]) -> None:
        wait()
        over.set()

    for wait in (lambda: os.read(0, 1), child.wait):
        threading.Thread(target=end_after, args=[wait], daemon=True).start()
    ending = False
    while not ending:
        ending = over.wait(1)  # the family is noted as it grows: the children of a killed command are no longer ours
        family = {each for each in family if each.is_running()} | set(psutil.Process().children(recursive=True))
    code = -signal.SIGTERM if child.returncode is None else child.returncode
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        for member in family:
            with suppress(psutil.NoSuchProcess):
                stop(member)
        family = set(psutil.wait_procs([each for each in family if _alive(each)], GRACE_SECONDS)[1])
    return 128 - code if code < 0 else code


def _alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


if __name__ == "__main__":
    sys.exit(_watch(sys.argv[1:]))
