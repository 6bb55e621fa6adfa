"""What the stages of the tagger and the sentence encoder have in common."""

import logging
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from fewword.errors import InputError
from fewword.formats.output import write_json
from fewword.loading import model_folder
from fewword.lookup import Lookup
from fewword.vectors.word_vectors import Vectors
from fewword.workspace.layout import SKIPPED, Workspace

log = logging.getLogger(__name__)


def write_curve(out: Path, curve: Sequence[dict[str, float]]) -> None:
    pl.DataFrame(curve or {"step": [], "loss": []}).write_csv(out / "curve.csv")


def skip_training(out: Path, reason: str) -> None:
    """DVC has no optional stages, so one with nothing to do leaves a marker."""
    log.info("Skipped: %s", reason)
    write_json(out / SKIPPED, reason)
    write_curve(out, [])


def skip_evaluation(out: Path, reason: str) -> None:
    write_json(out / SKIPPED, reason)
    write_json(out / "metrics.json", {"skipped": True})


def lookup_for(workspace: Workspace, words_model: str | None, key: str, base: bool = True) -> Lookup | None:
    """A pinned words model with its own base vectors; or else, with `base`, the workspace's."""
    if words_model is None:
        return Lookup(Vectors.load(workspace.output("vectors"))) if base else None
    is_uri, path = words_model.startswith(("models:/", "runs:/")), workspace.root / words_model
    moving = (
        "@" in words_model or words_model.endswith("/latest")
        if is_uri
        else path.resolve().is_relative_to(workspace.root / "outputs")
    )
    if moving:
        raise InputError(
            f"{workspace.root / 'params.yaml'}: {key}.words_model: {words_model} may change without DVC noticing. "
            "Pin a version, such as models:/words/1."
        )
    return Lookup.of(None, model_folder(words_model if is_uri else path))
