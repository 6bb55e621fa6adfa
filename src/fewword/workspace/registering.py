"""What a workspace tells MLflow: a model's run, its evaluation, and its registered version."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import mlflow

from fewword.formats.output import read_json
from fewword.registry import tracking, versions
from fewword.workspace.layout import Workspace
from fewword.workspace.params import Params
from fewword.workspace.tools import provenance

log = logging.getLogger(__name__)

SECTIONS = {  # the parameters that shape each model
    "words": {"ingest", "vectors", "episodes", "contexts", "train_words", "adapt_words"},
    "tagger": {"ingest", "vectors", "train_tagger"},
    "sentences": {"ingest", "vectors", "train_sentences"},
}


@contextmanager
def model_run(workspace: Workspace, params: Params, kind: str, digest: str | None = None) -> Iterator[None]:
    """The run of the final model. If the store lacks it, as after `dvc pull`, its curves come from the files."""
    tracking.connect(workspace.tracking_uri, workspace.state)
    values = params.model_dump(by_alias=True, include=SECTIONS[kind])
    with tracking.tracked_run(kind, provenance(workspace, kind), values, digest) as is_new:
        if is_new and digest:
            for point in read_json(workspace.model(kind) / "model.json")["facts"]["curve"]:
                mlflow.log_metrics({name: value for name, value in point.items() if name != "step"}, step=point["step"])
        yield


def log_evaluation(workspace: Workspace, kind: str) -> None:
    folder = workspace.output(f"evaluate-{kind}")
    mlflow.set_tag("split", read_json(folder / "results.json")["split"])
    mlflow.log_metrics(tracking.flatten(read_json(folder / "metrics.json")))
    mlflow.log_artifacts(str(folder), "evaluation")


def register(kind: str, workspace: Workspace, params: Params) -> None:
    """A model that the registry lacks becomes a new version and the champion. One that it has is left alone."""
    if workspace.in_experiment:
        log.info("Inside a DVC experiment, so nothing is registered.")
        return
    if workspace.skipped(kind):
        return
    digest = tracking.folder_digest(workspace.model(kind))
    with model_run(workspace, params, kind, digest):
        log_evaluation(workspace, kind)
        mlflow.log_artifact(str(workspace.output(f"report-{kind}") / "report.html"))
        found = versions.find_version(kind, digest)
        version = found or versions.add_version(
            kind, workspace.model(kind), {tracking.DIGEST: digest, **provenance(workspace, kind)}
        )
    if found is None or versions.champion_of(kind) is None:
        mlflow.MlflowClient().set_registered_model_alias(kind, versions.CHAMPION, version.version)
    log.info(
        "This model is %s version %s of %s in %s; the champion is version %s.",
        "already" if found else "now",
        version.version,
        kind,
        workspace.tracking_uri,
        versions.champion_of(kind),
    )


register_words = partial(register, "words")
register_tagger = partial(register, "tagger")
register_sentences = partial(register, "sentences")
