"""Runs a stage's training loop under torchrun. The stage then resumes from the last checkpoint and saves the model."""

import os
import sys
import tempfile
from pathlib import Path

from fewword.errors import InputError
from fewword.kinds import KIND_OF_STAGE, KINDS
from fewword.training import data_parallel
from fewword.workspace.checkpoints import checkpoints
from fewword.workspace.kinds import code_of
from fewword.workspace.layout import Workspace
from fewword.workspace.params import Params
from fewword.workspace.processes import child_process
from fewword.workspace.servers import free_port


def run_training_loop(workspace: Workspace, params: Params, kind: str) -> None:
    with checkpoints(workspace, params, f"train-{kind}", loop_only=True), tempfile.TemporaryDirectory() as unused:
        code_of(kind).train(workspace, params, Path(unused))


def train_under_torchrun(workspace: Workspace, params: Params, kind: str) -> None:
    with data_parallel.joined():
        run_training_loop(workspace, params, kind)


def launch_torchrun(workspace: Workspace, params: Params, stage: str) -> None:
    """Share the stage's training loop between processes, if the parameters ask for that."""
    processes = params.compute.processes
    options = params.compute.torchrun_options
    if (processes == 1 and not options) or not KINDS[KIND_OF_STAGE[stage]].has_training_loop:
        return
    variables = os.environ.copy()
    variables.setdefault("OMP_NUM_THREADS", str(max((os.cpu_count() or 1) // processes, 1)))
    if not options:
        options = ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
        variables.setdefault("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    torchrun = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={processes}", *options]
    with child_process([*torchrun, "-m", "fewword", "stage", stage], cwd=workspace.root, env=variables) as process:
        if process.wait():
            raise InputError(f"{stage}: torchrun failed; its processes' messages are above. A rerun resumes it.")
