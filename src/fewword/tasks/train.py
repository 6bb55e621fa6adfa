"""The tasks that train a model, each inside the model's MLflow run. They take paths, which Prefect can store."""

from pathlib import Path

import mlflow

from fewword.formats.output import folder_digest
from fewword.registry.tracking import DIGEST
from fewword.tasks.retries import stage_task
from fewword.workspace.checkpoints import checkpoints
from fewword.workspace.layout import Workspace
from fewword.workspace.mlflow_runs import model_run
from fewword.workspace.models import MODELS
from fewword.workspace.params import load_params
from fewword.workspace.stages.common import stage_output, timed
from fewword.workspace.stages.words import adapt_words
from fewword.workspace.train_ahead import launch_torchrun


@stage_task
def train(root: Path, kind: str) -> None:
    workspace = Workspace(root)
    params = load_params(workspace)
    stage = f"train-{kind}"
    with checkpoints(workspace, params, stage), model_run(workspace, params, kind):
        with stage_output(workspace, stage) as out, timed(stage):
            launch_torchrun(workspace, params, stage)
            MODELS[kind].train(workspace, params, out, lambda step, metrics: mlflow.log_metrics(metrics, step=step))
        if workspace.skipped(kind):
            mlflow.set_tag("skipped", "true")
        else:
            mlflow.set_tag(DIGEST, folder_digest(workspace.output(stage) / "model"))


@stage_task
def adapt(root: Path, kind: str) -> None:
    """Only the words model has this step. If it changes nothing, it reports to the run of the training."""
    workspace = Workspace(root)
    params = load_params(workspace)
    stage = f"adapt-{kind}"
    curve: dict[int, dict[str, float]] = {}
    with checkpoints(workspace, params, stage), stage_output(workspace, stage) as out, timed(stage):
        adapt_words(workspace, params, out, lambda step, metrics: curve.update({step: metrics}))
    with model_run(workspace, params, kind, folder_digest(workspace.model(kind))):
        for step, metrics in curve.items():
            mlflow.log_metric("adaptation_loss", metrics["loss"], step=step)
        mlflow.log_artifact(str(workspace.output(stage) / "outcome.json"), "adaptation")
