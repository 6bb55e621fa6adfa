"""A workspace of a release, with its registry and its schedule, goes on working with no step by hand."""

import json
import shutil
import sqlite3
import sys
from contextlib import closing
from subprocess import PIPE

import pytest
from ruamel.yaml import YAML

from tests.release.answers import registered, registry, request_for
from tests.release.archives import recorded, unpack
from tests.release.cases import CASES
from tests.release.matching import changed_values
from tests.release.processes import prefect_server, run, running

# What a Prefect worker does with a deployment. For each line, it loads all the entrypoints and runs the first.
WORKER = """
import contextlib, json, os, sys
from unittest import mock
from prefect.flows import load_flow_from_entrypoint
for line in sys.stdin:
    entrypoints, parameters = json.loads(line)
    with contextlib.chdir(parameters["root"]), contextlib.redirect_stdout(sys.stderr), mock.patch.dict(os.environ):
        flows = [load_flow_from_entrypoint(entrypoint) for entrypoint in entrypoints]
        summary = flows[0](**parameters)
    print(json.dumps({"names": [flow.name for flow in flows], "summary": summary}, default=str), flush=True)
"""

# It forgets the installed fewword, so MLflow runs the code that was logged with the model.
CONSUMER = """
import json, sys, mlflow
del sys.modules["fewword"], sys.modules["fewword.registry"], sys.modules["fewword.errors"]
uri, rows, params = json.loads(sys.argv[1])
print(json.dumps(mlflow.pyfunc.load_model(uri).predict(rows, params=params).to_dict("records")))
"""


@pytest.fixture
def workspace(release, tmp_path, monkeypatch):
    monkeypatch.chdir(unpack(release, tmp_path))
    return tmp_path / "workspace"


@pytest.fixture(scope="module")
def worker(tmp_path_factory):
    """All workspaces share it and its server, which are slow to start. The server opens the last release's database."""
    *_, last = CASES
    folder = unpack(last, tmp_path_factory.mktemp("prefect"))
    with (
        prefect_server(folder / "workspace") as variables,
        running(folder, sys.executable, "-c", WORKER, pipes=PIPE, **variables) as process,
    ):
        yield process


def run_stored_deployment(workspace, worker):
    """Gives the run's summary. The deployment that `schedule` stored and that of prefect.yaml must name one flow."""
    query = "SELECT flow.name, entrypoint, parameters FROM deployment JOIN flow ON flow.id = flow_id"
    with closing(sqlite3.connect(workspace / ".fewword/prefect/prefect.db")) as database:
        ((flow, entrypoint, parameters),) = database.execute(query)
    (in_file,) = YAML().load(workspace / "prefect.yaml")["deployments"]
    job = [[entrypoint, in_file["entrypoint"]], json.loads(parameters) | {"root": str(workspace)}]
    print(json.dumps(job), file=worker.stdin, flush=True)
    line = worker.stdout.readline()
    assert line, "The run failed; the captured standard error says why."
    answer = json.loads(line)
    assert answer["names"] == [flow, flow]
    return answer["summary"]


def times_of_training(workspace):
    """When each model was written, but those whose stages have changed since the release."""
    manifests = [workspace / f"outputs/train-{kind}/model/model.json" for kind in ("words", "sentences")]
    return [path.stat().st_mtime_ns for path in manifests]


@pytest.mark.slow
@pytest.mark.parametrize("release", ["33e83ef"])
def test_the_stored_schedule_retrains_after_a_stage_has_changed(workspace, worker):
    yaml = YAML()
    revisions = yaml.load(workspace / "revisions.yaml")
    current = revisions["extend"]
    yaml.dump({**revisions, "extend": current - 1}, workspace / "revisions.yaml")
    params = yaml.load(workspace / "params.yaml")
    for kind in ("words", "tagger", "sentences"):  # Every stage has changed since that release, so all train again.
        params[f"train-{kind}"]["steps"] = 5
    params["evaluate-tagger"]["trained_baselines"] = False
    yaml.dump(params, workspace / "params.yaml")
    shutil.copy("inputs/arrival.txt", workspace / "data/domain")

    summary = run_stored_deployment(workspace, worker)

    assert summary["words"]["champion"] == 1
    assert summary["published"]["added"] == 1
    assert yaml.load(workspace / "revisions.yaml")["extend"] >= current


@pytest.mark.slow
@pytest.mark.parametrize("release", ["ad1636d"])
def test_the_stored_schedule_retrains_only_changed_stages_while_the_data_is_the_same(release, workspace, worker, cli):
    trained = times_of_training(workspace)
    published = (workspace / "published/vectors.txt").read_bytes()

    summary = run_stored_deployment(workspace, worker)

    assert [summary[kind]["champion"] for kind in ("words", "tagger", "sentences", "tokens")] == [1, 1, 1, 1]
    assert times_of_training(workspace) == trained
    assert (workspace / "published/vectors.txt").read_bytes() == published
    listed = {(row["model"], row["version"]): row for row in registry(cli, workspace)}
    for row in recorded(release)["registry"]:
        assert listed[row["model"], row["version"]]["aliases"] == row["aliases"]


@pytest.mark.slow
@pytest.mark.parametrize("release", CASES)
def test_a_registered_model_still_runs_the_code_that_was_logged_with_it(release, workspace, cli):
    registry(cli, workspace)
    store = f"sqlite:///{workspace}/.fewword/mlflow.db"
    uris = {name: uri for name, (way, uri) in CASES[release].items() if way is registered}
    for name, uri in uris.items():
        request = json.dumps([uri, *request_for(uri)])
        done = run(".", sys.executable, "-c", CONSUMER, request, MLFLOW_TRACKING_URI=store)
        assert changed_values(recorded(release)[name], json.loads(done.stdout)) == []
