"""Train, adapt and evaluate the words model. Paths go in: Prefect walks and hashes a task's arguments."""

from pathlib import Path

import mlflow

from fewword.formats.output import atomic_folder, folder_digest
from fewword.tasks.common import log_step, tracked_evaluation, tracked_training
from fewword.tasks.retries import stage_task
from fewword.workspace.checkpoints import checkpoints
from fewword.workspace.layout import Workspace
from fewword.workspace.mlflow_runs import model_run
from fewword.workspace.params import load_params
from fewword.workspace.stages import words as words_stages


@stage_task
def train_words(root: Path) -> None:
    with tracked_training(root, "words") as (workspace, params, out):
        history = words_stages.train_words(workspace, params, out, log_step)
        if history.steps:
            mlflow.log_metrics(
                {
                    "training_seconds": history.seconds,
                    "episodes_per_second": history.steps * params.train_words.batch_size / history.seconds,
                    "batch_building_share": history.batch_seconds / history.seconds,
                }
            )


@stage_task
def adapt_words(root: Path) -> None:
    workspace = Workspace(root)
    params, curve = load_params(workspace), list[tuple[int, dict[str, float]]]()
    with checkpoints(workspace, params, "adapt-words"), atomic_folder(workspace.output("adapt-words")) as out:
        words_stages.adapt_words(workspace, params, out, lambda step, metrics: curve.append((step, metrics)))
    folder = workspace.output("adapt-words")
    with model_run(workspace, params, "words", folder_digest(folder / "model")):  # the training run, if nothing changed
        for step, metrics in curve:
            mlflow.log_metric("adaptation_loss", metrics["loss"], step=step)
        mlflow.log_artifact(str(folder / "outcome.json"), "adaptation")


@stage_task
def evaluate_words(root: Path) -> None:
    tracked_evaluation(root, "words", words_stages.evaluate_words)
