"""The steps of a retraining run. Each returns its part of the summary, if it has anything to say."""

from pathlib import Path
from typing import Any

from fewword.kinds import KINDS
from fewword.registry.versions import CHAMPION, Versions
from fewword.tasks import stage_task
from fewword.vectors.pinned import describe
from fewword.workspace import dvc, pinned_vectors
from fewword.workspace.kinds import code_of
from fewword.workspace.layout import Workspace
from fewword.workspace.mlflow_runs import connect
from fewword.workspace.params import load_params
from fewword.workspace.pin_data import arrived_data, first_few, pin_when_settled

Summary = dict[str, dict[str, Any]]


@stage_task
def pin_data(root: Path, allow_removed: bool) -> Summary:
    workspace = Workspace(root)
    dvc.mend_pins(workspace)
    before = dvc.pinned_data(workspace)
    removed = pin_when_settled(workspace, load_params(workspace).retrain, allow_removed)
    after = dvc.pinned_data(workspace)
    message = "The data is unchanged" if after == before else "Pinned the data"
    message += f": {after['nfiles']:,} files."
    arrived = arrived_data(workspace) if after != before else []
    if arrived:
        message += f" New or changed: {first_few(arrived)}."
    if removed:
        message += f" Removed: {first_few(removed)}."
    return {"data": {"changed": after != before, "arrived": arrived, "removed": removed, "message": message}}


@stage_task
def hold_space(root: Path, refresh: bool) -> Summary:
    workspace = Workspace(root)
    params = load_params(workspace)
    summary = Summary()
    if space := pinned_vectors.pin_vectors(workspace, params):
        summary["vectors"] = {"space_id": space, "message": f"Pinned the base vectors in data/vectors/: space {space}."}
    if refresh:
        drift = pinned_vectors.refresh_vectors(workspace, params)
        summary["drift"] = drift | {"message": describe(drift)}
    return summary


@stage_task
def publish(root: Path, only: str | None = None) -> Summary:
    workspace = Workspace(root)
    params = load_params(workspace)
    connect(workspace)
    summary = Summary()
    for name, kind in KINDS.items():
        if not kind.publishes or params.is_switched_off(name) or only not in (None, name):
            continue
        if champion := Versions(params.name_of(name)).holder(CHAMPION):
            summary[kind.publishes] = code_of(name).publish(workspace, params, champion)
        elif not workspace.skipped(name):
            summary[kind.publishes] = {"message": f"Nothing was published: {params.name_of(name)} has no champion."}
    return summary


@stage_task
def push(root: Path) -> Summary:
    workspace = Workspace(root)
    if load_params(workspace).retrain.push and dvc.push(workspace):
        return {"remote": {"message": "Pushed the data and the outputs to the DVC remote."}}
    return {}
