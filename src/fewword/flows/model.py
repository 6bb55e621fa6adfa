"""The flow of one model: train it, evaluate it and register it. Each step is a task, and a stage of dvc.yaml."""

from collections.abc import Callable
from pathlib import Path

from prefect import flow

from fewword.flows.ray import train_replicas_on_ray
from fewword.kinds import KINDS
from fewword.tasks.evaluate import evaluate, report
from fewword.tasks.register import register
from fewword.tasks.train import adapt, train
from fewword.workspace import dvc
from fewword.workspace.layout import Workspace


def _register(root: Path, kind: str) -> None:
    """The gate may need further trainings. On Ray they run side by side, and then the gate goes on."""
    if missing_replicas := register(root, kind):
        train_replicas_on_ray(Workspace(root), kind, missing_replicas)
        register(root, kind)


@flow(name="fewword-model", flow_run_name="{kind}")
def model_flow(root: Path, kind: str, only: str | None = None) -> None:
    """Run the stages that DVC finds out of date. With `only`, DVC itself has asked for that one and will record it."""
    workspace = Workspace(root)
    steps: dict[str, Callable[[Path, str], None]] = {
        f"train-{kind}": train,
        f"adapt-{kind}": adapt,
        f"evaluate-{kind}": evaluate,
        f"report-{kind}": report,
        f"register-{kind}": _register,
    }
    if only:
        steps[only](root, kind)
        return
    for stage in KINDS[kind].stages:
        if dvc.must_run(workspace, stage):
            steps[stage](root, kind)
            dvc.record(workspace, stage)
