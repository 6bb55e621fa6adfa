"""The steps of a retraining run. Each returns its part of the summary, if it has anything to say."""

from pathlib import Path
from typing import Any

from fewword.formats.output import atomic_write, read_json, write_json
from fewword.tasks.retries import stage_task
from fewword.workspace import dvc as tools
from fewword.workspace.layout import Workspace
from fewword.workspace.params import load_params, models_in
from fewword.workspace.retraining import arrivals

Parts = dict[str, dict[str, Any]]


def _note_pin(workspace: Workspace) -> None:
    with atomic_write(workspace.open_pin) as draft:
        write_json(draft, tools.pinned_data(workspace))


@stage_task
def pin_data(root: Path, allow_removed: bool) -> Parts:
    workspace, settled = Workspace(root), None
    tools.mend_pins(workspace)
    before = tools.pinned_data(workspace)
    while settled != arrivals.sizes(arrivals.snapshot([workspace.data])):  # a copy may have begun in the meantime
        settled = arrivals.sizes(arrivals.wait_until_settled(workspace, load_params(workspace).retrain))
        removed = arrivals.removed_data(workspace)
        if not allow_removed:
            arrivals.refuse_removed(workspace, removed)
        if not workspace.open_pin.exists():
            _note_pin(workspace)
        tools.pin_data(workspace)
    if removed:
        _note_pin(workspace)
    after = tools.pinned_data(workspace)
    said = "The data is unchanged" if after == before else "Pinned the data"
    message = f"{said}: {after['nfiles']:,} files." + f" Removed: {arrivals.some(removed)}." * bool(removed)
    return {"data": {"changed": after != before, "removed": removed, "message": message}}


@stage_task
def hold_space(root: Path, refresh: bool) -> Parts:
    workspace, parts = Workspace(root), Parts()
    if workspace.vector_file and not refresh:
        return parts
    from fewword.vectors.drift import describe
    from fewword.workspace.retraining.spaces import pin_vectors, refresh_vectors

    if space := pin_vectors(workspace, load_params(workspace)):
        parts["vectors"] = {"space_id": space, "message": f"Pinned the base vectors in data/vectors/: space {space}."}
    if refresh:
        report = refresh_vectors(workspace, load_params(workspace))
        parts["drift"] = report | {"message": describe(report)}
    return parts


@stage_task
def rerun_stages(root: Path) -> Parts:
    workspace = Workspace(root)
    tools.bring_up_to_date(workspace)
    workspace.open_refresh.unlink(missing_ok=True)
    return {kind: read_json(workspace.standing(kind)) for kind in models_in(workspace)}


@stage_task
def publish(root: Path) -> Parts:
    from fewword.workspace.retraining import publishing

    workspace = Workspace(root)
    return {"published": publishing.publish(workspace, load_params(workspace))}


@stage_task
def push(root: Path) -> Parts:
    pushed = load_params(Workspace(root)).retrain.push and tools.push(Workspace(root))
    return {"remote": {"message": "Pushed the data and the outputs to the DVC remote."}} if pushed else {}
