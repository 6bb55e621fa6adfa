"""Nights of retraining. Each test gets its own copy of the workspace as the first or the second night left it."""

import json
import os
import shutil
import sqlite3
import threading
import time
from contextlib import closing
from unittest import mock

import mlflow
import numpy as np
import pytest

import fewword
from fewword.errors import InputError
from fewword.formats.atomic_output import read_json
from fewword.kinds import KINDS
from fewword.tasks import retrain as tasks
from fewword.vectors.files import read_vectors
from fewword.vectors.pinned import rotation_onto
from fewword.vectors.word_vectors import Vectors
from fewword.workspace import pin_data
from fewword.workspace.layout import Workspace
from fewword.workspace.lock import exclusive
from fewword.workspace.params import RetrainSettings, load_params
from fewword.workspace.promotion.register import register_model
from fewword.workspace.stage_outputs import stage_output

QUERY = "It is maybe so."


@pytest.fixture(scope="module")
def first_night(new_place):
    place = new_place({"registry": {"prefix": "team-"}})
    return place, place.retrain()


@pytest.fixture(scope="module")
def second_night(first_night, tmp_path_factory):
    """It brings more text, a new word, and a tagger that is worse. Its steps run in this process, which is sooner."""
    place = first_night[0].copy(tmp_path_factory.mktemp("second") / "night")
    place.add_word("zorblat", topic=9, seed=1)
    place.add_word("quux")
    place.add_books([100])
    place.set({"train-tagger": {"learning_rate": 1e-9}})
    with mock.patch.dict(os.environ):
        mlflow.set_tracking_uri(None)
        night = tasks.pin_data.fn(place.root, allow_removed=False)
        place.prepare()
        night |= {kind: place.train(kind) for kind in ("words", "tagger", "sentences")}
        night |= tasks.publish.fn(place.root)
        mlflow.set_tracking_uri(None)
    return place, night


@pytest.fixture
def place(first_night, tmp_path):
    return first_night[0].copy(tmp_path / "place")


@pytest.fixture
def first(first_night):
    return first_night[1]


def published(place):
    return read_vectors(place.root / "published/vectors.txt")


def test_the_first_night_pins_the_vectors_crowns_champions_and_publishes(place, first):
    assert [place.aliases(f"team-{kind}") for kind in ("words", "tagger")] == [{"champion": 1}] * 2
    assert first["sentences"]["name"] == "team-sentences"
    assert first["stages"].count("train-words") == 1
    base = read_vectors(place.root / "data/vectors/vectors.txt")
    assert base.space_id == first["vectors"]["space_id"] == first["published"]["space_id"]
    assert published(place).words == [*base.words, "zorblat"]
    assert 0.1 < np.load(place.root / "outputs/vectors/fresh.npy").mean() < 0.4  # pinning made no seen text fresh


def test_each_model_is_one_flow(place):
    query = "SELECT flow.name, state_type FROM flow JOIN flow_run ON flow.id = flow_id WHERE flow_run.name = ?"
    with closing(sqlite3.connect(place.root / ".fewword/prefect/prefect.db")) as prefect:
        assert prefect.execute(query, ["tagger"]).fetchall() == [("fewword-model", "COMPLETED")]


def test_a_version_carries_its_evidence_and_what_made_it(place, first, tmp_path):
    version = place.client.get_model_version("team-words", "1")
    assert version.tags["gate.rival"].startswith(("tuned à la carte", "additive, weighted"))
    assert float(version.tags["gate.gain_high"]) >= 0
    assert "fewword words model" in version.description
    assert version.tags["data_hash"] == first["data"]["hash"]
    assert place.client.get_run(version.run_id).data.tags["prefect_flow_run"]
    folder = place.client.get_model_version_download_uri("team-words", "1")
    mlflow.artifacts.download_artifacts(folder, dst_path=tmp_path, tracking_uri=place.uri)
    for name in ("data.dvc", "params.yaml"):
        assert next(tmp_path.rglob(name)).read_bytes() == (place.root / name).read_bytes()
    assert "outputs/adapt-words" in next(tmp_path.rglob("dvc.lock")).read_text()


@pytest.mark.slow
def test_unchanged_data_makes_no_version(place, first):
    again = place.retrain()
    assert sorted(again["stages"]) == sorted(f"register-{kind}" for kind in KINDS)
    assert not again["data"]["changed"]
    assert not again["published"]["changed"]
    assert place.versions("team-words") == [1]


def test_removed_data_is_refused_and_a_rename_is_not(place, first):
    workspace = Workspace(place.root)
    text = place.root / "data/text"
    kept = {name: (text / name).read_text() for name in ("1.txt", "2.txt")}
    pin = (place.root / "data.dvc").read_text()
    (text / "0.txt").rename(text / "zero.txt")
    (text / "1.txt").unlink()
    (text / "2.txt").write_text(kept["2.txt"][:100])
    with pytest.raises(InputError) as refusal:
        tasks.pin_data.fn(place.root, allow_removed=False)
    message = str(refusal.value)
    assert "text/1.txt" in message
    assert "text/2.txt" in message
    assert "--allow-removed" in message
    assert "0.txt" not in message
    assert (place.root / "data.dvc").read_text() == pin
    for name, content in kept.items():
        (text / name).write_text(content)
    assert pin_data.removed_data(workspace) == []


@pytest.mark.slow
def test_a_file_that_failed_a_run_may_be_taken_out(place, first):
    (damaged := place.root / "data/text/damaged.txt.gz").write_bytes(b"\x1f\x8b\x08 cut off")
    assert "damaged.txt.gz: cannot be read" in place.refused("fewword", "retrain")
    damaged.unlink()
    shutil.copy(place.root / "data.dvc", place.root / ".fewword/data.dvc.copy")
    (place.root / "data.dvc").write_text("")  # as a kill may leave it
    assert not place.retrain()["words"]["new"]


def test_runs_never_overlap(place, first):
    with exclusive(Workspace(place.root)):
        for command in (["retrain"], ["run"], ["stage", "corpus"]):
            assert "another run" in place.refused("fewword", *command)


def test_new_text_gives_new_words_and_moves_no_old_vector(first_night, first, second_night):
    before = published(first_night[0])
    place, night = second_night
    after = published(place)
    assert after.words == [*before.words, "quux"]
    assert np.array_equal(after.matrix[:-1], before.matrix)
    assert night["words"]["version"] == 2
    assert night["published"]["space_id"] == first["published"]["space_id"]
    assert place.aliases("team-tagger") == {"champion": 1, "challenger": 2}
    assert "loses to its baseline" in night["tagger"]["message"]
    assert place.aliases("team-sentences").get("champion") != 2


def test_a_refused_model_needs_force_and_a_rollback_restores_the_predictions(second_night, tmp_path, cli, enter):
    place = second_night[0].copy(tmp_path / "place")
    enter(place.root)
    uri = "models:/team-tagger@champion"
    old = fewword.load(uri).tag(QUERY)
    cli("models", "promote", "tagger").refused("refused by the gate", "--force")
    assert cli("models", "promote", "tagger", "--force").code == 0
    assert fewword.load(uri).version == "2"
    assert fewword.load(uri).tag(QUERY) != old
    assert "Version 1" in cli("models", "rollback", "tagger").out
    assert fewword.load(uri).tag(QUERY) == old
    cli("models", "rollback", "tagger").refused("no earlier champion")
    assert (
        "rolled back" in register_model("tagger", Workspace(place.root), load_params(Workspace(place.root)))["message"]
    )
    assert place.aliases("team-tagger") == {"champion": 1}
    listed = json.loads(cli("models", "list", "tagger", "--json").out)
    assert [(row["aliases"], row["gate"]) for row in listed] == [(["champion"], "promoted"), ([], "rolled back")]


@pytest.mark.parametrize("move", [shutil.copytree, shutil.move])
def test_a_copied_or_moved_workspace_keeps_its_own_models(place, tmp_path, move, cli, enter):
    enter(place.root)
    assert fewword.load("models:/team-words@champion").version == "1"
    other = place.elsewhere(move(place.root, tmp_path / "other"))
    enter(other.root)
    assert "champion" in cli("models", "list").out
    assert (other.root / ".fewword/mlflow.db.backup-2").exists()
    assert other.client.get_model_version_download_uri("team-words", "1").startswith(other.root.as_uri())
    with closing(sqlite3.connect(other.root / ".fewword/mlflow.db")) as database:
        assert place.root.as_uri() not in "".join(database.iterdump())
    assert fewword.load("models:/team-words@champion").version == "1"


@pytest.mark.slow
def test_a_clone_pulls_retrains_nothing_and_fills_its_empty_registry(place, first, tmp_path):
    place.set({"train-tagger": {"learning_rate": 0.01}})
    place.run("dvc", "remote", "add", "--default", "shared", tmp_path / "remote")
    assert "Pushed" in place.retrain()["remote"]["message"]
    place.run("git", "add", "--all")
    place.run("git", "commit", "--message", "Retrain")
    place.run("git", "clone", ".", tmp_path / "clone")
    clone = place.elsewhere(tmp_path / "clone")
    assert "dvc pull" in clone.refused("fewword", "retrain")
    clone.run("dvc", "pull")
    assert clone.run("dvc", "repro").stages == [f"register-{kind}" for kind in KINDS]
    assert (
        clone.client.get_model_version_by_alias("team-words", "champion").tags["model_digest"]
        == place.digests()["words"]
    )


@pytest.mark.slow
def test_a_refresh_is_rotated_onto_the_old_vectors_and_moves_nothing_by_itself(place, first):
    old = read_vectors(place.root / "data/vectors/vectors.txt")
    place.set({"vectors": {"seed": 5}, "register-words": {"promote": "manual"}})
    (place.root / "data/text/99.txt").unlink()
    night = place.retrain("--refresh-vectors", "--allow-removed")
    new = read_vectors(place.root / "data/vectors/vectors.txt")
    cosines = [old.directions[old.index[word]] @ new.directions[new.index[word]] for word in old.words]
    assert night["drift"]["median_cosine"] == pytest.approx(np.median(cosines), abs=1e-4)
    assert np.allclose(rotation_onto(old, new), np.eye(old.dimensions), atol=1e-3)  # no further turn would fit better
    assert night["data"]["removed"] == ["data/text/99.txt"]
    assert night["published"]["space_id"] == old.space_id
    assert "index its vectors again" in place.run("fewword", "models", "promote", "words", "--force").stdout
    assert "every vector has moved" in place.retrain()["published"]["message"]
    assert read_json(place.root / "published/published.json")["space_id"] == new.space_id != old.space_id


@pytest.mark.slow
def test_a_first_retraining_pins_the_champions_vectors_although_text_came_since(new_place):
    place = new_place({"train-sentences": {"steps": 0}})
    place.run("fewword", "run", "words")
    space = place.client.get_model_version_by_alias("words", "champion").tags["space_id"]
    place.add_books(range(100, 110))
    place.run("dvc", "repro", "vectors")
    assert (
        place.retrain()["published"]["space_id"]
        == read_vectors(place.root / "data/vectors/vectors.txt").space_id
        == space
    )


@pytest.mark.slow
def test_an_upgrade_alone_never_moves_the_space(new_place):
    place = new_place()
    place.run("fewword", "run", "words")
    space = place.client.get_model_version_by_alias("words", "champion").tags["space_id"]
    revisions = place.root / "revisions.yaml"
    revisions.write_text(revisions.read_text().replace("vectors: 1", "vectors: 0"))
    place.set({"vectors": {"seed": 9}})  # It stands in for code that now gives other vectors.
    place.run("fewword", "init", ".", "--upgrade")
    place.run("dvc", "repro", "vectors")
    assert Vectors.load(place.root / "outputs/vectors").space_id == space


def test_a_run_waits_for_a_file_that_is_still_being_written(tmp_path):
    (tmp_path / "data").mkdir()
    (path := tmp_path / "data/a.txt").write_text("a")
    stop = threading.Event()

    def write():
        while not stop.is_set():
            with path.open("a") as file:
                file.write("a")
            time.sleep(0.005)

    (writer := threading.Thread(target=write)).start()
    try:
        with pytest.raises(InputError, match=r"a\.txt: still changing"):
            pin_data.wait_until_settled(Workspace(tmp_path), RetrainSettings(settle_seconds=5.0, patience_minutes=1e-3))
        threading.Timer(0.5, stop.set).start()
        settled = pin_data.wait_until_settled(Workspace(tmp_path), RetrainSettings(settle_seconds=2.0))
    finally:
        stop.set()
        writer.join()
    assert pin_data.sizes(settled) == {path: path.stat().st_size}


def test_a_file_that_arrives_during_a_stage_fails_it(place):
    with (
        pytest.raises(InputError, match=r"late\.txt: changed while"),
        stage_output(Workspace(place.root), "ingest"),
    ):
        (place.root / "data/text/late.txt").write_text("Late.")


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--cron", "61 * * * *"], "no schedule"), (["--cron", "0 2 * * *", "--timezone", "Mars"], "no zone")],
)
def test_a_wrong_schedule_is_refused(cli, options, message):
    cli("schedule", *options).refused(message)


def test_the_workspaces_own_model_is_registered_by_hand_only_when_it_is_up_to_date(place, cli, enter):
    enter(place.root)
    assert "already version 1" in cli("models", "register", "tagger").out
    place.set({"train-tagger": {"seed": 3}})
    cli("models", "register", "tagger").refused("train-tagger is out of date")
