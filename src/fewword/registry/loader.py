"""What `mlflow.pyfunc.load_model` imports for a registered model."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException

from fewword.errors import InputError
from fewword.formats.model_folder import kind_of
from fewword.kinds import open_any
from fewword.registry.interfaces import INTERFACES

MOST_ROWS = 20_000  # This and the next are the limits on one HTTP request.
MOST_CHARACTERS = 5_000_000
SERVING = "MLFLOW_SCORING_SERVER_REQUEST_TIMEOUT"  # `mlflow models serve` sets this variable.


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
        self._model = open_any(folder)
        self._answer = INTERFACES[kind_of(folder)].answer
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
