"""A real schedule, a team's servers, Ray and torchrun, all on loopback."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import httpx
import pytest

from fewword.formats.atomic_output import folder_digest, read_json
from fewword.vectors.files import read_vectors

pytestmark = pytest.mark.slow

QUERY = "It is maybe so."
NO_ENCODER = {"train-sentences": {"steps": 0}}


def published(place):
    record = place.root / "published/published.json"
    return read_vectors(record.with_name("vectors.txt")) if record.exists() else ()


def test_a_schedule_brings_new_words_and_refuses_a_worse_model(new_place, servers, until):
    place = new_place(NO_ENCODER)
    schedule = servers.start(place, "fewword", "schedule", "--cron", "* * * * *")
    until(lambda: "zorblat" in published(place), 600)
    before = place.tag(QUERY)
    place.set({"train-tagger": {"learning_rate": 1e-9}})
    place.add_word("quux")
    until(lambda: "quux" in published(place), 600)
    assert place.aliases("tagger") == {"champion": 1, "challenger": 2}
    assert place.tag(QUERY) == before
    place.run("fewword", "models", "promote", "tagger", "--force")
    assert place.tag(QUERY) != before
    place.run("fewword", "models", "rollback", "tagger")
    assert place.tag(QUERY) == before
    api = servers.log.partition("through ")[2].partition(". ")[0]
    assert any("quux" not in each["data"] for each in until(lambda: httpx.post(f"{api}/artifacts/filter").json()))
    tasks = {run["name"].partition("-")[0] for run in httpx.post(f"{api}/task_runs/filter").json()}
    assert tasks >= {"train", "evaluate", "report", "register"}
    schedule.stdin.close()
    schedule.wait()
    with pytest.raises(httpx.ConnectError):
        httpx.get(f"{api}/health")


@pytest.fixture
def postgres(servers):
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    assert found, "The team set-up needs PostgreSQL's initdb and pg_ctl."
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL will not run as root
    port = servers.free_port()

    def run(program, *arguments):
        command = [Path(found).resolve().with_name(program), "-D", f"{folder}/data", *arguments]
        subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        run("initdb", "--username=mlflow", "--auth=trust", "--encoding=UTF8", "--no-locale")
        run("pg_ctl", "start", "-o", f"-h 127.0.0.1 -p {port} -k {folder}")
        yield f"postgresql+psycopg2://mlflow@127.0.0.1:{port}/postgres"
        run("pg_ctl", "stop", "--mode=immediate")


def test_the_team_set_up(new_place, servers, postgres, tmp_path):
    ports = servers.free_port(), servers.free_port()
    tracking = f"http://127.0.0.1:{ports[0]}"
    api = f"http://127.0.0.1:{ports[1]}/api"
    variables = {"MLFLOW_TRACKING_URI": tracking, "PREFECT_API_URL": api, "PREFECT_HOME": str(tmp_path / "prefect")}
    place = new_place(NO_ENCODER | {"registry": {"prefix": "team-"}}, **variables)
    servers.mlflow(place, postgres, ports[0])
    servers.start(place, "prefect", "server", "start", "--host=127.0.0.1", f"--port={ports[1]}", health=f"{api}/health")
    place.run("dvc", "remote", "add", "--default", "team", tmp_path / "remote")
    place.run("prefect", "work-pool", "create", "fewword", "--type", "process")
    place.run("prefect", "--no-prompt", "deploy", "--all")
    servers.start(place.elsewhere(tmp_path), "prefect", "worker", "start", "--pool", "fewword")
    done = place.attempt("prefect", "deployment", "run", "fewword-retrain/nightly", "--watch", "--watch-timeout=900")
    assert done.returncode == 0, done.stdout + servers.log
    champion = place.client.get_model_version_by_alias("team-words", "champion")
    (summary,) = httpx.post(f"{api}/artifacts/filter").json()
    assert f"({tracking}/#/experiments/" in summary["data"]
    assert champion.run_id in summary["data"]
    assert champion.tags["prefect_flow_run"] == summary["flow_run_id"]
    assert "zorblat" in published(place)
    assert "in sync" in place.run("dvc", "status", "--cloud").stdout
    assert not (place.root / ".fewword/mlflow.db").exists()
    infer = ("words", "infer", "x", *place.language.sentences(3, 1, "x"), "--model", "models:/team-words@champion")
    assert "is version 1" in place.elsewhere(tmp_path).run("fewword", *infer).stderr
    assert "deleted nothing" in place.run("fewword", "models", "prune", "words").stdout


def test_two_ray_workers_give_the_corpus_and_the_models_of_one_process(new_place, tmp_path):
    alone = new_place(OMP_NUM_THREADS="1")
    spread = alone.elsewhere(shutil.copytree(alone.root, tmp_path / "spread"))
    spread.set({"compute": {"engine": "ray", "ray_workers": 2}})
    alone.run("fewword", "run")
    assert "HiCE:" not in spread.run("fewword", "run").stderr.partition("Running stage 'train-words'")[2]
    places = (alone.root / "outputs", spread.root / "outputs")
    assert len({folder_digest(each / "corpus") for each in places}) == 1
    assert spread.digests() == alone.digests()
    assert read_json(places[0] / "ingest/tally.json") == read_json(places[1] / "ingest/tally.json")


def test_two_torchrun_processes_train_a_stage(new_place):
    place = new_place({"compute": {"processes": 2}})
    place.run("fewword", "run", "tagger")
    assert read_json(place.root / "outputs/evaluate-tagger/metrics.json")["fewword"]["sentence_ap"] > 0.95
    assert place.aliases("tagger") == {"champion": 1}
