"""A stage's checkpoints, keyed by a digest of its inputs and parameters."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version

from fewword.formats.atomic_output import folder_digest
from fewword.training.checkpoints import resuming
from fewword.workspace.layout import Workspace
from fewword.workspace.params import Params, dependencies, read_yaml


def stage_key(workspace: Workspace, params: Params, stage: str) -> str:
    inputs = [folder_digest(path) for path in dependencies(workspace, stage)]
    values = params.model_dump_json(include={"ingest", stage.replace("-", "_")})
    code = [read_yaml(workspace.root / "revisions.yaml").get(stage), version("fewword")]
    return hashlib.sha256(repr([inputs, values, code]).encode()).hexdigest()[:32]


@contextmanager
def checkpoints(
    workspace: Workspace, params: Params, stage: str, *, slot: str | None = None, loop_only: bool = False
) -> Iterator[None]:
    """Trainings inside go on from where an earlier try stopped. When the stage is done, its checkpoints go."""
    home = workspace.scratch / "checkpoints" / (slot or stage)
    folder = home / stage_key(workspace, params, stage)
    for stale in set(home.glob("*")) - {folder}:
        shutil.rmtree(stale, ignore_errors=True)
    with resuming(folder, params.compute.checkpoint_seconds, loop_only):
        yield
    if not loop_only:
        shutil.rmtree(home, ignore_errors=True)
