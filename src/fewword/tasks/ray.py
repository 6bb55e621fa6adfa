"""The tasks that run on Ray's workers. Those that train import torch late, so that ingesting need not."""

from pathlib import Path

from fewword.tasks.retries import stage_task
from fewword.text import shards
from fewword.workspace.layout import Workspace
from fewword.workspace.params import load_params

ingest_shard = stage_task(shards.ingest_shard)


@stage_task
def train_ahead(root: Path, kind: str) -> None:
    from fewword.workspace.train_ahead import run_training_loop

    run_training_loop(Workspace(root), load_params(Workspace(root)), kind)


@stage_task
def train_replica(root: Path, kind: str, number: int) -> None:
    from fewword.workspace.promotion import replicas

    replicas.train_replica(Workspace(root), load_params(Workspace(root)), kind, number)
