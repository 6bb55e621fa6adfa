"""The process that `workspace.preloading` starts: it imports the libraries, then forks once for each stage."""

import atexit
import gc
import json
import os
import signal
import socket
import sys
import threading
from importlib import import_module

from fewword.workspace.preloading import SOCKET

MODULES = (
    *(f"fewword.{package}.{kind}" for package in ("flows", "report") for kind in ("words", "tagger", "sentences")),
    *("fewword.cli.main", "fewword.flows.stage", "fewword.flows.killed", "fewword.workspace.promotion.gate"),
    *("prefect.flow_engine", "prefect.task_engine", "mlflow.pyfunc", "mlflow.store.tracking.sqlalchemy_store"),
    "torch._dynamo",  # the optimisers import it
)


def _fork_for_a_stage(listener: socket.socket) -> socket.socket:
    """Returns in the fork alone."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        connection = listener.accept()[0]
        if os.fork() == 0:
            listener.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            signal.signal(signal.SIGINT, signal.default_int_handler)
            return connection
        connection.close()


def _take_over(connection: socket.socket) -> None:
    for number, stream in enumerate(socket.recv_fds(connection, 1, 3)[1]):
        os.dup2(stream, number)
        os.close(stream)
    sys.stdout = os.fdopen(1, "w", closefd=False)  # the old one took itself for a file that can seek
    with connection.makefile("rb") as request:
        stage, folder, variables = json.loads(request.readline())
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    sys.argv = ["fewword", "stage", stage]
    connection.sendall(b".")

    def end_with_the_caller() -> None:
        connection.recv(1)
        os._exit(1)

    threading.Thread(target=end_with_the_caller, daemon=True).start()


def serve() -> None:
    connection, code = None, 1

    @atexit.register  # the first to be registered runs last, after the libraries have flushed
    def answer() -> None:
        if connection:
            sys.stdout.flush()
            sys.stderr.flush()
            connection.sendall(bytes([code]))
            os._exit(code)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    listener = socket.create_server(os.environ[SOCKET], family=socket.AF_UNIX)
    gc.disable()
    for module in MODULES:
        import_module(module)
    gc.freeze()
    gc.enable()
    _take_over(connection := _fork_for_a_stage(listener))
    try:
        import_module("fewword.cli.main").main()
    except SystemExit as ended:
        code = int(ended.code or 0)


if __name__ == "__main__":
    serve()
