"""Has the release make a workspace, model folders and a pickle, and packs them into one archive."""

import json
import os
import pickle
import shutil
import sqlite3
import sys
import tarfile
from contextlib import chdir, closing
from pathlib import Path

import httpx
from ruamel.yaml import YAML
from safetensors.numpy import load_file, save_file

import fewword
from tests.release.processes import deployments, prefect_server, run, running, wait_for
from tests.release.recording.inputs import write_inputs, write_workspace_data

SMALL = {
    "vectors": {"dimensions": 16, "epochs": 12},
    "episodes": {"gate_share": 0.2},
    "train-words": {"steps": 40, "batch_size": 64, "negatives": 128, "hidden": 32, "width": 12},
    "adapt-words": {"steps": 0},
    "train-tagger": {
        "steps": 150,
        "hidden": 16,
        "lstm_width": 8,
        "word_width": 8,
        "letter_width": 8,
        "learning_rate": 0.02,
    },
    "train-sentences": {"steps": 40, "width": 16, "batch_size": 128},
    "retrain": {"settle_seconds": 0.1},
}
PACKED = ("inputs", "models", "vectorizer.pickle", "workspace")
DATABASES = (".fewword/mlflow.db", ".fewword/prefect/prefect.db")
NEUTRAL_INSTALLATION = "/opt/fewword"


def _set_params(workspace, changes):
    yaml = YAML()
    params = yaml.load(workspace / "params.yaml")
    for section, values in changes.items():
        params[section].update(values)
    yaml.dump(params, workspace / "params.yaml")


def _make_workspace(workspace):
    """Returns what its first retraining printed."""
    (workspace / "data/sample").mkdir(parents=True)  # With this folder in place, `init` copies no sample text.
    (workspace / "data/sample/.keep").touch()
    run(workspace, "fewword", "init", ".")
    _set_params(workspace, SMALL)
    write_workspace_data(workspace / "data")
    summary = json.loads(run(workspace, "fewword", "retrain", "--json").stdout)
    run(workspace, "git", "add", "--all")
    run(workspace, "git", "commit", "--message", "Retrain")
    return summary


def _schedule(workspace, variables):
    """Returns the deployment that `fewword schedule` stores."""
    command = ["fewword", "schedule", "--cron", "0 2 1 1 *", "--timezone", "Europe/Berlin", "--allow-removed"]
    with running(workspace, *command, **variables) as process:
        (deployment,) = wait_for(lambda: deployments(variables), process)
    flow = httpx.get(f"{variables['PREFECT_API_URL']}/flows/{deployment['flow_id']}").json()
    return {"flow": flow["name"], "entrypoint": deployment["entrypoint"], "parameters": deployment["parameters"]}


def _force_hice(model):
    """In so simple a language a mean of the contexts is hard to beat, and the network would go unused."""
    manifest = json.loads((model / "model.json").read_text())
    manifest["method"] = "HiCE"
    (model / "model.json").write_text(json.dumps(manifest, indent=1))
    weights = load_file(model / "weights.safetensors")
    (trust,) = [name for name in weights if name.endswith("spelling.trust")]
    weights[trust].fill(0.25)
    save_file(weights, model / "weights.safetensors")


def _make_models(folder, variables):
    """Only a workspace can train models this small, so a spare copy of it trains those with further parts."""
    models = folder / "models"
    spare = shutil.copytree(folder / "workspace", folder / "spare")
    for kind, stage in {"words": "adapt-words", "tagger": "train-tagger", "sentences": "train-sentences"}.items():
        shutil.copytree(spare / f"outputs/{stage}/model", models / kind)
    _force_hice(shutil.copytree(models / "words", models / "words-hice"))

    def train(name, stage, **settings):
        _set_params(spare, {stage: settings})
        shutil.rmtree(spare / "outputs" / stage)
        run(spare, "fewword", "stage", stage, **variables)
        shutil.copytree(spare / f"outputs/{stage}/model", models / name)

    train("tagger-with-encoder", "train-tagger", encoder=str(folder / "inputs/bert"))
    train("tagger-with-words", "train-tagger", encoder=None, words_model=str(models / "words-hice"))
    train("sentences-with-words", "train-sentences", words_model=str(models / "words-hice"))


def _hide_installation(database):
    """MLflow and Prefect note which program started a run, and so where the release happened to be installed."""
    installation = os.path.commonpath([sys.prefix, fewword.__file__])
    columns = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
    with closing(sqlite3.connect(database, isolation_level=None)) as connection:
        for table, column in connection.execute(columns).fetchall():
            connection.execute(
                f'UPDATE "{table}" SET "{column}" = replace("{column}", :old, :new) WHERE instr("{column}", :old)',
                {"old": installation, "new": NEUTRAL_INSTALLATION},
            )
        connection.execute("VACUUM")


def make_stored(folder):
    """Fills `folder`, and returns what the workspace's commands said on the way."""
    workspace = folder / "workspace"
    write_inputs(folder / "inputs")
    said = {"retrain": _make_workspace(workspace)}
    shutil.copy(workspace / "data/vectors/vectors.txt", folder / "inputs")
    with prefect_server(workspace) as variables:
        said["run"] = json.loads(run(workspace, "fewword", "run", "--json", **variables).stdout)
        said["deployment"] = _schedule(workspace, variables)
        _make_models(folder, variables)
    encode = "fewword sentences encode inputs/new.txt --model models/sentences --out inputs/encoded.parquet"
    run(folder, *encode.split())
    with chdir(folder):
        vectorizer = fewword.SentenceVectorizer("models/sentences").fit(["A text."])
        Path("vectorizer.pickle").write_bytes(pickle.dumps(vectorizer))
    return said


def _without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def pack(folder, archive):
    workspace = folder / "workspace"
    for database in DATABASES:
        _hide_installation(workspace / database)
    for path in [*workspace.glob(".git/hooks/*.sample"), *workspace.glob(".fewword/*.log")]:
        path.unlink()
    with tarfile.open(archive, "w:xz", preset=9) as packed:
        for name in PACKED:
            packed.add(folder / name, name, filter=_without_owner)
