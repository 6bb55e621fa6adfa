"""The gate and the registry, with the stages called in this process."""

import json
import shutil
import sqlite3
from contextlib import closing

import mlflow
import numpy as np
import pytest
from playwright.sync_api import expect
from sklearn.metrics import average_precision_score

import fewword
from fewword.errors import InputError
from fewword.formats.atomic_output import folder_digest
from fewword.loading import model_folder
from fewword.metrics import Interval, average_precision_difference
from fewword.registry import local_store
from fewword.sentences.skip_thought.pairs import Pairs, gate_pairs
from fewword.tasks.ray import train_on_node
from fewword.text.token_store import TokenStore
from fewword.workspace import dvc, mlflow_runs
from fewword.workspace.kinds import code_of
from fewword.workspace.kinds.base import GateResult
from fewword.workspace.layout import Workspace
from fewword.workspace.params import dependencies, load_params
from fewword.workspace.promotion import gate
from fewword.workspace.promotion.gate import Gate, replica_folder, train_replicas
from fewword.workspace.promotion.register import register_model
from fewword.workspace.ray_cluster import Parcel, training_parcel
from tests.tagger.desk import Desk

NONE_SEEN = np.zeros(0, np.uint64)


@pytest.fixture(scope="module")
def prepared(new_place):
    (place := new_place()).prepare()
    mlflow_runs.connect(Workspace(place.root))
    mlflow.set_tracking_uri(None)
    return place


@pytest.fixture
def place(prepared, tmp_path, enter):
    place = prepared.copy(tmp_path / "copy")
    enter(place.root)
    return place


@pytest.mark.parametrize(
    ("gain", "noise", "first", "later"),
    [
        (Interval(0.05, 0.03, 0.07), 0.02, "promoted", "promoted"),
        (Interval(0.05, 0.03, 0.07), 0.04, "promoted", "refused"),
        (Interval(0.05, -0.01, 0.1), 0.0, "promoted", "refused"),
        (Interval(-0.05, -0.1, -0.01), 0.0, "refused", "refused"),
        (None, 0.0, "promoted", "refused"),
    ],
)
def test_the_rule(gain, noise, first, later):
    evidence = GateResult("MRR", 100, "its rival", gain=gain)
    assert (gate.judge_first(evidence).outcome, gate.judge(evidence, noise).outcome) == (first, later)


def test_the_gain_in_average_precision_is_scikit_learns():
    rng = np.random.default_rng(0)
    gold = rng.random((300, 2)) < 0.3
    ours, theirs = (np.round(gold * skill + rng.random(gold.shape), 1) for skill in (0.6, 0.2))
    gain = average_precision_difference(ours, theirs, gold, np.arange(300))
    assert gain.value == pytest.approx(average_precision_score(gold, ours) - average_precision_score(gold, theirs))
    assert 0 < gain.low < gain.value < gain.high


def test_a_taggers_life(place, cli, monkeypatch):
    assert "loses to its baseline" in place.train("tagger", learning_rate=1e-9)["message"]
    assert place.aliases("tagger") == {"challenger": 1}
    assert cli("models", "promote", "tagger", 1, "--force").code == 0

    with monkeypatch.context() as patch:  # a run that dies inside the gate changes no champion, and the next goes on
        patch.setattr(Gate, "_scores_by_seed", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            place.train("tagger", learning_rate=0.01)
    assert place.aliases("tagger") == {"champion": 1, "challenger": 2}
    cli("models", "promote", "tagger").refused("not been through the gate")
    place.set({"register-tagger": {"seed_noise": 1.0}})
    assert "within the seed noise" in place.train("tagger")["message"]
    place.set({"register-tagger": {"seed_noise": None}})
    assert place.train("tagger")["outcome"] == "promoted"
    assert place.aliases("tagger") == {"champion": 2}
    tags = place.client.get_model_version("tagger", "2").tags
    assert len(tags["gate.seed_scores"].split()) == 3
    assert float(tags["gate.gain_low"]) > float(tags["gate.seed_noise"])

    assert "not clearly better" in place.train("tagger", seed=7)["message"]
    assert cli("models", "rollback", "tagger").code == 0
    files = place.root / ".fewword/artifacts/models" / tags["logged_model"]
    assert "would delete version 2" in cli("models", "prune", "tagger", "--keep", 0, "--dry-run").out
    assert list(files.rglob("*.safetensors"))
    assert cli("models", "prune", "tagger", "--keep", 0).code == 0
    assert place.versions("tagger") == [1, 3]
    assert not list(files.rglob("*.safetensors"))
    again = place.train("tagger", seed=0)
    assert (again["version"], again["champion"], again["outcome"]) == (4, 1, "refused")
    assert "rolled back" in again["message"]


def test_a_model_below_its_baseline_is_refused_and_such_a_champion_is_reported_at_each_run(place, cli):
    place.add_labels(30)
    assert "untested" in place.train("tagger", learning_rate=1e-9)["message"]
    place.add_labels(2_000)
    for _ in range(2):
        standing = place.train("tagger", learning_rate=0.01, steps=4)
        assert (standing["outcome"], standing["champion"]) == ("refused", 1)
        assert "loses to its baseline" in standing["message"]
        assert "the champion, version 1, is below its baseline" in standing["message"]
    assert "below its baseline" in cli("models", "list", "tagger").out
    place.set({"register-tagger": {"seed_noise": 0.0}})
    standing = place.train("tagger", steps=100)
    assert (standing["champion"], standing["below_baseline"]) == (3, None)


def test_the_gate_has_its_replicas_trained_by_the_caller(place, cli):
    place.train("tagger", learning_rate=1e-9)
    cli("models", "promote", "tagger", 1, "--force")
    place.set({"train-tagger": {"learning_rate": 0.01}})
    place.stages("train-tagger", "evaluate-tagger")
    workspace = Workspace(place.root)
    asked = []

    def train(*arguments):
        asked.append((arguments[-1], place.aliases("tagger")))
        train_replicas(*arguments)

    register_model("tagger", workspace, load_params(workspace), train)
    assert asked == [([1, 2], {"champion": 1, "challenger": 2})]
    assert place.aliases("tagger") == {"champion": 2}


def test_corrections_are_learned_and_those_held_out_decide(place, language):
    """The sentence labels never change, so only the corrections can show that a model is better or worse."""

    def mark(*words):
        texts = language.sentences(0, 200, "maybe rather")
        places = [[(text.find(word), len(word)) for word in words] for text in texts]
        spans = [[{"start": at, "end": at + size, "label": "label"} for at, size in each] for each in places]
        lines = [json.dumps({"text": text, "spans": own}) for text, own in zip(texts, spans, strict=True)]
        (place.root / "data/corrections/fixed.jsonl").write_text("\n".join(lines))

    place.set({"register-tagger": {"seed_noise": 0.01}})
    place.train("tagger")
    mark("rather")
    better = place.train("tagger")
    tags = place.client.get_model_version("tagger", "2").tags
    assert better["outcome"] == "promoted"
    assert tags["gate.measure"] == "token F1 on held-out corrections"
    assert tags["gate.also.measure"] == "sentence average precision"
    learned = fewword.load(Workspace(place.root).model("tagger")).corrections_score["rows"]
    assert learned + int(tags["gate.items"]) == 200
    assert place.root / "data/corrections" in dependencies(Workspace(place.root), "train-tagger")


def test_a_clear_loss_in_one_test_outweighs_a_win_in_another():
    gains = {"win": Interval(0.2, 0.1, 0.3), "loss": Interval(-0.2, -0.3, -0.1), "level": Interval(0, -0.1, 0.1)}
    win, loss, level = (GateResult(name, 100, "its rival", gain=gain) for name, gain in gains.items())
    assert gate.deciding_test([win, loss]) == 1
    assert gate.deciding_test([level, win]) == 1
    assert gate.deciding_test([level, GateResult("too few", 3, "its rival")]) == 0


def test_a_tagger_with_other_labels_is_held(place):
    place.train("tagger")
    rows = place.root / "data/labelled/rows.csv"
    rows.write_text(rows.read_text().replace("text,label", "text,hedged"))
    standing = place.train("tagger")
    assert (standing["outcome"], standing["champion"]) == ("held", 1)
    assert "'hedged'" in standing["message"]


def test_a_better_encoder_waits_for_a_person(place, cli):
    place.set({"register-sentences": {"seed_noise": 0.0}})
    place.train("sentences", steps=1, join_words=False, width=2)
    cli("models", "promote", "sentences", 1, "--force")
    assert place.train("sentences", steps=40, join_words=True, width=32)["outcome"] == "held"
    assert place.aliases("sentences") == {"champion": 1, "challenger": 2}
    assert "index its vectors again" in cli("models", "promote", "sentences").out
    assert place.aliases("sentences") == {"champion": 2}


def test_an_adapted_encoder_is_first_judged_against_the_unadapted_one(place, tiny_encoder):
    shutil.copytree(tiny_encoder("sentence-transformers"), place.root / "tiny")
    place.train("sentences", encoder="tiny", steps=20)
    assert "unadapted encoder" in place.client.get_model_version("sentences", 1).description
    (served,) = mlflow.pyfunc.load_model("models:/sentences/1").predict(["abc"])["vector"]
    assert served == pytest.approx(fewword.load(place.root / "outputs/train-sentences/model").encode("abc"), abs=1e-5)


@pytest.mark.slow
def test_better_words_in_another_space_are_held_and_a_folder_can_be_registered(place, cli, model_folder):
    place.set({"vectors": {"dimensions": 2}, "register-words": {"seed_noise": 0.0}})
    place.prepare()
    assert place.train("words", steps=2)["champion"] == 1
    place.set({"vectors": {"dimensions": 16}})
    place.prepare()
    standing = place.train("words")
    assert standing["outcome"] == "held"
    assert "moves the vectors" in standing["message"]
    assert "trained elsewhere" in cli("models", "register", model_folder).out
    assert place.aliases("words") == {"champion": 1, "challenger": 3}


def test_no_gate_item_is_ever_trained_on_as_the_data_grows(place):
    def look():
        workspace = Workspace(place.root)
        place.stages("train-words", "adapt-words", "train-tagger")
        store = TokenStore.open(workspace.output("corpus"))
        params = load_params(workspace)
        words, rows = (
            code_of(kind).GATE_TEST(workspace, params, [workspace.model(kind)], NONE_SEEN)
            for kind in ("words", "tagger")
        )
        pairs = [set(store.text(firsts)) for firsts in (gate_pairs(store, NONE_SEEN), Pairs.of(store, "").train)]
        return set(words.clusters), set(rows.clusters), *pairs

    *before, trained_before = look()
    place.add_books(range(100, 200))
    place.add_labels(2_500)
    place.prepare()
    *after, trained = look()
    assert all(old and old <= new for old, new in zip(before, after, strict=True))
    assert not after[-1] & (trained | trained_before)


@pytest.fixture
def tagger_at(place, tmp_path):
    for seed in (0, 1):
        fewword.tagger.train(
            place.root / "data/labelled/rows.csv", tmp_path / str(seed), encoder="none", steps=1, seed=seed
        )
    return [tmp_path / "0", tmp_path / "1"]


def test_sample_models_stay_out_of_a_shared_registry(place, monkeypatch, servers):
    (place.root / "data/labelled/rows.csv").unlink()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{servers.free_port()}")
    workspace = Workspace(place.root)
    assert "stays out" in register_model("tagger", workspace, load_params(workspace))["message"]


@pytest.mark.slow
def test_a_database_of_an_older_mlflow_is_backed_up_and_upgraded(tmp_path):
    import sqlalchemy
    from alembic import command
    from mlflow.store.db.utils import _get_alembic_config
    from mlflow.store.tracking.dbmodels.initial_models import Base

    uri = local_store.uri_of(database := tmp_path / "mlflow.db")
    Base.metadata.create_all(sqlalchemy.create_engine(uri))
    command.upgrade(_get_alembic_config(uri), "+30")
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("INSERT INTO experiments (name, lifecycle_stage) VALUES ('old', 'active')")
    local_store.prepare(database)
    assert (tmp_path / "mlflow.db.backup-1").exists()
    assert mlflow.MlflowClient(uri).get_experiment_by_name("old")


@pytest.mark.slow
@pytest.mark.parametrize("fate", ["refused", "rolled back"])
def test_a_lost_registry_gets_its_last_champion_back(place, cli, tmp_path, enter, fate):
    place.train("tagger")
    champion = folder_digest(Workspace(place.root).model("tagger"))
    assert place.train("tagger", seed=7)["outcome"] == "refused"
    if fate == "rolled back":
        cli("models", "promote", "tagger", "--force")
        cli("models", "rollback", "tagger")
    clone = place.elsewhere(
        shutil.copytree(place.root, tmp_path / "clone", ignore=shutil.ignore_patterns(".fewword", "champions"))
    )
    enter(clone.root)
    mlflow.set_tracking_uri(None)
    workspace = Workspace(clone.root)
    with pytest.raises(InputError, match="dvc pull"):
        register_model("tagger", workspace, load_params(workspace))
    clone.run("dvc", "checkout", "champions.dvc")
    standing = register_model("tagger", workspace, load_params(workspace))
    assert standing["outcome"] == "refused"
    assert ("rolled back" in standing["message"]) == (fate == "rolled back")
    assert folder_digest(model_folder("models:/tagger@champion")) == champion


@pytest.mark.slow
def test_pruning_frees_dvcs_cache_but_for_the_data_of_a_remaining_version(place, cli):
    def cached():
        return {path.read_bytes() for path in (place.root / ".dvc/cache").rglob("*") if path.is_file()}

    for night in (b"The first night.", b"The second night.", b"The third night."):
        (place.root / "data/domain/night.txt").write_bytes(night)
        dvc.pin_data(Workspace(place.root))
        if b"first" in night:
            place.train("tagger")
    assert "freed" in cli("models", "prune").out
    assert cached() & {b"The first night.", b"The second night.", night} == {b"The first night.", night}


def test_labelled_rows_have_columns_of_their_own(place):
    rows = place.root / "data/labelled/rows.csv"
    rows.write_text(rows.read_text().replace("text,label", "remark,label"))
    (place.root / "data/text/table.csv").write_text("story\nOnce upon a time.\n")
    place.set({"ingest": {"text_column": "story"}, "train-tagger": {"steps": 1}})
    place.stages("ingest", "train-tagger")
    assert fewword.load(Workspace(place.root).model("tagger")).labels == ["label"]
    assert place.root / "data/labelled" not in dependencies(Workspace(place.root), "ingest")


def test_a_parcel_holds_all_that_a_replica_needs(place):
    place.train("tagger")
    workspace = Workspace(place.root)
    replica = train_on_node.fn(training_parcel(workspace, load_params(workspace), "tagger"), "tagger", 1)
    train_replicas(workspace, load_params(workspace), "tagger", [1])
    in_place = replica_folder(workspace, "tagger", 1)
    assert replica.files == Parcel.of(in_place, [in_place]).files


def test_a_tagger_of_classes_is_gated_and_reviewed_from_the_registry(place, language, tiny_encoder, browser):
    rows = [f"{text},topic {'abcd'[topic]}" for topic in range(4) for text in language.sentences(topic, 80)]
    (place.root / "data/labelled/rows.csv").write_text("\n".join(["text,intent", *rows]))
    standing = place.train("tagger", encoder=str(tiny_encoder("model2vec")))
    assert (standing["outcome"], "accuracy 1.000" in standing["reason"]) == ("promoted", True)
    desk = Desk(place.root, "models:/tagger@champion", language.sentences(2, 25, seed=1))
    page = browser.new_page()
    for expected in ("models:/tagger@champion, version 1", "tagger-corrected-1"):
        with desk.serving():
            page.goto(desk.url)
            expect(page.locator("#model option:checked")).to_contain_text(expected)
            expect(page.locator(".label[aria-pressed=true]").first).to_have_text("1 topic c")
            for key in ("Enter", "r"):
                page.keyboard.press(key)
            expect(page.locator("#training")).to_contain_text("The new model is in")
