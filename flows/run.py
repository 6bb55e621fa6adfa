"""The flow of `fewword run`: DVC prepares the data, and then each model's flow runs in this one process."""

from functools import partial
from pathlib import Path

from prefect import flow

from fewword.flows.model import model_flow
from fewword.kinds import KIND_OF_STAGE, KINDS
from fewword.tasks.ray import train_ahead_on_ray
from fewword.tasks.stages import reproduce
from fewword.workspace import dvc
from fewword.workspace.data_stages import DATA_STAGES
from fewword.workspace.layout import Workspace
from fewword.workspace.params import load_params, stages_in
from fewword.workspace.pinned_vectors import keep_space_through_upgrade
from fewword.workspace.stage_outputs import skip_stage


@flow(name="fewword-run")
def run_flow(root: Path, only: str | None = None) -> None:
    """Run one kind's stages, or all of them and then the user's own. Call with the workspace's lock held."""
    workspace = Workspace(root)
    params = load_params(workspace)
    kinds = list(filter(None, [KINDS[only].needs_kind, only])) if only else list(KINDS)
    trained = [kind for kind in kinds if not KINDS[kind].follows_data]
    for kind in kinds:  # Fresh documents must not wait for hours of training.
        if kind not in trained:
            model_flow(root, kind)
    if trained:
        keep_space_through_upgrade(workspace, params)
        reproduce(root, sorted({str(KINDS[kind].last_data_stage) for kind in trained}))
    if trained and params.compute.engine == "ray":
        train_ahead_on_ray(root, [kind for kind in trained if KINDS[kind].has_training_loop])
    for kind in trained:
        if params.is_switched_off(kind):
            for stage in KINDS[kind].stages:
                dvc.run_if_changed(workspace, stage, partial(skip_stage, workspace, stage))
        else:
            model_flow(root, kind)
    users_own = [stage for stage in stages_in(workspace) if stage not in KIND_OF_STAGE and stage not in DATA_STAGES]
    if users_own and not only:
        reproduce(root, users_own)
