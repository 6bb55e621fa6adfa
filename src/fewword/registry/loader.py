"""What `mlflow.pyfunc.load_model` imports for a registered model."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException

from fewword.errors import InputError
from fewword.formats.model_folder import kind_of
from fewword.kinds import open_public

Rows = list[dict[str, Any]]


def _words(model: Any, rows: pd.DataFrame, _: dict[str, Any]) -> Rows:
    return [result.as_json() for result in model.infer_many(zip(rows["word"], rows["contexts"], strict=True))]


def _tagger(model: Any, rows: pd.DataFrame, params: dict[str, Any]) -> Rows:
    return model.tag(rows.iloc[:, 0].tolist(), **params)


ANSWERS: dict[str, Callable[[Any, pd.DataFrame, dict[str, Any]], Rows]] = {"words": _words, "tagger": _tagger}


class Pyfunc:
    def __init__(self, folder: Path) -> None:
        self._model, self._answer = open_public(folder), ANSWERS[kind_of(folder)]

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """A row out for each row in, with the fields that the model's command writes."""
        try:
            return pd.DataFrame(self._answer(self._model, pd.DataFrame(model_input), params or {}), dtype=object)
        except InputError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None


def _load_pyfunc(data_path: str) -> Pyfunc:
    return Pyfunc(Path(data_path))
