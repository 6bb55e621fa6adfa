"""What `mlflow.pyfunc.load_model` imports for a registered model."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException

from fewword.errors import InputError
from fewword.formats.model_folder import kind_of
from fewword.kinds import open_public


def _words(model: Any, rows: pd.DataFrame, _: dict[str, Any]) -> pd.DataFrame:
    results = model.infer_many(zip(rows["word"], rows["contexts"], strict=True))
    return pd.DataFrame([result.as_json() for result in results], dtype=object)


def _tagger(model: Any, rows: pd.DataFrame, params: dict[str, Any]) -> pd.DataFrame:
    return pd.DataFrame(model.tag(rows.iloc[:, 0].tolist(), **params), dtype=object)


def _sentences(model: Any, rows: pd.DataFrame, _: dict[str, Any]) -> np.ndarray:
    return model.encode(rows.iloc[:, 0].tolist())


ANSWERS: dict[str, Callable[..., Any]] = {"words": _words, "tagger": _tagger, "sentences": _sentences}


class Pyfunc:
    def __init__(self, folder: Path) -> None:
        self._model, self._answer = open_public(folder), ANSWERS[kind_of(folder)]

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> Any:
        """A row out for each row in, with what the model's command writes."""
        try:
            return self._answer(self._model, pd.DataFrame(model_input), params or {})
        except InputError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None


def _load_pyfunc(data_path: str) -> Pyfunc:
    return Pyfunc(Path(data_path))
