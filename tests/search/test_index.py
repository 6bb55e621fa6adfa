"""An index: building it, searching it, judging it and serving it."""

import json
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from starlette.testclient import TestClient

from fewword.metrics import search_scores
from fewword.search import dense
from fewword.search.query import Index
from fewword.serving.server import app_of, live_of
from fewword.vectors.word_vectors import unit

FILLER = "The committee met again on Tuesday and agreed to postpone its decision about the budget. "
DOCUMENTS = [
    ("pump", "Pump P-301", "Water drips from the seal of the cooling pump, and a puddle has formed.", "plant"),
    ("cat", "", "The kitten sleeps on the sofa all afternoon.", "home"),
    ("tax", "Invoices", "Accounts must be sent to the tax office before April.", "office"),
    ("tap", "Kitchen", "The tap in the kitchen is leaking again.", "home"),
    ("minutes", "Minutes", FILLER * 60 + "A zeppelin was seen above the harbour. " + FILLER * 20, "office"),
    ("007", "", "Élodie plays the cello in an orchestra.", "home"),
]
# It is killed as soon as it has embedded, and before anything else of the new index is written.
KILLED = """
import os, signal, sys
from fewword.cli.main import main
from fewword.search import index
index.write_keywords = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
main()
"""


def write_table(path, rows=DOCUMENTS):
    pl.DataFrame(rows, ["_id", "title", "text", "site"], orient="row").write_csv(path)
    return path


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """With the default encoder."""
    from fewword.search.index import IndexSettings, build_index
    from fewword.text.sentence_splitting import IngestSettings

    folder = tmp_path_factory.mktemp("index")
    build_index([write_table(folder / "a.csv")], folder / "index", None, IngestSettings(), IndexSettings())
    return folder / "index"


@pytest.fixture(scope="module")
def index(built):
    return Index(built)


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("a young feline taking a nap", "cat"),
        ("P-301", "pump"),
        ("leaks", "tap"),
        ("ÉLODIE\ud800", "007"),
    ],
)
def test_it_finds_by_meaning_and_by_word(index, query, wanted):
    found = [row["id"] for row in index.search(query)]
    assert sorted(found) == sorted(row[0] for row in DOCUMENTS)
    assert found[0] == wanted


def test_a_long_document_is_split_and_shows_its_matching_passage(cli, built, index):
    passages = [text for text in index.passages["text"].to_pylist() if "committee" in text]
    assert " ".join(passages) == DOCUMENTS[4][2].strip()
    assert len(passages) > 4
    first = cli("sentences", "search", "zeppelin", "--in", built, "--top", 1).out.splitlines()[1]
    assert "minutes" in first
    assert "… A zeppelin was seen" in first


def test_filters(cli, built, index):
    assert [row["id"] for row in index.search("leaking pump", 1, {"Site": ["home"]})] == ["tap"]
    assert len(index.search("leak", 10, {"site": ["home", "plant"], "title": [""]})) == 2
    assert index.search("leak", 10, {"site": ["moon"]}) == []
    cli("sentences", "search", "leak", "--in", built, "--where", "town=Ayr").refused("town", "site")
    cli("sentences", "search", "leak", "--in", built, "--where", "site").refused("cannot be read")


def test_a_trec_run_has_each_document_once(cli, built, tmp_path):
    (tmp_path / "q.csv").write_text("id,text\nq 1,the committee's budget\n")
    ran = cli("sentences", "search", "--queries", tmp_path / "q.csv", "--in", built, "--top", 3)
    query, zero, documents, ranks, scores, tags = zip(*map(str.split, ran.out.splitlines()), strict=True)
    assert (set(query), set(zero), ranks, set(tags)) == ({"q%201"}, {"Q0"}, ("1", "2", "3"), {"fewword"})
    assert documents[0] == "minutes"
    assert len(set(documents)) == 3
    assert list(scores) == sorted(scores, key=float, reverse=True)


def test_the_measures():
    found, nothing = search_scores([["x", "a", "b"], []], [{"a": 0.5, "b": 1.5, "c": 0.5}, {"a": 1}]).to_dicts()
    assert found["ndcg@10"] == pytest.approx((0.63093 + 1.5) / (3 + 0.63093 + 0.5), abs=1e-5)
    assert found["recall@10"] == pytest.approx(2 / 3)
    assert set(nothing.values()) == {0}


@pytest.mark.parametrize(
    "qrels",
    [
        "query-id\tcorpus-id\tscore\n1\tcat\t1\n2\t007\t1\n",
        "1 0 cat 1\n1 0 tax 0\n2 0 007 1",
        'score\tcorpus-id\tquery-id\tnote\n1\t"cat"\t1\tsure\n1\t007\t2\t\n',
    ],
)
def test_evaluate_stands_beside_bm25_and_the_encoder(cli, built, tmp_path, qrels):
    (tmp_path / "q.txt").write_text("a young feline taking a nap\ncello\nunjudged\n")
    (tmp_path / "qrels.tsv").write_text(qrels)
    command = (
        "sentences",
        "evaluate",
        "--in",
        built,
        "--queries",
        tmp_path / "q.txt",
        "--qrels",
        tmp_path / "qrels.tsv",
    )
    ran = cli(*command, "--json")
    scores = {row["method"]: row["ndcg@10"] for row in json.loads(ran.out)}
    assert scores == {"fewword": 1.0, "BM25": 0.5, "unadapted encoder": 1.0}
    assert "1 queries have no relevant document" in ran.err
    (tmp_path / "qrels.tsv").write_text(qrels + "\n3 cat\n")
    cli(*command).refused("qrels.tsv, line", "expected a query")


def test_the_server_answers_searches(built):
    client = TestClient(app_of(live_of(built)))
    posted = client.post("/search", json={"query": "leaking pump", "top": 1, "where": {"site": "home"}}).json()
    assert [row["id"] for row in posted["results"]] == ["tap"]
    assert client.get("/search", params={"query": "leaking pump", "top": 1, "where": "site=home"}).json() == posted
    invoked = client.post("/invocations", json={"inputs": ["a cat", "taxes"], "params": {"top": 1}}).json()
    assert [each["results"][0]["id"] for each in invoked["predictions"]] == ["cat", "tax"]
    for wrong in ({}, {"query": " "}, {"query": "a", "top": 0}, {"query": "a", "where": {"town": "Ayr"}}):
        assert client.post("/search", json=wrong).status_code == 400


def test_a_rerun_embeds_what_changed_and_a_server_follows(make_index, language, tmp_path):
    rows = [(f"d{topic}", "", language.sentences(topic, 1)[0], "a") for topic in range(8)]
    assert json.loads(make_index(write_table(tmp_path / "a.csv", rows[:6])).out)[0]["embedded"] == 6
    client = TestClient(app_of(live_of(tmp_path / "index")))
    assert json.loads(make_index(write_table(tmp_path / "a.csv", rows[:0:-1])).out)[0]["embedded"] == 2
    index = Index(tmp_path / "index")
    assert index.dense.vectors == pytest.approx(index.encoder.encode([row[2] for row in rows[:0:-1]]), abs=1e-3)
    assert client.post("/search", json={"query": rows[7][2]}).json()["results"][0]["id"] == "d7"


def test_a_kill_leaves_the_old_index_whole(make_index, small_encoder, tmp_path):
    make_index(write_table(tmp_path / "a.csv", DOCUMENTS[:3]))
    command = ["sentences", "index", write_table(tmp_path / "a.csv"), "--model", small_encoder, "--out", "index"]
    assert subprocess.run([sys.executable, "-c", KILLED, *command], cwd=tmp_path).returncode == -9
    assert len(Index(tmp_path / "index").search("pump")) == 3
    assert list(tmp_path.glob(".index.*.partial"))
    (tmp_path / "index").rename(tmp_path / ".index.replaced")  # So it stands between the two moves.
    assert len(Index(tmp_path / "index").search("pump")) == 3
    assert json.loads(make_index(tmp_path / "a.csv").out)[0]["documents"] == 6
    assert not list(tmp_path.glob(".index*"))


def test_plain_files(make_index, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/a.txt").write_text("The pump leaks.\n\nThe kitten sleeps.\n")
    (tmp_path / "notes/b.txt").write_text("Of the and.")
    make_index(tmp_path / "notes/a.txt")
    assert Index(tmp_path / "index").documents["id"].to_pylist() == ["1", "3"]
    make_index(tmp_path / "notes", "--allow-removed")
    found = {row["id"]: row["text"] for row in Index(tmp_path / "index").search("kitten")}
    assert found[str(tmp_path / "notes/a.txt")] == "The pump leaks.\nThe kitten sleeps."
    assert make_index(tmp_path / "notes/b.txt", "--allow-removed").code == 0


def test_bad_input_loses_nothing(cli, make_index, built, small_encoder, tmp_path):
    make_index(write_table(tmp_path / "a.csv", DOCUMENTS + DOCUMENTS[1:2])).refused("line 8", "'cat'", "line 3")
    make_index(write_table(tmp_path / "a.csv"), "--id-column", "key").refused("key")
    cli("sentences", "search", "a", "--in", built, "--model", small_encoder).refused("another model")
    assert make_index(tmp_path / "a.csv").code == 0
    with (tmp_path / "index/vectors.npy").open("r+b") as file:
        file.truncate(200)
    cli("sentences", "search", "a", "--in", tmp_path / "index").refused("vectors.npy", "damaged")
    assert make_index(tmp_path / "a.csv").code == 0
    shutil.copy(tmp_path / "a.csv", tmp_path / "index/mine.csv")
    make_index(tmp_path / "a.csv").refused("already holds")


def test_short_codes_find_what_exact_search_does(tmp_path, monkeypatch):
    monkeypatch.setattr(dense, "EXACT_ROWS", 1_000)
    rng = np.random.default_rng(0)
    vectors = unit(rng.normal(size=(10_000, 63))).astype(np.float16)
    np.save(tmp_path / dense.VECTORS, vectors)
    dense.write_codes(vectors, tmp_path)
    assert (tmp_path / dense.CODES).exists()
    rough = dense.DenseIndex.open(tmp_path)
    for query in unit(rng.normal(size=(5, 63))).astype(np.float32):
        cosines = vectors.astype(np.float32) @ query
        for allowed in (np.ones(10_000, bool), rng.random(10_000) < 0.3, cosines < -0.1):
            exact = np.argsort(-np.where(allowed, cosines, -2))[:10]
            assert rough.nearest(query, 10, allowed).tolist() == exact.tolist()


def test_every_column_of_prose_is_searched(cli, saved, tmp_path):
    table = saved(
        "tickets.csv",
        "id,problem,resolution\n"
        "A1,The pump in hall two leaks all night,Replaced the worn gasket\n"
        "A2,The badge reader rejects all new cards,Updated the firmware over the network\n"
        "A3,The freezer in the canteen is too warm,Swapped the thermostat for a new one\n",
    )
    for named in ((), ("--text-column", "problem", "--text-column", "resolution")):
        assert cli("sentences", "index", table, *named, "--out", tmp_path / "index").code == 0
        index = Index(tmp_path / "index")
        assert [index.search(query)[0]["id"] for query in ("firmware", "freezer")] == ["A2", "A3"]
    cli("sentences", "encode", table, *named, "--out", tmp_path / "a.npy").refused("one --text-column")


def test_ndcg_is_graded_and_a_query_does_not_find_itself(cli, built, saved):
    def ndcg(queries, qrels):
        files = ("--queries", saved("queries.txt", queries), "--qrels", saved("qrels.txt", qrels))
        ours = json.loads(cli("sentences", "evaluate", "--in", built, *files, "--json").out)[0]
        return ours["queries"], round(ours["ndcg@10"], 3)

    assert ndcg("q\tthe tap is leaking\n", "q 0 tap 1\nq 0 pump 3\n") == (1, 0.797)
    assert ndcg("tap\tthe tap is leaking\n", "tap 0 pump 1\n") == (1, 1)
    assert ndcg("tap\tthe tap is leaking\n", "tap 0 tap 1\n") == (1, 1)
    topics = "<top><num> Number: 051 <title> a cat</top><top><num> Number: 100 <title> taxes</top>"
    assert ndcg(topics, "51 0 cat 1\n100 0 tax 1\n") == (2, 1)


def test_a_query_past_the_limit_is_refused(cli, built):
    query = "the pump leaks at night. " * 20_000
    answer = TestClient(app_of(live_of(built))).post("/search", json={"query": query})
    assert answer.status_code == 400
    assert "the limit is 10,000" in answer.text
    cli("sentences", "search", query, "--in", built).refused("the limit is 10,000")
