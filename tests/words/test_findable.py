"""Written vectors, as searches of the written file meet them."""

import json

import numpy as np
import polars as pl
import pytest
import torch
from gensim.models import KeyedVectors

from fewword.vectors.neighbours import HiddenWords, nearest
from fewword.vectors.word_vectors import Vectors, unit
from fewword.words.data.contexts import Episodes
from fewword.words.fit.fit_placement import train_placer
from fewword.words.model.placement import ANCHORS, Guesses, Placement, Surroundings, ends_of, spread

HIDDEN = np.arange(0, 1200, 9)


def pairs_by_gensim(vectors, matrix):
    file = KeyedVectors(vectors.dimensions)
    file.add_vectors(vectors.words, matrix)
    hidden = {vectors.words[row] for row in HIDDEN}
    return {
        (word, near) for word in set(vectors.words) - hidden for near, _ in file.most_similar(word) if near in hidden
    }


def test_the_measure_counts_the_pairs_that_gensim_finds(language):
    vectors = language.vectors
    written = vectors.matrix.copy()
    written[HIDDEN] += np.random.default_rng(0).normal(0, 0.3, written[HIDDEN].shape)
    true = pairs_by_gensim(vectors, vectors.matrix)
    found = pairs_by_gensim(vectors, written)
    summary = HiddenWords(HIDDEN, vectors).findings(written[HIDDEN]).summary()
    assert summary["precision"] == pytest.approx(len(true & found) / len(found))
    assert summary["recall"] == pytest.approx(len(true & found) / len(true))


def test_true_vectors_score_one(language):
    summary = HiddenWords(HIDDEN, language.vectors).findings(language.vectors.matrix[HIDDEN]).summary()
    assert (summary["f1"], summary["overlap"]) == (1, 1)


def test_the_placer_makes_words_findable_from_noisy_guesses():
    rng = np.random.default_rng(0)
    matrix = np.repeat(rng.normal(size=(100, 64)), 12, axis=0) + 0.6 * rng.normal(size=(1200, 64))
    vectors = Vectors([f"w{number}" for number in range(1200)], matrix.astype(np.float32))
    guessed = unit(vectors.directions + 0.2 * rng.normal(size=matrix.shape)).astype(np.float32)
    hidden = HiddenWords(HIDDEN, vectors)
    around = Surroundings.without(HIDDEN, vectors, np.ones(1200), hidden.reach)
    known = np.delete(guessed, HIDDEN, axis=0)
    guesses = Guesses(torch.from_numpy(known), torch.full((len(known),), 4.0), ends_of(around.vectors.words))
    placement = Placement(train_placer(guesses, np.arange(len(known)), around, steps=40, seed=0), around)
    episodes = Episodes.even([""] * len(HIDDEN), np.zeros((len(HIDDEN), 4, 2)))
    crowd = nearest(guessed[HIDDEN], around.vectors, top=100)[0]
    placed = placement.place(guessed[HIDDEN], episodes, crowd).vectors
    assert hidden.findings(placed).summary()["f1"] > hidden.findings(guessed[HIDDEN]).summary()["f1"] + 0.1


def test_a_search_that_starts_in_half_precision_is_exact(language, monkeypatch):
    """Many near copies of one word are more than a shortlist can tell apart."""
    matrix = language.vectors.matrix.copy()
    matrix[:60] = matrix[0] + np.random.default_rng(0).normal(0, 0.05, (60, 16))
    vectors = Vectors(language.vectors.words, matrix)
    _, exact = nearest(matrix, vectors, np.arange(1200))
    monkeypatch.setattr("fewword.vectors.neighbours.MANY_COSINES", 0)
    monkeypatch.setattr("fewword.vectors.neighbours.has_bfloat16", lambda _: True)
    assert nearest(matrix, vectors, np.arange(1200))[1] == pytest.approx(exact, abs=1e-6)


def test_a_search_in_half_precision_is_exact_where_every_cosine_is_negative(monkeypatch):
    rng = np.random.default_rng(0)
    vectors = Vectors([""] * 2_000, rng.normal(1, 0.5, (2_000, 16)).astype(np.float32))
    queries = -vectors.matrix[:50]
    monkeypatch.setattr("fewword.vectors.neighbours.MANY_COSINES", 0)
    monkeypatch.setattr("fewword.vectors.neighbours.has_bfloat16", lambda _: True)
    expected = np.argsort(vectors.directions[:50] @ vectors.directions.T)[:, :10]
    assert nearest(queries, vectors)[0].tolist() == expected.tolist()


def test_like_guesses_are_spread_without_changing_their_known_neighbours():
    rng = np.random.default_rng(0)
    centre = rng.normal(size=200)
    known = Vectors(list(map(str, range(300))), (centre + 0.7 * rng.normal(size=(300, 200))).astype(np.float32))
    guesses = (centre + 0.4 * rng.normal(size=(60, 200))).astype(np.float32)
    words = [f"new{number}" for number in range(60)]
    anchors = nearest(guesses, known, top=ANCHORS)[0]
    written = spread(guesses, words, anchors, known)

    def share_new(matrix):
        file = Vectors(known.words + words, np.vstack([known.matrix, matrix]))
        return (nearest(matrix, file, 300 + np.arange(60))[0] >= 300).mean()

    assert share_new(guesses) > 0.9
    assert share_new(written) < 0.35
    cosines = np.einsum("wd,wad->wa", unit(written), known.directions[anchors])
    assert (np.diff(cosines, axis=1) < 1e-3).all()
    assert np.linalg.norm(written, axis=1) == pytest.approx(np.linalg.norm(guesses, axis=1), rel=1e-4)


def test_the_table_has_the_neighbours_that_gensim_finds_and_no_rubbish(cli, language, model_folder, tmp_path):
    words = ["zorblat", "zorblit", "zorblut's", "21st", "x"]
    lines = [line for seed, word in enumerate(words) for line in language.sentences(3, 6, word, seed)]
    (tmp_path / "new.txt").write_text("\n".join(lines))
    cli("words", "extend", tmp_path / "new.txt", "--model", model_folder, "--out", tmp_path / "plus.txt")
    table = pl.read_parquet(tmp_path / "plus.words.parquet")
    file = KeyedVectors.load_word2vec_format(tmp_path / "plus.txt")
    assert sorted(table["word"]) == ["zorblat", "zorblit", "zorblut"]
    for word, neighbours in table.select("word", "neighbours").rows():
        assert neighbours == [near for near, _ in file.most_similar(word)]
    (shown,) = json.loads(cli("words", "neighbours", "Zorblat", "--vectors", tmp_path / "plus.txt", "--json").out)
    assert [near["word"] for near in shown["neighbours"]] == [near for near, _ in file.most_similar("zorblat")]


def test_batches_side_by_side_write_the_same_file_as_one_core(language, model, tmp_path, monkeypatch):
    lines = [line for number in range(120) for line in language.sentences(number % 60, 3, f"new{number}x", number)]
    (tmp_path / "new.txt").write_text("\n".join([*lines, "Lonely.", "Lonely!"]))
    monkeypatch.setattr("fewword.words.extend.MANY_WORDS", 0)
    monkeypatch.setattr("fewword.words.data.new_words.BATCH_CONTEXTS", 100)
    usual = torch.get_num_threads()
    try:
        for cores in (1, 3):
            torch.set_num_threads(cores)
            table = model.extend(tmp_path / "new.txt", tmp_path / f"{cores}.txt")
            assert torch.get_num_threads() == cores
    finally:
        torch.set_num_threads(usual)
    assert table["error"].null_count() == 120
    alone, together = (KeyedVectors.load_word2vec_format(tmp_path / f"{cores}.txt") for cores in (1, 3))
    assert together.index_to_key == alone.index_to_key
    assert together.vectors == pytest.approx(alone.vectors, abs=1e-4)


def test_neighbours_names_a_word_that_has_no_vector(cli, language, model_folder):
    ran = cli("words", "neighbours", language.topics[0, 0], "absent", "--model", model_folder)
    ran.refused("has no vector for absent")
    assert language.share_in_topic(ran.out.split()[3:23:2], 0) == 1
