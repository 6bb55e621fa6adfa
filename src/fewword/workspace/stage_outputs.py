"""What the stages share: atomic output folders, snapshots of inputs, markers of skipped stages, and word lookups."""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from fewword.errors import InputError
from fewword.formats.atomic_output import atomic_folder, atomic_write, write_json
from fewword.kinds import KIND_OF_STAGE
from fewword.loading import model_folder
from fewword.report.pages import write_page
from fewword.vectors.skipgram import BaseVectors
from fewword.workspace.layout import SKIPPED, Workspace
from fewword.workspace.params import dependencies

if TYPE_CHECKING:
    from fewword.words.lookup import Lookup

log = logging.getLogger(__name__)

Snapshot = dict[Path, tuple[int, int]]  # It holds each file's size, and the time of its last change.


def snapshot(folders: Iterable[Path]) -> Snapshot:
    files = Snapshot()
    for folder in folders:
        for path in folder.rglob("*"):
            with suppress(FileNotFoundError):
                if path.is_file() and path.name != ".DS_Store":
                    files[path] = (path.stat().st_size, path.stat().st_mtime_ns)
    return files


def first_change(before: Snapshot, after: Snapshot) -> Path | None:
    return min((path for path, _ in before.items() ^ after.items()), default=None)


@contextmanager
def stage_output(workspace: Workspace, stage: str) -> Iterator[Path]:
    """Yield the folder that a stage fills, which then replaces its output.

    DVC hashes a stage's inputs after it has run, so a file that arrived meanwhile would count as read. That is refused.
    """
    inputs = [path for path in dependencies(workspace, stage) if path.is_relative_to(workspace.data)]
    before = snapshot(inputs)
    with atomic_folder(workspace.output(stage)) as out:
        yield out
        if changed := first_change(before, snapshot(inputs)):
            raise InputError(f"{changed}: changed while the stage {stage} was running. Run again.")


@contextmanager
def timed(stage: str) -> Iterator[None]:
    """Say how long the work itself took, without DVC, Prefect and MLflow around it."""
    started = time.perf_counter()
    yield
    log.info("The work of %s took %.1f s.", stage, time.perf_counter() - started)


def written_sentences(workspace: Workspace) -> pl.LazyFrame:
    """The token store's sentences, with their punctuation."""
    return pl.scan_parquet(workspace.output("ingest") / "text.parquet", glob=False)


def write_curve(out: Path, curve: Sequence[dict[str, float]]) -> None:
    pl.DataFrame(curve or {"step": [], "loss": []}).write_csv(out / "curve.csv")


def skip_training(out: Path, reason: str) -> None:
    """DVC has no optional stages, so one with nothing to do leaves a marker."""
    log.info("Skipped: %s", reason)
    write_json(out / SKIPPED, reason)
    write_curve(out, [])


def lookup_for(workspace: Workspace, words_model: str | None, key: str, base: bool = True) -> "Lookup | None":
    """A pinned words model with its own base vectors; or else, with `base`, the workspace's."""
    from fewword.words.lookup import Lookup  # It brings in torch, which the data stages do without.

    if words_model is None:
        return Lookup(BaseVectors.load(workspace.output("vectors")).vectors) if base else None
    if words_model.startswith(("models:/", "runs:/")):
        may_change = "@" in words_model or words_model.endswith("/latest")
        place: str | Path = words_model
    else:
        place = workspace.root / words_model
        may_change = place.resolve().is_relative_to(workspace.root / "outputs")
    if may_change:
        raise InputError(
            f"{workspace.root / 'params.yaml'}: {key}.words_model: {words_model} may change without DVC noticing. "
            "Pin a version, such as models:/words/1."
        )
    return Lookup.of(None, model_folder(place))


def skip_stage(workspace: Workspace, stage: str) -> None:
    """Leave the outputs that DVC expects of a stage whose model is switched off or was not trained."""
    kind = KIND_OF_STAGE[stage]
    is_training = stage == f"train-{kind}"
    reason = f"{stage}.encoder names none." if is_training else workspace.skipped(kind)
    if stage == f"register-{kind}":
        with atomic_write(workspace.standing(kind)) as draft:
            write_json(draft, {"message": f"There is no {kind} model: {reason}"})
        return
    with stage_output(workspace, stage) as out:
        if stage == f"report-{kind}":
            write_page("skipped.html", out / "report.html", reason=reason)
        else:
            write_json(out / SKIPPED, reason)
        if stage == f"evaluate-{kind}":
            write_json(out / "metrics.json", {"skipped": True})
