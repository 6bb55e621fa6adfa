"""The stages of a model that `params.yaml` does not ask for. They leave markers, without Prefect or MLflow."""

from fewword.formats.output import atomic_write, write_json
from fewword.kinds import KIND_OF_STAGE
from fewword.report.pages import write_page
from fewword.workspace.layout import SKIPPED, Workspace
from fewword.workspace.stages.common import skip_evaluation, stage_output


def skip_stage(workspace: Workspace, stage: str) -> None:
    kind = KIND_OF_STAGE[stage]
    reason = f"train-{kind}.encoder names none."
    if stage == f"register-{kind}":
        with atomic_write(workspace.standing(kind)) as draft:
            write_json(draft, {"message": f"There is no {kind} model: {reason}"})
        return
    with stage_output(workspace, stage) as out:
        if stage == f"train-{kind}":
            write_json(out / SKIPPED, reason)
        elif stage == f"evaluate-{kind}":
            skip_evaluation(out, reason)
        else:
            write_page("skipped.html", out / "report.html", reason=reason)
