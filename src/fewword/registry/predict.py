"""A request to a model, in any of MLflow's shapes: its rows by name, its limits, and the model's answers."""

import math
import re
from collections.abc import Mapping
from typing import Any

from pydantic import ConfigDict, Field

from fewword.errors import InputError
from fewword.formats.csv_files import TEXT_NAMES
from fewword.formats.tables import plain_name
from fewword.kinds import KINDS
from fewword.settings import Settings

MOST_ROWS = 20_000  # This and the next are the limits on one HTTP request.
MOST_CHARACTERS = 5_000_000
MOST_QUERIES = 1_000
MOST_RESULTS = 1_000  # of one query
NO_NAMES = "the table has several columns without names. Call the one with the text `text`."
_ID = re.compile(r"(?i:(.*[ _-])?(id|uuid|key|index))|.*[a-z]I[dD]")

Row = Any  # This is a text, a list of values without names, or a record.
Value = str | bool | int | float | None
Answers = list[dict[str, Any]]


def _plain(value: Any) -> Any:
    """The value as JSON would hold it. MLflow hands over tables and arrays, also inside records."""
    if hasattr(value, "to_dicts"):
        value = value.to_dicts()
    elif hasattr(value, "columns"):
        has_names = any(isinstance(name, str) for name in value.columns)
        if not has_names and len(value.columns) > 1:
            raise InputError(NO_NAMES)
        value = value.to_dict("records") if has_names else value.to_numpy().tolist()
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(name): _plain(item) for name, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def _rows_of_columns(columns: dict[str, Any]) -> list[Row]:
    """A mapping is a list for each column, or else a single record."""
    has_lists = all(isinstance(column, list) for column in columns.values())
    has_own_tokens = has_lists and any(isinstance(token, str) for token in columns.get("tokens", []))
    if not columns or not has_lists or has_own_tokens:
        return [columns]
    if len(set(map(len, columns.values()))) > 1:
        raise InputError(f"the columns {', '.join(columns)} differ in length.")
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def rows_of(request: Any) -> list[Row]:
    request = _plain(request)
    if isinstance(request, dict):
        return _rows_of_columns(request)
    return request if isinstance(request, list) else [request]


def _characters(value: Any) -> int:
    """Each text counts one more than its length, so that a million empty ones are not free."""
    if isinstance(value, list | dict):
        return sum(map(_characters, value.values() if isinstance(value, dict) else value))
    return len(value) + 1 if isinstance(value, str) else 1


def check_size(rows: list[Row]) -> None:
    if len(rows) > MOST_ROWS:
        raise InputError(f"the request has {len(rows):,} rows; the limit is {MOST_ROWS:,}. Send it in parts.")
    if (size := _characters(rows)) > MOST_CHARACTERS:
        raise InputError(f"the request has {size:,} characters; the limit is {MOST_CHARACTERS:,}. Send it in parts.")


def _is_number(value: Any) -> bool:
    """pandas has NaN for a missing text, so that does not count."""
    return isinstance(value, int) or (isinstance(value, float) and not math.isnan(value))


def _text_field(record: dict[str, Any], number: int) -> str:
    """The field with the most usual name for a text, or else the only one that is neither a number nor an id."""
    for usual in ("text", "tokens", *TEXT_NAMES):
        for name in record:
            if plain_name(name) == usual:
                return name
    candidates = [name for name, value in record.items() if not (_is_number(value) or _ID.fullmatch(name))]
    if len(candidates) != 1 or re.search(r"[;\t|]", candidates[0]):  # Such a name is a header that was not split.
        raise InputError(f"row {number}: cannot tell which of the columns {list(record)} is the text. Call it `text`.")
    return candidates[0]


def _text_or_tokens(row: Row, number: int) -> Any:
    if isinstance(row, dict):
        name = _text_field(row, number)
        if isinstance(row[name], list) and plain_name(name) != "tokens":
            raise InputError(f"row {number}: `{name}` is a list. Send a record for each text, or call it `tokens`.")
        return row[name]
    if isinstance(row, list) and len(row) == 1:
        return row[0]
    if isinstance(row, list) and any(len(str(value).split()) > 1 for value in row):
        raise InputError(f"row {number}: {len(row)} columns without names. Call the one with the text `text`.")
    return row


def texts_of(rows: list[Row]) -> list[Any]:
    return [_text_or_tokens(row, number) for number, row in enumerate(rows, 1)]


class Query(Settings):
    model_config = ConfigDict(extra="ignore")

    word: str
    contexts: list[str]


class RequestParams(Settings):
    threshold: float = 0.5  # Only a tagger reads it.


class SearchOptions(Settings):
    top: int = Field(default=10, ge=1, le=MOST_RESULTS)
    where: str | list[str] | dict[str, Value | list[Value]] | None = None


def search_answers(index: Any, queries: list[Any], params: Mapping[str, Any]) -> Answers:
    """For each query its `results`, and any `notes`. Each takes its own turn, so others need not wait for them all."""
    from fewword.search.query import check_length

    options = SearchOptions.parse(dict(params), "the request")
    if not all(isinstance(query, str) for query in queries):
        raise InputError("each query must be a text.")
    if len(queries) > MOST_QUERIES:
        raise InputError(f"the request has {len(queries):,} queries; the limit is {MOST_QUERIES:,}.")
    for query in queries:
        check_length(query)
    found = (index.search(query, where=options.where, top=options.top) for query in queries)
    return [{"results": list(rows)} | ({"notes": rows.notes} if rows.notes else {}) for rows in found]


def answer(model: Any, rows: list[Row], params: Mapping[str, Any]) -> Answers:
    """A row out for each row in: what the model's command writes, its version and its space id."""
    threshold = None if model.kind == "index" else RequestParams.parse(dict(params), "params").threshold
    match KINDS[model.kind].predicts:
        case "search":
            results = search_answers(model, texts_of(rows), params)
        case "mark":
            results = [{"terms": marks} for marks in model.mark_many(texts_of(rows))]
        case "infer":
            queries = [Query.parse(row, f"row {number}") for number, row in enumerate(rows, 1)]
            results = [each.as_json() for each in model.infer_many((query.word, query.contexts) for query in queries)]
        case "tag":
            results = model.tag(texts_of(rows), threshold=threshold)
        case "encode":
            results = [{"vector": vector} for vector in model.encode(texts_of(rows)).tolist()]
    return [result | {"model_version": model.version, "space_id": model.space_id} for result in results]


def example_for(kind: str) -> list[Row]:
    sentence = "She tuned the cello before the concert."
    return [{"word": "cello", "contexts": [sentence]} if kind == "words" else sentence]


def tried_out(model: Any) -> Any:
    """The model, after one answer: that proves it, and spares the first request the work that is done only once."""
    answer(model, example_for(model.kind), {})
    return model
