"""No command overwrites its input, and loading a model runs no code from it."""

import shutil

import numpy as np
import pytest

import fewword
from fewword.formats.atomic_output import folder_digest

KINDS = ("words", "tagger", "sentences")


@pytest.fixture
def inputs(tmp_path, monkeypatch, files, unpacked):
    for kind in KINDS:
        shutil.copytree(unpacked / "models" / kind, tmp_path / kind)
    shutil.copy(files / "vectors.txt", tmp_path)
    for name in ("a.csv", "a.parquet", "list.txt", "x.words.parquet", "x.png", "x.config.xml"):
        (tmp_path / name).write_text("text,label\nIt is so.,1\n")
    (tmp_path / "link.csv").symlink_to("a.csv")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        "words extend a.csv --vectors vectors.txt --out vectors.txt",
        "words extend a.csv --model words --out link.csv",
        "words extend a.csv --model words --words list.txt --out list.txt",
        "words extend x.words.parquet --model words --out x.txt",
        "words extend a.csv --model words --out words/words.json",
        "words train a.csv --out .",
        "words adapt a.csv --model words --source list.txt --out words",
        "words infer so so --model words --html words/README.md",
        "words compare a.csv --word so --by label --model words --out a.csv",
        "words compare x.png --word so --by label --model words --out x.csv",
        "tagger train a.csv --words-model words --out words",
        "tagger tag a.csv --model tagger --out link.csv",
        "tagger tag x.config.xml --model tagger --format label-studio --out x.json",
        "tagger tag a.csv --model tagger --format jsonl --out tagger/model.json",
        "sentences train sentences/README.md --out sentences",
        "sentences encode a.parquet --model sentences --out a.parquet",
        "sentences encode a.csv --model sentences --out sentences/vectors/vectors.npy",
    ],
)
def test_no_command_overwrites_its_input(cli, inputs, command):
    before = folder_digest(inputs)
    cli(*command.split()).refused("input")
    assert folder_digest(inputs) == before


class Trap:
    def __reduce__(self):
        return open, ("ran", "w")


@pytest.mark.parametrize("kind", KINDS)
def test_code_in_a_model_is_not_run(inputs, kind):
    """Neither the code of a registered model, nor a pickle in place of its vectors."""
    (code := inputs / "logged/code/fewword").mkdir(parents=True)
    (code / "__init__.py").write_text("open('ran', 'w')")
    (inputs / "logged/MLmodel").write_text("flavors: {python_function: {code: code, loader_module: fewword}}")
    folder = shutil.copytree(inputs / kind, inputs / "logged/data/model")
    assert fewword.load("logged").space_id == fewword.load(kind).space_id
    np.save(next(folder.rglob("vectors.npy")), np.array([Trap()]), allow_pickle=True)
    with pytest.raises(fewword.InputError, match="damaged"):
        fewword.load("logged")
    assert not (inputs / "ran").exists()
