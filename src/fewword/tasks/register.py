"""The task that adds a model to the registry and puts it through the gate."""

from pathlib import Path

from fewword.tasks.retries import stage_task
from fewword.workspace.layout import Workspace
from fewword.workspace.params import load_params
from fewword.workspace.promotion import registering
from fewword.workspace.promotion.replicas import ReplicasMissing


@stage_task
def register(root: Path, kind: str) -> list[int]:
    """On Ray the gate trains no replicas itself: this returns the numbers of those that it is waiting for."""
    workspace = Workspace(root)
    params = load_params(workspace)
    try:
        registering.register(kind, workspace, params, may_train=params.compute.engine != "ray")
    except ReplicasMissing as missing:
        return missing.numbers
    return []
