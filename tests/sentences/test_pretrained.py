"""Pretrained encoders: reading with them, and adapting them."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
from sentence_transformers import SentenceTransformer

import fewword
from fewword.pretrained.graph import BULK
from fewword.pretrained.load import FOR_ENGLISH, pretrained_folder
from fewword.sentences.api import SentenceEncoder


@pytest.fixture(scope="module")
def prompted(tiny_encoder, tmp_path_factory):
    """It has a prompt for each role."""
    folder = tmp_path_factory.mktemp("prompted") / "tiny"
    prompts = {"query": "find ", "document": "keep "}
    SentenceTransformer(str(tiny_encoder("sentence-transformers")), prompts=prompts).save(str(folder))
    return folder


@pytest.fixture(scope="module")
def table(language, tmp_path_factory):
    """Each row is about two of the language's topics, which no pretrained model could know to belong together."""
    rng = np.random.default_rng(0)
    rows = []
    for number, topic in enumerate(rng.integers(30, size=600).tolist()):
        sentences = [language.sentences(topic + 30 * (at % 2), 1, seed=number * 9 + at)[0] for at in range(4)]
        rows.append({"title": sentences[0], "text": " ".join(map(str.capitalize, sentences[1:]))})
    path = tmp_path_factory.mktemp("table") / "rows.csv"
    pl.DataFrame(rows).write_csv(path)
    return path


def test_the_default_gives_its_librarys_vectors_and_reads_a_long_text_whole(cli, tmp_path):
    theirs = SentenceTransformer(str(pretrained_folder(FOR_ENGLISH.encoder)))
    texts = [f"Order {number} came late and cold." for number in range(BULK)]
    (tmp_path / "a.txt").write_text("\n".join([*texts, ""]) + "\n")
    assert cli("sentences", "encode", tmp_path / "a.txt", "--out", tmp_path / "a.npy").code == 0
    *in_bulk, blank = np.load(tmp_path / "a.npy")
    assert (in_bulk[:5] * theirs.encode(texts[:5])).sum(axis=1).min() > 0.985
    assert not blank.any()

    encoder = SentenceEncoder.of_any(None)
    assert encoder.encode(texts[0]) == pytest.approx(theirs.encode(texts[0]), abs=1e-5)
    long = "The budget was discussed. " * 60 + "The kitten sleeps. " * 100
    kitten = theirs.encode("kitten")
    assert encoder.encode(long) @ kitten > theirs.encode(long) @ kitten + 0.15


def test_prompts_are_used_for_their_roles(prompted):
    theirs = SentenceTransformer(str(prompted))
    encoder = SentenceEncoder.of_any(prompted)
    (passage,) = encoder.predictor.encode(["abc"], "document")
    (query,) = encoder.predictor.encode(["abc"], "query")
    assert passage == pytest.approx(theirs.encode_document("abc", normalize_embeddings=True), abs=1e-5)
    assert query == pytest.approx(theirs.encode_query("abc", normalize_embeddings=True), abs=1e-5)
    assert passage @ query < 0.9999


@pytest.mark.parametrize("kind", ["prompted", "Unigram"])
def test_an_adapted_folder_is_better_and_loads_in_both_libraries(cli, prompted, tiny_encoder, table, kind, tmp_path):
    original = shutil.copytree(prompted if kind == "prompted" else tiny_encoder(kind), tmp_path / "original")
    text = pl.read_csv(table)["title"][0]
    before = SentenceEncoder.of_any(original).encode(text)
    ran = cli("sentences", "train", table, "--encoder", original, "--steps", 300, "--out", tmp_path / "m", "--json")
    _, unadapted = json.loads(ran.out)
    assert unadapted["lead"][1] > 0
    shutil.rmtree(original)
    encoder = fewword.load(tmp_path / "m")
    theirs = SentenceTransformer(str(tmp_path / "m"))
    assert encoder.encode(text) == pytest.approx(theirs.encode(text, normalize_embeddings=True), abs=1e-4)
    assert encoder.encode(text) != pytest.approx(before, abs=1e-2)
    assert encoder.predictor.unadapted().encode([text])[0] == pytest.approx(before, abs=1e-4)
    assert kind != "prompted" or theirs.prompts["query"] == "find "
    assert str(tmp_path) not in (tmp_path / "m/model.json").read_text()

    (tmp_path / "q.txt").write_text(text)
    (tmp_path / "qrels.txt").write_text("1 0 1 1")
    cli("sentences", "index", table, "--model", tmp_path / "m", "--out", tmp_path / "index")
    files = ("--in", tmp_path / "index", "--queries", tmp_path / "q.txt", "--qrels", tmp_path / "qrels.txt")
    assert "unadapted encoder" in cli("sentences", "evaluate", *files).out


@pytest.mark.parametrize("rows", [3, 600])
def test_with_no_gain_the_original_weights_are_kept(cli, prompted, language, rows, tmp_path):
    words = np.random.default_rng(0).choice(language.topics.ravel(), (rows, 4, 5))
    texts = [" ".join(" ".join(sentence).capitalize() + "." for sentence in row) for row in words]
    pl.DataFrame({"text": texts}).write_csv(tmp_path / "a.csv")
    ran = cli("sentences", "train", tmp_path / "a.csv", "--encoder", prompted, "--steps", 5, "--out", tmp_path / "m")
    assert "original weights" in ran.err
    assert fewword.load(tmp_path / "m").space_id == SentenceEncoder.of_any(prompted).space_id


def test_a_damaged_folder_is_named_and_a_whole_one_is_replaced(cli, prompted, tiny_encoder, table, tmp_path):
    for _ in range(2):
        SentenceEncoder.of_any(prompted).save(tmp_path / "m")
    (tmp_path / "m/model.safetensors").write_bytes(b"cut")
    with pytest.raises(fewword.InputError, match=r"model\.safetensors: damaged"):
        fewword.load(tmp_path / "m")
    options = ("--encoder", prompted, "--vectors", table, "--out", tmp_path / "n")
    cli("sentences", "train", table, *options).refused("--vectors")
    cli("sentences", "train", table, "--encoder", tiny_encoder("model2vec"), "--out", tmp_path / "n").refused("static")
