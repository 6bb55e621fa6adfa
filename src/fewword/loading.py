"""`fewword.load`: a model from its folder or from an MLflow URI."""

import logging
import os
import re
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewword.environment import bypass_for_loopback
from fewword.errors import InputError
from fewword.formats.atomic_output import replaced_copy
from fewword.kinds import manifest_of, open_any
from fewword.search.folder import standing_index
from fewword.storage.model_folder import registered_version

if TYPE_CHECKING:
    from fewword.registry.downloads import Resolved

log = logging.getLogger(__name__)

_URI = re.compile(r"(models|runs|mlflow-artifacts):/")
# Each model is downloaded once, and kept until exit because its vectors are memory-mapped.
_downloads: "dict[Resolved, tuple[tempfile.TemporaryDirectory[str], Path]]" = {}


def is_uri(model: str | os.PathLike[str]) -> bool:
    return bool(_URI.match(os.fspath(model)))


def resolve_uri(uri: str, store: str | None = None) -> "Resolved":
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    bypass_for_loopback()
    from fewword.registry.downloads import resolve

    return resolve(uri, store)


def _downloaded(uri: str) -> Path:
    resolved = resolve_uri(uri)
    from fewword.registry.downloads import download

    if resolved not in _downloads:
        scratch = tempfile.TemporaryDirectory(prefix="fewword-", ignore_cleanup_errors=True)
        _downloads[resolved] = (scratch, download(resolved, Path(scratch.name)))
    return _downloads[resolved][1]


def model_folder(model: str | os.PathLike[str]) -> Path:
    name = os.fspath(model)
    folder = _downloaded(name) if is_uri(name) else Path(model)
    if (folder / "MLmodel").is_file():
        folder = next((found.parent for found in folder.glob("data/*/*.json")), folder)
        if "@" in name and (version := registered_version(folder)):
            log.info("%s is version %s, in space %s.", name, version, manifest_of(folder).get("space_id"))
    if standing_index(folder):
        return folder
    if not folder.is_dir() and replaced_copy(folder).is_dir():
        raise InputError(f"{model}: its saving was cut off. The model that it held before is {replaced_copy(folder)}.")
    if not folder.is_dir():
        raise InputError(f"{model}: no such model folder. Give a folder, or a URI such as models:/words@champion.")
    return folder


def encoder_place(model: str) -> str:
    """The folder of a URI or a path. What can only be a name on the Hugging Face hub is left as it is."""
    is_hub_name = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", model) and not Path(model).parent.exists()
    return model if is_hub_name else str(model_folder(model))


def load(model: str | os.PathLike[str]) -> Any:
    """Open a model folder or an MLflow URI such as `models:/words@champion`. No code in the model is run.

    Returns a `WordModel`, a `Tagger`, a `SentenceEncoder`, a `Glossary` or a `SearchIndex`, whichever it is.
    A URI is looked up in MLflow's tracking store if one is set, and otherwise in the workspace around this folder.
    """
    return open_any(model_folder(model))
