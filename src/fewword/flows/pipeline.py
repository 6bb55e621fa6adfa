"""The whole pipeline, as `fewword run` and retraining run it: DVC prepares the data, then each model's flow runs."""

from fewword.flows.ray import train_together_on_ray
from fewword.flows.server import ready_for_flows
from fewword.kinds import KIND_OF_STAGE, KINDS
from fewword.workspace import dvc
from fewword.workspace.layout import Workspace
from fewword.workspace.params import load_params, stages_in
from fewword.workspace.stages.data import DATA_STAGES


def _later_stages(workspace: Workspace, kinds: list[str], with_users_own: bool) -> list[str]:
    if with_users_own:
        return [stage for stage in stages_in(workspace) if stage not in KIND_OF_STAGE and stage not in DATA_STAGES]
    return ["extend" for kind in kinds if KINDS[kind].is_published]


def run_pipeline(workspace: Workspace, kinds: list[str], with_users_own: bool) -> None:
    """Call inside `shared_server`, with the workspace's lock held. The models share this one process."""
    dvc.reproduce(workspace, *sorted({KINDS[kind].last_data_stage for kind in kinds}))
    from fewword.flows.model import model_flow  # Prefect reads its server's address as it is imported.

    with ready_for_flows(workspace):
        if load_params(workspace).compute.engine == "ray":
            train_together_on_ray(workspace, kinds)
        for kind in kinds:
            model_flow(workspace.root, kind)
    if later := _later_stages(workspace, kinds, with_users_own):
        dvc.reproduce(workspace, *later)
