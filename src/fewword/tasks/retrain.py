"""The steps of a retraining run. Each returns its part of the summary, if it has anything to say."""

from pathlib import Path
from typing import Any

from fewword.tasks.retries import stage_task
from fewword.vectors.drift import describe
from fewword.workspace import dvc
from fewword.workspace.layout import Workspace
from fewword.workspace.params import load_params
from fewword.workspace.retraining import arrivals, publishing, spaces
from fewword.workspace.retraining.publishing_encoder import publish_encoder

Summary = dict[str, dict[str, Any]]


@stage_task
def pin_data(root: Path, allow_removed: bool) -> Summary:
    workspace = Workspace(root)
    dvc.mend_pins(workspace)
    before = dvc.pinned_data(workspace)
    removed = arrivals.pin_when_settled(workspace, load_params(workspace).retrain, allow_removed)
    after = dvc.pinned_data(workspace)
    message = "The data is unchanged" if after == before else "Pinned the data"
    message += f": {after['nfiles']:,} files."
    if removed:
        message += f" Removed: {arrivals.first_few(removed)}."
    return {"data": {"changed": after != before, "removed": removed, "message": message}}


@stage_task
def hold_space(root: Path, refresh: bool) -> Summary:
    workspace = Workspace(root)
    params = load_params(workspace)
    summary = Summary()
    if space := spaces.pin_vectors(workspace, params):
        summary["vectors"] = {"space_id": space, "message": f"Pinned the base vectors in data/vectors/: space {space}."}
    if refresh:
        drift = spaces.refresh_vectors(workspace, params)
        summary["drift"] = drift | {"message": describe(drift)}
    return summary


@stage_task
def publish(root: Path) -> Summary:
    workspace = Workspace(root)
    params = load_params(workspace)
    summary = {"published": publishing.publish(workspace, params)}
    if not params.is_switched_off("tokens"):
        summary["published_encoder"] = publish_encoder(workspace, params)
    return summary


@stage_task
def push(root: Path) -> Summary:
    workspace = Workspace(root)
    if load_params(workspace).retrain.push and dvc.push(workspace):
        return {"remote": {"message": "Pushed the data and the outputs to the DVC remote."}}
    return {}
