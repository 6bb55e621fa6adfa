"""Prefect leaves the run of a killed process "Running". The next run in the workspace ends it."""

from datetime import UTC, datetime, timedelta

from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.runtime import flow_run
from prefect.states import Crashed, State

from fewword.workspace.layout import Workspace

ABANDONED = timedelta(days=7)  # This is for the runs of other workspaces, such as an experiment's copy that is gone.
UNENDED = {"type": {"any_": ["RUNNING", "CANCELLING"]}}


def end_killed_flows(workspace: Workspace) -> None:
    """Call from the process that took the workspace's lock: no run of it but the present one can then be alive."""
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
