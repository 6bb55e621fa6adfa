"""Logs a model folder as an MLflow model, with its signature, and registers it."""

import io
import tempfile
from collections.abc import Iterable
from contextlib import redirect_stderr
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow
from mlflow.entities.model_registry import ModelVersion
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import Array, Map, Object, Property

from fewword.formats.atomic_output import write_json
from fewword.kinds import KINDS, open_any
from fewword.registry.predict import example_for
from fewword.storage.model_folder import STAMP, kind_of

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
            *_ORIGIN,
        ]
    ),
)
_SENTENCES = ModelSignature(None, Schema([ColSpec(Array(NUMBER), "vector"), *_ORIGIN]))

PACKAGE = Path(__file__).parents[1]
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
            ColSpec(Map(NUMBER), "scores"),
            ColSpec(_objects(text=TEXT, start=WHOLE, end=WHOLE, scores=Map(NUMBER)), "tokens"),
            ColSpec(_objects(start=WHOLE, end=WHOLE, label=TEXT, score=NUMBER), "spans"),
            *_ORIGIN,
        ]
    ),
    ParamSchema([ParamSpec("threshold", NUMBER, 0.5)]),
)

SIGNATURES = {"infer": _WORDS, "tag": _TAGGER, "encode": _SENTENCES}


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
        signature=SIGNATURES[KINDS[kind].predicts],
        input_example=example_for(kind),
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
