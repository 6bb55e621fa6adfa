"""Checkpoints, and training in several processes."""

import os
import socket
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

from fewword.training.checkpoints import resuming
from tests.training import train_each
from tests.training.train_each import KINDS, train


def same(first, second):
    return all(torch.equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize("kind", KINDS)
def test_a_resumed_training_ends_where_an_unbroken_one_does(kind, files, tmp_path, caplog):
    def die(step, _):
        if step == 12:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), resuming(tmp_path, every=0):
        train(kind, files, 20, die)
    reported = []
    with resuming(tmp_path, every=0), caplog.at_level("INFO"):
        resumed = train(kind, files, 20, lambda step, _: reported.append(step))
    assert "checkpoint at step 11" in caplog.text
    assert reported == list(range(2, 21, 2))
    assert same(resumed, train(kind, files, 20))


@pytest.mark.parametrize("name", ["1.pt", "1.safetensors"])
def test_a_damaged_or_older_checkpoint_starts_training_again(name, files, tmp_path, caplog):
    (tmp_path / name).write_bytes(b"half")
    with resuming(tmp_path, every=60):
        trained = train("tagger", files, 5)
    assert "training starts again" in caplog.text
    assert same(trained, train("tagger", files, 5))


def test_a_checkpoint_that_cannot_be_written_stops_nothing(files, tmp_path, monkeypatch, caplog):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(torch, "save", full)
    with resuming(tmp_path, every=60):
        trained = train("tagger", files, 5)
    assert "No space left" in caplog.text
    assert same(trained, train("tagger", files, 5))


@pytest.mark.slow
def test_two_torchrun_processes_give_the_gradients_of_one(files, tmp_path):
    for count in (1, 2):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            options = [
                f"--nproc-per-node={count}",
                "--master-addr=127.0.0.1",
                f"--master-port={probe.getsockname()[1]}",
            ]
        command = [
            sys.executable,
            "-m",
            "torch.distributed.run",
            *options,
            train_each.__file__,
            files,
            tmp_path / str(count),
        ]
        loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | loopback)
        assert done.returncode == 0, done.stderr
    one, *two = (load_file(tmp_path / name) for name in ("1-0", "2-0", "2-1"))
    assert {name.split()[0] for name in one} == set(KINDS)
    for name, gradient in one.items():
        assert all((each[name] - gradient).norm() < 1e-4 * gradient.norm() for each in two), name
