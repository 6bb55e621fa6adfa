"""The Prefect and MLflow servers: checking that they answer, starting a local Prefect, and ending its killed runs.

Prefect reads its server's address when it is imported. So nothing here imports it before the address is known.
"""

import asyncio
import logging
import multiprocessing
import os
import shutil
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo, available_timezones

import httpx

from fewword.environment import environment
from fewword.errors import InputError, PassingFault, causes
from fewword.workspace.layout import Workspace
from fewword.workspace.lock import is_locked_by_this_process
from fewword.workspace.processes import child_process

ABANDONED = timedelta(days=7)  # After this long, other workspaces' unfinished runs are marked as crashed too.
UNENDED = {"type": {"any_": ["RUNNING", "CANCELLING"]}}

API_URL = "PREFECT_API_URL"
STARTING = "FEWWORD_PREFECT_STARTING"  # tells a stage that the server is ours, and worth waiting for
START_SECONDS = 180
LEAST_ROOM = 1_000_000  # bytes; on a full disk the server hangs or fails without naming the cause


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _unwell(tool: str, url: str, error: Exception, advice: str) -> PassingFault:
    said = [" ".join(str(cause).split()) for cause in causes(error)]
    first_cause = next(filter(None, reversed(said)), type(error).__name__)
    place = url.rpartition("@")[2]
    return PassingFault(f"The {tool} server at {place} does not answer as it should ({first_cause[:200]}). {advice}")


def require_mlflow(workspace: Workspace) -> None:
    """Ask before any work, because DVC deletes a stage's outputs as it starts the stage."""
    tracking = workspace.tracking_uri
    registry = os.environ.get("MLFLOW_REGISTRY_URI", "")
    for uri in (uri for uri in {tracking, registry} if uri.startswith("http")):
        import mlflow

        try:
            with environment(MLFLOW_HTTP_REQUEST_MAX_RETRIES="2", MLFLOW_HTTP_REQUEST_TIMEOUT="20"):
                client = mlflow.MlflowClient(uri, uri)
                search = client.search_experiments if uri == tracking else client.search_registered_models
                search(max_results=1)
        except (mlflow.MlflowException, OSError) as error:
            raise _unwell("MLflow", uri, error, "Run again when the server is back.") from None


def require_prefect(url: str) -> None:
    from prefect import get_client
    from prefect.settings import PREFECT_API_URL, temporary_settings

    try:
        with temporary_settings({PREFECT_API_URL: url}), get_client(sync_client=True) as client:
            client.read_flow_runs(limit=1)
    except Exception as error:  # The client passes on the errors of httpx, of ssl and of json as they are.
        raise _unwell("Prefect", url, error, "Start it, or unset PREFECT_API_URL.") from None


def end_killed_flows(workspace: Workspace) -> None:
    """Prefect leaves a killed process's run "Running". Call with the workspace's lock held, when no other is alive."""
    from prefect import get_client
    from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
    from prefect.runtime import flow_run
    from prefect.states import Crashed, State

    crashed: State[None] = Crashed(message="Its process ended without a word. The next run finishes the job.")
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate({"state": UNENDED})):
            is_old = run.start_time and datetime.now(UTC) - run.start_time > ABANDONED
            is_abandoned = is_old and any(tag.startswith("workspace-") for tag in run.tags)
            if (workspace.identity in run.tags or is_abandoned) and str(run.id) != flow_run.id:
                unended = TaskRunFilter.model_validate({"state": UNENDED, "flow_run_id": {"any_": [run.id]}})
                for task in client.read_task_runs(task_run_filter=unended):
                    client.set_task_run_state(task.id, crashed, force=True)
                client.set_flow_run_state(run.id, crashed, force=True)


def _is_up(url: str) -> bool:
    try:
        return httpx.get(f"{url}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False


def _wait(url: str, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not _is_up(url):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.25)
    return True


def _unfinished(workspace: Workspace) -> Path:
    """Exists while the server makes its database. One that was killed in the middle of that is of no use."""
    return workspace.state / "prefect" / "unfinished"


@contextmanager
def shared_server(workspace: Workspace, scheduling: bool = False) -> Iterator[str]:
    """Unless a server is named, start one on loopback. It starts while the first stages run."""
    if url := os.environ.get(API_URL):
        if STARTING not in os.environ:
            require_prefect(url)
        yield url
        return
    if shutil.disk_usage(workspace.root).free < LEAST_ROOM:
        raise InputError(f"{workspace.root}: the disk is full. Make room and run again; nothing is lost.")
    marker = _unfinished(workspace)
    if marker.exists() or not marker.with_name("prefect.db").exists():
        marker.parent.mkdir(exist_ok=True)
        marker.touch()
        for part in marker.parent.glob("prefect.db*"):
            part.unlink()
    port = free_port()
    url = f"http://127.0.0.1:{port}/api"
    start = [sys.executable, "-m", "fewword.serving.guard", str(port), *(["--services"] if scheduling else [])]
    settings = {"PREFECT_SERVER_UI_ENABLED": str(scheduling), "PREFECT_SERVER_UI_API_URL": "/api"}
    with (
        environment(**{API_URL: url, STARTING: "1"}),
        (workspace.state / "prefect.log").open("ab") as log,
        child_process(start, env=os.environ | settings, stdout=log, stderr=log),
    ):
        yield url


@contextmanager
def ready_for_flows(workspace: Workspace) -> Iterator[None]:
    """Inside `shared_server`: wait for it, end dead runs, and mark the flows that follow as this workspace's."""
    from prefect import tags

    if STARTING in os.environ:
        if not _wait(os.environ[API_URL], START_SECONDS):
            raise InputError(f"The local Prefect server did not start. See {workspace.state / 'prefect.log'}.")
        _unfinished(workspace).unlink(missing_ok=True)
    for logger in ("prefect.flow_runs", "prefect.task_runs"):  # an error reaches the user anyway, and only once
        logging.getLogger(logger).addFilter(lambda record: record.levelno < logging.ERROR)
    if is_locked_by_this_process(workspace):
        end_killed_flows(workspace)
    with tags(workspace.identity):
        yield


def _ask_prefect(cron: str, timezone: str, home: str) -> float | None:
    os.environ["PREFECT_HOME"] = home
    from prefect.server.schemas.schedules import CronSchedule

    try:
        (first,) = asyncio.run(CronSchedule(cron=cron, timezone=timezone).get_dates(n=1))
    except ValueError:
        return None
    return first.timestamp()


def first_scheduled_run(cron: str, timezone: str) -> datetime:
    """Prefect fixes its server's address as it is imported, and that is not yet known. So another process asks it."""
    if timezone not in available_timezones():
        raise InputError(f"--timezone: no zone is called {timezone!r}. Give a name such as Europe/Berlin.")
    with tempfile.TemporaryDirectory() as home, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as other:
        moment = other.submit(_ask_prefect, cron, timezone, home).result()
    if moment is None:
        raise InputError(f'--cron: {cron!r} is no schedule that Prefect can run. Every night at 2 is "0 2 * * *".')
    return datetime.fromtimestamp(moment, ZoneInfo(timezone))


@contextmanager
def prefect_session(workspace: Workspace) -> Iterator[None]:
    """Flows and tasks can be imported and run inside this."""
    with shared_server(workspace), ready_for_flows(workspace):
        yield
