"""A workspace's MLflow runs: their provenance, metrics, and the hashes of the sentences that trained a model."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import mlflow
import numpy as np
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from fewword.errors import InputError, passing_fault
from fewword.formats.atomic_output import read_json
from fewword.kinds import KINDS, manifest_of
from fewword.registry import tracking
from fewword.workspace import dvc
from fewword.workspace.layout import Workspace
from fewword.workspace.params import Params
from fewword.workspace.servers import require_mlflow

RETRAINING_RUN = "FEWWORD_RETRAINING_RUN"  # It holds the id of the Prefect run that the stages belong to.
SEEN = "seen.npy"


def connect(workspace: Workspace) -> None:
    require_mlflow(workspace)
    try:
        tracking.connect(workspace.tracking_uri, workspace.state)
    except MlflowException as error:
        said = passing_fault(error) or " ".join(str(error).split())[:300]
        raise InputError(f"MLflow at {workspace.tracking_uri.rpartition('@')[2]}: {said}") from None


def provenance(workspace: Workspace, kind: str) -> dict[str, str]:
    """The Git commit and the hash of the raw data, as tags."""
    commit = dvc.call(workspace, "git", "rev-parse", "--verify", "--quiet", "HEAD", may_fail=True)
    tags = {
        "mlflow.source.git.commit": commit.strip() or "none",
        "data_hash": dvc.pinned_data(workspace).get("md5", "none"),
        "sample": str(workspace.is_sample(kind)).lower(),
    }
    if RETRAINING_RUN in os.environ:
        tags["prefect_flow_run"] = os.environ[RETRAINING_RUN]
    return tags


@contextmanager
def workspace_run(
    workspace: Workspace, name: str, tags: dict[str, str], values: dict[str, object], digest: str | None = None
) -> Iterator[tracking.Run]:
    """Call with the workspace's lock held."""
    connect(workspace)
    tracking.end_killed_runs(workspace.identity)
    with tracking.tracked_run(name, tags | {tracking.WORKSPACE: workspace.identity}, values, digest) as run:
        yield run


@contextmanager
def model_run(workspace: Workspace, params: Params, kind: str, digest: str | None = None) -> Iterator[None]:
    """The run of the final model. If the store lacks it, as after `dvc pull`, its curves come from the files."""
    values = params.model_dump(by_alias=True, include=set(KINDS[kind].sections))
    with workspace_run(workspace, kind, provenance(workspace, kind), values, digest) as run:
        if run.is_new and digest:
            for point in manifest_of(workspace.model(kind)).get("facts", {}).get("curve", []):
                mlflow.log_metrics({name: value for name, value in point.items() if name != "step"}, step=point["step"])
        yield


def log_evaluation(workspace: Workspace, kind: str) -> None:
    folder = workspace.output(f"evaluate-{kind}")
    mlflow.set_tag("split", workspace.results(kind)["split"])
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
