"""The manual's examples are the compatibility promise. Each page's are run in order, on tiny made-up inputs."""

import functools
import json
import os
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

import huggingface_hub
import mlflow
import numpy as np
import polars as pl
import pytest

import fewword
from tests.release.manual.inputs import write_inputs, write_vision_model
from tests.release.manual.not_run import examples_to_run
from tests.release.manual.pages import PAGES

STEPS = 2
WITH_EXAMPLES = [name for name, page in PAGES.items() if examples_to_run(page)]

# A folder with a hub model's name is used in place of that model.
STAND_INS = {
    "sentence-transformers/all-MiniLM-L6-v2": "sentence-transformers",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": "sentence-transformers",
    "ibm-granite/granite-embedding-30m-english": "sentence-transformers",
    "ibm-granite/granite-embedding-107m-multilingual": "sentence-transformers",
    "sentence-transformers/all-mpnet-base-v2": "sentence-transformers",
    "intfloat/e5-small-v2": "sentence-transformers",
    "distilbert/distilbert-base-uncased": "WordPiece",
    "google-bert/bert-base-multilingual-cased": "WordPiece",
    "distilbert/distilroberta-base": "WordPiece",
    "FacebookAI/xlm-roberta-base": "WordPiece",
}


@dataclass
class Examples:
    """What the examples of a page printed, and the variables that they set."""

    printed: dict = field(default_factory=dict)
    variables: dict = field(default_factory=dict)

    def output_of(self, piece):
        (output,) = [output for command, output in self.printed.items() if piece in command]
        return output


@pytest.fixture(scope="module")
def inputs(language, tiny_encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    write_inputs(folder, language)
    for name, kind in STAND_INS.items():
        shutil.copytree(tiny_encoder(kind), folder / name)
    write_vision_model(folder / "microsoft/resnet-50")
    return folder


@pytest.fixture
def among_inputs(inputs, tmp_path, monkeypatch):
    """The current folder holds the inputs. Trainings are short, and changes to this process are undone."""
    shutil.copytree(inputs, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    for package in (fewword.words, fewword.tagger, fewword.sentences):
        monkeypatch.setattr(package, "train", functools.partial(package.train, steps=STEPS))
    with mock.patch.dict(os.environ):
        yield
        mlflow.set_tracking_uri(None)


@pytest.fixture
def no_hub(tmp_path, monkeypatch):
    """A default model that has no stand-in fails, so the stand-ins also check the defaults' names."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "empty-cache"))


@pytest.fixture
def workspace(among_inputs, unpacked):
    """The current folder is a workspace with a champion of each kind, and has a newer words model in `my-model`."""
    shutil.copytree(unpacked / "workspace", ".", dirs_exist_ok=True)
    fewword.words.train("text", "my-model", vectors="glove.txt")


@pytest.fixture
def champion(among_inputs, inputs, cli, request):
    """A workspace whose words champion knows the examples' English words. Registering is slow, so it is done once."""
    saved = inputs.with_name(f"{inputs.name}-workspace")
    if saved.exists():
        shutil.copytree(saved, ".", dirs_exist_ok=True)
        succeeded(cli("models", "list"))  # This tells the registry that the workspace has moved.
    else:
        request.getfixturevalue("workspace")
        succeeded(cli("models", "register", "my-model"))
        succeeded(cli("models", "promote", "words", "--force"))
        shutil.copytree(".", saved)


@pytest.fixture
def tracking_uri(champion):
    mlflow.set_tracking_uri(None)
    os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{Path('.fewword/mlflow.db').resolve()}"


@pytest.fixture
def real_default_reader(among_inputs):
    shutil.rmtree("distilbert/distilbert-base-uncased")


# The fixtures that a page needs, where they are others than `no_hub`.
NEEDS = {
    "README.md": ["champion", "real_default_reader"],
    "operations.md": ["workspace"],
    "serving.md": ["tracking_uri"],
}


def succeeded(ran):
    assert ran.code == 0, ran.err
    return ran.out


def value_of(option, arguments):
    return arguments[arguments.index(option) + 1] if option in arguments else None


def with_tiny_budget(arguments):
    is_training = arguments[1] in ("train", "adapt", "images")
    fits_first = arguments[1] in ("extend", "compare") and "--vectors" in arguments and "--model" not in arguments
    if not is_training and not fits_first:
        return arguments
    if "--minutes" in arguments:
        at = arguments.index("--minutes")
        arguments = arguments[:at] + arguments[at + 2 :]
    return [*arguments, "--steps", STEPS]


def run_command(cli, words):
    program, *arguments = words
    assert program == "fewword", f"A block with `{program}` cannot be run. List it in NOT_RUN."
    output = succeeded(cli(*with_tiny_budget(arguments)))
    written = value_of("--out", arguments) or value_of("--html", arguments)
    if written:
        assert Path(written).stat().st_size > 0
    else:
        assert output.strip(), f"{words} printed nothing"
    return output


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_a_pages_examples_do_what_it_says(name, among_inputs, cli, request):
    page = PAGES[name]
    for fixture in NEEDS.get(name, ["no_hub"]):
        request.getfixturevalue(fixture)
    examples = Examples()
    for block in examples_to_run(page):
        if block.language == "python":
            exec(compile(block.code, name, "exec"), examples.variables)
        else:
            for words in block.commands():
                examples.printed[" ".join(words)] = run_command(cli, words)
    CHECKS[name](page, examples)


def has_files(folder, names):
    return all(Path(folder, name).exists() for name in names)


def first_words(path):
    return [line.split()[0] for line in Path(path).read_text(encoding="utf-8").splitlines()]


def check_readme(page, examples):
    (shown,) = page.blocks("text")
    shown_header, shown_row = shown.code.splitlines()
    header, row = examples.output_of("infer zorblat").splitlines()
    assert header.split() == shown_header.split()
    assert row.split(",")[1:5] == shown_row.split(",")[1:5]
    assert "zorblat" in first_words("vectors-plus.txt")
    assert "Valdoria" in Path("why.html").read_text(encoding="utf-8")


def check_words(page, examples):
    assert Path("glove-plus-2.txt").read_bytes().startswith(Path("glove.txt").read_bytes())
    assert first_words("glove-plus-2.txt")[-2:] == ["zorblat", "quux"]
    table = pl.read_parquet("glove-plus.words.parquet")
    assert page.names_after("`glove-plus.words.parquet` lists") <= set(table.columns)
    assert page.names_after("Each output line has") <= json.loads(examples.output_of("--input")).keys()
    assert Path("freedom.png").exists()
    assert isinstance(examples.variables["model"], fewword.WordModel)
    assert examples.variables["result"].vector.shape == (16,)
    assert [result.error for result in examples.variables["results"]] == [None, None]
    assert examples.variables["table"]["word"].to_list() == ["zorblat"]
    assert has_files("a-copy", ["model.json", "README.md", "weights.safetensors", "words.json", "vectors.npy"])


def check_glossary(page, examples):
    assert examples.variables["rows"][0]["means"] == "mean time between failures"
    assert page.names_after("Each mark has") == examples.variables["marks"][0].keys()
    assert "zorblat, a cello" in Path("glossary/synonyms-full.txt").read_text()
    assert fewword.load("just-these").table["term"].to_list() == ["zorblat"]


def check_tokens(page, examples):
    table = pl.read_parquet("my-encoder/new-words.parquet")
    assert page.names_after("has each candidate's") <= set(table.columns)
    assert {name for name in page.names() if name.endswith("_fit")} <= set(table.columns)
    assert fewword.load("my-e5").words.filter("added")["word"].to_list() == ["zorblat"]
    without_fewword = examples.variables["model"].encode(["The zorblat leaks."])
    np.testing.assert_allclose(examples.variables["vectors"], without_fewword, atol=1e-5)


def check_tagger(page, examples):
    rows = [json.loads(line) for line in Path("tagged.jsonl").read_text(encoding="utf-8").splitlines()]
    spans = [span for row in rows for span in row["spans"]]
    assert page.names_after("Each line has") <= rows[0].keys()
    assert page.names_after("A token has") <= rows[0]["tokens"][0].keys()
    assert page.names_after("A span has") <= spans[0].keys()
    assert all(row["spans"] for row in rows if row["scores"]["complaint"] > 0.5)
    added = {name.replace("LABEL", "complaint") for name in page.names_after("Your table with the columns")}
    assert added <= set(pl.read_excel("highlighted.xlsx").columns)
    assert isinstance(examples.variables["tagger"], fewword.Tagger)
    assert examples.variables["tagger"].labels == ["complaint"]
    assert len(examples.variables["results"][1]["tokens"]) == 4
    assert has_files("a-copy", ["model.json", "README.md", "weights.safetensors", "vocabulary.json", "encoder"])


def check_sentences(page, examples):
    encoder = examples.variables["encoder"]
    vectors = examples.variables["vectors"]
    assert isinstance(encoder, fewword.SentenceEncoder)
    assert vectors.shape == (2, encoder.dimensions)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert pl.read_parquet("tickets.parquet").columns == ["id", "text", "site", "vector"]
    assert len(examples.variables["rows"]) == 5
    assert list(examples.variables["classifier"].classes_) == ["leak", "pressure"]
    assert {"mrr", "first", "lead"} <= set(examples.output_of("--out gru").split())
    assert has_files("gru", ["model.json", "README.md", "weights.safetensors", "own-words.json", "vectors"])


def check_search(page, examples):
    found = examples.output_of("--where site=Leeds")
    assert "Leeds" in found
    assert "York" not in found
    first_of_run = examples.output_of("search --in index --queries").splitlines()[0]
    assert first_of_run.split()[:4] == ["Q-0", "Q0", "T-0", "1"]
    assert "BM25" in examples.output_of("--qrels")
    assert has_files("index", ["index.json", "documents.arrow", "passages.arrow", "vectors.npy", "bm25", "model"])


def check_languages(page, examples):
    assert "螃蟹" in examples.output_of("sentences search")
    assert first_words("zh-plus.vec")[-1] == "海洋"
    assert fewword.load("fehler").labels == ["Fehler"]


def check_papers(page, examples):
    assert "HiCE" in fewword.load("hice").verdict
    assert fewword.load("rei-sogaard").labels == ["complaint"]


def check_pipeline(page, examples):
    assert has_files("my-words", ["params.yaml", "dvc.yaml", "data/text", "data/sample"])
    assert "wikitext-103" in examples.output_of("fetch --list")


def check_operations(page, examples):
    assert "challenger" in examples.output_of("models list")
    assert fewword.load("models:/words@champion").version == "1"


def check_serving(page, examples):
    everywhere = page.names_after("under `predictions`, each with")
    (answer,) = examples.variables["answers"].to_dict("records")
    (tagged,) = examples.variables["tagged"].to_dict("records")
    assert everywhere | PAGES["words.md"].names_after("Each output line has") <= answer.keys()
    assert everywhere | PAGES["tagger.md"].names_after("Each line has") <= tagged.keys()
    assert answer["error"] is None
    assert answer["space_id"] == examples.variables["model"].space_id
    assert examples.variables["encoder"].version == "1"


CHECKS = {
    "README.md": check_readme,
    "glossary.md": check_glossary,
    "languages.md": check_languages,
    "operations.md": check_operations,
    "papers.md": check_papers,
    "pipeline.md": check_pipeline,
    "search.md": check_search,
    "sentences.md": check_sentences,
    "serving.md": check_serving,
    "tagger.md": check_tagger,
    "tokens.md": check_tokens,
    "words.md": check_words,
}
