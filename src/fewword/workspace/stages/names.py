"""The stages by name, and where the work of each is."""

import logging
import time
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any, ParamSpec, TypeVar

from fewword.workspace.layout import MODEL_STAGES

log = logging.getLogger(__name__)

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

MODULES = {
    **dict.fromkeys(("ingest", "corpus", "vectors", "episodes", "contexts"), "data"),
    **dict.fromkeys(("train-words", "adapt-words", "evaluate-words", "extend"), "words"),
    **{f"{step}-{kind}": kind for kind in ("tagger", "sentences") for step in ("train", "evaluate")},
    **{f"report-{kind}": "reports" for kind in MODEL_STAGES},
}
STAGES = [*MODULES, *(f"register-{kind}" for kind in MODEL_STAGES)]


def stage_function(name: str) -> Callable[..., Any]:
    """It takes the workspace, the parameters and the folder to fill."""
    return getattr(import_module(f"fewword.workspace.stages.{MODULES[name]}"), name.replace("-", "_"))


def timed(stage: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Say how long the work itself took, without DVC, Prefect and MLflow around it."""

    @wraps(stage)
    def run(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        started = time.perf_counter()
        result = stage(*arguments, **options)
        log.info("The work of %s took %.1f s.", stage.__name__.replace("_", "-"), time.perf_counter() - started)
        return result

    return run
