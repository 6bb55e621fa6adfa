"""Replicas: the workspace's model trained again with other seeds, to measure what a seed alone changes."""

from pathlib import Path

from fewword.formats.output import atomic_folder, folder_digest
from fewword.workspace.checkpoints import checkpoints
from fewword.workspace.layout import Workspace
from fewword.workspace.models import MODELS
from fewword.workspace.params import Params


class ReplicasMissing(Exception):
    """The gate cannot go on until its caller has trained these replicas."""

    def __init__(self, numbers: list[int]) -> None:
        self.numbers = numbers


def replica_folder(workspace: Workspace, kind: str, number: int) -> Path:
    return workspace.scratch / "replicas" / kind / f"{folder_digest(workspace.model(kind))}-{number}"


def train_replica(workspace: Workspace, params: Params, kind: str, number: int) -> None:
    training = params.training(kind)
    reseeded = training.model_copy(update={"seed": (training.seed + number) % 2**32})
    params = params.model_copy(update={f"train_{kind}": reseeded})
    with (
        checkpoints(workspace, params, f"train-{kind}", slot=f"train-{kind}-replica-{number}"),
        atomic_folder(replica_folder(workspace, kind, number)) as draft,
    ):
        MODELS[kind].train(workspace, params, draft)
