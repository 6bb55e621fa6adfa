"""The retraining flow. Stored deployments name it as `fewword.flows.retrain:retrain`."""

import logging
import os
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path
from typing import Any

from prefect import flow, get_client
from prefect.artifacts import create_markdown_artifact
from prefect.runtime import flow_run
from prefect.states import Cancelled

from fewword.environment import environment
from fewword.errors import InputError, passing_fault
from fewword.flows.run import run_flow
from fewword.formats.atomic_output import read_json
from fewword.kinds import KINDS
from fewword.tasks import retrain as tasks
from fewword.workspace import dvc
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


def _leave_summary(summary: tasks.Summary) -> None:
    lines = ["# Retraining", ""]
    for name, part in summary.items():
        line = f"- **{name}**: {part['message']}"
        if run := part.get("run"):
            line += f" [MLflow run]({run})" if run.startswith("http") else f" MLflow run: `{run}`"
        lines.append(line)
    create_markdown_artifact("\n".join(lines), key="fewword-retraining", description="What this run found and did")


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
    wanted = filterfalse(load_params(workspace).is_switched_off, KINDS)
    summary |= {kind: read_json(workspace.standing(kind)) for kind in wanted}
    return pinned == snapshot([workspace.data])


def _retrain(workspace: Workspace, allow_removed: bool, refresh: bool, summary: tasks.Summary) -> None:
    params = load_params(workspace)
    publish_folder(workspace, params)  # A wrong folder is refused now, before hours of training.
    require_mlflow(workspace)
    upgrade_workspace(workspace)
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
            _retrain(workspace, allow_removed, refresh_vectors, summary)
    except Busy as busy:
        return Cancelled(name="Skipped", message=str(busy))
    except Exception as error:
        summary["failed"] = {"message": passing_fault(error) or str(error)}
        with suppress(Exception):  # The first fault is the one to report.
            _leave_summary(summary)
        raise
    _leave_summary(summary)
    return summary
