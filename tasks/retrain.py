"""The steps of a retraining run. Each returns its part of the summary, if it has anything to say."""

from pathlib import Path
from typing import Any

from fewword.formats.output import read_json, write_json
from fewword.tasks.retries import stage_task
from fewword.workspace import arrivals, tools
from fewword.workspace.layout import Workspace
from fewword.workspace.params import load_params, models_in

Parts = dict[str, dict[str, Any]]


@stage_task
def pin_data(root: Path, allow_removed: bool) -> Parts:
    workspace, before, settled = Workspace(root), tools.pinned_data(Workspace(root)), None
    while settled != arrivals.sizes(arrivals.snapshot([workspace.data])):  # a copy may have begun in the meantime
        settled = arrivals.sizes(arrivals.wait_until_settled(workspace, load_params(workspace).retrain))
        removed = arrivals.removed_data(workspace)
        if not allow_removed:
            arrivals.refuse_removed(workspace, removed)
        tools.pin_data(workspace)
    after = tools.pinned_data(workspace)
    said = "The data is unchanged" if after == before else "Pinned the data"
    message = f"{said}: {after['nfiles']:,} files." + f" Removed: {arrivals.some(removed)}." * bool(removed)
    return {"data": {"changed": after != before, "removed": removed, "message": message}}


@stage_task
def hold_space(root: Path, refresh: bool) -> Parts:
    workspace, parts = Workspace(root), Parts()
    if workspace.vector_file and not refresh:
        return parts
    from fewword.words.drift import describe
    from fewword.workspace.spaces import pin_vectors, refresh_vectors

    if space := pin_vectors(workspace, load_params(workspace)):
        parts["vectors"] = {"space_id": space, "message": f"Pinned the base vectors in data/vectors/: space {space}."}
    if refresh:
        report = refresh_vectors(workspace, load_params(workspace))
        write_json(workspace.scratch / "drift.json", report)
        parts["drift"] = report | {"message": describe(report)}
    if parts:
        tools.pin_data(workspace)
    return parts


@stage_task
def rerun_stages(root: Path) -> Parts:
    workspace = Workspace(root)
    tools.bring_up_to_date(workspace)
    return {kind: read_json(workspace.standing(kind)) for kind in models_in(workspace)}


@stage_task
def publish(root: Path) -> Parts:
    from fewword.workspace import publishing

    workspace = Workspace(root)
    return {"published": publishing.publish(workspace, load_params(workspace))}


@stage_task
def push(root: Path) -> Parts:
    pushed = load_params(Workspace(root)).retrain.push and tools.push(Workspace(root))
    return {"remote": {"message": "Pushed the data and the outputs to the DVC remote."}} if pushed else {}
