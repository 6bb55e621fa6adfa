"""What `mlflow.pyfunc.load_model` imports for a registered model.

A model is logged with a copy of this file and a copy of the package. It imports that package under a name of its own,
so it hides neither an installed fewword nor another model's. For that reason this file has no import from fewword.
"""

import hashlib
import os
import sys
import tempfile
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException

SERVING = "MLFLOW_SCORING_SERVER_REQUEST_TIMEOUT"  # `mlflow models serve` sets this variable.
BUNDLE = "fewword-code"  # No import statement can reach a folder with a hyphen.


class Pyfunc:
    def __init__(self, folder: Path, package: str) -> None:
        self._input_error = import_module(package).InputError
        self._requests = import_module(f"{package}.registry.predict")
        version = import_module(f"{package}.storage.model_folder").registered_version(folder)
        deltas = import_module(f"{package}.registry.deltas")
        if (folder / deltas.RECORD).is_file():
            self._files = tempfile.TemporaryDirectory(prefix="fewword-", ignore_cleanup_errors=True)
            deltas.make_whole(folder, Path(self._files.name))
            folder = Path(self._files.name)
        self._model = import_module(f"{package}.kinds").open_any(folder)
        self._model.version = version

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        try:
            rows = self._requests.rows_of(model_input)
            if SERVING in os.environ:
                self._requests.check_size(rows)
            return pd.DataFrame(self._requests.answer(self._model, rows, params or {}), dtype=object)
        except self._input_error as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None


def _import_bundle(bundle: Path) -> str:
    """Returns the name under which the package was imported."""
    name = "fewword_" + hashlib.sha256(os.fsencode(bundle)).hexdigest()[:16]
    if name not in sys.modules:
        spec = spec_from_file_location(name, bundle / "__init__.py")
        assert spec and spec.loader
        sys.modules[name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return name


def _load_pyfunc(data_path: str) -> Pyfunc:
    folder = Path(data_path).absolute()
    bundle = folder.parent.parent / "code" / BUNDLE
    return Pyfunc(folder, _import_bundle(bundle) if bundle.is_dir() else "fewword")
