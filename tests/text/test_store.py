import numpy as np
import polars as pl

from fewword.text import token_store
from fewword.text.token_store import TokenStore, find_occurrences
from fewword.vectors.lexicon import UNKNOWN, Lexicon
from fewword.vectors.skipgram import set_aside
from fewword.vectors.word_vectors import Vectors


def vectors_of(*words):
    return Vectors(words, np.eye(len(words), dtype=np.float32))


def test_batches_make_one_store(tmp_path):
    batches = [{"document": [0, 0], "text": ["a b", "b c"]}, {"document": [0, 1], "text": ["c", "d a"]}]
    store = TokenStore.build(map(pl.DataFrame, batches), tmp_path)
    assert store.text(np.arange(4)) == ["a b", "b c", "c", "d a"]
    assert store.documents.tolist() == [0, 3, 4]
    assert dict(zip(store.words, store.counts, strict=True)) == {"a": 2, "b": 2, "c": 2, "d": 1}


def test_a_word_is_indexed_once_a_sentence_across_chunks(monkeypatch):
    monkeypatch.setattr(token_store, "CHUNK_TOKENS", 3)
    store = TokenStore.of_texts(["a b a", "b", "c a b b"])
    found = find_occurrences(store, np.array([0, 1, -1]), 2)
    assert found.positions.tolist() == [0, 5, 1, 3, 6]
    assert found.offsets.tolist() == [0, 2, 5]


def test_case_follows_the_vectors():
    store = TokenStore.of_texts(["Apple apple The Zoom Zoom zoom Blip blip sea-apple"])
    lower = Lexicon(store, vectors_of("apple", "the"))
    cased = Lexicon(store, vectors_of("apple", "Apple", "the"))
    assert lower.forms == ["apple", "the", "zoom", "blip", "sea-apple"]
    assert cased.forms == ["Apple", "apple", "the", "Zoom", "zoom", "blip", "sea-apple"]
    assert lower.rows[-1] == UNKNOWN
    assert lower.context_rows[-1] == 0  # the new word "sea-apple" reads as "apple" in a context


def test_fresh_text_is_whole_documents_and_keeps_its_side(language, tmp_path):
    lines = language.corpus(20).splitlines()
    sides = []
    for first in (0, 400):
        folder = tmp_path / str(first)
        folder.mkdir()
        frame = pl.DataFrame({"document": np.arange(len(lines)) // 4, "text": lines})[first:]
        sides.append(set_aside(TokenStore.build([frame], folder), 0.25)[1].reshape(-1, 4))
    assert (sides[0].all(axis=1) == sides[0].any(axis=1)).all()
    assert 0.18 < sides[0].mean() < 0.32
    assert (sides[0][100:] == sides[1]).all()


def test_a_copy_of_a_training_sentence_is_not_fresh(language, tmp_path):
    lines = [text for line in language.corpus(5).splitlines() for text in (line, "All rights reserved.")]
    frame = pl.DataFrame({"document": np.arange(len(lines)) // 2, "text": lines})
    seen, fresh = set_aside(TokenStore.build([frame], tmp_path), 0.25)
    assert fresh[::2].any()
    assert not fresh[1::2].any()
    assert not (seen & fresh).any()


def test_one_long_document_still_has_fresh_text(language, tmp_path):
    frame = pl.DataFrame({"text": language.corpus().splitlines()}).with_columns(document=0)
    assert 0.15 < set_aside(TokenStore.build([frame], tmp_path), 0.25)[1].mean() < 0.35
