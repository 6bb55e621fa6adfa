"""The whole pipeline, as `fewword run` and retraining run it: DVC prepares the data, then each model's flow runs."""

from fewword.flows.ray import train_together_on_ray
from fewword.flows.server import ready_for_flows
from fewword.kinds import KIND_OF_STAGE, KINDS
from fewword.workspace import dvc
from fewword.workspace.layout import Workspace
from fewword.workspace.params import load_params, stages_in
from fewword.workspace.stages.data import DATA_STAGES
from fewword.workspace.stages.switched_off import skip_stage


def _later_stages(workspace: Workspace, kinds: list[str], with_users_own: bool) -> list[str]:
    if with_users_own:
        return [stage for stage in stages_in(workspace) if stage not in KIND_OF_STAGE and stage not in DATA_STAGES]
    return ["extend" for kind in kinds if KINDS[kind].is_published]


def _leave_markers(workspace: Workspace, kind: str) -> None:
    """So that DVC finds no stage out of date."""
    for stage in KINDS[kind].stages:
        if dvc.must_run(workspace, stage):
            skip_stage(workspace, stage)
            dvc.record(workspace, stage)


def run_pipeline(workspace: Workspace, kinds: list[str], with_users_own: bool) -> None:
    """Call inside `shared_server`, with the workspace's lock held. The models share this one process."""
    dvc.reproduce(workspace, *sorted({KINDS[kind].last_data_stage for kind in kinds}))
    from fewword.flows.model import model_flow  # Prefect reads its server's address as it is imported.

    params = load_params(workspace)
    wanted = [kind for kind in kinds if not params.is_switched_off(kind)]
    with ready_for_flows(workspace):
        if params.compute.engine == "ray":
            train_together_on_ray(workspace, [kind for kind in wanted if KINDS[kind].has_training_loop])
        for kind in wanted:
            model_flow(workspace.root, kind)
    for kind in filter(params.is_switched_off, kinds):
        _leave_markers(workspace, kind)
    if later := _later_stages(workspace, kinds, with_users_own):
        dvc.reproduce(workspace, *later)
