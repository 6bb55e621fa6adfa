"""Small real workspaces in the made-up language, and the commands and servers that work on them."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sysconfig
import time
from contextlib import ExitStack, closing
from pathlib import Path

import httpx
import mlflow
import numpy as np
import pytest
from ruamel.yaml import YAML

from fewword.formats.atomic_output import folder_digest
from fewword.kinds import KINDS
from fewword.tasks.stages import documents, report
from fewword.workspace.data_stages import DATA_STAGES
from fewword.workspace.kinds import code_of
from fewword.workspace.kinds.words import adapt
from fewword.workspace.layout import NO_TELEMETRY, Workspace
from fewword.workspace.params import load_params
from fewword.workspace.processes import child_process
from fewword.workspace.promotion.register import register_model
from fewword.workspace.servers import free_port
from fewword.workspace.stage_outputs import stage_output

ENVIRONMENT = os.environ | NO_TELEMETRY | {"PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])}
ENVIRONMENT |= {f"GIT_{role}_{part}": "test" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
SMALL = {
    "vectors": {"dimensions": 16, "epochs": 8},
    "episodes": {"gate_share": 0.2},
    "train-words": {"steps": 20, "batch_size": 64, "negatives": 128, "hidden": 32},
    "adapt-words": {"steps": 0},
    "train-tagger": {"steps": 100, "hidden": 32, "lstm_width": 16, "learning_rate": 0.01},
    "train-sentences": {"steps": 40, "width": 32, "batch_size": 128},
    "train-glossary": {"pretrained": False, "other_words": 2_000},
    "retrain": {"settle_seconds": 0.5},
}

STAGES = DATA_STAGES | {"adapt-words": adapt}
STAGES |= {f"{step}-{kind}": getattr(code_of(kind), step) for kind in KINDS for step in ("train", "evaluate")}


class Place:
    """A workspace, as its user sees it."""

    def __init__(self, root, language, **variables):
        self.root = Path(root)
        self.language = language
        self.variables = variables

    def elsewhere(self, root):
        return Place(root, self.language, **self.variables)

    def copy(self, root):
        return self.elsewhere(shutil.copytree(self.root, root))

    def attempt(self, *command, **options):
        environment = ENVIRONMENT | self.variables
        return subprocess.run(
            map(str, command), cwd=self.root, env=environment, capture_output=True, text=True, **options
        )

    def run(self, *command):
        done = self.attempt(*command)
        assert done.returncode == 0, done.stdout + done.stderr
        done.stages = re.findall(r"Running stage '(.*)'", done.stdout + done.stderr)
        return done

    def refused(self, *command, **options):
        """The message of a command that must fail without a traceback."""
        done = self.attempt(*command, **options)
        assert done.returncode, done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return [line for line in done.stderr.splitlines() if line.startswith("fewword: ")][-1]

    def start(self, *command, log):
        """Stopped, with all that it started, at the end of the `with` block."""
        return child_process(
            list(map(str, command)), cwd=self.root, env=ENVIRONMENT | self.variables, stdout=log, stderr=log
        )

    def retrain(self, *flags):
        done = self.run("fewword", "retrain", "--json", *flags)
        return json.loads(done.stdout) | {"stages": done.stages}

    def set(self, changes):
        yaml = YAML()
        params = yaml.load(self.root / "params.yaml")
        for section, values in changes.items():
            params[section].update(values)
        yaml.dump(params, self.root / "params.yaml")

    def add_books(self, numbers):
        """A book keeps to one topic for four sentences."""
        for number in numbers:
            rng = np.random.default_rng(number)
            topics = self.language.topics
            lines = [" ".join(rng.choice(topics[topic], 6)) + " ." for topic in rng.integers(60, size=30).repeat(4)]
            (self.root / f"data/text/{number}.txt").write_text("\n".join(lines) + "\n")

    def add_word(self, word, topic=3, seed=0):
        text = "\n".join(self.language.sentences(topic, 6, word, seed))
        (self.root / f"data/domain/{word}-{seed}.txt").write_text(text)

    def add_documents(self, numbers):
        for number in numbers:
            text = " ".join(self.language.sentences(number % 60, 4, seed=number))
            (self.root / f"data/documents/{number}.txt").write_text(text)

    def add_labels(self, rows=600):
        rng = np.random.default_rng(0)
        lines = ["text,label"]
        for _ in range(rows):
            hedged = int(rng.random() < 0.3)
            words = [*rng.choice(self.language.topics[:3].ravel(), 6 - hedged), *["maybe"] * hedged]
            lines.append(f"{' '.join(rng.permutation(words))},{hedged}")
        (self.root / "data/labelled/rows.csv").write_text("\n".join(lines))

    @property
    def uri(self):
        return self.variables.get("MLFLOW_TRACKING_URI") or f"sqlite:///{self.root}/.fewword/mlflow.db"

    @property
    def client(self):
        return mlflow.MlflowClient(self.uri, self.uri)

    def aliases(self, name):
        return {alias: int(number) for alias, number in self.client.get_registered_model(name).aliases.items()}

    def versions(self, name):
        return sorted(int(each.version) for each in self.client.search_model_versions(f"name = '{name}'"))

    def runs(self, status):
        experiment = self.client.get_experiment_by_name("fewword").experiment_id
        return self.client.search_runs([experiment], f"attributes.status = '{status}'")

    def digests(self):
        return {kind: folder_digest(Workspace(self.root).model(kind)) for kind in ("words", "tagger", "sentences")}

    def tag(self, text):
        """What the champion tagger says, through the command line."""
        (path := self.root.parent / "query.txt").write_text(text)
        return self.run("fewword", "tagger", "tag", path, "--model", "models:/tagger@champion").stdout

    def stages(self, *names):
        """In this process, without DVC or Prefect."""
        workspace = Workspace(self.root)
        for name in names:
            with stage_output(workspace, name) as out:
                STAGES[name](workspace, load_params(workspace), out)

    def prepare(self):
        self.stages("ingest", "corpus", "vectors", "episodes", "contexts")

    def train(self, kind, **settings):
        """And register, in this process."""
        self.set({f"train-{kind}": settings})
        if kind == "glossary":
            documents.fn(self.root, kind)
        self.stages(*(stage for stage in KINDS[kind].stages if stage in STAGES))
        report.fn(self.root, kind)
        return register_model(kind, Workspace(self.root), load_params(Workspace(self.root)))


@pytest.fixture(scope="session")
def new_place(tmp_path_factory, language, unpacked):
    empty = Place(tmp_path_factory.mktemp("empty"), language)
    (empty.root / "data/sample").mkdir(parents=True)  # With this folder in place, `init` copies no sample text.
    (empty.root / "data/sample/.keep").touch()
    empty.run("fewword", "init", ".")
    # Prefect takes long to make its database. test_workspace.py starts without one.
    shutil.copytree(unpacked / "workspace/.fewword/prefect", empty.root / ".fewword/prefect")
    with closing(sqlite3.connect(empty.root / ".fewword/prefect/prefect.db")) as prefect, prefect:
        for table in ("flow_run", "task_run", "artifact", "artifact_collection", "deployment", "deployment_schedule"):
            prefect.execute(f"DELETE FROM {table}")
    empty.set(SMALL)

    def make(changes=None, **variables):
        root = shutil.copytree(empty.root, tmp_path_factory.mktemp("place") / "my words")
        place = Place(root, language, **variables)
        place.set(changes or {})
        place.add_books(range(100))
        place.add_labels()
        place.add_word("zorblat")
        return place

    return make


@pytest.fixture
def enter(monkeypatch):
    """Work in a folder in this process, and afterwards forget its variables and its MLflow store."""
    before = dict(os.environ)
    yield monkeypatch.chdir
    mlflow.set_tracking_uri(None)
    os.environ.clear()
    os.environ.update(before)


def _until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


@pytest.fixture(scope="session")
def until():
    return _until


def _answers(url):
    try:
        return httpx.get(url).is_success
    except httpx.TransportError:
        return False


class Servers(ExitStack):
    """Each is on loopback, and stops with the test."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    free_port = staticmethod(free_port)

    def start(self, place, *command, health=None):
        log = self.enter_context((self.folder / "servers.log").open("a"))
        process = self.enter_context(place.start(*command, log=log))
        if health:
            _until(lambda: process.poll() is not None or _answers(health))
        assert process.poll() is None, self.log
        return process

    @property
    def log(self):
        return (self.folder / "servers.log").read_text()

    def mlflow(self, place, store, port):
        where = ("--host=127.0.0.1", f"--port={port}", "--workers=1", f"--artifacts-destination={self.folder}/files")
        quiet = ("env", "-u", "MLFLOW_TRACKING_URI", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false")
        command = (*quiet, "mlflow", "server", "--backend-store-uri", store, *where)
        return self.start(place, *command, health=f"http://127.0.0.1:{port}/health")


@pytest.fixture
def servers(tmp_path):
    with Servers(tmp_path) as stack:
        yield stack
