"""On the PYTHONPATH of a run: `kill -9` at an exact point, the Nth time that it writes to a path of some pattern."""

import os
import re
import signal
import sys

pattern, left = re.compile(os.environ["KILL_AT"]), int(os.environ["KILL_AFTER"])


def watch(event, arguments):
    global left
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if (writes and pattern.search(str(arguments[0]))) or (event == "os.rename" and pattern.search(str(arguments[1]))):
        left -= 1
        if not left:
            os.kill(0 if os.environ["KILL_WHOM"] == "all" else os.getpid(), signal.SIGKILL)


sys.addaudithook(watch)
