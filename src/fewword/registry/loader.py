"""What `mlflow.pyfunc.load_model` imports for a registered model."""

import os
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException

from fewword.errors import InputError
from fewword.kinds import open_any
from fewword.registry.predict import answer, check_size, rows_of

SERVING = "MLFLOW_SCORING_SERVER_REQUEST_TIMEOUT"  # `mlflow models serve` sets this variable.


class Pyfunc:
    def __init__(self, folder: Path) -> None:
        self._model = open_any(folder)

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        try:
            rows = rows_of(model_input)
            if SERVING in os.environ:
                check_size(rows)
            return pd.DataFrame(answer(self._model, rows, params or {}), dtype=object)
        except InputError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None


def _load_pyfunc(data_path: str) -> Pyfunc:
    return Pyfunc(Path(data_path))
