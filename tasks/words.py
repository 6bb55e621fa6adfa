"""Train, adapt and evaluate the words model. Paths go in: Prefect walks and hashes a task's arguments."""

from pathlib import Path
from typing import Any

import mlflow
from mlflow.exceptions import MlflowException
from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.states import State

from fewword.formats.output import whole_folder
from fewword.registry.tracking import DIGEST, folder_digest
from fewword.workspace import words_stages
from fewword.workspace.layout import Workspace
from fewword.workspace.params import load_params
from fewword.workspace.registering import log_evaluation, words_run


def is_transient(_task: Any, _run: Any, state: State[Any]) -> bool:
    """Only a fault that may pass is worth a retry; bad input and bugs fail the same way again."""
    error = state.result(raise_on_failure=False)
    if isinstance(error, MlflowException):
        return error.error_code in ("TEMPORARILY_UNAVAILABLE", "REQUEST_LIMIT_EXCEEDED")
    return isinstance(error, ConnectionError | TimeoutError)


stage_task = task(cache_policy=NO_CACHE, retries=2, retry_delay_seconds=5, retry_condition_fn=is_transient)  # DVC skips


def _log(step: int, metrics: dict[str, float]) -> None:
    mlflow.log_metrics(metrics, step=step)


@stage_task
def train_words(root: Path) -> None:
    workspace = Workspace(root)
    params = load_params(workspace)
    with words_run(workspace, params), whole_folder(workspace.output("train-words")) as out:
        history = words_stages.train_words(workspace, params, out, _log)
        mlflow.set_tag(DIGEST, folder_digest(out / "model"))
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
    with whole_folder(workspace.output("adapt-words")) as out:
        words_stages.adapt_words(workspace, params, out, lambda step, metrics: curve.append((step, metrics)))
        with words_run(workspace, params, folder_digest(out / "model")):  # the training run, if the weights were kept
            for step, metrics in curve:
                mlflow.log_metric("adaptation_loss", metrics["loss"], step=step)
            mlflow.log_artifact(str(out / "outcome.json"), "adaptation")


@stage_task
def evaluate_words(root: Path) -> None:
    workspace = Workspace(root)
    params = load_params(workspace)
    with words_run(workspace, params, folder_digest(words_stages.final_model(workspace))):
        with whole_folder(workspace.output("evaluate-words")) as out:
            words_stages.evaluate_words(workspace, params, out)
        log_evaluation(workspace)
