"""What a workspace tells MLflow's tracking: a model's run, its evaluation, and the sentences that it has seen."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import mlflow
import numpy as np
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from fewword.errors import InputError, passing_fault
from fewword.formats.output import read_json
from fewword.registry import tracking
from fewword.workspace.dvc import provenance
from fewword.workspace.layout import Workspace
from fewword.workspace.params import Params
from fewword.workspace.services import require_mlflow

SECTIONS = {  # the parameters that shape each model
    "words": {"ingest", "vectors", "episodes", "contexts", "train_words", "adapt_words"},
    "tagger": {"ingest", "vectors", "train_tagger"},
    "sentences": {"ingest", "vectors", "train_sentences"},
}
SEEN = "seen.npy"


def connect(workspace: Workspace) -> None:
    require_mlflow(workspace)
    try:
        tracking.connect(workspace.tracking_uri, workspace.state)
    except MlflowException as error:
        said = passing_fault(error) or " ".join(str(error).split())[:300]
        raise InputError(f"MLflow at {workspace.tracking_uri.rpartition('@')[2]}: {said}") from None


@contextmanager
def workspace_run(
    workspace: Workspace, name: str, tags: dict[str, str], values: dict[str, object], digest: str | None = None
) -> Iterator[bool]:
    """Call with the workspace's lock held."""
    connect(workspace)
    tracking.end_killed_runs(workspace.identity)
    with tracking.tracked_run(name, tags | {tracking.WORKSPACE: workspace.identity}, values, digest) as is_new:
        yield is_new


@contextmanager
def model_run(workspace: Workspace, params: Params, kind: str, digest: str | None = None) -> Iterator[None]:
    """The run of the final model. If the store lacks it, as after `dvc pull`, its curves come from the files."""
    values = params.model_dump(by_alias=True, include=SECTIONS[kind])
    with workspace_run(workspace, kind, provenance(workspace, kind), values, digest) as is_new:
        if is_new and digest:
            for point in read_json(workspace.model(kind) / "model.json")["facts"]["curve"]:
                mlflow.log_metrics({name: value for name, value in point.items() if name != "step"}, step=point["step"])
        yield


def log_evaluation(workspace: Workspace, kind: str) -> None:
    folder = workspace.output(f"evaluate-{kind}")
    mlflow.set_tag("split", read_json(folder / "results.json")["split"])
    mlflow.log_metrics(tracking.flatten(read_json(folder / "metrics.json")))
    mlflow.log_artifacts(str(folder), "evaluation")


def log_seen(hashes: np.ndarray) -> None:
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, SEEN), hashes)
        mlflow.log_artifact(str(Path(folder, SEEN)))


def seen_by(version: ModelVersion) -> np.ndarray | None:
    """The hashes of the sentences that trained it, or its base vectors; None where that is not on record."""
    client = mlflow.MlflowClient()
    if not version.run_id or SEEN not in [each.path for each in client.list_artifacts(version.run_id)]:
        return None
    with tempfile.TemporaryDirectory() as folder:
        return np.load(client.download_artifacts(version.run_id, SEEN, folder), allow_pickle=False)
