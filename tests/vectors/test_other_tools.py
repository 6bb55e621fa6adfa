"""Vectors as gensim, fastText and spaCy save them."""

import gzip
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gensim.models import FastText, KeyedVectors, Word2Vec
from gensim.models.fasttext import save_facebook_model

from fewword.errors import InputError
from fewword.vectors.files import append_vectors, read_vectors
from fewword.vectors.word_vectors import Vectors

# spaCy 3.8 wrote this with `Vocab.to_disk`: seven words with the numbers 0 to 13, and one that shares a row.
SPACY = Path(__file__).with_name("spacy")


@pytest.fixture(scope="module")
def sentences(language):
    return [line.rstrip(".").split() for line in language.corpus(5).splitlines()]


@pytest.mark.parametrize("header", ["3 2\n", ""])
@pytest.mark.parametrize("words", [["a", " ", "b"], [" ", "a", "b"], ["a", "b", "  "], ["a", "\t", "\xa0"]])
def test_a_token_may_be_white_space(tmp_path, header, words):
    lines = [f"{word} {row}.0 0.5\n" for row, word in enumerate(words)]
    (tmp_path / "a.txt").write_text(header + "".join(lines))
    append_vectors(tmp_path / "a.txt", tmp_path / "b.txt", Vectors(["c"], np.array([[3, 0.5]])))
    vectors = read_vectors(tmp_path / "b.txt")
    assert vectors.words == [*words, "c"]
    assert vectors.matrix[:, 0].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("part", [".", "vocab", "vocab/vectors", ".."])
def test_a_spacy_pipeline(part):
    vectors = read_vectors((SPACY / part).resolve())
    expected = {"soup": 0, "broth": 0, "café": 2, "a": 4, "eight-ch": 6, "a-rather-long-word": 8}
    assert {word: vectors[word][0] for word in vectors.words} == expected


def test_a_fasttext_model_is_extended_to_a_file_that_gensim_loads(cli, sentences, files, tmp_path):
    model = FastText(sentences, vector_size=8, min_count=1, bucket=100, epochs=1, workers=1)
    save_facebook_model(model, str(tmp_path / "model.bin"))
    ran = cli("words", "extend", files / "new.txt", "--vectors", tmp_path / "model.bin", "--out", tmp_path / "b.txt")
    assert "not a model" in ran.err
    written = KeyedVectors.load_word2vec_format(tmp_path / "b.txt")
    assert "quux" in written
    assert np.allclose(written[model.wv.index_to_key], model.wv.vectors, atol=1e-6)

    (tmp_path / "model.bin.gz").write_bytes(gzip.compress((tmp_path / "model.bin").read_bytes()))
    assert np.array_equal(read_vectors(tmp_path / "model.bin.gz").matrix, model.wv.vectors)

    (tmp_path / "cut.bin").write_bytes((tmp_path / "model.bin").read_bytes()[:30_000])
    with pytest.raises(InputError, match=r"cut\.bin: .* cut off"):
        read_vectors(tmp_path / "cut.bin")


def test_the_printed_conversion_of_a_gensim_model_works(sentences, tmp_path):
    model = Word2Vec(sentences, vector_size=4, min_count=1, epochs=1, workers=1)
    model.save(str(tmp_path / "Zoe's words.model"))
    with pytest.raises(InputError, match="a pickle") as refusal:
        read_vectors(tmp_path / "Zoe's words.model")
    _, *arguments = shlex.split(str(refusal.value).partition("convert it: ")[2])
    subprocess.run([sys.executable, *arguments], cwd=tmp_path, check=True)
    assert read_vectors(tmp_path / "vectors.txt").words == model.wv.index_to_key


@pytest.mark.parametrize("name", ["x.kv", "x.model", "x.npy", "x.kv.gz"])
def test_a_name_that_promises_another_format_is_refused(cli, files, model_folder, tmp_path, name):
    ran = cli("words", "extend", files / "new.txt", "--model", model_folder, "--out", tmp_path / name)
    ran.refused(name, "word2vec")
    assert not list(tmp_path.iterdir())


def test_a_name_that_asks_for_binary_gets_it(model, files, tmp_path):
    model.extend(files / "new.txt", tmp_path / "a.bin", vectors=files / "vectors.txt")
    assert "quux" in KeyedVectors.load_word2vec_format(tmp_path / "a.bin", binary=True)


def test_a_binary_file_with_a_word_of_white_space_is_refused(tmp_path):
    vectors = KeyedVectors(4)
    vectors.add_vectors(["a", " ", "b"], np.random.default_rng(0).normal(size=(3, 4)))
    vectors.save_word2vec_format(tmp_path / "a.bin", binary=True)
    with pytest.raises(InputError, match="record 2: its word is white space"):
        read_vectors(tmp_path / "a.bin")
