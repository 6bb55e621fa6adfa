"""`words compare` as a ranking, and its control words."""

import json

import numpy as np
import polars as pl
import pytest

from fewword.compare.controls import Distances, against_controls, chosen_controls


@pytest.fixture
def ranked(cli, model_folder, language, tmp_path):
    """Two groups write of eight topics. One has two words swapped; with a `habit`, it also often adds a filler."""

    def run(*options, habit=False):
        first, second = language.topics[0, 0], language.topics[1, 0]
        rng = np.random.default_rng(0)
        rows = [("a", text) for topic in range(8) for text in language.sentences(topic, 130)]
        for topic in range(8):
            for text in language.sentences(topic, 130, seed=1):
                words = [{first: second, second: first}.get(word, word) for word in text[:-1].split()]
                filler = [language.topics[9, 0]] if habit and rng.random() < 0.5 else []
                rows.append(("b", " ".join(words + filler) + "."))
        rows += [("tiny", text) for text in language.sentences(0, 8, seed=2)]
        pl.DataFrame(rows, ["side", "text"], orient="row").write_csv(tmp_path / "a.csv")
        ran = cli("words", "compare", tmp_path / "a.csv", "--by", "side", "--model", model_folder, "--json", *options)
        ran.rows = json.loads(ran.out or "[]")
        ran.swapped = {first, second}
        return ran

    return run


@pytest.mark.parametrize("habit", [False, True])
def test_the_swapped_words_come_first_and_few_others_differ(ranked, language, tmp_path, habit):
    ran = ranked("--out", tmp_path / "out.csv", habit=habit)
    assert len(ran.rows) > 120
    assert "too small: tiny" in ran.err
    assert {row["word"] for row in ran.rows[:2]} == ran.swapped
    assert all(row["p_value" if habit else "q_value"] < 0.05 for row in ran.rows[:2])
    assert np.mean([row["q_value"] < 0.05 for row in ran.rows[2:]]) <= 0.05
    near = next(row["neighbours"] for row in ran.rows if row["word"] == language.topics[0, 0])
    assert language.share_in_topic(near["a"], 0) == 1
    assert pl.read_csv(tmp_path / "out.csv")["word"].to_list() == [row["word"] for row in ran.rows]


def test_a_word_that_cannot_be_used_is_named_and_stops_nothing(ranked, language, tmp_path):
    swapped, steady = language.topics[0, :2]
    (tmp_path / "words.txt").write_text(f"{steady}\nabsent\n{swapped}\n{steady.upper()}\n")
    listed = ranked("--words", tmp_path / "words.txt", habit=True)
    described = ranked("--word", swapped, "absent", steady, habit=True)
    for ran in (listed, described):
        assert [(row["word"], row["p_value"] < 0.05) for row in ran.rows] == [(swapped, True), (steady, False)]
        assert "absent" in ran.err
    ranked("--ordered").refused("need --word")


def test_controls_are_of_like_frequency():
    assert chosen_controls(np.array([10, 1000]), np.array([900, 100, 11, 8, 2000]), 4).tolist() == [2, 0, 3, 4]
    counts = np.repeat([10, 1000], 100)
    between = np.repeat([0.1, 0.4], 100) * np.random.default_rng(0).uniform(0.9, 1.1, 200)
    between[0] = 0.4  # This is usual for a frequent word, but not for a rare one.
    excess, p_values = against_controls(Distances(counts, between, np.full(200, 0.1)), np.ones(200, bool))
    assert np.flatnonzero(p_values < 0.01).tolist() == [0]
    assert excess[0] == pytest.approx(0.3, abs=0.01)
