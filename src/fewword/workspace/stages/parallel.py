"""Training outside its stage: ahead of it, on other processes or machines; and again with another seed."""

import os
import socket
import sys
import tempfile
from pathlib import Path

from fewword.errors import InputError
from fewword.formats.output import atomic_folder
from fewword.training import peers
from fewword.workspace.checkpoints import checkpoints
from fewword.workspace.layout import Workspace
from fewword.workspace.params import Params
from fewword.workspace.processes import tethered
from fewword.workspace.stages.names import stage_function


def train_ahead(workspace: Workspace, params: Params, stage: str) -> None:
    """Run the training loop alone. The stage then finds the last checkpoint, and has only to finish the model."""
    with checkpoints(workspace, params, stage, loop_only=True), tempfile.TemporaryDirectory() as unused:
        stage_function(stage)(workspace, params, Path(unused))


def work_under_torchrun(workspace: Workspace, params: Params, stage: str) -> None:
    with peers.joined():
        train_ahead(workspace, params, stage)


def launch_torchrun(workspace: Workspace, params: Params, stage: str) -> None:
    compute, environment = params.compute, os.environ.copy()
    if compute.processes == 1 and not compute.torchrun_options:
        return
    if not (options := compute.torchrun_options):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            options = ["--master-addr=127.0.0.1", f"--master-port={probe.getsockname()[1]}"]
        environment.setdefault("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    environment.setdefault("OMP_NUM_THREADS", str(max((os.cpu_count() or 1) // compute.processes, 1)))
    torchrun = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={compute.processes}", *options]
    with tethered([*torchrun, "-m", "fewword", "stage", stage], cwd=workspace.root, env=environment) as process:
        if process.wait():
            raise InputError(f"{stage}: torchrun failed; its processes' messages are above. A rerun resumes it.")


def replica_folder(workspace: Workspace, kind: str, digest: str, number: int) -> Path:
    return workspace.scratch / "replicas" / kind / f"{digest}-{number}"


def train_replica(workspace: Workspace, params: Params, kind: str, digest: str, number: int) -> None:
    """The workspace's model, whose digest is given, once more with a later seed."""
    if (out := replica_folder(workspace, kind, digest, number)).exists():
        return
    stage, section = f"train-{kind}", getattr(params, f"train_{kind}")
    seeded = params.model_copy(
        update={f"train_{kind}": section.model_copy(update={"seed": (section.seed + number) % 2**32})}
    )
    with checkpoints(workspace, seeded, stage, slot=f"{stage}-replica-{number}"), atomic_folder(out) as draft:
        stage_function(stage)(workspace, seeded, draft)
