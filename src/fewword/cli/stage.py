"""`fewword stage NAME`, which dvc.yaml calls. Each stage imports only what it needs, since imports take seconds."""

import os

from fewword.errors import InputError
from fewword.kinds import KIND_OF_STAGE
from fewword.workspace.data_stages import DATA_STAGES
from fewword.workspace.kinds import code_of
from fewword.workspace.lock import exclusive
from fewword.workspace.params import open_workspace
from fewword.workspace.servers import prefect_session, require_mlflow
from fewword.workspace.stage_outputs import skip_stage, stage_output


def run_stage(name: str) -> None:
    names = [*DATA_STAGES, *KIND_OF_STAGE]
    if name not in names:
        raise InputError(f"No stage is called {name!r}. The stages are: {', '.join(names)}.")
    workspace, params = open_workspace()
    kind = KIND_OF_STAGE.get(name)
    if kind and "TORCHELASTIC_RUN_ID" in os.environ and name == f"train-{kind}":
        from fewword.workspace.torchrun import train_under_torchrun

        train_under_torchrun(workspace, params, kind)
        return
    with exclusive(workspace):
        if name == "ingest" and params.compute.engine == "ray":
            with prefect_session(workspace):
                from fewword.tasks.ray import ingest_on_ray

                ingest_on_ray(workspace.root)
        elif kind is None or name == "extend":  # These need neither Prefect nor MLflow's store.
            work = code_of(kind).extend if kind else DATA_STAGES[name]
            with stage_output(workspace, name) as out:
                work(workspace, params, out)
        elif params.is_switched_off(kind):
            skip_stage(workspace, name)
        else:
            require_mlflow(workspace)
            with prefect_session(workspace):
                from fewword.flows.model import model_flow

                model_flow(workspace.root, kind, only=name)
