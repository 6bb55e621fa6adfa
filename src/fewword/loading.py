"""`fewword.load`: a model from its folder or from an MLflow URI."""

import logging
import os
import re
import tempfile
from pathlib import Path
from typing import Any

from fewword.errors import InputError
from fewword.formats.model_folder import MANIFEST, registered_version
from fewword.formats.output import read_json
from fewword.kinds import open_any

log = logging.getLogger(__name__)

_URI = re.compile(r"(models|runs|mlflow-artifacts):/")
_downloads: list[tempfile.TemporaryDirectory[str]] = []  # kept until exit: the vectors in them are memory-mapped


def _local_store() -> Path | None:
    stores = (folder / ".fewword" / "mlflow.db" for folder in (Path.cwd(), *Path.cwd().parents))
    return next(filter(Path.is_file, stores), None)


def model_folder(model: str | os.PathLike[str]) -> Path:
    folder = Path(model)
    if _URI.match(uri := os.fspath(model)):
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        from fewword.registry.packing import download

        _downloads.append(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        folder = download(uri, _local_store(), Path(_downloads[-1].name))
    if (folder / "MLmodel").is_file():
        folder = next((found.parent for found in folder.glob("data/*/model.json")), folder)
        if "@" in uri and (version := registered_version(folder)):
            log.info("%s is version %s, in space %s.", uri, version, read_json(folder / MANIFEST)["space_id"])
    if not folder.is_dir():
        raise InputError(f"{model}: no such model folder. Give a folder, or a URI such as models:/words@champion.")
    return folder


def load(model: str | os.PathLike[str]) -> Any:
    """Open a model folder or an MLflow URI such as `models:/words@champion`. No code in the model is run.

    Returns a `WordModel`, a `Tagger` or a `SentenceEncoder`, whichever the model is.
    A URI is looked up in MLflow's tracking store if one is set, and otherwise in the workspace around this folder.
    """
    return open_any(model_folder(model))
