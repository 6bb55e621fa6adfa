"""What the tasks of all models share: a stage inside its model's MLflow run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import mlflow

from fewword.formats.output import atomic_folder, folder_digest
from fewword.registry.tracking import DIGEST
from fewword.workspace.checkpoints import checkpoints
from fewword.workspace.layout import Workspace
from fewword.workspace.mlflow_runs import log_evaluation, model_run
from fewword.workspace.params import Params, load_params
from fewword.workspace.stages.parallel import launch_torchrun


def log_step(step: int, metrics: dict[str, float]) -> None:
    mlflow.log_metrics(metrics, step=step)


@contextmanager
def tracked_training(root: Path, kind: str) -> Iterator[tuple[Workspace, Params, Path]]:
    """Yields the arguments of the training stage."""
    workspace, stage = Workspace(root), f"train-{kind}"
    params = load_params(workspace)
    with (
        checkpoints(workspace, params, stage),
        model_run(workspace, params, kind),
        atomic_folder(workspace.output(stage)) as out,
    ):
        launch_torchrun(workspace, params, stage)
        yield workspace, params, out
        mlflow.set_tags({DIGEST: folder_digest(out / "model")} if (out / "model").exists() else {"skipped": "true"})


def tracked_evaluation(root: Path, kind: str, stage: Callable[[Workspace, Params, Path], None]) -> None:
    workspace = Workspace(root)
    params = load_params(workspace)
    with checkpoints(workspace, params, f"evaluate-{kind}"), atomic_folder(workspace.output(f"evaluate-{kind}")) as out:
        stage(workspace, params, out)
    if not workspace.skipped(kind):
        with model_run(workspace, params, kind, folder_digest(workspace.model(kind))):
            log_evaluation(workspace, kind)
