"""What an MLflow URI names just now, and its files. None of the logged code is run."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import mlflow
from mlflow.exceptions import MlflowException

from fewword.environment import environment
from fewword.errors import InputError
from fewword.registry import deltas, local_store

_REGISTERED = re.compile(r"models:/(?P<name>[^/@]+)(@(?P<alias>[^/]+)|/(?P<number>\d+)|/(?P<stage>\w+))/?")


class Resolved(NamedTuple):
    """Two of these are equal only if they name the same files."""

    store: str
    uri: str  # It holds no alias.
    version: str | None = None
    source: str | None = None  # This tells a version from its namesake in a registry that was made anew.


def find_store() -> str | None:
    """MLflow's tracking store if one is set, and otherwise that of the workspace around the current folder."""
    if mlflow.is_tracking_uri_set():
        return mlflow.get_tracking_uri()
    databases = (folder / ".fewword" / local_store.DATABASE for folder in (Path.cwd(), *Path.cwd().parents))
    return next((local_store.uri_of(database) for database in databases if database.is_file()), None)


@contextmanager
def _asking(store: str, uri: str) -> Iterator[None]:
    before = mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else None
    mlflow.set_tracking_uri(store)
    try:
        yield
    except (MlflowException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{uri}: cannot be fetched from {store.rpartition('@')[2]}: {cause}") from None
    finally:
        mlflow.set_tracking_uri(before)  # type: ignore[arg-type]  # None unsets it


def resolve(uri: str, store: str | None) -> Resolved:
    store = store or find_store()
    if not store:
        raise InputError(
            f"{uri}: no registry to look in. Set MLFLOW_TRACKING_URI to the URI that `fewword run` prints."
        )
    if store.startswith("sqlite:"):
        database = Path(store.removeprefix("sqlite:///").partition("?")[0])
        if not database.is_file():  # MLflow would make an empty one.
            raise InputError(f"{uri}: cannot be fetched from {database}: no such registry.")
        if database.match(f".fewword/{local_store.DATABASE}"):
            local_store.prepare(database.resolve())
    named = _REGISTERED.fullmatch(uri)
    if not named:
        return Resolved(store, uri)
    with _asking(store, uri):
        client = mlflow.MlflowClient(store, os.environ.get("MLFLOW_REGISTRY_URI"))
        if named["alias"]:
            version = client.get_model_version_by_alias(named["name"], named["alias"])
        elif named["number"]:
            version = client.get_model_version(named["name"], named["number"])
        else:
            versions = mlflow.search_model_versions(filter_string=f"name = '{named['name']}'")
            wanted = named["stage"].lower()
            in_stage = [each for each in versions if wanted in ("latest", str(each.current_stage).lower())]
            if not in_stage:
                raise InputError(f"{uri}: the registry has no such version.")
            version = max(in_stage, key=lambda each: int(each.version))
    return Resolved(store, f"models:/{version.name}/{version.version}", str(version.version), version.source)


def download(model: Resolved, into: Path) -> Path:
    with _asking(model.store, model.uri), environment(MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR="false"):
        folder = Path(mlflow.artifacts.download_artifacts(model.uri, dst_path=str(into)))
        for record in list(folder.glob(f"data/*/{deltas.RECORD}")):
            delta = record.parent.rename(folder / "delta")
            deltas.make_whole(delta, record.parent)
            shutil.rmtree(delta)
        return folder
