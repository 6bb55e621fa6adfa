"""`fewword stage NAME`: training and evaluation run as flows, and the other stages as plain calls."""

import os
from functools import partial
from importlib import import_module

from fewword.errors import InputError
from fewword.flows.server import ready_for_flows, shared_server
from fewword.formats.output import atomic_folder
from fewword.workspace.layout import Workspace
from fewword.workspace.lock import exclusive
from fewword.workspace.params import Params, load_params
from fewword.workspace.retraining.arrivals import unchanged_inputs
from fewword.workspace.services import require_mlflow
from fewword.workspace.stages.names import STAGES, stage_function


def _run_flow(workspace: Workspace, name: str) -> None:
    require_mlflow(workspace)
    with shared_server(workspace):
        flow = getattr(import_module(f"fewword.flows.{name.partition('-')[2]}"), name.replace("-", "_"))
        with ready_for_flows(workspace):
            from fewword.flows.killed import end_killed_flows

            end_killed_flows(workspace)
            flow(workspace.root)


def _run(workspace: Workspace, params: Params, name: str) -> None:
    step, _, kind = name.partition("-")
    on_ray = params.compute.engine == "ray"
    if step in ("train", "adapt", "evaluate"):
        _run_flow(workspace, name)
    elif step == "register":
        from fewword.flows.ray import train_replicas
        from fewword.workspace.promotion.registering import register

        register(kind, workspace, params, partial(train_replicas, workspace, params) if on_ray else None)
    else:
        from fewword.flows.ray import sharded_reader

        with atomic_folder(workspace.output(name)) as out:
            extra = [sharded_reader(workspace, params)] if on_ray and name == "ingest" else []
            stage_function(name)(workspace, params, out, *extra)


def run_stage(name: str) -> None:
    if name not in STAGES:
        raise InputError(f"No stage is called {name!r}. The stages are: {', '.join(STAGES)}.")
    workspace = Workspace.here()
    params = load_params(workspace)
    workspace.activate()
    if "TORCHELASTIC_RUN_ID" in os.environ and name.startswith("train-"):
        from fewword.workspace.stages.parallel import work_under_torchrun

        work_under_torchrun(workspace, params, name)
    else:
        with exclusive(workspace), unchanged_inputs(workspace, name):
            _run(workspace, params, name)
