"""One file for each kind of model in `fewword.kinds`. Each defines:

- `train` and `evaluate`, and any further stage: they take the workspace, its parameters and the folder to fill;
- `report` and `summary`: the page and the terminal's table, from the evaluation's results;
- `GATE_TEST`: the test by which the gate compares two such models;
- `news`, if a run's page says what has changed since the last champion;
- `publish`, if retraining publishes its champion.
"""

from importlib import import_module
from types import ModuleType


def code_of(kind: str) -> ModuleType:
    return import_module(f"{__name__}.{kind}")
