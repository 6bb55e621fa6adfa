"""`fewword.load`: a model from its folder or from an MLflow URI."""

import os
import re
import tempfile
from pathlib import Path
from typing import Any

from fewword.errors import InputError
from fewword.kinds import open_public

_URI = re.compile(r"(models|runs|mlflow-artifacts):/")
_downloads: list[tempfile.TemporaryDirectory[str]] = []  # kept until exit: the vectors in them are memory-mapped


def _local_store() -> str | None:
    stores = (folder / ".fewword" / "mlflow.db" for folder in (Path.cwd(), *Path.cwd().parents))
    return next((f"sqlite:///{store.as_posix()}" for store in stores if store.is_file()), None)


def model_folder(model: str | os.PathLike[str]) -> Path:
    folder = Path(model)
    if _URI.match(uri := os.fspath(model)):
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        from fewword.registry.versions import download

        _downloads.append(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        folder = download(uri, _local_store(), Path(_downloads[-1].name))
    if (folder / "MLmodel").is_file():
        folder = next((found.parent for found in folder.glob("data/*/model.json")), folder)
    if not folder.is_dir():
        raise InputError(f"{model}: no such model folder. Give a folder, or a URI such as models:/words@champion.")
    return folder


def load(model: str | os.PathLike[str]) -> Any:
    """Open a model folder or an MLflow URI such as `models:/words@champion`. No code in the model is run.

    Returns a `WordModel`, a `Tagger` or a `SentenceEncoder`, whichever the model is.
    A URI is looked up in MLflow's tracking store if one is set, and otherwise in the workspace around this folder.
    """
    return open_public(model_folder(model))
