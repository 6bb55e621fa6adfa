"""The glossary and the index in a workspace: their gates, their versions, their alarms and the page of a run."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import mlflow
import pytest
import torch
from safetensors.torch import load_file, save_file

import fewword
from fewword.workspace.layout import Workspace
from fewword.workspace.params import load_params
from fewword.workspace.promotion.register import register_folder, register_model
from fewword.workspace.run_page import with_news, write_run_page
from fewword.workspace.servers import free_port

NEWS = "The mean time between failures (MTBF) is measured monthly."
SAVE_BLOCK = """
import sys
from prefect.blocks.notifications import CustomWebhookNotificationBlock
CustomWebhookNotificationBlock(name="ops", url=sys.argv[1], json_data={"text": "{{body}}"}).save("ops")
"""


@pytest.fixture(scope="module")
def first(new_place, tiny_encoder):
    """With 100 documents, and a champion of each of the two kinds."""
    place = new_place({"train-index": {"encoder": str(tiny_encoder("model2vec"))}, "train-sentences": {"steps": 0}})
    place.add_documents(range(100))
    return place


@pytest.fixture
def place(first, tmp_path, enter):
    enter(first.root)
    if not first.root.joinpath("champions").exists():
        assert [first.train(kind)["outcome"] for kind in ("glossary", "index")] == ["promoted"] * 2
    mlflow.set_tracking_uri(None)  # The copy has a registry of its own.
    place = first.copy(tmp_path / "place")
    enter(place.root)
    return place


def rebuilt(place):
    place.train("glossary")
    return place.train("index")


def stored_bytes(place, version):
    folder = Path(httpx.URL(place.client.get_model_version_download_uri("index", version)).path)
    return sum(path.stat().st_size for path in (folder / "data").rglob("*") if path.is_file())


def with_broken_encoder(place, tiny_encoder):
    broken = shutil.copytree(tiny_encoder("model2vec"), place.root / "broken")
    tensors = load_file(broken / "model.safetensors")
    tensors["embeddings"] = 1 + 1e-3 * torch.rand(
        tensors["embeddings"].shape, generator=torch.Generator().manual_seed(0)
    )
    save_file(tensors, broken / "model.safetensors")
    place.set({"train-index": {"encoder": "broken"}})


def test_only_a_new_document_is_embedded_and_stored(place, caplog, cli):
    assert not rebuilt(place)["new"]
    (place.root / "data/documents/new.md").write_text("# Zeppelin\n\nA zeppelin was seen.")
    with caplog.at_level("INFO", "fewword"):
        standing = rebuilt(place)
    assert "Embedded 1 of the 101 passages." in caplog.text
    assert (standing["champion"], standing["news"]) == (2, {"added": 1, "changed": 0, "removed": 0})
    assert stored_bytes(place, "2") < stored_bytes(place, "1") / 2
    assert "The gate:</b> Promoted." in Workspace(place.root).judged_report("index").read_text()
    (place.root / "data/documents/3.txt").unlink()
    assert rebuilt(place)["champion"] == 3
    assert "deleted nothing" in cli("models", "prune", "index", "--keep", "0").out  # Version 1 is the others' base.
    found = json.loads(cli("sentences", "search", "zeppelin", "--in", "models:/index@champion", "--json").out)
    assert (found[0]["file"], found[0]["heading"]) == ("new.md", "Zeppelin")
    answer = mlflow.pyfunc.load_model("models:/index@champion").predict(["zeppelin"], params={"top": 1})
    assert (answer["results"][0][0]["id"], answer["model_version"][0]) == ("new.md", "3")


def test_an_index_is_held_when_many_documents_have_gone(place):
    for number in range(30):
        (place.root / f"data/documents/{number}.txt").unlink()
    (place.root / "data/documents/cut.pdf").write_text("%PDF-1.4")
    standing = rebuilt(place)
    assert (standing["outcome"], standing["reason"]) == ("held", "30 of the 100 documents of version 1 have gone.")
    workspace = Workspace(place.root)
    next_night = register_model("index", workspace, load_params(workspace))
    write_run_page(workspace, with_news(workspace, {"index": next_night}))
    page = workspace.run_page.read_text()
    assert "still held" in page
    assert "Files left out: 1. cut.pdf: broken" in page
    assert "30 removed" not in page


def test_the_users_queries_refuse_a_broken_encoder_but_not_new_documents(place, tiny_encoder, language):
    queries = [f"q{topic}\t{language.sentences(topic, 1, seed=999)[0]}" for topic in range(40, 60)]
    (place.root / "data/queries/queries.tsv").write_text("\n".join(["id\ttext", *queries]))
    (place.root / "data/queries/qrels.txt").write_text(
        "".join(f"q{topic} 0 {topic}.txt 1\n" for topic in range(40, 60))
    )
    place.add_documents(range(100, 180))
    standing = rebuilt(place)
    assert (standing["outcome"], "judged queries" in standing["reason"]) == ("promoted", True)
    with_broken_encoder(place, tiny_encoder)
    assert place.train("index")["outcome"] == "refused"


def test_a_glossary_follows_decisions_and_the_synonyms_follow_the_champion(place, cli, tmp_path):
    synonyms = place.root / "published/synonyms.txt"
    (place.root / "data/documents/new.txt").write_text(NEWS)
    assert place.train("glossary")["news"]["new"][0]["term"] == "MTBF"
    undecided = shutil.copytree(Workspace(place.root).model("glossary"), tmp_path / "undecided")
    (undecided / "README.md").write_text("Another copy.")
    (place.root / "data/glossary/decided.csv").write_text("term,means,decision\nMTBF,mean time between failures,no\n")
    standing = place.train("glossary")
    assert (standing["champion"], [rule["term"] for rule in standing["news"]["lost"]]) == (3, ["MTBF"])
    workspace = Workspace(place.root)
    refusal = register_folder(workspace, load_params(workspace), "glossary", undecided)
    assert (refusal["outcome"], "'MTBF'" in refusal["reason"]) == ("refused", True)
    assert cli("models", "rollback", "glossary").code == 0
    assert "MTBF, mean time between failures" in synonyms.read_text()


@pytest.fixture
def webhook():
    heard = []

    class Listener(BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append(json.loads(self.rfile.read(int(self.headers["content-length"])))["text"])
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Listener) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/", heard
        server.shutdown()


@pytest.mark.slow
def test_a_scheduled_run_brings_a_new_abbreviation_to_searchers_and_raises_alarms(
    place, servers, webhook, until, tiny_encoder
):
    address, heard = webhook
    place.run("dvc", "add", "data")
    port = free_port()
    search = f"http://127.0.0.1:{port}/search?query=mean time between failures"
    servers.start(place, "fewword", "serve", "models:/index@champion", "--port", port, health=search)
    place.set({"retrain": {"notify": "custom-webhook/ops"}})
    servers.start(place, "fewword", "schedule", "--cron", "0 0 29 2 *")
    place.variables["PREFECT_API_URL"] = until(lambda: servers.log.partition("through ")[2].partition(". Ctrl")[0])
    place.variables["PREFECT_HOME"] = str(place.root / ".fewword/prefect")
    place.run("python", "-c", SAVE_BLOCK, address)
    deployment = f"fewword-retrain/{Workspace(place.root).identity}"

    def night(number):
        until(lambda: place.attempt("prefect", "deployment", "run", deployment).returncode == 0)
        until(lambda: servers.log.count("The page of this run is") == number)
        return Workspace(place.root).run_page.read_text()

    def keep_asking():
        statuses = set()
        while not done.wait(0.2):
            statuses.add(httpx.get(search).status_code)
        return statuses

    (place.root / "data/documents/definition.txt").write_text(NEWS)
    (place.root / "data/documents/use.txt").write_text("The MTBF fell.")
    done = threading.Event()
    with ThreadPoolExecutor(1) as client:
        asking = client.submit(keep_asking)
        try:
            page = night(1)
            found = until(lambda: [row for row in httpx.get(search).json()["results"] if row["id"] == "use.txt"])
        finally:
            done.set()
    assert (asking.result(), found[0]["why"]) == ({200}, ["MTBF means mean time between failures"])
    assert "MTBF, mean time between failures" in (place.root / "published/synonyms.txt").read_text()
    assert all(part in page for part in ("data/documents/use.txt", "<td>MTBF</td>", '<a href="index.html">'))
    assert 'kind="index",space_id' in (metrics := httpx.get(f"http://127.0.0.1:{port}/metrics").text)
    assert 'version="2"} 1.0' in metrics
    assert any("index promoted" in text for text in heard)

    with_broken_encoder(place, tiny_encoder)
    assert "<b>refused</b>" in night(2)
    assert any("index refused. " in text and "clearly worse" in text for text in heard)
    assert fewword.load("models:/index@champion").version == "2"

    place.set({"train-index": {"encoder": "data/text"}})
    assert "It failed" in night(3)
    assert "run failed" in heard[-1]
    events = httpx.post(
        f"{place.variables['PREFECT_API_URL']}/events/filter", json={"filter": {"event": {"prefix": ["fewword."]}}}
    )
    assert {"fewword.model.promoted", "fewword.model.refused"} <= {each["event"] for each in events.json()["events"]}


@pytest.mark.slow
def test_ray_gives_the_index_of_one_process(place):
    expected = fewword.load(Workspace(place.root).model("index")).engine
    shutil.rmtree(place.root / "outputs")
    shutil.rmtree(place.root / "champions/index")
    place.set({"compute": {"engine": "ray"}})
    assert "Embedded 100 of" in place.run("fewword", "run", "index").stderr
    made = fewword.load(Workspace(place.root).model("index")).engine
    assert made.documents == expected.documents
    assert abs(made.dense.vectors - expected.dense.vectors).max() < 1e-2
