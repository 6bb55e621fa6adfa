"""Ways to ask a stored thing for its answers, through nothing but what the user docs show.

Each takes the command line and one argument, and runs in the folder of an unpacked archive.
"""

import hashlib
import json
import os
import pickle
import shlex
import shutil
import sys
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl

import fewword

ATTRIBUTES = ("space_id", "version", "labels", "dimensions", "held_out", "top_words")
INFERENCE_FIELDS = ("word", "vector", "confidence", "contexts_used", "neighbours", "error")


def as_plain(value):
    """With lists in place of arrays, as JSON would hold it."""
    return json.loads(json.dumps(value, default=lambda array: array.tolist()))


def ask(cli, way, argument):
    """One case's answer, from an empty `out/`."""
    shutil.rmtree("out", ignore_errors=True)
    Path("out").mkdir()
    return as_plain(way(cli, argument))


def _json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def _texts():
    return [*Path("inputs/texts.txt").read_text(encoding="utf-8").splitlines(), ""]


def _queries():
    return _json_lines(Path("inputs/queries.jsonl").read_text())


def _vector_file(path):
    """The base vectors, which must be copied byte for byte, as a digest; the new ones as numbers."""
    base = set(Path("inputs/vectors.txt").read_text().splitlines()[1:])
    header, *lines = path.read_text(encoding="utf-8").splitlines()
    copied = "\n".join(line for line in lines if line in base)
    added = [line.split() for line in lines if line not in base]
    return {
        "header": header,
        "copied": hashlib.sha256(copied.encode()).hexdigest(),
        "added": [{"word": word, "vector": list(map(float, numbers))} for word, *numbers in added],
    }


READERS = {
    ".txt": _vector_file,
    ".csv": lambda path: pl.read_csv(path).to_dicts(),
    ".parquet": lambda path: pl.read_parquet(path).to_dicts(),
    ".npy": np.load,
}


def command(cli, line):
    """The data that a command prints and writes. A summary for people to read may change, and so may a picture."""
    ran = cli(*shlex.split(line))
    assert ran.code == 0, ran.err
    written = [path for path in sorted(Path("out").iterdir()) if path.suffix in READERS]
    answer = {"files": {path.name: READERS[path.suffix](path) for path in written}}
    if ran.out.startswith(("{", "[")):
        answer["printed"] = _json_lines(ran.out)
    elif not written:
        answer["printed"] = ran.out.splitlines()
    return answer


def _fields(inference):
    return {name: getattr(inference, name) for name in INFERENCE_FIELDS}


def model(_, name):
    """What the documented methods and attributes of a model folder give."""
    loaded = fewword.load(name)
    answer = {attribute: getattr(loaded, attribute) for attribute in ATTRIBUTES if hasattr(loaded, attribute)}
    if hasattr(loaded, "infer"):
        pairs = [(query["word"], query["contexts"]) for query in _queries()]
        table = loaded.extend("inputs/new.txt", "out/plus.txt", min_count=1)
        answer["infer"] = _fields(loaded.infer(*pairs[0], spelling=False, placed=True))
        answer["infer_many"] = [_fields(inference) for inference in loaded.infer_many(pairs)]
        answer["extend"] = table.to_dicts()
    elif hasattr(loaded, "tag"):
        answer["one"] = loaded.tag(_texts()[0])
        answer["several"] = loaded.tag([*_texts()[1:], ["already", ",", "maybe", "split"]], threshold=0.7)
    else:
        answer["one"] = loaded.encode(_texts()[0])
        answer["several"] = loaded.encode(_texts())
    if isinstance(getattr(loaded, "words", None), pl.DataFrame):
        answer["words"] = loaded.words.to_dicts()
    return answer


def vectorizer(_, name):
    return pickle.loads(Path(name).read_bytes()).transform(_texts())


def corrections(_, name):
    """What a tagger marks once it is trained with them. No training row holds the word that they mark."""
    options = {"text_column": "body", "label_column": "mood", "encoder": "none", "steps": 30}
    tagger = fewword.tagger.train("inputs/labelled.csv", "out/model", corrections=[name], **options)
    spans = tagger.tag("perhaps")["spans"]
    return [[span["start"], span["end"], span["label"]] for span in spans]


@contextmanager
def _inside(workspace):
    """Afterwards, this process forgets the workspace's registry, and the code that MLflow has put on the path."""
    import mlflow

    with chdir(workspace), mock.patch.dict(os.environ), mock.patch.object(sys, "path", sys.path.copy()):
        try:
            yield
        finally:
            mlflow.set_tracking_uri(None)


def registry(cli, workspace):
    """Every version. Like any command, this one also tells the registry that its workspace has moved."""
    with _inside(workspace):
        ran = cli("models", "list", "--json")
    assert ran.code == 0, ran.err
    return json.loads(ran.out)


def request_for(uri):
    """The rows and the parameters of a prediction."""
    rows = _queries() if "words" in uri else _texts()
    params = {"threshold": 0.7} if "tagger" in uri else None
    return rows, params


def registered(cli, uri):
    """MLflow's predictions. With fewword imported, they come from its code and not from that logged with the model."""
    import mlflow

    registry(cli, "workspace")
    rows, params = request_for(uri)
    with _inside("workspace"):
        mlflow.set_tracking_uri(f"sqlite:///{Path.cwd()}/.fewword/mlflow.db")
        return mlflow.pyfunc.load_model(uri).predict(rows, params=params).to_dict("records")
