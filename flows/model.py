"""The flow of one model: train it, evaluate it and register it. Each step is a task, and a stage of dvc.yaml."""

from functools import partial
from pathlib import Path

from prefect import flow

from fewword.kinds import KINDS
from fewword.tasks import stages
from fewword.workspace import dvc
from fewword.workspace.layout import Workspace
from fewword.workspace.stage_outputs import skip_stage


@flow(name="fewword-model", flow_run_name="{kind}")
def model_flow(root: Path, kind: str, only: str | None = None) -> None:
    """Run the stages that DVC finds out of date. With `only`, DVC itself has asked for that one and will record it."""
    workspace = Workspace(root)

    def run_stage(stage: str) -> None:
        step = stage.removesuffix(f"-{kind}")
        if step not in ("documents", "train") and workspace.skipped(kind):
            skip_stage(workspace, stage)
        else:
            getattr(stages, step)(root, kind)

    if only:
        run_stage(only)
        return
    for stage in KINDS[kind].stages:
        dvc.run_if_changed(workspace, stage, partial(run_stage, stage))
