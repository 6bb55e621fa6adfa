"""Whether a server is there, asked before any work: DVC deletes a stage's outputs as it starts the stage."""

import os
import socket
from contextlib import suppress

import httpx

from fewword.errors import InputError
from fewword.workspace.layout import Workspace


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def answers(url: str) -> bool:
    """Any answer but a server's error will do. The real client has the credentials and certificates; this has none."""
    with suppress(httpx.HTTPError, httpx.InvalidURL):
        return httpx.get(f"{url.rstrip('/')}/health", timeout=10, verify=False).status_code < 500
    return False


def require_mlflow(workspace: Workspace) -> None:
    for uri in (workspace.tracking_uri, os.environ.get("MLFLOW_REGISTRY_URI", "")):
        if uri.startswith("http") and not answers(uri):
            raise InputError(
                f"The MLflow server at {uri.rpartition('@')[2]} does not answer. Run again when it is back."
            )
