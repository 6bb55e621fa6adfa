"""Vectors whose vocabulary joins phrases with `_`."""

import json
import shutil

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import fewword
from fewword.storage.digests import record_digests
from fewword.text.token_store import TokenStore
from fewword.vectors.files import write_vectors
from fewword.vectors.phrases import join_phrases, phrases_in
from fewword.vectors.word_vectors import Vectors


def joining(*words):
    vectors = Vectors(words, np.ones((len(words), 2), np.float32))
    vectors.joins_phrases = True
    return vectors


def joined(texts, vectors):
    store = join_phrases(TokenStore.of_texts(texts), vectors)
    assert store.counts.tolist() == np.bincount(store.tokens, minlength=len(store.words)).tolist()
    return store.text(np.arange(len(texts)))


@settings(max_examples=150)
@given(
    st.lists(st.lists(st.sampled_from("abc"), max_size=12), min_size=1, max_size=4),
    st.sets(st.lists(st.sampled_from("abcd"), min_size=2, max_size=4).map("_".join), max_size=6),
)
def test_the_longest_phrase_is_taken_from_the_left(sentences, phrases):
    def by_hand(words):
        length = max((n for n in range(2, len(words) + 1) if "_".join(words[:n]) in phrases), default=1)
        return ["_".join(words[:length]), *by_hand(words[length:])] if words else []

    found = joined([" ".join(words) for words in sentences], joining("a", *sorted(phrases)))
    assert found == [" ".join(by_hand(words)) for words in sentences]


def test_case_follows_the_vectors_and_a_few_names_make_no_convention(language):
    texts = ["In New York, or new york."]
    assert joined(texts, joining("new_york")) == ["In new_york or new_york"]
    assert joined(texts, joining("New_York")) == ["In New_York or new york"]
    assert phrases_in(joining("a", "new_york"))[0].to_list() == ["new_york"]
    assert phrases_in(joining(*language.vectors.words, "snake_case"))[0].is_empty()


def test_a_model_reads_phrases_as_its_vectors_do(language, files, tmp_path, caplog):
    names = {word: f"{word}a_{word}o" for word in language.topics[:, :5].ravel()}

    def spaced(text):
        return " ".join(names.get(word, word).replace("_", " ") for word in text.replace(".", " .").split(" "))

    write_vectors(
        tmp_path / "v.txt", Vectors([names.get(w, w) for w in language.vectors.words], language.vectors.matrix)
    )
    (tmp_path / "text.txt").write_text("\n".join(map(spaced, (files / "corpus.txt").read_text().splitlines())))
    with caplog.at_level("INFO"):
        fewword.words.train(tmp_path / "text.txt", tmp_path / "model", vectors=tmp_path / "v.txt", steps=2)
    assert "cover 100.0%" in caplog.text
    assert "joined to their phrases" in caplog.text
    model = fewword.load(tmp_path / "model")
    contexts = [spaced(f"{word} zorb {word}") for word in language.topics[3, :2]]
    found = model.infer("zorb", contexts)
    assert np.allclose(
        found.vector, model.infer("zorb", [f"{names[w]} ___ {names[w]}" for w in language.topics[3, :2]]).vector
    )
    (tmp_path / "new.txt").write_text("\n".join(contexts))
    assert model.extend(tmp_path / "new.txt", tmp_path / "out.txt")["word"].to_list() == ["zorb"]

    manifest = json.loads((shutil.copytree(tmp_path / "model", tmp_path / "plain") / "model.json").read_text())
    del manifest["facts"]["vectors"]["phrases"]  # a model that was trained word by word is still read so
    (tmp_path / "plain/model.json").write_text(json.dumps(manifest))
    record_digests(tmp_path / "plain")
    assert fewword.load(tmp_path / "plain").infer("zorb", contexts).error
