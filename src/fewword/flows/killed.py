"""Prefect leaves the run of a killed process "Running". The next run in the workspace ends it."""

import os
from datetime import UTC, datetime, timedelta

from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.states import Crashed, State

from fewword.workspace.dvc import RETRAINING
from fewword.workspace.layout import Workspace

ABANDONED = timedelta(days=7)  # for the runs of other workspaces, such as an experiment's copy that is gone
UNENDED = {"type": {"any_": ["RUNNING", "CANCELLING"]}}


def end_killed_flows(workspace: Workspace) -> None:
    """Call with the workspace's lock held: none of its runs but the present retraining can then be alive."""
    crashed: State[None] = Crashed(message="Its process ended without a word. The next run finishes the job.")
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate({"state": UNENDED})):
            ours, old = (
                workspace.identity in run.tags,
                run.start_time and datetime.now(UTC) - run.start_time > ABANDONED,
            )
            abandoned = old and any(tag.startswith("workspace-") for tag in run.tags)
            if (ours or abandoned) and str(run.id) != os.environ.get(RETRAINING):
                unended = TaskRunFilter.model_validate({"state": UNENDED, "flow_run_id": {"any_": [run.id]}})
                for task in client.read_task_runs(task_run_filter=unended):
                    client.set_task_run_state(task.id, crashed, force=True)
                client.set_flow_run_state(run.id, crashed, force=True)
