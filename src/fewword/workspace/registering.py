"""What a workspace tells MLflow: a model's run, its evaluation, and its registered version."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import mlflow

from fewword.formats.output import read_json
from fewword.registry import tracking, versions
from fewword.workspace.layout import Workspace
from fewword.workspace.params import Params
from fewword.workspace.tools import provenance
from fewword.workspace.words_stages import final_model

log = logging.getLogger(__name__)

NAME = "words"


@contextmanager
def words_run(workspace: Workspace, params: Params, digest: str | None = None) -> Iterator[None]:
    """The run of the final model. If the store lacks it, as after `dvc pull`, its curves come from the files."""
    tracking.connect(workspace.tracking_uri, workspace.state)
    values = params.model_dump(by_alias=True, exclude={"evaluate_words", "extend"})
    with tracking.tracked_run(NAME, provenance(workspace), values, digest) as is_new:
        if is_new and digest:
            for point in read_json(final_model(workspace) / "model.json")["facts"]["curve"]:
                mlflow.log_metrics({name: value for name, value in point.items() if name != "step"}, step=point["step"])
        yield


def log_evaluation(workspace: Workspace) -> None:
    folder = workspace.output("evaluate-words")
    mlflow.set_tag("split", read_json(folder / "results.json")["split"])
    mlflow.log_metrics(tracking.flatten(read_json(folder / "metrics.json")))
    mlflow.log_artifacts(str(folder), "evaluation")


def register_words(workspace: Workspace, params: Params) -> None:
    """A model that the registry lacks becomes a new version and the champion. One that it has is left alone."""
    if workspace.in_experiment:
        log.info("Inside a DVC experiment, so nothing is registered.")
        return
    digest = tracking.folder_digest(final_model(workspace))
    with words_run(workspace, params, digest):
        log_evaluation(workspace)
        mlflow.log_artifact(str(workspace.output("report-words") / "report.html"))
        found = versions.find_version(NAME, digest)
        version = found or versions.add_version(
            NAME, final_model(workspace), {tracking.DIGEST: digest, **provenance(workspace)}
        )
    if found is None or versions.champion_of(NAME) is None:
        mlflow.MlflowClient().set_registered_model_alias(NAME, versions.CHAMPION, version.version)
    log.info(
        "This model is %s version %s of %s in %s; the champion is version %s.",
        "already" if found else "now",
        version.version,
        NAME,
        workspace.tracking_uri,
        versions.champion_of(NAME),
    )
