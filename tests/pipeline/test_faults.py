"""Kills, a full disk and a lost server. Each leaves the champion, and the next run finishes the job."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import pytest

from fewword.workspace.params import read_yaml

pytestmark = pytest.mark.slow

QUERY = "It is maybe so."


def kill(place, at, after=1, whom="all"):
    """A retraining run, in a process group of its own."""
    variables = {"PYTHONPATH": str(Path(__file__).with_name("killing")), "KILL_AT": at, "KILL_AFTER": str(after)}
    doomed = type(place)(place.root, None, **place.variables, **variables, KILL_WHOM=whom)
    done = doomed.attempt("fewword", "retrain", start_new_session=True)
    assert done.returncode in (-9, 1), (at, done.stderr)  # The run ends with 1 when only a child of it is killed.
    return done


def test_a_kill_in_each_stage_ends_in_the_models_of_an_unbroken_run(new_place, tmp_path):
    place = new_place({"compute": {"checkpoint_seconds": 0.0}})
    unbroken = place.elsewhere(shutil.copytree(place.root, tmp_path / "unbroken"))
    night = unbroken.retrain()
    said = ""
    order = [*dict.fromkeys(night["stages"])]
    assert sorted(order) == sorted(read_yaml(place.root / "dvc.yaml")["stages"])
    for number, stage in enumerate(order):
        step = stage.partition("-")[0]
        whom = ("all", "the stage")[number % 2]
        at, after = {"train": (rf"checkpoints/{stage}/\w+/1", 7), "register": ("fewword-version.json", 1)}.get(
            step, (rf"outputs/{stage}$", 1)
        )
        done = kill(place, at, after, whom)
        assert done.stderr.rpartition("Running stage ")[2].startswith(f"'{stage}'"), done.stderr
        said += done.stderr
    kill(place, r"published/vectors\.txt$")
    place.retrain()
    assert said.count("going on from the checkpoint at step 6") == 3
    assert place.digests() == unbroken.digests()
    assert not list(place.root.glob("*/.*.partial"))
    assert len({(each.root / "published/vectors.txt").read_bytes() for each in (place, unbroken)}) == 1
    for kind in place.digests():
        assert place.versions(kind) == [1]
        assert place.aliases(kind) == unbroken.aliases(kind)
    assert place.runs("KILLED")
    assert not place.runs("RUNNING")
    with closing(sqlite3.connect(place.root / ".fewword/prefect/prefect.db")) as prefect:
        states = {state for (state,) in prefect.execute("SELECT state_type FROM flow_run")}
    assert "CRASHED" in states
    assert "RUNNING" not in states


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("only root can mount a small disk")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk(new_place, small_disk):
    made = new_place({"train-sentences": {"steps": 0}})
    place = made.elsewhere(shutil.move(made.root, small_disk))
    place.retrain()
    before = place.tag(QUERY)
    published = (place.root / "published/vectors.txt").read_bytes()
    place.add_word("quux")
    place.add_books([100])
    for room in (0, 300_000, 2_000_000):
        with (small_disk / "filler").open("ab", buffering=0) as filler, suppress(OSError):
            while filler.write(bytes(1 << 20)):
                pass
        os.truncate(filler.name, Path(filler.name).stat().st_size - room)
        assert "Make room" in place.refused("fewword", "retrain"), room
        assert place.tag(QUERY) == before
        assert (place.root / "published/vectors.txt").read_bytes() == published
    (small_disk / "filler").unlink()
    assert place.retrain()["published"]["added"] == 1
    assert not place.runs("RUNNING")


def test_an_mlflow_server_that_is_away_or_goes_away(new_place, servers, until, tmp_path):
    port = servers.free_port()
    store = f"sqlite:///{tmp_path}/server.db"
    variables = {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{port}", "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1"}
    place = new_place({"train-sentences": {"steps": 0}, "train-words": {"steps": 400}}, **variables)
    assert "does not answer" in place.refused("fewword", "retrain")
    assert not (place.root / "outputs").exists()
    server = servers.mlflow(place, store, port)
    log = tmp_path / "run.log"
    with log.open("w") as stream, place.start("fewword", "retrain", log=stream) as run:
        until(lambda: "HiCE:" in log.read_text())
        server.stdin.close()
        assert run.wait() == 1
    assert "when the server is back" in log.read_text()
    assert "Traceback" not in log.read_text()
    servers.mlflow(place, store, port)
    assert place.retrain()["words"]["champion"] == 1
    assert not place.runs("RUNNING")
