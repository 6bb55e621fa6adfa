import json

import numpy as np
import polars as pl
import pytest

from fewword.compare.regression import in_order, regress
from fewword.compare.significance import CompareSettings, Uses
from fewword.errors import InputError
from fewword.formats.cell_types import as_numbers


def first_term(vectors, terms, units, seed=0):
    uses = Uses(vectors, np.zeros(len(units), int), units)
    return regress(uses, np.column_stack(terms), CompareSettings(resamples=199, seed=seed))[0]


@pytest.mark.parametrize(("speakers", "rows_each", "in_group"), [(60, 1, 6), (16, 10, 5), (200, 1, 100)])
def test_a_term_with_no_effect_is_found_as_often_as_chance_says(speakers, rows_each, in_group):
    rng = np.random.default_rng(0)
    units = np.arange(speakers).repeat(rows_each)
    group = (units < in_group) * 1.0
    p_values = []
    for seed in range(300):
        age = rng.normal(size=speakers)[units] + group
        vectors = rng.normal(1, 1, (speakers, 50))[units] + rng.normal(size=(len(units), 50)) + age[:, None]
        p_values.append(first_term(vectors, [group, age], units, seed).test["p_value"])
    assert 0.005 <= (np.array(p_values) <= 0.05).mean() <= 0.08


def test_the_coefficient_is_that_of_least_squares_and_its_interval_holds_the_truth():
    rng = np.random.default_rng(0)
    group = np.repeat([-0.5, 0.5], 100)
    tests = []
    for seed in range(100):
        vectors = np.array([2, 0, 0, 0]) + np.outer(group, [0, 1, 0, 0]) + rng.normal(size=(200, 4))
        found = first_term(vectors, [group], np.arange(200), seed)
        tests.append(found.test)
    gap = vectors[100:].mean(axis=0) - vectors[:100].mean(axis=0)
    assert found.vector == pytest.approx(gap / np.linalg.norm(vectors.mean(axis=0)))
    assert np.mean([test["low"] < 0.125 < test["high"] for test in tests]) >= 0.88


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["10", "9", "-1"], ["-1", "9", "10"]),
        (["wave 10", "wave 2"], ["wave 2", "wave 10"]),
        (["2024-11-02", "2024-02-11"], ["2024-02-11", "2024-11-02"]),
        (["2000-2009", "1990-1999"], ["1990-1999", "2000-2009"]),
        (["March 2020", "April 2020"], ["March 2020", "April 2020"]),
        (["low", "middle", "high"], ["low", "middle", "high"]),
    ],
)
def test_the_order_of_a_column(cells, expected):
    assert in_order(pl.Series(cells), "when") == expected


def test_dates_that_could_be_read_in_two_ways_are_refused():
    with pytest.raises(InputError, match="when: write the year first"):
        in_order(pl.Series(["02/11/2024", "11/02/2024"]), "when")


def test_numbers_as_spreadsheets_write_them():
    assert as_numbers(pl.Series(["1,5", "20"])).tolist() == [1.5, 20]
    assert as_numbers(pl.Series(["1,500", "20"])).tolist() == [1500, 20]
    assert as_numbers(pl.Series(["1", "many"])) is None


@pytest.fixture
def compare(cli, model_folder, tmp_path):
    def run(rows, *options):
        pl.DataFrame(rows).write_csv(tmp_path / "table.csv")
        return cli("words", "compare", tmp_path / "table.csv", "--word", "trade", "--model", model_folder, *options)

    return run


@pytest.fixture
def confounded(language):
    """The meaning follows the house alone, but each party sits mostly in one house."""
    sizes = [("Left", "upper", 1, 60), ("Left", "lower", 2, 15), ("Right", "upper", 1, 15), ("Right", "lower", 2, 60)]
    return [
        {"party": party, "house": house, "chamber": house[0], "text": text}
        for party, house, topic, count in sizes
        for text in language.sentences(topic, count, "trade", seed=count)
    ]


def test_a_covariate_explains_a_difference_away(compare, confounded, language):
    (result,) = json.loads(compare(confounded, "--by", "party", "--covariate", "house", "--json").out)
    party, house = result["regression"]
    assert result["p_value"] == 0.001
    assert party["p_value"] > 0.05
    assert (house["term"], house["p_value"]) == ("house: upper against lower", 0.001)
    assert language.share_in_topic([each["word"] for each in house["towards"]], 1) >= 0.8


def test_the_words_that_separate_two_groups(compare, confounded, language):
    (result,) = json.loads(compare(confounded, "--by", "house", "--json").out)
    lower, upper = result["pairs"][0]["separating"]
    assert language.share_in_topic([each["word"] for each in lower], 2) >= 0.8
    assert language.share_in_topic([each["word"] for each in upper], 1) >= 0.8
    assert upper[0]["low"] > 0


def test_columns_that_say_the_same_are_refused(compare, confounded):
    compare(confounded, "--by", "house", "--covariate", "chamber").refused("'chamber: u against l' follows from")


def test_a_trend_over_years_too_small_to_compare_one_by_one(compare, language, tmp_path):
    rng = np.random.default_rng(0)
    rows = [
        {"year": 1950 + step, "text": language.sentences(2 if rng.random() < step / 60 else 1, 1, "trade", step)[0]}
        for step in range(60)
    ]
    ran = compare(rows[::-1], "--by", "year", "--ordered", "--out", tmp_path / "out.csv")
    assert "from 1950 to 2009" in ran.out
    (trend,) = pl.read_csv(tmp_path / "out.csv").to_dicts()
    assert trend["p_value"] < 0.01
    assert trend["towards"].split()[0] in language.topics[2]
    assert trend["away_from"].split()[0] in language.topics[1]


def test_a_missing_number_is_a_blank_but_a_name_is_a_name(compare, confounded):
    spellings = ["NA", "n/a", "NaN", "null", "#N/A", "-", ".", "#DIV/0!"]
    years = [*spellings, *(str(2018 + number % 4) for number in range(len(confounded) - len(spellings)))]
    rows = [row | {"year": years[at], "region": ["NA", "EU", "EU"][at % 3]} for at, row in enumerate(confounded)]
    ran = compare(rows, "--by", "party", "--covariate", "year", "--covariate", "region", "--json")
    terms = [row["term"] for row in json.loads(ran.out)[0]["regression"]]
    assert terms[1:] == ["year: one standard deviation more", "region: NA against EU"]
    assert "dropped 8 rows" in ran.err
    (trend,) = json.loads(compare(rows, "--by", "year", "--ordered", "--json").out)[0]["regression"]
    assert trend["term"] == "from 2018 to 2021"
