"""The rows of a file that are nearest to a query."""

import logging
import math
from typing import Any

import numpy as np

from fewword.errors import InputError
from fewword.sentences.predictor import Predictor
from fewword.sentences.pretrained.predictor import Pretrained
from fewword.sentences.search.vector_files import VECTOR, EncodedRows, TextFile, rows_with_vectors

log = logging.getLogger(__name__)


def _result(batch: EncodedRows, at: int, score: float, rows_before: int) -> dict[str, Any]:
    (cells,) = batch.table.slice(at, 1).to_pylist()
    result = {"score": score, "row": rows_before + at + 1, "text": cells.pop(batch.text_column)}
    cells.pop(VECTOR, None)
    for name, cell in cells.items():
        key = f"{name} (column)" if name in result else name
        result[key] = None if isinstance(cell, float) and math.isnan(cell) else cell
    return result


def _check_known(model: Predictor, query: str) -> None:
    known, unknown = model.reader.known_and_unknown(query)
    if not known:
        raise InputError(f"The query {query!r} has no word that the model knows.")
    if unknown:
        log.warning("The model has no vector of its own for %s.", ", ".join(unknown))


def nearest_rows(model: Predictor | Pretrained, query: str, file: TextFile, top: int) -> list[dict[str, Any]]:
    if top < 1:
        raise InputError(f"top: must be 1 or more, found {top}.")
    if isinstance(model, Predictor):
        _check_known(model, query)
    elif not query.strip():
        raise InputError("The query is empty.")
    query_vector = model.encode([query], "query")[0]
    best: list[dict[str, Any]] = []
    rows_before = 0
    for batch in rows_with_vectors(model, file):
        scores = batch.vectors @ query_vector
        usable = np.flatnonzero(batch.vectors.any(axis=1) & np.isfinite(scores))
        nearest = usable[np.argsort(-scores[usable], kind="stable")[:top]]
        best += [_result(batch, at, float(scores[at]), rows_before) for at in nearest.tolist()]
        best = sorted(best, key=lambda row: -row["score"])[:top]
        rows_before += len(scores)
    if str(file.tally):
        log.info("Searched %s: %s.", file.path, file.tally)
    every_column = dict.fromkeys(name for row in best for name in row)  # rows of JSON Lines may differ in their fields
    return [every_column | row for row in best]
