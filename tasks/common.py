"""What the tasks of all models share: the retry rule, and a stage inside its model's MLflow run."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import mlflow
from mlflow.exceptions import MlflowException
from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.states import State

from fewword.formats.output import whole_folder
from fewword.registry.tracking import DIGEST, folder_digest
from fewword.training.loop import OnMetrics
from fewword.workspace.layout import Workspace
from fewword.workspace.params import Params, load_params
from fewword.workspace.registering import log_evaluation, model_run


def is_transient(_task: Any, _run: Any, state: State[Any]) -> bool:
    """Only a fault that may pass is worth a retry; bad input and bugs fail the same way again."""
    error = state.result(raise_on_failure=False)
    if isinstance(error, MlflowException):
        return error.error_code in ("TEMPORARILY_UNAVAILABLE", "REQUEST_LIMIT_EXCEEDED")
    return isinstance(error, ConnectionError | TimeoutError)


stage_task = task(cache_policy=NO_CACHE, retries=2, retry_delay_seconds=5, retry_condition_fn=is_transient)  # DVC skips


def log_step(step: int, metrics: dict[str, float]) -> None:
    mlflow.log_metrics(metrics, step=step)


def tracked_training(root: Path, kind: str, stage: Callable[[Workspace, Params, Path, OnMetrics], None]) -> None:
    workspace = Workspace(root)
    params = load_params(workspace)
    with model_run(workspace, params, kind), whole_folder(workspace.output(f"train-{kind}")) as out:
        stage(workspace, params, out, log_step)
        mlflow.set_tags({DIGEST: folder_digest(out / "model")} if (out / "model").exists() else {"skipped": "true"})


def tracked_evaluation(root: Path, kind: str, stage: Callable[[Workspace, Params, Path], None]) -> None:
    workspace = Workspace(root)
    params = load_params(workspace)
    with whole_folder(workspace.output(f"evaluate-{kind}")) as out:
        stage(workspace, params, out)
    if not workspace.skipped(kind):
        with model_run(workspace, params, kind, folder_digest(workspace.model(kind))):
            log_evaluation(workspace, kind)
