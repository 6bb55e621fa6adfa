"""MLflow runs. A model's training, evaluation and registration share one run, found by the model's digest."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import mlflow

from fewword.registry import local_store
from fewword.registry.local_store import EXPERIMENT

log = logging.getLogger(__name__)

DIGEST = "model_digest"
WORKSPACE = "workspace"
PUBLISHING = "publish"  # The runs of this name hold a published file.
ABANDONED_SECONDS = 7 * 24 * 3600


class Run(NamedTuple):
    id: str
    is_new: bool


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


def connect(uri: str, state: Path) -> None:
    """Use the store at `uri`. A database keeps artifacts under `state`, not wherever the process happens to be."""
    if uri == local_store.uri_of(state / local_store.DATABASE):
        local_store.prepare(state / local_store.DATABASE)
    mlflow.set_tracking_uri(uri)
    if mlflow.get_experiment_by_name(EXPERIMENT) is None:
        local = uri.startswith("sqlite:")
        mlflow.create_experiment(EXPERIMENT, (state / "artifacts").as_uri() if local else None)
    mlflow.set_experiment(EXPERIMENT)


def end_killed_runs(workspace: str) -> None:
    """Call with the workspace's lock held: none of its runs can then be alive. Others get a week."""
    for run in mlflow.search_runs(filter_string="attributes.status = 'RUNNING'", output_format="list"):
        owner = run.data.tags.get(WORKSPACE)
        if owner == workspace or time.time() - run.info.start_time / 1000 > ABANDONED_SECONDS:
            mlflow.MlflowClient().set_terminated(run.info.run_id, "KILLED")
            log.info("The MLflow run %s (%s) never ended, and is now marked so.", run.info.run_id, run.info.run_name)


def run_link(run_id: str) -> str:
    """The run's page on a server, or else its URI."""
    store = mlflow.get_tracking_uri()
    if not store.startswith("http"):
        return f"runs:/{run_id}"
    scheme, _, place = store.rstrip("/").partition("://")
    experiment = mlflow.get_run(run_id).info.experiment_id
    return f"{scheme}://{place.rpartition('@')[2]}/#/experiments/{experiment}/runs/{run_id}"


@contextmanager
def tracked_run(name: str, tags: dict[str, str], params: Mapping[str, Any], digest: str | None = None) -> Iterator[Run]:
    """Continue the run of the model with this digest, or start one."""
    query = f"tags.{DIGEST} = '{digest}'"
    found = mlflow.search_runs(filter_string=query, max_results=1, output_format="list") if digest else []
    if found:
        with mlflow.start_run(found[0].info.run_id, tags={WORKSPACE: tags[WORKSPACE]}) as run:
            yield Run(run.info.run_id, is_new=False)
    else:
        with mlflow.start_run(run_name=name, tags=tags | ({DIGEST: digest} if digest else {})) as run:
            mlflow.log_params(flatten(params))
            yield Run(run.info.run_id, is_new=True)
