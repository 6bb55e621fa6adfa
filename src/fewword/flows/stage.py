"""`fewword stage NAME`, which dvc.yaml calls. Imports wait until a stage needs them, since they take seconds."""

import os

from fewword.errors import InputError
from fewword.flows.ray import ingest_on_ray
from fewword.flows.server import ready_for_flows, shared_server
from fewword.kinds import KIND_OF_STAGE
from fewword.workspace.layout import Workspace
from fewword.workspace.lock import exclusive
from fewword.workspace.params import open_workspace
from fewword.workspace.services import require_mlflow
from fewword.workspace.stages.common import stage_output
from fewword.workspace.stages.data import DATA_STAGES
from fewword.workspace.stages.extend import extend
from fewword.workspace.stages.switched_off import skip_stage

PLAIN_STAGES = DATA_STAGES | {"extend": extend}  # These need neither Prefect nor MLflow.


def _run_in_flow(workspace: Workspace, name: str) -> None:
    require_mlflow(workspace)
    with shared_server(workspace):
        from fewword.flows.model import model_flow

        with ready_for_flows(workspace):
            model_flow(workspace.root, KIND_OF_STAGE[name], only=name)


def run_stage(name: str) -> None:
    names = [*PLAIN_STAGES, *KIND_OF_STAGE]
    if name not in names:
        raise InputError(f"No stage is called {name!r}. The stages are: {', '.join(names)}.")
    workspace, params = open_workspace()
    if "TORCHELASTIC_RUN_ID" in os.environ and name.startswith("train-"):
        from fewword.workspace.train_ahead import train_under_torchrun

        train_under_torchrun(workspace, params, KIND_OF_STAGE[name])
        return
    with exclusive(workspace):
        if name in KIND_OF_STAGE and params.is_switched_off(KIND_OF_STAGE[name]):
            skip_stage(workspace, name)
        elif name in KIND_OF_STAGE:
            _run_in_flow(workspace, name)
        elif name == "ingest" and params.compute.engine == "ray":
            ingest_on_ray(workspace, params)
        else:
            with stage_output(workspace, name) as out:
                PLAIN_STAGES[name](workspace, params, out)
