"""What `mlflow.pyfunc.load_model` imports for a registered model."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException

from fewword.errors import InputError
from fewword.formats.model_folder import kind_of
from fewword.kinds import open_public

MOST_ROWS, MOST_CHARACTERS = 20_000, 5_000_000  # in one HTTP request
SERVING = "_MLFLOW_IS_IN_SERVING_ENVIRONMENT"  # set by `mlflow models serve`


def _texts(rows: pd.DataFrame) -> list[str]:
    if rows.shape[1] != 1:
        raise InputError(f"expected a list of texts, or one column of them; found {rows.shape[1]} columns.")
    return rows.iloc[:, 0].tolist()


def _words(model: Any, rows: pd.DataFrame, _: dict[str, Any]) -> list[dict[str, Any]]:
    return [result.as_json() for result in model.infer_many(zip(rows["word"], rows["contexts"], strict=True))]


def _tagger(model: Any, rows: pd.DataFrame, params: dict[str, Any]) -> list[dict[str, Any]]:
    return model.tag(_texts(rows), **params)


def _sentences(model: Any, rows: pd.DataFrame, _: dict[str, Any]) -> list[dict[str, Any]]:
    return [{"vector": vector} for vector in model.encode(_texts(rows)).tolist()]


ANSWERS: dict[str, Callable[..., Any]] = {"words": _words, "tagger": _tagger, "sentences": _sentences}


def _characters(cell: Any) -> int:
    """An empty text counts as one, so that a million of them are not free."""
    if isinstance(cell, list | tuple | np.ndarray):
        return sum(map(_characters, cell))
    return len(cell) + 1 if isinstance(cell, str) else 1


def _check_size(rows: pd.DataFrame) -> None:
    if len(rows) > MOST_ROWS:
        raise InputError(f"the request has {len(rows):,} rows; the limit is {MOST_ROWS:,}. Send it in parts.")
    if (size := _characters(rows.to_numpy())) > MOST_CHARACTERS:
        raise InputError(f"the request has {size:,} characters; the limit is {MOST_CHARACTERS:,}. Send it in parts.")


class Pyfunc:
    def __init__(self, folder: Path) -> None:
        self._model, self._answer = open_public(folder), ANSWERS[kind_of(folder)]
        self._origin = {"model_version": self._model.version, "space_id": self._model.space_id}

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """A row out for each row in: what the model's command writes, its version and its space id."""
        rows = pd.DataFrame(model_input)
        try:
            if SERVING in os.environ:
                _check_size(rows)
            answers = self._answer(self._model, rows, params or {}) if len(rows) else []
        except InputError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None
        return pd.DataFrame([answer | self._origin for answer in answers], dtype=object)


def _load_pyfunc(data_path: str) -> Pyfunc:
    return Pyfunc(Path(data_path))
