"""The tasks that run the stages of dvc.yaml. They take paths, which Prefect can store."""

from functools import partial
from pathlib import Path

import mlflow

from fewword.formats.atomic_output import folder_digest
from fewword.registry.tracking import DIGEST
from fewword.tasks import stage_task
from fewword.tasks.ray import embed_on_ray, read_on_ray, train_replicas_on_ray
from fewword.workspace import alarms, dvc
from fewword.workspace.checkpoints import checkpoints
from fewword.workspace.documents import read_part, write_documents
from fewword.workspace.kinds import code_of
from fewword.workspace.layout import Workspace
from fewword.workspace.mlflow_runs import log_evaluation, model_run
from fewword.workspace.params import load_params
from fewword.workspace.promotion.gate import train_replicas
from fewword.workspace.promotion.register import register_model
from fewword.workspace.stage_outputs import stage_output, timed
from fewword.workspace.torchrun import launch_torchrun


@stage_task
def documents(root: Path, kind: str) -> None:
    workspace = Workspace(root)
    params = load_params(workspace)
    folder = workspace.documents
    with stage_output(workspace, "documents") as out:
        if folder and params.compute.engine == "ray":
            parts = read_on_ray(workspace, params, folder)
        else:
            parts = [read_part(folder, params.documents)] if folder else []
        write_documents(folder, parts, params.documents, out)


@stage_task
def train(root: Path, kind: str) -> None:
    workspace = Workspace(root)
    params = load_params(workspace)
    stage = f"train-{kind}"
    spread = {"spread": partial(embed_on_ray, workspace)} if kind == "index" and params.compute.engine == "ray" else {}

    def log_metrics(step: int, metrics: dict[str, float]) -> None:
        mlflow.log_metrics(metrics, step=step)

    with checkpoints(workspace, params, stage), model_run(workspace, params, kind):
        with stage_output(workspace, stage) as out, timed(stage):
            launch_torchrun(workspace, params, stage)
            code_of(kind).train(workspace, params, out, log_metrics, **spread)
        if workspace.skipped(kind):
            mlflow.set_tag("skipped", "true")
        else:
            mlflow.set_tag(DIGEST, folder_digest(workspace.output(stage) / "model"))


@stage_task
def adapt(root: Path, kind: str) -> None:
    """If adapting changes nothing, it reports to the MLflow run of the training."""
    workspace = Workspace(root)
    params = load_params(workspace)
    stage = f"adapt-{kind}"
    curve: dict[int, dict[str, float]] = {}
    with checkpoints(workspace, params, stage), stage_output(workspace, stage) as out, timed(stage):
        code_of(kind).adapt(workspace, params, out, lambda step, metrics: curve.update({step: metrics}))
    with model_run(workspace, params, kind, folder_digest(workspace.model(kind))):
        for step, metrics in curve.items():
            mlflow.log_metric("adaptation_loss", metrics["loss"], step=step)
        mlflow.log_artifact(str(workspace.output(stage) / "outcome.json"), "adaptation")


@stage_task
def evaluate(root: Path, kind: str) -> None:
    workspace = Workspace(root)
    params = load_params(workspace)
    stage = f"evaluate-{kind}"
    with checkpoints(workspace, params, stage), stage_output(workspace, stage) as out, timed(stage):
        code_of(kind).evaluate(workspace, params, out)
    with model_run(workspace, params, kind, folder_digest(workspace.model(kind))):
        log_evaluation(workspace, kind)


@stage_task
def report(root: Path, kind: str) -> None:
    workspace = Workspace(root)
    with stage_output(workspace, f"report-{kind}") as out:
        code_of(kind).report(workspace.results(kind), out / "report.html")


@stage_task
def register(root: Path, kind: str) -> None:
    """Add the model to the registry, and put it through the gate."""
    workspace = Workspace(root)
    params = load_params(workspace)
    on_ray = params.compute.engine == "ray"
    standing = register_model(kind, workspace, params, train_replicas_on_ray if on_ray else train_replicas)
    alarms.announce_model(workspace, kind, standing)


@stage_task
def extend(root: Path, kind: str) -> None:
    workspace = Workspace(root)
    with stage_output(workspace, "extend") as out:
        code_of(kind).extend(workspace, load_params(workspace), out)


@stage_task
def reproduce(root: Path, stages: list[str]) -> None:
    """Have DVC itself run these stages, and those that they depend on."""
    dvc.reproduce(Workspace(root), *stages)
