"""Has a release make a workspace, model folders and the other things that users store, in the current folder."""

import json
import pickle
import shlex
import shutil
import sqlite3
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import httpx
from ruamel.yaml import YAML
from safetensors.numpy import load_file, save_file

import fewword
from tests.release.archives import unpack
from tests.release.processes import answers, deployments, free_port, prefect_server, run, running, wait_for
from tests.release.recording import inputs

TAGGER_SIZES = {"hidden": 16, "lstm_width": 8, "word_width": 8, "letter_width": 8}
SMALL = {
    "vectors": {"dimensions": 16, "epochs": 12},
    "episodes": {"gate_share": 0.2},
    "train-words": {"steps": 40, "batch_size": 64, "negatives": 128, "hidden": 32, "width": 12},
    "adapt-words": {"steps": 0},
    "train-tagger": {"steps": 150, "learning_rate": 0.02, **TAGGER_SIZES},
    "train-sentences": {"steps": 40, "width": 16, "batch_size": 128},
    "retrain": {"settle_seconds": 0.1},
}

# Only a workspace can train these so small. Each has a stage, and settings beside the workspace's own.
FIRST_STAGES = {
    "tagger-with-encoder": ("train-tagger", {"encoder": "../inputs/bert"}),
    "tagger-with-words": ("train-tagger", {"words_model": "../models/words-hice"}),
    "sentences-with-words": ("train-sentences", {"words_model": "../models/words-hice"}),
}
LATER_STAGES = {
    "tagger-paper": ("train-tagger", {"preset": "paper", "learning_rate": 1.0}),
    "sentences-paper": ("train-sentences", {"preset": "paper", "word_width": 16, "learning_rate": 0.01}),
}

WORDS = "words train sources/corpus.txt --vectors sources/vectors.txt"
TAGGER = "tagger train inputs/labelled.csv --text-column body --label-column mood --steps 60"
TOKENS = "words extend sources/jargon.txt --words sources/glossary.txt --reader sources/knowing"
LATER_COMMANDS = {
    "models/words-with-encoder": f"{WORDS} --encoder sources/knowing --steps 1 --seed 5",
    "models/words-paper": f"{WORDS} --preset paper --steps 10",
    "models/words-zh": "words train sources/corpus-zh.txt --vectors sources/vectors-zh.txt --language zh --steps 20",
    "models/tagger-with-corrections": f"{TAGGER} --encoder sources/roberta --corrections inputs/corrections.jsonl",
    "models/tagger-with-tuned-encoder": f"{TAGGER} --encoder inputs/bert --tune-encoder",
    "models/tagger-de": "tagger train sources/labelled-de.csv --language de --encoder sources/roberta --steps 60",
    "models/sentences-adapted": "sentences train sources/tickets.csv --encoder sources/sentence-bert --steps 300",
    "models/tokens": f"{TOKENS} --encoder sources/sentence-bert",
    "models/tokens-byte-level": f"{TOKENS} --encoder sources/roberta",
    "indexes/tickets": "sentences index sources/some-tickets.csv --model models/sentences-adapted",
    "indexes/de": "sentences index inputs/texts-de.txt --model models/sentences --language de",
}

PACKED = ("inputs", "models", "indexes", "vectorizer.pickle", "workspace")
DATABASES = (".fewword/mlflow.db", ".fewword/prefect/prefect.db")
NEUTRAL_INSTALLATION = "/opt/fewword"


def _set_params(workspace, changes):
    yaml = YAML()
    params = yaml.load(workspace / "params.yaml")
    for section, values in changes.items():
        params[section].update(values)
    yaml.dump(params, workspace / "params.yaml")


def _succeed(cli, command):
    assert cli(*shlex.split(command)).code == 0, command


def _new_workspace():
    inputs.write_inputs(Path("inputs"))
    workspace = Path("workspace").resolve()
    (workspace / "data/sample").mkdir(parents=True)  # With this folder in place, `init` copies no sample text.
    (workspace / "data/sample/.keep").touch()
    run(workspace, "fewword", "init", ".")
    _set_params(workspace, SMALL)
    inputs.write_workspace_data(workspace / "data")
    return workspace


def _force_hice(model):
    """In so simple a language a mean of the contexts is hard to beat, and the network would go unused."""
    manifest = json.loads((model / "model.json").read_text())
    manifest["method"] = "HiCE"
    had_digests = manifest.pop("digests", None)
    (model / "model.json").write_text(json.dumps(manifest, indent=1))
    weights = load_file(model / "weights.safetensors")
    (trust,) = [name for name in weights if name.endswith("spelling.trust")]
    weights[trust].fill(0.25)
    save_file(weights, model / "weights.safetensors")
    if had_digests:
        fewword.load(model.rename("edited")).save(model)


def _train_stages(workspace, stages, variables):
    for name, (stage, settings) in stages.items():
        spare = shutil.copytree(workspace, Path(f"spare-{name}"))
        _set_params(spare, {stage: settings})
        shutil.rmtree(spare / "outputs" / stage)
        run(spare, "fewword", "stage", stage, **variables)
        shutil.copytree(spare / f"outputs/{stage}/model", f"models/{name}")


def _fill(cli, workspace, stages):
    """Retrains and schedules the workspace, and makes what every release stores."""
    with prefect_server(workspace) as variables:
        run(workspace, "fewword", "retrain", **variables)
        run(workspace, "git", "add", "--all")
        run(workspace, "git", "commit", "--message", "Retrain")
        schedule = ["fewword", "schedule", "--cron", "0 2 1 1 *", "--timezone", "Europe/Berlin", "--allow-removed"]
        with running(workspace, *schedule, **variables) as process:
            wait_for(lambda: deployments(variables), process)
        for kind, stage in {"words": "adapt-words", "tagger": "train-tagger", "sentences": "train-sentences"}.items():
            shutil.copytree(workspace / f"outputs/{stage}/model", f"models/{kind}")
        _force_hice(shutil.copytree("models/words", Path("models/words-hice")))
        _train_stages(workspace, stages, variables)
    shutil.copy(workspace / "data/vectors/vectors.txt", "inputs")
    _succeed(cli, "sentences encode inputs/new.txt --model models/sentences --out inputs/encoded.parquet")
    vectorizer = fewword.SentenceVectorizer("models/sentences").fit(["A text."])
    Path("vectorizer.pickle").write_bytes(pickle.dumps(vectorizer))


def _review():
    """Sends the review page's own requests, which mark "perhaps" as a hedge and "grrr" as anger."""
    port = free_port()
    url = f"http://127.0.0.1:{port}/review"
    words = [{"hedge": "perhaps", "anger": "grrr"}[label] for label in fewword.load("models/tagger").labels]
    command = "fewword tagger review sources/to-review.txt --model models/tagger --corrections inputs/corrections.jsonl"
    with running(".", *command.split(), f"--port={port}") as process:
        wait_for(lambda: answers(f"{url}/status"), process)
        while rows := httpx.post(f"{url}/rows", json={"order": "file"}).json()["rows"]:
            for row in rows:
                tokens = row["parts"][1::2]
                marks = [[at for at, token in enumerate(tokens) if token == word] for word in words]
                change = {"row": row["row"], "marks": marks, "revision": row["revision"]}
                assert httpx.post(f"{url}/change", json=change).json()["saved"]


def _store_33e83ef(cli):
    _fill(cli, _new_workspace(), FIRST_STAGES)


def _store_ad1636d(cli):
    workspace = _new_workspace()
    inputs.write_sources(Path("sources"), Path("inputs"))
    inputs.write_encoder("model2vec", workspace / "encoder")
    shutil.copy("sources/jargon.txt", workspace / "data/domain")
    _set_params(workspace, {"train-tokens": {"encoder": "encoder", "reader": "none"}})
    _fill(cli, workspace, FIRST_STAGES | LATER_STAGES)
    _review()
    for out, command in LATER_COMMANDS.items():
        _succeed(cli, f"{command} --out {out}")
    assert Path("models/words-with-encoder/encoder").exists(), "The encoder brought no gain, and was not kept."
    assert Path("models/sentences-adapted/2_WordEmbeddings").exists(), "Adapting brought no gain, and was not kept."
    earlier = unpack("33e83ef", Path("earlier"))
    fewword.load(earlier / "models/tagger-with-encoder").save("models/tagger-saved-again")


RECIPES = {"33e83ef": _store_33e83ef, "ad1636d": _store_ad1636d}


def _hide_installation(database):
    """MLflow and Prefect note which program started a run, and so where the release happened to be installed."""
    columns = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
    with closing(sqlite3.connect(database, isolation_level=None)) as connection:
        for table, column in connection.execute(columns).fetchall():
            for installation in (sys.prefix, str(Path(fewword.__file__).parents[2])):
                connection.execute(
                    f'UPDATE "{table}" SET "{column}" = replace("{column}", :old, :new) WHERE instr("{column}", :old)',
                    {"old": installation, "new": NEUTRAL_INSTALLATION},
                )
        connection.execute("VACUUM")


def _without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def pack(archive):
    workspace = Path("workspace")
    for database in DATABASES:
        _hide_installation(workspace / database)
    for path in [*workspace.glob(".git/hooks/*.sample"), *workspace.glob(".fewword/*.log")]:
        path.unlink()
    with tarfile.open(archive, "w:xz", preset=9) as packed:
        for path in filter(Path.exists, map(Path, PACKED)):
            packed.add(path, filter=_without_owner)
