"""The stages by name, and where the work of each is."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from fewword.workspace.layout import MODEL_STAGES

MODULES = {
    **dict.fromkeys(("ingest", "corpus", "vectors", "episodes", "contexts"), "data_stages"),
    **dict.fromkeys(("train-words", "adapt-words", "evaluate-words", "extend"), "words_stages"),
    **{f"{step}-{kind}": f"{kind}_stages" for kind in ("tagger", "sentences") for step in ("train", "evaluate")},
    **{f"report-{kind}": "report_stages" for kind in MODEL_STAGES},
}
STAGES = [*MODULES, *(f"register-{kind}" for kind in MODEL_STAGES)]


def stage_function(name: str) -> Callable[..., Any]:
    """It takes the workspace, the parameters and the folder to fill."""
    return getattr(import_module(f"fewword.workspace.{MODULES[name]}"), name.replace("-", "_"))
