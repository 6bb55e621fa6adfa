"""Logs a model folder as an MLflow model, with its signature, and registers it."""

import hashlib
import io
import re
import shutil
import tempfile
import warnings
from collections.abc import Iterable
from contextlib import redirect_stderr
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow
from mlflow.entities.model_registry import ModelVersion
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType, Array, Map, Object, Property

from fewword.formats.atomic_output import write_json
from fewword.kinds import KINDS, kind_in, open_any
from fewword.registry import loader
from fewword.registry.predict import example_for
from fewword.storage.model_folder import STAMP

TEXT = DataType.string
NUMBER = DataType.double
WHOLE = DataType.long

_ORIGIN = (ColSpec(TEXT, "model_version", required=False), ColSpec(TEXT, "space_id", required=False))
_WORDS = ModelSignature(
    Schema([ColSpec(TEXT, "word"), ColSpec(Array(TEXT), "contexts")]),
    Schema(
        [
            ColSpec(TEXT, "word"),
            ColSpec(Array(NUMBER), "vector", required=False),
            ColSpec(NUMBER, "confidence", required=False),
            ColSpec(WHOLE, "contexts_used"),
            ColSpec(Array(TEXT), "neighbours"),
            ColSpec(TEXT, "error", required=False),
            ColSpec(TEXT, "means", required=False),
            *_ORIGIN,
        ]
    ),
)
_SENTENCES = ModelSignature(None, Schema([ColSpec(Array(NUMBER), "vector"), *_ORIGIN]))

PACKAGE = Path(__file__).parents[1]
PIPELINE = ("cli", "flows", "tasks", "workspace", "serving")  # A model needs none of these folders.
LOGGED_AS = "logged_model"


def _objects(**fields: Any) -> Array:
    return Array(Object([Property(name, kind) for name, kind in fields.items()]))


# These two declare no inputs, so that `predict.py` sees all of them. Given a column without a name, MLflow passes on
# only the first column of a table; given one with a name, it refuses a plain list of texts.
_TAGGER = ModelSignature(
    None,
    Schema(
        [
            ColSpec(TEXT, "text"),
            ColSpec(TEXT, "label", required=False),
            ColSpec(NUMBER, "confidence", required=False),
            ColSpec(TEXT, "runner_up", required=False),
            ColSpec(Map(NUMBER), "scores"),
            ColSpec(_objects(text=TEXT, start=WHOLE, end=WHOLE, scores=Map(NUMBER)), "tokens"),
            ColSpec(_objects(start=WHOLE, end=WHOLE, label=TEXT, score=NUMBER), "spans"),
            *_ORIGIN,
        ]
    ),
    ParamSchema([ParamSpec("threshold", NUMBER, 0.5)]),
)

_GLOSSARY = ModelSignature(None, Schema([ColSpec(Array(AnyType()), "terms"), *_ORIGIN]))
_INDEX = ModelSignature(
    None,
    Schema([ColSpec(Array(AnyType()), "results"), ColSpec(Array(TEXT), "notes", required=False), *_ORIGIN]),
    ParamSchema([ParamSpec("top", WHOLE, 10), ParamSpec("where", TEXT, [], (-1,))]),
)

SIGNATURES = {"infer": _WORDS, "tag": _TAGGER, "encode": _SENTENCES, "mark": _GLOSSARY, "search": _INDEX}


def _bundle_code(into: Path) -> str:
    """Copy the loader, and the package with its imports made relative. Returns the name of the loader's module."""
    bundle = shutil.copytree(PACKAGE, into / loader.BUNDLE, ignore=shutil.ignore_patterns("__pycache__", *PIPELINE))
    for path in bundle.rglob("*.py"):
        dots = "." * len(path.relative_to(bundle).parts)
        code = re.sub(r"(?m)^( *from )fewword\b\.?", rf"\1{dots}", path.read_text("utf-8"))
        path.write_text(code, "utf-8")
    source = Path(loader.__file__)
    name = f"fewword_loader_{hashlib.sha256(source.read_bytes()).hexdigest()[:16]}"
    shutil.copy(source, into / f"{name}.py")
    return name


def add_version(
    name: str, folder: Path, tags: dict[str, str], provenance: Iterable[Path] = (), stored: Path | None = None
) -> ModelVersion:
    """Log the model folder in the active run and register it. fewword's code goes along, since it is not on PyPI.

    `stored` is logged in the folder's place: its differences from an earlier version.
    """
    kind = kind_in(folder)
    packages = open_any(folder).requirements
    with tempfile.TemporaryDirectory() as code, warnings.catch_warnings():
        # MLflow would try an example out, and for an index that means fetching its base.
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        logged = mlflow.pyfunc.log_model(
            name=kind,
            loader_module=_bundle_code(Path(code)),
            data_path=str(stored or folder),
            code_paths=list(map(str, Path(code).iterdir())),
            pip_requirements=[f"{package}=={version(package).partition('+')[0]}" for package in packages],
            signature=SIGNATURES[KINDS[kind].predicts],
            input_example=None if KINDS[kind].follows_data else example_for(kind),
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
