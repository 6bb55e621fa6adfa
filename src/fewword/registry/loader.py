"""What `mlflow.pyfunc.load_model` imports for a registered model."""

from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException

from fewword.errors import InputError
from fewword.words.api import WordModel


class WordsPyfunc:
    def __init__(self, model: WordModel) -> None:
        self._model = model

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """Rows of `word` and `contexts` in; a row of `words infer --input`'s fields out for each."""
        rows = pd.DataFrame(model_input)
        try:
            results = self._model.infer_many(zip(rows["word"], rows["contexts"], strict=True))
        except InputError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None
        return pd.DataFrame([result.as_json() for result in results], dtype=object)


def _load_pyfunc(data_path: str) -> WordsPyfunc:
    return WordsPyfunc(WordModel.open(Path(data_path)))
