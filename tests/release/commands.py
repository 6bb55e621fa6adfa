"""The command lines whose answers are recorded, and how an answer is read.

Each runs in a folder that holds the archive's `inputs/` and `models/`, and an empty `out/`.
"""

import hashlib
import json
import re
import shlex
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl

WORDS = "--model models/words-hice"
TAGGER = "--model models/tagger"
SENTENCES = "--model models/sentences"
VECTORS = "--vectors inputs/vectors.txt"
BODY = "--text-column body"
INFER = "words infer quux 'bakik quux dokak mitok.' 'pabuk ___ tigok gamik.'"
COMPARE = f"words compare inputs/speeches.csv --by party {BODY}"
LABELLED = f"inputs/labelled.csv {BODY} --label-column mood"
TAG_TABLE = f"tagger tag inputs/texts.csv {TAGGER} {BODY}"
IMAGES = f"sentences images inputs/captions.csv {SENTENCES} --image-column photo {BODY} --json"
MOMENT = "--minutes 0.001"

# These use a stored model, so they must give the release's values.
ANSWERING = {
    "infer": f"{INFER} {WORDS} --json --html out/why.html",
    "infer placed, without spelling": f"{INFER} {WORDS} --placed --no-spelling --json",
    "infer a file": f"words infer --input inputs/queries.jsonl {WORDS}",
    "infer a file with a baseline": "words infer --input inputs/queries.jsonl --model models/words",
    "extend": f"words extend inputs/new.txt {WORDS} --out out/plus.txt --json",
    "extend given vectors": f"words extend inputs/new.csv {WORDS} {VECTORS} {BODY} --seed 1 --out out/plus.txt",
    "extend with limits": (
        f"words extend inputs/new.txt {WORDS} --min-count 1 --exclude ^z --max-words 3 --new-only --out out/plus.txt"
    ),
    "extend with sure words": f"words extend inputs/new.txt {WORDS} --min-confidence 0.999 --out out/plus.txt --json",
    "extend with listed words": f"words extend inputs/new.txt {WORDS} --words inputs/wanted.txt --out out/plus.txt",
    "compare": f"{COMPARE} {WORDS} --word freedom trade --cluster speaker --seed 1 --out out/groups.csv --json",
    "tag": f"tagger tag inputs/texts.txt {TAGGER}",
    "tag at a threshold": f"tagger tag inputs/texts.txt {TAGGER} --threshold 0.1 --format jsonl --out out/tags.jsonl",
    "tag as csv": f"{TAG_TABLE} --format csv --out out/tags.csv",
    "tag as xlsx": f"{TAG_TABLE} --format xlsx --out out/tags.xlsx",
    "tag as conll": f"{TAG_TABLE} --format conll --out out/tags.conll",
    "tag as label-studio": f"{TAG_TABLE} --format label-studio --out out/tags.json",
    "tag as html": f"{TAG_TABLE} --format html --out out/tags.html",
    "evaluate on gold tokens": f"tagger evaluate inputs/gold.conll {TAGGER} --tune 20 --seed 1 --json",
    "evaluate on sentence labels": f"tagger evaluate {LABELLED} {TAGGER} --positive hedge --positive anger --json",
    "encode as npy": f"sentences encode inputs/texts.txt {SENTENCES} --out out/vectors.npy",
    "encode as parquet": f"sentences encode inputs/texts.csv {SENTENCES} {BODY} --out out/vectors.parquet",
    "search": f"sentences search 'bakik dokak mitok' --in inputs/subjects.csv {SENTENCES} {BODY} --top 3 --json",
    "search what the release encoded": f"sentences search 'pabuk tigok' --in inputs/encoded.parquet {SENTENCES} --json",
    "evaluate sentence vectors": (
        f"sentences evaluate inputs/subjects.csv {SENTENCES} {BODY} --label-column subject --seed 1 --json"
    ),
}

# These round, or count resamples and right answers, so that the least change in a number can move them by a step.
WIDER_TOLERANCES = {"tag as csv": 0.002, "tag as xlsx": 0.002, "compare": 0.005, "evaluate sentence vectors": 0.06}

# These train, so they must give the release's fields and files, but not its numbers.
TRAINING = {
    "train words": f"words train inputs/documents.csv {VECTORS} {BODY} --steps 2 --seed 1 --out out/model --json",
    "train words for a time": f"words train inputs/books {MOMENT} --out out/model",
    "fit and extend": f"words extend inputs/books inputs/new.txt {VECTORS} --steps 2 --out out/plus.txt --json",
    "fit for a time and extend": f"words extend inputs/books inputs/new.txt {VECTORS} {MOMENT} --out out/plus.txt",
    "fit and compare": f"{COMPARE} {VECTORS} --word freedom --steps 2 --json",
    "fit for a time and compare": f"{COMPARE} {VECTORS} --word freedom {MOMENT}",
    "adapt": (
        f"words adapt inputs/documents.csv {WORDS} --source inputs/documents.csv {BODY} --second-order --steps 1 "
        "--seed 1 --out out/model --json"
    ),
    "adapt for a time": f"words adapt inputs/books {WORDS} --source inputs/books {MOMENT} --out out/model",
    "train a tagger": f"tagger train {LABELLED} --positive hedge {VECTORS} --steps 30 --seed 1 --out out/model --json",
    "train a tagger with further parts": (
        f"tagger train {LABELLED} --words-model models/words-hice --encoder inputs/bert {MOMENT} --out out/model"
    ),
    "train sentences": (
        f"sentences train inputs/documents.csv {VECTORS} {BODY} --steps 1 --seed 1 --out out/model --json"
    ),
    "train sentences with words": (
        f"sentences train inputs/books --words-model models/words-hice {MOMENT} --out out/model"
    ),
    "rank images by features": f"{IMAGES} --features inputs/features.npy --steps 2 --seed 1",
    "rank image files": f"{IMAGES} --images inputs/photos --vision-model inputs/resnet {MOMENT}",
    "list data sets": "fetch --list --json",
}

# These are run by the tests of the stored workspace.
ON_A_WORKSPACE = (
    *("init", "stage", "run", "retrain", "schedule"),
    *("models list", "models register", "models promote", "models rollback", "models prune"),
)
ON_FILES = (
    *("fetch", "words extend", "words train", "words infer", "words adapt", "words compare"),
    *("tagger train", "tagger tag", "tagger evaluate"),
    *("sentences train", "sentences encode", "sentences search", "sentences evaluate", "sentences images"),
)


def _json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def _vector_file(path):
    """The base vectors, which must be copied byte for byte, as a digest; the new ones as numbers."""
    base = set(Path("inputs/vectors.txt").read_text().splitlines()[1:])
    header, *lines = path.read_text().splitlines()
    copied = "\n".join(line for line in lines if line in base)
    added = [line.split() for line in lines if line not in base]
    return {
        "header": header,
        "copied": hashlib.sha256(copied.encode()).hexdigest(),
        "added": [{"word": word, "vector": list(map(float, numbers))} for word, *numbers in added],
    }


def _sheet(path):
    header, *rows = openpyxl.load_workbook(path).active.values
    return [dict(zip(header, row, strict=True)) for row in rows]


READERS = {
    ".txt": _vector_file,
    ".csv": lambda path: pl.read_csv(path).to_dicts(),
    ".parquet": lambda path: pl.read_parquet(path).to_dicts(),
    ".xlsx": _sheet,
    ".npy": lambda path: np.load(path).tolist(),
    ".json": lambda path: json.loads(path.read_text(encoding="utf-8")),
    ".jsonl": lambda path: _json_lines(path.read_text(encoding="utf-8")),
    ".conll": lambda path: path.read_text(encoding="utf-8"),
}


def _content(path):
    """Of a model folder, a page or a picture, only that it is there."""
    if path.is_dir():
        return {file.relative_to(path).as_posix(): True for file in sorted(path.rglob("*"))}
    if path.suffix in READERS:
        return READERS[path.suffix](path)
    return path.stat().st_size > 0


def answer_of(cli, command):
    """The JSON that a command prints, and the files that it writes. A table for people to read may change."""
    ran = cli(*shlex.split(command))
    assert ran.code == 0, ran.err
    answer = {"files": {path.name: _content(path) for path in sorted(Path("out").iterdir())}}
    if ran.out.startswith(("{", "[")):
        answer["printed"] = _json_lines(ran.out)
    return answer


def options_of(cli, command):
    """Each option in a command's help, with its default and whether it must be given."""
    ran = cli(*command.split(), "--help")
    assert ran.code == 0, ran.err
    options = {}
    for entry in re.split(r"^ {2}(?=--)", ran.out, flags=re.MULTILINE)[1:]:
        name = re.match(r"[\w-]+", entry)[0]
        default = re.search(r"\[default:\s+([^;\]]+)", entry)
        options[name] = {"required": "required]" in entry}
        if default:
            options[name]["default"] = "".join(default[1].split())
    return options
