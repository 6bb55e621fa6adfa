"""The tasks that run on Ray's workers."""

from pathlib import Path

from fewword.errors import Tally
from fewword.tasks.retries import stage_task
from fewword.text import shards
from fewword.text.ingest import IngestSettings
from fewword.workspace.layout import Workspace
from fewword.workspace.params import load_params


@stage_task
def ingest_shard(files: list[Path], settings: IngestSettings, out: Path) -> Tally:
    return shards.ingest_shard(files, settings, out)


@stage_task
def train_ahead(root: Path, stage: str) -> None:
    from fewword.workspace.stages import parallel as trainings

    trainings.train_ahead(Workspace(root), load_params(Workspace(root)), stage)


@stage_task
def train_replica(root: Path, kind: str, digest: str, number: int) -> None:
    from fewword.workspace.stages import parallel as trainings

    trainings.train_replica(Workspace(root), load_params(Workspace(root)), kind, digest, number)
