"""Requests in every shape, to a registered model and to `fewword serve`; and that server behind a moving alias."""

import io
import json
import re
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import mlflow
import pandas as pd
import polars as pl
import pytest
from mlflow.pyfunc import scoring_server
from starlette.testclient import TestClient

import fewword
from fewword.loading import model_folder
from fewword.registry import packaging, tracking
from fewword.registry.loader import Pyfunc
from fewword.registry.predict import MOST_CHARACTERS, MOST_ROWS
from fewword.registry.versions import Versions
from fewword.serving.live_model import LiveModel
from fewword.serving.server import app_of
from tests.pipeline.conftest import Place

TEXTS = ["It may rain", "maybe so"]
RECORDS = [{"id": f"T-{number}", "text": text} for number, text in enumerate(TEXTS)]
TAGGERS = ("tagger", "tagger-with-words", "tagger")


@pytest.fixture(scope="module")
def registry(unpacked, tmp_path_factory):
    """A place whose registry has three taggers, of which the third is damaged."""
    place = Place(tmp_path_factory.mktemp("registry"), None)
    tracking.connect(place.uri, place.root / ".fewword")
    with mlflow.start_run():
        for name in TAGGERS:
            version = packaging.add_version("tagger", unpacked / "models" / name, {"space_id": "any"})
            packaging.stamp(version)
    (weights,) = place.root.glob(f".fewword/artifacts/models/{version.tags['logged_model']}/*/data/*/weights.*")
    weights.write_bytes(weights.read_bytes()[:-100])
    mlflow.set_tracking_uri(None)
    return place


@pytest.fixture
def place(registry, tmp_path, enter):
    place = registry.copy(tmp_path / "place")
    enter(place.root)
    tracking.connect(place.uri, place.root / ".fewword")
    Versions("tagger").promote(Versions("tagger").numbered(1))
    return place


@pytest.fixture(scope="module")
def clients(unpacked):
    return {
        kind: TestClient(app_of(LiveModel(str(unpacked / "models" / kind))))
        for kind in ("words", "tagger", "sentences")
    }


@pytest.fixture(scope="module")
def mlflows_client(registry):
    """MLflow's own server, with the registered signature. Loading through it would change sys.path."""
    (logged, *_) = sorted(registry.root.glob(".fewword/artifacts/models/*/artifacts/data/tagger-with-words"))
    model = mlflow.pyfunc.PyFuncModel(mlflow.models.Model.load(logged.parents[1]), Pyfunc(logged, "fewword"))
    return TestClient(scoring_server.init(model))


@pytest.fixture(params=["fewword", "mlflow"])
def tagger_client(request, clients, mlflows_client):
    return clients["tagger"] if request.param == "fewword" else mlflows_client


def predictions(response):
    assert response.status_code == 200, response.text
    return response.json()["predictions"]


@pytest.mark.parametrize(
    "body",
    [
        {"inputs": TEXTS},
        {"instances": TEXTS},
        {"inputs": [[text] for text in TEXTS]},
        {"inputs": RECORDS},
        {"instances": RECORDS},
        {"inputs": {"id": [1, 2], "text": TEXTS}},
        {"dataframe_records": RECORDS},
        {"dataframe_records": [{"ticket_id": "T-1", "stars": 3, "complaint": text} for text in TEXTS]},
        {"dataframe_split": {"columns": ["id", "Text"], "data": [["T-1", text] for text in TEXTS]}},
        {"dataframe_split": {"data": [[text] for text in TEXTS]}},
        {"inputs": [{"id": "T-1", "tokens": text.split()} for text in TEXTS]},
    ],
)
def test_the_text_is_taken_by_name(tagger_client, body):
    assert [row["text"] for row in predictions(tagger_client.post("/invocations", json=body))] == TEXTS


def test_csv_and_parquet(tagger_client):
    parquet = io.BytesIO()
    pl.DataFrame(RECORDS).write_parquet(parquet)
    bodies = {"text/csv": pl.DataFrame(RECORDS).write_csv(), "application/vnd.apache.parquet": parquet.getvalue()}
    for kind, body in bodies.items():
        response = tagger_client.post("/invocations", content=body, headers={"Content-Type": kind})
        assert [row["text"] for row in predictions(response)] == TEXTS


def test_tokens_a_single_record_and_a_threshold(tagger_client):
    body = {"inputs": [["It", "may", "rain"]], "params": {"threshold": 1.0}}
    (row,) = predictions(tagger_client.post("/invocations", json=body))
    assert [token["text"] for token in row["tokens"]] == ["It", "may", "rain"]
    assert row["spans"] == []
    (row,) = predictions(tagger_client.post("/invocations", json={"inputs": RECORDS[0]}))
    assert row["text"] == TEXTS[0]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"dataframe_records": [{"id": "T-1"}]}, "cannot tell which of the columns"),
        ({"dataframe_records": [{"title": "a", "answer": "b"}]}, "cannot tell which of the columns"),
        ({"inputs": [["T-1", "It may rain"]]}, "columns without names"),
        ({"dataframe_split": {"data": [["T-1", "雨が降る"]]}}, "columns without names"),
        ({"dataframe_records": [{"ticket": "T-1", "description": None}]}, "cannot tell which of the columns"),
        ({"dataframe_records": [{"id;text": "T-1;It may rain"}]}, "cannot tell which of the columns"),
        ({"inputs": {"text": TEXTS, "language": "en"}}, "`text` is a list"),
        ({"inputs": ["a", None]}, "text 2: expected a string"),
        ({"inputs": {"id": [1], "text": TEXTS}}, "differ in length"),
        ({"inputs": TEXTS, "params": {"threshold": 7.0}}, "from 0 to 1"),
    ],
)
def test_an_unclear_request_is_refused_with_its_cause(tagger_client, body, cause):
    response = tagger_client.post("/invocations", json=body)
    assert response.status_code == 400
    assert cause in response.json()["message"]


def test_a_table_in_python(unpacked):
    encoder = Pyfunc(unpacked / "models/sentences", "fewword")
    assert encoder.predict(pd.DataFrame(RECORDS)).equals(encoder.predict(TEXTS))


@pytest.mark.parametrize(
    ("kind", "body", "cause"),
    [
        ("words", '{"inputs": [{"word": "a"}]}', "contexts: field required"),
        ("sentences", '{"inputs": [["a", "b"]]}', "expected a string"),
        ("tagger", "{not json", "not valid JSON"),
        ("tagger", '{"text": "a"}', "exactly one of inputs"),
        ("tagger", '{"inputs": ["a"], "params": {"treshold": 1}}', "treshold"),
        pytest.param("tagger", "[" * 100_000, "too deeply", id="nested"),
        pytest.param("tagger", json.dumps({"inputs": ["a"] * (MOST_ROWS + 1)}), "the limit is", id="rows"),
        pytest.param("tagger", json.dumps({"inputs": "a" * (MOST_CHARACTERS + 1)}), "the limit is", id="characters"),
        pytest.param("tagger", json.dumps({"inputs": ["a" * 4_999] * 1_000 + [""]}), "5,000,001", id="many texts"),
    ],
)
def test_the_server_refuses_a_malformed_request(clients, kind, body, cause):
    response = clients[kind].post("/invocations", content=body, headers={"Content-Type": "application/json"})
    assert response.status_code == 400
    assert cause in response.json()["message"]


def test_the_server_answers_as_the_models_do(clients, unpacked):
    words = fewword.load(unpacked / "models/words")
    query = {"word": "quux", "contexts": [f"{words.vectors.words[0]} quux"]}
    (row,) = predictions(clients["words"].post("/invocations", json={"inputs": [query]}))
    assert row == words.infer(**query).as_json() | {"model_version": None, "space_id": words.space_id}
    rows = predictions(clients["sentences"].post("/invocations", json={"dataframe_records": RECORDS}))
    assert [row["vector"] for row in rows] == fewword.load(unpacked / "models/sentences").encode(TEXTS).tolist()
    assert clients["words"].get("/ping").status_code == 200
    assert clients["words"].post("/invocations", content="{}").status_code == 415


def test_a_port_in_use_is_refused(cli, unpacked):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        cli("serve", unpacked / "models/tagger", "--port", taken.getsockname()[1]).refused("in use", "--port")


def test_a_version_is_downloaded_once_and_an_alias_is_looked_up_each_time(place):
    first = model_folder("models:/tagger@champion")
    assert model_folder("models:/tagger@champion") == first
    assert model_folder("models:/tagger/1") == first
    Versions("tagger").promote(Versions("tagger").numbered(2))
    assert fewword.load("models:/tagger@champion").version == "2"


@pytest.mark.slow
def test_eight_clients_see_no_error_through_promotions_rollbacks_and_faults(place, unpacked, servers, until):
    expected = {str(number): fewword.load(unpacked / "models" / TAGGERS[number - 1]).tag(TEXTS[1]) for number in (1, 2)}
    servers.start(place, "fewword", "serve", "models:/tagger@champion", "--port", 0)
    url = until(lambda: re.search(r"http://127\.0\.0\.1:\d+/invocations", servers.log))[0]
    latest = {}
    stop = threading.Event()

    def call(client_number):
        with httpx.Client(timeout=60, trust_env=False) as client:
            while not stop.wait(0.1):
                (row,) = predictions(client.post(url, json={"inputs": [TEXTS[1]]}))
                assert row["scores"] == pytest.approx(expected[row["model_version"]]["scores"], abs=1e-5)
                latest[client_number] = row["model_version"]

    def all_get(version):
        latest.clear()
        until(lambda: list(latest.values()) == [version] * 8 or any(each.done() for each in calls))

    versions = Versions("tagger")
    with ThreadPoolExecutor(8) as pool:
        calls = [pool.submit(call, number) for number in range(8)]
        try:
            for _ in range(5):
                versions.promote(versions.numbered(2))
                all_get("2")
                versions.roll_back()
                all_get("1")
            versions.promote(versions.numbered(3))
            until(lambda: "weights.safetensors: missing or damaged" in servers.log)
            all_get("1")
            shutil.move(place.root / ".fewword", place.root / "away")
            until(lambda: "no such registry" in servers.log)
            all_get("1")
            shutil.move(place.root / "away", place.root / ".fewword")
            versions.promote(versions.numbered(2))
            all_get("2")
        finally:
            stop.set()
    for each in calls:
        each.result()
