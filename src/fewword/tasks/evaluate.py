"""The tasks that score a model and write its report."""

from pathlib import Path

from fewword.formats.output import folder_digest
from fewword.report.pages import write_page
from fewword.tasks.retries import stage_task
from fewword.workspace.checkpoints import checkpoints
from fewword.workspace.layout import Workspace
from fewword.workspace.mlflow_runs import log_evaluation, model_run
from fewword.workspace.models import MODELS
from fewword.workspace.params import load_params
from fewword.workspace.stages.common import stage_output, timed


@stage_task
def evaluate(root: Path, kind: str) -> None:
    workspace = Workspace(root)
    params = load_params(workspace)
    stage = f"evaluate-{kind}"
    with checkpoints(workspace, params, stage), stage_output(workspace, stage) as out, timed(stage):
        MODELS[kind].evaluate(workspace, params, out)
    if not workspace.skipped(kind):
        with model_run(workspace, params, kind, folder_digest(workspace.model(kind))):
            log_evaluation(workspace, kind)


@stage_task
def report(root: Path, kind: str) -> None:
    workspace = Workspace(root)
    with stage_output(workspace, f"report-{kind}") as out:
        if reason := workspace.skipped(kind):
            write_page("skipped.html", out / "report.html", reason=reason)
        else:
            MODELS[kind].report(workspace.results(kind), out / "report.html")
