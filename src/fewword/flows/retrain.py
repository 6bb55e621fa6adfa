"""The retraining flow, and serving it on a schedule."""

import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from prefect import flow, get_client
from prefect.artifacts import create_markdown_artifact
from prefect.deployments.runner import EntrypointType
from prefect.runtime import flow_run
from prefect.schedules import Cron
from prefect.states import Cancelled

from fewword.errors import InputError, passing_fault
from fewword.flows.killed import end_killed_flows
from fewword.flows.ray import train_together
from fewword.tasks import retrain as tasks
from fewword.workspace.dvc import RETRAINING, pinned_data
from fewword.workspace.layout import Workspace, environment
from fewword.workspace.lock import Busy, exclusive
from fewword.workspace.params import load_params, models_in, publish_folder
from fewword.workspace.preloading import preloading
from fewword.workspace.retraining import arrivals
from fewword.workspace.services import require_mlflow

log = logging.getLogger(__name__)

TRIES = 3  # when files arrive in the middle of a run


def _leave_summary(summary: tasks.Parts) -> None:
    lines = ["# Retraining", ""]
    for name, part in summary.items():
        run = part.get("run", "")
        link = f" [MLflow run]({run})" if run.startswith("http") else f" MLflow run: `{run}`" * bool(run)
        lines.append(f"- **{name}**: {part['message']}{link}")
    create_markdown_artifact("\n".join(lines), key="fewword-retraining", description="What this run found and did")


def _retrain(workspace: Workspace, allow_removed: bool, refresh: bool, summary: tasks.Parts) -> None:
    root, params = workspace.root, load_params(workspace)
    publish_folder(workspace, params)
    require_mlflow(workspace)
    for tries_left in reversed(range(TRIES)):
        summary |= tasks.pin_data(root, allow_removed)
        pinned = arrivals.snapshot([workspace.data])
        try:
            if held := tasks.hold_space(root, refresh and "drift" not in summary):
                summary |= held
                tasks.pin_data(root, allow_removed)
                pinned = arrivals.snapshot([workspace.data])
            summary["data"]["hash"] = pinned_data(workspace)["md5"]
            if params.compute.engine == "ray":
                train_together(workspace, params, models_in(workspace))
            summary |= tasks.rerun_stages(root)
        except InputError:
            if not tries_left or pinned == arrivals.snapshot([workspace.data]):
                raise
        else:
            if pinned == arrivals.snapshot([workspace.data]):
                break
        log.info("data/ changed during the run.")
    else:
        summary["late"] = {"message": "data/ kept changing; the next run takes the rest."}
        arrivals.wait_until_settled(workspace, params.retrain)
    if "late" not in summary:
        workspace.open_pin.unlink()
    summary |= tasks.publish(root)
    summary |= tasks.push(root)


@flow(name="fewword-retrain")
def retrain(root: Path, allow_removed: bool = False, refresh_vectors: bool = False) -> Any:
    """Pin new data, rerun what it changes, gate the new models and publish the new words."""
    workspace, summary, run = Workspace.at(root), tasks.Parts(), str(flow_run.id)
    workspace.activate()
    os.environ.pop("PREFECT__FLOW_RUN_ID", None)  # set by a worker; the stages are runs of their own
    try:
        with exclusive(workspace), environment(**{RETRAINING: run}), preloading():
            with get_client(sync_client=True) as client:
                client.update_flow_run(flow_run.id, tags={*flow_run.tags, workspace.identity})
            end_killed_flows(workspace)
            _retrain(workspace, allow_removed, refresh_vectors, summary)
    except Busy as busy:
        return Cancelled(name="Skipped", message=str(busy))
    except Exception as error:
        summary["failed"] = {"message": passing_fault(error) or str(error)}
        with suppress(Exception):  # the first fault is the one to report
            _leave_summary(summary)
        raise
    _leave_summary(summary)
    return summary


def serve(workspace: Workspace, cron: str, timezone: str, allow_removed: bool) -> None:
    retrain.serve(
        name=workspace.identity,
        description=f"Retrains {workspace.root}",
        schedule=Cron(cron, timezone=timezone),
        parameters={"root": str(workspace.root), "allow_removed": allow_removed},
        tags=[workspace.identity],
        entrypoint_type=EntrypointType.MODULE_PATH,
        print_starting_message=False,
    )
