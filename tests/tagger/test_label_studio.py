"""A served tagger as Label Studio's ML backend."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress

import httpx
import pytest
from starlette.testclient import TestClient

from fewword.serving.live_model import LiveModel
from fewword.serving.server import app_of
from fewword.tagger.data.corrections import read_corrections
from fewword.text.tokeniser import Tokeniser
from fewword.workspace.processes import child_process
from fewword.workspace.servers import free_port

CONFIG = """<View>
  <Labels name="cues" toName="post"><Label value="Hedge"/><Label value="Rage" predicted_values="anger"/></Labels>
  <Text name="post" value="$body"/>
  <Choices name="verdict" toName="post"><Choice value="HEDGE"/><Choice value="fine"/></Choices>
</View>"""
TEXT = "😀 maybe . grrr ."
STUDIO = "label-studio>=1.20,<2"
NO_CONTROL = CONFIG.replace("Labels", "Rating").replace("Choices", "Taxonomy")


@pytest.fixture(scope="module")
def client(tagger_folder):
    return TestClient(app_of(LiveModel(str(tagger_folder))))


def spans_of(prediction):
    values = [item["value"] for item in prediction["result"] if item["type"] == "labels"]
    return [(TEXT[value["start"] : value["end"]], *value["labels"]) for value in values]


def test_predictions_have_the_projects_names(client):
    assert client.get("/health").json()["status"] == "UP"
    version = client.post("/setup", json={"project": "1.5", "schema": CONFIG}).json()["model_version"]
    tasks = [{"data": {"body": TEXT}}, {"data": {"other": "maybe"}}, {"data": {"$undefined$": TEXT}}]
    first, lacking, unnamed = client.post("/predict", json={"tasks": tasks, "project": "1.5"}).json()["results"]
    assert spans_of(first) == [("maybe", "Hedge"), ("grrr", "Rage")]
    assert {(item["from_name"], item["to_name"]) for item in first["result"]} == {("cues", "post"), ("verdict", "post")}
    assert first["result"][-1]["value"] == {"choices": ["HEDGE"]}
    assert first["model_version"] == version
    assert lacking["result"] == []
    assert unnamed == first
    assert client.post("/webhook", json={"action": "ANNOTATION_CREATED"}).is_success


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ("<View>", "not valid XML"),
        (NO_CONTROL, "needs a <Labels>"),
        (CONFIG.replace("Hedge", "Doubt").replace("anger", "ire"), "the model's 'anger', 'hedge'"),
        (CONFIG.replace('"$body"', '"$body" valueType="url"'), "does not fetch"),
        (CONFIG.replace("$body", "$title"), "no task has a text in its field 'title'"),
    ],
)
def test_a_project_that_could_show_nothing_is_told_why(client, config, said):
    answer = client.post("/predict", json={"tasks": [{"data": {"body": TEXT}}], "label_config": config})
    assert answer.status_code == 400
    assert said in answer.json()["message"]


@pytest.mark.parametrize(("config", "said"), [(NO_CONTROL, "needs a <Labels>"), (None, "missing")])
def test_the_log_says_why_a_setup_was_refused(client, caplog, config, said):
    assert client.post("/setup", json={"project": "7.1", "schema": config}).status_code == 400
    assert "project '7.1'" in caplog.text
    assert said in caplog.text


@pytest.fixture
def studio_program(tmp_path):
    """Label Studio pins other versions than fewword does, so it gets an environment of its own."""
    if program := shutil.which("label-studio"):
        return program
    subprocess.run(["uv", "venv", "--python", sys.executable, tmp_path / "studio"], check=True)
    subprocess.run(["uv", "pip", "install", "--python", tmp_path / "studio/bin/python", STUDIO], check=True)
    return str(tmp_path / "studio/bin/label-studio")


def wait_for(url):
    for _ in range(1_200):
        with suppress(httpx.TransportError):
            return httpx.get(url, trust_env=False, timeout=60)
        time.sleep(0.25)
    pytest.fail(f"{url} never answered")


@pytest.mark.slow
def test_a_real_label_studio_shows_predictions_and_exports_corrections(studio_program, tagger_folder, tmp_path):
    backend = f"http://127.0.0.1:{free_port()}"
    studio = f"http://127.0.0.1:{free_port()}"
    serve = [sys.executable, "-m", "fewword", "serve", str(tagger_folder), "--port", str(httpx.URL(backend).port)]
    start = [studio_program, "start", "--no-browser", "--data-dir", str(tmp_path / "data")]
    start += ["--internal-host", "127.0.0.1", "--port", str(httpx.URL(studio).port), "--enable-legacy-api-token"]
    start += ["--username", "kim@example.org", "--password", "a-test-password", "--user-token", "abc123"]
    quiet = {"COLLECT_ANALYTICS": "0", "LATEST_VERSION_CHECK": "0", "SENTRY_DSN": "", "FRONTEND_SENTRY_DSN": ""}
    variables = os.environ | quiet | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
    # This throwaway Label Studio must be allowed a backend, and that backend's webhook, on the same machine.
    variables |= {"ML_BLOCK_LOCAL_IP": "false", "SSRF_PROTECTION_ENABLED": "false"}
    api = httpx.Client(
        base_url=f"{studio}/api", headers={"authorization": "Token abc123"}, trust_env=False, timeout=120
    )

    def post(route, content):
        answer = api.post(route, json=content)
        assert answer.is_success, answer.text
        return answer.json()

    with child_process(serve), child_process(start, env=variables), api:
        wait_for(f"{backend}/health")
        wait_for(f"{studio}/health")
        project = post("/projects/", {"title": "Posts", "label_config": CONFIG})["id"]
        post(f"/projects/{project}/import", [{"body": TEXT}, {"body": "nobody reads this"}])
        assert post("/ml/", {"project": project, "url": backend, "title": "fewword"})["state"] == "CO"
        post(
            f"/dm/actions?project={project}&id=retrieve_tasks_predictions",
            {"selectedItems": {"all": True, "excluded": []}},
        )
        predictions = api.get("/predictions/", params={"project": project}).json()
        first = min(predictions, key=lambda prediction: prediction["task"])
        assert len(predictions) == 2
        assert spans_of(first) == [("maybe", "Hedge"), ("grrr", "Rage")]
        post(f"/tasks/{first['task']}/annotations/", {"result": first["result"]})
        for kind, name in (("JSON", "full.json"), ("JSON_MIN", "flat.json"), ("CSV", "flat.csv")):
            export = api.get(f"/projects/{project}/export", params={"exportType": kind})
            (tmp_path / name).write_bytes(export.content)
            rows = read_corrections([tmp_path / name], ["hedge"], Tokeniser())
            assert rows.text.words.filter(rows.gold[:, 0]).to_list() == ["maybe"], kind
