"""A model folder as an MLflow model."""

import io
import tempfile
from collections.abc import Iterable
from contextlib import redirect_stderr
from importlib.metadata import version
from pathlib import Path

import mlflow
from mlflow.entities.model_registry import ModelVersion

from fewword.formats.output import write_json
from fewword.kinds import open_any
from fewword.registry.requests import EXAMPLES
from fewword.registry.signatures import SIGNATURES
from fewword.storage.model_folder import STAMP, kind_of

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
        signature=SIGNATURES[kind],
        input_example=EXAMPLES[kind],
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
