import json

import numpy as np
import polars as pl
import pytest

from fewword.compare.significance import CompareSettings, UnitSums, Uses, compare_groups, draw_equally


def studies(make_uses, trials):
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        compare_groups(make_uses(rng), CompareSettings(resamples=199, seed=n)).overall for n in range(trials)
    )


def rejections(make_uses, trials):
    return (studies(make_uses, trials)["p_value"] <= 0.05).mean()


def test_shuffled_groups_of_unequal_size_differ_as_often_as_chance_says():
    vectors = np.random.default_rng(1).normal(0.3, 1, (220, 8))
    groups = np.repeat([0, 1], [200, 20])
    assert 0.02 <= rejections(lambda rng: Uses(vectors, rng.permutation(groups), np.arange(220)), 500) <= 0.08


def test_long_rows_against_short_ones_are_no_difference():
    rows = np.concatenate([np.arange(30).repeat(5), np.arange(30, 60)])

    def uses(rng):
        return Uses(rng.normal(1, 0.5, (60, 8))[rows] + rng.normal(size=(180, 8)), (rows >= 30) * 1, rows)

    assert 0.02 <= rejections(uses, 500) <= 0.08


def test_speakers_with_habits_need_clusters():
    speakers = np.arange(16).repeat(10)

    def uses(units):
        return lambda rng: Uses(
            rng.normal(1, 1, (16, 8))[speakers] + rng.normal(size=(160, 8)), (speakers > 4) * 1, units
        )

    assert rejections(uses(np.arange(160)), 100) > 0.5
    assert rejections(uses(speakers), 300) <= 0.08


def test_a_cluster_in_several_groups_is_shuffled_within_itself():
    uses = Uses(np.ones((8, 2)), np.array([0, 0, 1, 0, 1, 2, 2, 0]), np.array([5, 5, 5, 6, 6, 7, 7, 8]))
    drawn = set(map(tuple, UnitSums(uses, np.arange(8)).shuffled(200, np.random.default_rng(0))))
    assert drawn == {(a, 1 - a, b, 1 - b, c, 2 - c) for a in (0, 1) for b in (0, 1) for c in (0, 2)}


def test_every_group_gives_as_many_contexts():
    groups = np.array([1, 0, 1, 1, 2, 0, 2, 1, 2])
    drawn = draw_equally(groups, 99, np.random.default_rng(0))
    assert groups[drawn].tolist() == [[0, 0], [1, 1], [2, 2]]
    assert len(np.unique(drawn)) == 6


@pytest.mark.parametrize(("other", "true_distance"), [([1, 1, 0, 0], 1 - 0.5**0.5), ([1, 0, 0, 0], 0)])
def test_the_interval_holds_the_true_distance(other, true_distance):
    groups = np.repeat([0, 1], 100)
    centres = np.array([[1, 0, 0, 0], other])[groups]
    found = studies(lambda rng: Uses(centres + rng.normal(size=(200, 4)), groups, np.arange(200)), 100)
    assert ((found["low"] < true_distance) & (true_distance < found["high"])).mean() >= 0.88
    assert (found["high"] - found["low"]).mean() < 8 * found["excess"].std()


def test_many_groups_and_speakers_across_them():
    rng = np.random.default_rng(0)
    groups = np.arange(12).repeat(30)
    speakers = rng.integers(20, size=360)
    uses = Uses(np.eye(12)[groups] + rng.normal(0.5, 0.2, (360, 12)), groups, speakers)
    assert all(
        pair["p_value"] < 0.05 and pair["low"] < pair["high"] for pair in compare_groups(uses, CompareSettings()).pairs
    )


@pytest.fixture
def table(language, tmp_path):
    rows = [
        (party, f"{party}{number % 6}", text)
        for party, topic, count, seed in (
            ("=Left", 1, 60, 0),
            ("Right", 2, 18, 0),
            ("Centre", 2, 30, 1),
            ("Tiny", 3, 2, 0),
        )
        for number, text in enumerate(language.sentences(topic, count, "free trade", seed))
    ]
    pl.DataFrame(rows, schema=["Party", "Speaker", "Speech"], orient="row").write_csv(tmp_path / "speeches.csv")
    return tmp_path / "speeches.csv"


def test_the_command_finds_the_group_that_differs(cli, table, model_folder, language, tmp_path):
    ran = cli(
        "words",
        "compare",
        table,
        "--word",
        "free trade",
        "trade",
        "--by",
        "party",
        "--cluster",
        "speaker",
        "--model",
        model_folder,
        "--out",
        tmp_path / "out.csv",
        "--json",
    )
    result, other = json.loads(ran.out)
    assert other["word"] == "trade"
    assert result["left_out"] == {"Tiny": 2}
    assert "Tiny (2)" in ran.err
    assert [(group["group"], group["count"], group["contexts_used"]) for group in result["groups"]] == [
        ("=Left", 60, 18),
        ("Centre", 30, 18),
        ("Right", 18, 18),
    ]
    left = result["groups"][0]
    assert language.share_in_topic([near["word"] for near in left["neighbours"]], 1) >= 0.8
    assert set(left["typical_sentences"]) < set(language.sentences(1, 60, "free trade"))
    assert [pair["p_value"] < 0.05 for pair in result["pairs"]] == [True, True, False]
    assert pl.read_csv(tmp_path / "out.csv")["group"].head(3).to_list() == ["'=Left", "Centre", "Right"]
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


def test_with_vectors_alone_and_with_mistakes(cli, table, files):
    def compare(word, by):
        return cli("words", "compare", table, "--word", word, "--by", by, "--vectors", files / "vectors.txt")

    assert "p = 0.001" in compare("trade", "Party").out
    compare("trade", "Year").refused("no single column called 'Year'", "Party, Speaker, Speech")
    compare("absent", "Party").refused("no sentence holds 'absent'")
