"""Proxies, health checks, retries, schedules and stale locks, with servers that the tests start on loopback."""

import json
import os
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager
from datetime import date
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import mlflow
import pytest
import torch

from fewword.datasets.fetch import catalogue
from fewword.devices import choose_device
from fewword.errors import InputError
from fewword.tasks import may_pass
from fewword.workspace import dvc
from fewword.workspace.layout import Workspace
from fewword.workspace.lock import exclusive
from fewword.workspace.servers import first_scheduled_run, require_mlflow, require_prefect


@contextmanager
def server(status, body=b"{}", certificate=None):
    """Gives every request this answer. Without a status, it drops the connection."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if status:
                self.send_response(status)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listening:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            listening.socket = context.wrap_socket(listening.socket, server_side=True)
        threading.Thread(target=listening.serve_forever, args=(0.01,)).start()
        try:
            yield f"{'https' if certificate else 'http'}://127.0.0.1:{listening.server_port}"
        finally:
            listening.shutdown()


@pytest.fixture
def workspace(tmp_path, enter):
    enter(tmp_path)
    os.environ.update(MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR="0", MLFLOW_HTTP_REQUEST_BACKOFF_JITTER="0")
    return Workspace(tmp_path)


@pytest.mark.parametrize(("name", "scheme"), [("HTTP_PROXY", "http"), ("ALL_PROXY", "socks5"), ("all_proxy", "socks")])
def test_loopback_bypasses_a_proxy(workspace, name, scheme):
    with server(502) as proxy, server(200) as own:
        os.environ.update({name: proxy.replace("http", scheme), "no_proxy": "", "NO_PROXY": "intranet"})
        workspace.activate()
        assert httpx.get(own).status_code == 200
    assert "intranet" in os.environ["no_proxy"]


@pytest.mark.parametrize(("status", "body"), [(404, b"{}"), (401, b"{}"), (200, b"<html>Sign in</html>")])
def test_only_a_healthy_answer_counts(workspace, status, body):
    with server(status, body) as url:
        os.environ["MLFLOW_TRACKING_URI"] = url
        with pytest.raises(InputError, match=r"MLflow server at .* does not answer"):
            require_mlflow(workspace)
        with pytest.raises(InputError, match=r"Prefect server at .* does not answer"):
            require_prefect(f"{url}/api")


def test_a_certificate_is_verified(workspace, tmp_path):
    pem = str(tmp_path / "server.pem")
    names = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", pem, "-out", f"{pem}.crt", *names],
        check=True,
    )
    with (tmp_path / "server.pem").open("a") as both:
        both.write((tmp_path / "server.pem.crt").read_text())
    with server(200, certificate=pem) as url:
        os.environ["MLFLOW_TRACKING_URI"] = url
        with pytest.raises(InputError, match="CERTIFICATE_VERIFY_FAILED"):
            require_mlflow(workspace)
        os.environ["MLFLOW_TRACKING_SERVER_CERT_PATH"] = f"{pem}.crt"
        require_mlflow(workspace)


@pytest.mark.parametrize(
    ("status", "body", "is_retried"),
    [
        (None, b"", True),
        (429, b"Slow down.", True),
        (429, b'{"message": "Slow down."}', True),
        (503, b"Back soon.", True),
        (400, b'{"error_code": "INVALID_PARAMETER_VALUE"}', False),
        (403, b"Forbidden.", False),
    ],
)
def test_which_of_mlflows_faults_are_retried(workspace, status, body, is_retried):
    os.environ["MLFLOW_HTTP_REQUEST_MAX_RETRIES"] = "0"
    with server(status, body) as url, pytest.raises(mlflow.MlflowException) as raised:
        mlflow.MlflowClient(url).search_experiments()
    assert may_pass(raised.value) == is_retried


def test_a_failed_push_is_retried(workspace, tmp_path):
    (tmp_path / "file").write_text("This is in the way of the remote.")
    for command in ("init --no-scm", "remote add --default broken file/remote", "add file"):
        dvc.call(workspace, *dvc.DVC, *command.split())
    with pytest.raises(InputError, match="push") as raised:
        dvc.push(workspace)
    assert may_pass(raised.value)
    assert not may_pass(InputError("Bad input."))


def test_a_schedule_is_read_as_prefect_reads_it():
    with pytest.raises(InputError, match="no schedule"):
        first_scheduled_run("0 2 LW * *", "UTC")
    first = first_scheduled_run("0 2 */2 * 1", "UTC")  # This is every odd day, and every Monday as well.
    assert first.hour == 2
    assert (first.date() - date.today()).days <= 3


@pytest.mark.parametrize(("command", "is_kept"), [("dvc repro", False), ("python -c input()", True)])
def test_dvcs_lock_is_cleared_unless_its_holder_still_runs(workspace, command, is_kept):
    note = workspace.root / ".dvc/tmp/rwlock"
    note.parent.mkdir(parents=True)
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as process:
        note.write_text(json.dumps({"write": {"outputs/corpus": {"pid": process.pid, "cmd": command}}}))
        with exclusive(workspace):
            assert note.exists() == is_kept
        process.communicate(b"\n")


def test_every_benchmark_has_an_address_but_those_that_were_converted():
    benchmarks = [dataset for dataset in catalogue().values() if dataset.folder == "benchmarks"]
    without = {dataset.name for dataset in benchmarks for file in dataset.files if not file.urls}
    for_search = {"scifact", "cranfield", "cacm", "npl", "cosqa", "covid-en", "xquad-de", "jsquad"}
    assert without == for_search | {"abbreviations", "acter", "lexnorm", "intents"}


def test_a_mac_computes_on_its_processor(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert choose_device().type == "cpu"
