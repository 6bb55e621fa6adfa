"""What each registered model takes and gives, with an example, and how it answers."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import Array, Map, Object, Property

from fewword.errors import InputError

TEXT = DataType.string
NUMBER = DataType.double
WHOLE = DataType.long


class Interface(NamedTuple):
    signature: ModelSignature
    example: Any
    answer: Callable[[Any, pd.DataFrame, dict[str, Any]], list[dict[str, Any]]]  # It takes the model, rows and params.


def _texts(rows: pd.DataFrame) -> list[str]:
    if rows.shape[1] != 1:
        raise InputError(f"expected a list of texts, or one column of them; found {rows.shape[1]} columns.")
    return rows.iloc[:, 0].tolist()


def _infer(model: Any, rows: pd.DataFrame, _: dict[str, Any]) -> list[dict[str, Any]]:
    return [result.as_json() for result in model.infer_many(zip(rows["word"], rows["contexts"], strict=True))]


def _tag(model: Any, rows: pd.DataFrame, params: dict[str, Any]) -> list[dict[str, Any]]:
    return model.tag(_texts(rows), **params)


def _encode(model: Any, rows: pd.DataFrame, _: dict[str, Any]) -> list[dict[str, Any]]:
    return [{"vector": vector} for vector in model.encode(_texts(rows)).tolist()]


def _objects(**fields: Any) -> Array:
    return Array(Object([Property(name, kind) for name, kind in fields.items()]))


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
_TEXTS = Schema([ColSpec(TEXT)])  # with no name, a list of strings fits as well as a table of one column
_TAGGER = ModelSignature(
    _TEXTS,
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
_SENTENCES = ModelSignature(_TEXTS, Schema([ColSpec(Array(NUMBER), "vector"), *_ORIGIN]))

INTERFACES = {
    "words": Interface(_WORDS, [{"word": "cello", "contexts": ["She tuned the cello before the concert."]}], _infer),
    "tagger": Interface(_TAGGER, ["These results may suggest a link."], _tag),
    "sentences": Interface(_SENTENCES, ["She tuned the cello before the concert."], _encode),
}
