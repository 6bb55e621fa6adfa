"""What each registered model takes and gives, with an example."""

from typing import Any, NamedTuple

from mlflow.models import ModelSignature
from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import Array, Map, Object, Property

TEXT, NUMBER, WHOLE = DataType.string, DataType.double, DataType.long


class Interface(NamedTuple):
    signature: ModelSignature
    example: Any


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
    "words": Interface(_WORDS, [{"word": "cello", "contexts": ["She tuned the cello before the concert."]}]),
    "tagger": Interface(_TAGGER, ["These results may suggest a link."]),
    "sentences": Interface(_SENTENCES, ["She tuned the cello before the concert."]),
}
