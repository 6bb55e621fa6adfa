"""What each registered model declares that it takes and gives."""

from typing import Any

from mlflow.models import ModelSignature
from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import Array, Map, Object, Property

TEXT = DataType.string
NUMBER = DataType.double
WHOLE = DataType.long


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
# These two declare no inputs, so that `requests` sees all of them. Given a column without a name, MLflow passes on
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
_SENTENCES = ModelSignature(None, Schema([ColSpec(Array(NUMBER), "vector"), *_ORIGIN]))

SIGNATURES = {"words": _WORDS, "tagger": _TAGGER, "sentences": _SENTENCES, "tokens": _SENTENCES}
