"""Ray as a cluster on loopback, whose two working nodes cannot see the workspace."""

import os
import secrets
import shlex
import shutil
from contextlib import ExitStack, suppress

import psutil
import pytest

from fewword.formats.atomic_output import folder_digest
from fewword.workspace.servers import free_port

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.geteuid() != 0, reason="only root can hide a folder")]

HOST = "127.0.0.2"  # also loopback; Ray would replace 127.0.0.1 by the machine's outer address


def start_node(place, folder, *options):
    """It has a working folder of its own, and an empty one is mounted over the workspace."""
    folder.mkdir()
    (folder / "ray_bootstrap_config.yaml").write_text("{}\n")  # Without it, Ray asks cloud providers where it is.
    node = place.elsewhere(folder)
    node.variables = place.variables | {
        "HOME": str(folder),
        "PYTHONUNBUFFERED": "1",
        "TMPDIR": str(folder),
        "RAY_TMPDIR": "/tmp",
    }
    ray = ["ray", "start", "--block", "--disable-usage-stats", f"--node-ip-address={HOST}", *options]
    hidden = f"mount -t tmpfs none {shlex.quote(str(place.root))} && exec {shlex.join(ray)}"
    return node.start("unshare", "--mount", "sh", "-c", hidden, log=(folder / "log").open("w"))


def test_a_run_outlives_a_node_that_is_killed_in_training(new_place, until, tmp_path):
    alone = new_place({"train-tagger": {"steps": 1_000}}, OMP_NUM_THREADS="1")
    spread = alone.elsewhere(shutil.copytree(alone.root, tmp_path / "spread"))
    spread.variables |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    port = free_port()
    address = f"{HOST}:{port}"
    spread.set({"compute": {"engine": "ray", "ray_address": address, "checkpoint_seconds": 1.0}})
    folders = [tmp_path / "first", tmp_path / "second"]

    def training_nodes():
        checkpoints = "fewword-*/**/.fewword/checkpoints/*/*/*.pt"
        with suppress(FileNotFoundError):  # A node may delete its scratch folder while it is being searched.
            return [at for at, folder in enumerate(folders) if any(folder.glob(checkpoints))]
        return []

    with ExitStack() as stack:
        head = ["--head", f"--port={port}", "--num-cpus=0", "--include-dashboard=false"]
        joining = [f"--address={address}", "--num-cpus=1"]
        nodes = {}
        for folder, options in {tmp_path / "head": head, **dict.fromkeys(folders, joining)}.items():
            nodes[folder] = stack.enter_context(start_node(spread, folder, *options))
            # Nodes that start together on one machine take the same names for their sockets.
            until(lambda own=folder / "log": "Ray runtime started" in own.read_text(), 120)
        log = stack.enter_context((tmp_path / "run.log").open("w"))
        run = stack.enter_context(spread.start("fewword", "run", "tagger", log=log))
        until(lambda: training_nodes() or run.poll() is not None, 600)
        assert run.poll() is None, (tmp_path / "run.log").read_text()
        (killed,) = training_nodes()
        for process in psutil.Process(nodes[folders[killed]].pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        until(lambda: 1 - killed in training_nodes(), 300)
        assert run.wait(600) == 0, (tmp_path / "run.log").read_text()

    assert "tagger:" not in (tmp_path / "run.log").read_text().partition("Running stage 'train-tagger'")[2]
    alone.run("fewword", "run", "tagger")
    for output in ("corpus", "train-tagger/model"):
        assert folder_digest(spread.root / "outputs" / output) == folder_digest(alone.root / "outputs" / output)
