"""Registered models: adding a version, and fetching one's folder."""

from importlib.metadata import version
from pathlib import Path

import mlflow
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from fewword.errors import InputError
from fewword.formats.model_folder import kind_of
from fewword.registry.signatures import INTERFACES
from fewword.registry.tracking import DIGEST

CHAMPION = "champion"
PACKAGE = Path(__file__).parents[1]
REQUIREMENTS = ("numpy", "polars", "pydantic", "pystemmer", "safetensors", "scipy", "sentencex", "torch", "tqdm")


def find_version(name: str, digest: str) -> ModelVersion | None:
    found = mlflow.MlflowClient().search_model_versions(f"name = '{name}' and tags.{DIGEST} = '{digest}'")
    return found[0] if found else None


def champion_of(name: str) -> str | None:
    number = mlflow.MlflowClient().get_registered_model(name).aliases.get(CHAMPION)
    return None if number is None else str(number)


def add_version(name: str, folder: Path, tags: dict[str, str]) -> ModelVersion:
    """Log the model folder in the active run and register it. fewword's code goes along, since it is not on PyPI."""
    interface = INTERFACES[kind_of(folder)]
    packages = (*REQUIREMENTS, *(["transformers"] if (folder / "encoder").is_dir() else []))
    logged = mlflow.pyfunc.log_model(
        name=name,
        loader_module="fewword.registry.loader",
        data_path=str(folder),
        code_paths=[str(PACKAGE)],
        pip_requirements=[f"{package}=={version(package).partition('+')[0]}" for package in packages],
        signature=interface.signature,
        input_example=interface.example,
    )
    return mlflow.register_model(logged.model_uri, name, tags=tags)


def download(uri: str, fallback_store: str | None, into: Path) -> Path:
    """The model folder inside a logged model. None of the logged code is run."""
    before = mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else None
    if not (store := before or fallback_store):
        raise InputError(
            f"{uri}: no registry to look in. Set MLFLOW_TRACKING_URI to the URI that `fewword run` prints."
        )
    mlflow.set_tracking_uri(store)
    try:
        return Path(mlflow.artifacts.download_artifacts(uri, dst_path=str(into)))
    except (MlflowException, OSError) as error:
        raise InputError(f"{uri}: cannot be fetched from {store}: {str(error).splitlines()[0]}") from None
    finally:
        mlflow.set_tracking_uri(before)  # type: ignore[arg-type]  # None unsets it
