"""A model folder as an MLflow model, and back."""

import io
import tempfile
from collections.abc import Iterable
from contextlib import redirect_stderr
from importlib.metadata import version
from pathlib import Path

import mlflow
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from fewword.errors import InputError
from fewword.formats.model_folder import STAMP, kind_of
from fewword.formats.output import write_json
from fewword.kinds import open_any
from fewword.registry import local_store
from fewword.registry.interfaces import INTERFACES

PACKAGE = Path(__file__).parents[1]
LOGGED_AS = "logged_model"


def add_version(name: str, folder: Path, tags: dict[str, str], provenance: Iterable[Path] = ()) -> ModelVersion:
    """Log the model folder in the active run and register it. fewword's code goes along, since it is not on PyPI."""
    kind = kind_of(folder)
    packages = open_any(folder).requirements
    logged = mlflow.pyfunc.log_model(
        name=kind,
        loader_module="fewword.registry.loader",
        data_path=str(folder),
        code_paths=[str(PACKAGE)],
        pip_requirements=[f"{package}=={version(package).partition('+')[0]}" for package in packages],
        signature=INTERFACES[kind].signature,
        input_example=INTERFACES[kind].example,
    )
    for path in provenance:
        mlflow.MlflowClient().log_model_artifact(logged.model_id, str(path))
    with redirect_stderr(io.StringIO()):  # it prints what the caller says anyway
        return mlflow.register_model(logged.model_uri, name, tags=tags | {LOGGED_AS: logged.model_id})


def stamp(registered: ModelVersion) -> None:
    """Tell the logged model which version it is, so that its predictions can say so."""
    if LOGGED_AS in registered.tags:
        with tempfile.TemporaryDirectory() as folder:
            write_json(Path(folder, STAMP), {"name": registered.name, "version": str(registered.version)})
            mlflow.MlflowClient().log_model_artifact(registered.tags[LOGGED_AS], str(Path(folder, STAMP)))


def download(uri: str, own_database: Path | None, into: Path) -> Path:
    """The files of a logged model. None of the logged code is run."""
    before = mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else None
    own = local_store.uri_of(own_database) if own_database else None
    store = before or own
    if not store:
        raise InputError(
            f"{uri}: no registry to look in. Set MLFLOW_TRACKING_URI to the URI that `fewword run` prints."
        )
    database = Path(store.removeprefix("sqlite:///"))
    if store.startswith("sqlite:") and database.match(f".fewword/{local_store.DATABASE}") and database.is_file():
        local_store.prepare(database.resolve())
    mlflow.set_tracking_uri(store)
    try:
        return Path(mlflow.artifacts.download_artifacts(uri, dst_path=str(into)))
    except (MlflowException, OSError) as error:
        raise InputError(f"{uri}: cannot be fetched from {store}: {str(error).splitlines()[0]}") from None
    finally:
        mlflow.set_tracking_uri(before)  # type: ignore[arg-type]  # None unsets it
