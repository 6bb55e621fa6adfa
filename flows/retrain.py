"""The retraining flow. Stored deployments name it as `fewword.flows.retrain:retrain`."""

import logging
import os
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path
from typing import Any

from prefect import flow, get_client
from prefect.artifacts import create_markdown_artifact
from prefect.runtime import deployment, flow_run
from prefect.states import Cancelled

from fewword.environment import environment
from fewword.errors import InputError, passing_fault
from fewword.flows.run import run_flow
from fewword.formats.atomic_output import read_json
from fewword.kinds import KINDS
from fewword.tasks import retrain as tasks
from fewword.workspace import alarms, dvc, run_page
from fewword.workspace.init import upgrade_workspace
from fewword.workspace.layout import Workspace
from fewword.workspace.lock import Busy, exclusive
from fewword.workspace.mlflow_runs import RETRAINING_RUN
from fewword.workspace.params import load_params, publish_folder
from fewword.workspace.pin_data import wait_until_settled
from fewword.workspace.servers import ready_for_flows, require_mlflow
from fewword.workspace.stage_outputs import snapshot

log = logging.getLogger(__name__)

TRIES = 3  # A run starts again when files arrive in the middle of it.


def _leave_summary(workspace: Workspace, summary: tasks.Summary) -> tasks.Summary:
    """As a page, in MLflow and in Prefect. A scheduled run also prints it, since no command will."""
    summary = run_page.with_news(workspace, summary)
    run_page.write_run_page(workspace, summary)
    page = {"file": str(workspace.run_page), "message": f"The page of this run is {workspace.run_page}."}
    with suppress(InputError):  # MLflow may be the very reason why the run failed.
        page["run"] = run_page.log_run_page(workspace, summary)
    summary["page"] = page
    if deployment.id:
        print(run_page.as_lines(summary), flush=True)
    create_markdown_artifact(run_page.as_markdown(summary), "fewword-retraining", "What this run found and did")
    return summary


def _models_standing(workspace: Workspace) -> tasks.Summary:
    """Those of this run. A run that fails may have reached only some."""
    wanted = filterfalse(load_params(workspace).is_switched_off, KINDS)
    return {kind: read_json(workspace.standing(kind)) for kind in wanted if workspace.standing(kind).exists()}


def _train_on_new_data(workspace: Workspace, allow_removed: bool, refresh: bool, summary: tasks.Summary) -> bool:
    """Pin data/ and run the pipeline. Returns whether data/ stayed still meanwhile."""
    summary |= tasks.pin_data(workspace.root, allow_removed)
    pinned = snapshot([workspace.data])
    try:
        if news := tasks.hold_space(workspace.root, refresh and "drift" not in summary):
            summary |= news
            tasks.pin_data(workspace.root, allow_removed)
            pinned = snapshot([workspace.data])
        summary["data"]["hash"] = dvc.pinned_data(workspace)["md5"]
        run_flow(workspace.root)
    except InputError:
        if pinned == snapshot([workspace.data]):
            raise
        return False
    workspace.open_refresh.unlink(missing_ok=True)
    summary |= _models_standing(workspace)
    return pinned == snapshot([workspace.data])


def _retrain(workspace: Workspace, allow_removed: bool, refresh: bool, summary: tasks.Summary) -> None:
    params = load_params(workspace)
    publish_folder(workspace, params)  # A wrong folder is refused now, before hours of training.
    require_mlflow(workspace)
    upgrade_workspace(workspace)
    for kind in KINDS:
        workspace.standing(kind).unlink(missing_ok=True)
    for _ in range(TRIES):
        if _train_on_new_data(workspace, allow_removed, refresh, summary):
            workspace.open_pin.unlink()
            break
        log.info("data/ changed during the run.")
    else:
        if not summary.keys() & KINDS.keys():
            raise InputError(f"{workspace.data}: changed during each of {TRIES} tries. Run again when it is still.")
        summary["late"] = {"message": "data/ kept changing; the next run takes the rest."}
        wait_until_settled(workspace, params.retrain)
    summary |= tasks.publish(workspace.root)
    summary |= tasks.push(workspace.root)


def _report_failure(workspace: Workspace, summary: tasks.Summary, error: Exception) -> None:
    """The first fault is the one to report, so any in reporting it is let go."""
    message = passing_fault(error) or str(error)
    with suppress(Exception):
        alarms.announce_failure(workspace, message)
    if "data" in summary:
        with suppress(Exception):
            summary |= _models_standing(workspace)
            if "glossary" in summary:  # Searchers may have the new index already.
                summary |= tasks.publish.fn(workspace.root, only="glossary")
    with suppress(Exception):
        _leave_summary(workspace, summary | {"failed": {"message": message}})


@flow(name="fewword-retrain")
def retrain(root: Path, allow_removed: bool = False, refresh_vectors: bool = False) -> Any:
    """Pin new data, rerun what it changes, gate the new models and publish the new words."""
    workspace = Workspace.at(root)
    workspace.activate()
    os.environ.pop("PREFECT__FLOW_RUN_ID", None)  # A worker sets this, but the stages are runs of their own.
    summary = tasks.Summary()
    try:
        with exclusive(workspace), environment(**{RETRAINING_RUN: str(flow_run.id)}), ready_for_flows(workspace):
            with get_client(sync_client=True) as client:
                client.update_flow_run(flow_run.id, tags={*flow_run.tags, workspace.identity})
            try:
                _retrain(workspace, allow_removed, refresh_vectors, summary)
            except Exception as error:
                _report_failure(workspace, summary, error)
                raise
            return _leave_summary(workspace, summary)
    except Busy as busy:
        return Cancelled(name="Skipped", message=str(busy))
