"""MLflow runs. A model's training, evaluation and registration share one run, found by the model's digest."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import mlflow

EXPERIMENT = "fewword"
DIGEST = "model_digest"


def folder_digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        with path.open("rb") as file:
            digest.update(path.relative_to(folder).as_posix().encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:32]


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


def connect(uri: str, state: Path) -> None:
    """Use the store at `uri`. A database keeps artifacts under `state`, not wherever the process happens to be."""
    mlflow.set_tracking_uri(uri)
    if mlflow.get_experiment_by_name(EXPERIMENT) is None:
        local = uri.startswith("sqlite:")
        mlflow.create_experiment(EXPERIMENT, (state / "artifacts").as_uri() if local else None)
    mlflow.set_experiment(EXPERIMENT)


@contextmanager
def tracked_run(
    name: str, tags: dict[str, str], params: Mapping[str, Any], digest: str | None = None
) -> Iterator[bool]:
    """Continue the run of the model with this digest, or start one. Yields whether the run is new."""
    query = f"tags.{DIGEST} = '{digest}'"
    found = mlflow.search_runs(filter_string=query, max_results=1, output_format="list") if digest else []
    if found:
        with mlflow.start_run(found[0].info.run_id):
            yield False
    else:
        with mlflow.start_run(run_name=name, tags=tags | ({DIGEST: digest} if digest else {})):
            mlflow.log_params(flatten(params))
            yield True
