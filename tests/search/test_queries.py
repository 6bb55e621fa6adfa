"""Queries as people type them, from Python."""

import datetime
from contextlib import suppress

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fewword
from fewword.search import dense, reuse
from fewword.search.syntax import parsed

TEXTS = {
    "exact": "How do I top up my card?",
    "wrapped": "A Top\nup by transfer failed.",
    "apart": "The top shelf went up.",
    "inside": "My laptop update stops.",
    "freezer": "Freezer XK200 is too warm.",
    "chinese": "我想给银行卡充值。",
    "chinese apart": "银行的卡片需要充电。",
    "japanese": "東京都の天気は晴れです。",
    "japanese apart": "京都と東の都の天気。",
}


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    days = [datetime.date(2024, 3, day) for day in range(1, len(TEXTS) + 1)]
    table = pd.DataFrame(
        {"id": list(TEXTS), "text": list(TEXTS.values()), "day": days, "stars": range(9), "open": True}
    )
    folder = tmp_path_factory.mktemp("queries") / "index"
    fewword.sentences.index(table, folder, language="en")
    return fewword.load(folder)


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ('"top up"', {"exact", "wrapped"}),
        ("“top up” -cards", {"wrapped"}),
        ('"top up" "my card"', {"exact"}),
        ('"top" -"top up"', {"apart"}),
        ('"up top"', set()),
        ('"银行卡"', {"chinese"}),
        ('天気"東京都"', {"japanese"}),
        ('"の天気" -晴れ', {"japanese apart"}),
    ],
)
def test_phrases_are_held_and_unwanted_words_are_not(index, query, wanted):
    assert {row["id"] for row in index.search(query)} == wanted


def test_a_typo_is_mended_aloud_but_a_code_or_a_real_word_is_not(index):
    found = index.search("frezer")
    assert (found[0]["id"], found[0]["why"]) == ("freezer", ["frezer was read as freezer"])
    assert found.notes == ["No document has 'frezer', so 'freezer' was tried."]
    assert [index.engine.reading(query).corrections for query in ("XK300", "warn", '"frezer"', "FREZER")] == [{}] * 4


def test_strangers_are_not_listed_but_meaning_still_finds(index):
    found = index.search("the president of France")
    assert (found, found.notes) == ([], ["No document matches."])
    assert index.search("???") == []
    assert index.search("fridge not cold")[0]["id"] == "freezer"


def test_rows_have_their_columns_types(index):
    (row,) = index.search("top up", where=["stars>=1", "day<2024-03-04"], top=1)
    assert (row["id"], row["day"], row["stars"], row["open"]) == ("wrapped", datetime.date(2024, 3, 2), 1, True)
    assert [each["id"] for each in index.search("top up", where={"day": row["day"]})] == ["wrapped"]
    assert index.similar("exact", top=1)[0]["id"] == "wrapped"
    with pytest.raises(fewword.InputError, match="no word to look for"):
        index.search("-card")


@given(st.text(' "“”-ab5東'))
def test_any_query_is_parsed_or_refused(query):
    with suppress(fewword.InputError):
        syntax = parsed(query)
        assert all(part in query for part in syntax.phrases + syntax.without_words + syntax.without_phrases)
        assert all(phrase.strip() in syntax.words for phrase in syntax.phrases)


@pytest.mark.parametrize("query", ['a 3" pipe and a 5" valve', "ls -l", "below -5", "e-mail", 'an "open quote'])
def test_signs_that_are_no_operators_stay(query):
    assert parsed(query)[:4] == (query, [], [], [])


def test_a_small_addition_gives_what_a_whole_build_would(language, small_encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(reuse, "FEWEST_TO_KEEP", 0)
    monkeypatch.setattr(dense, "EXACT_ROWS", 100)
    monkeypatch.setattr(dense, "ROWS_A_STEP", 200)
    options = {"model": small_encoder, "glossary": "none", "language": "en"}
    old = pl.DataFrame({"text": ["A gone word.", *language.corpus(5).splitlines()]}).with_row_index("id")
    new = pl.DataFrame({"id": [0, 900], "text": ["A zeppelin flies.", old["text"][5] + " Twice."]}).cast(old.schema)
    fewword.sentences.index(old, tmp_path / "added", **options)
    added = fewword.sentences.index(new, tmp_path / "added", add=True, **options)
    whole = fewword.sentences.index(pl.concat([old[1:], new]), tmp_path / "whole", **options)
    assert (added.counts["embedded"], added.engine.stamp != whole.engine.stamp) == (2, True)
    for name in ("bm25/vocab.index.json", "bm25/data.csc.index.npy", "bm25/indices.csc.index.npy", "spellings.arrow"):
        assert (tmp_path / "added" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
    vectors = added.engine.dense.vectors.astype(np.float32)
    codes = added.engine.dense._codes
    found = codes.search(vectors, 1)[1]
    codes.reset()
    codes.add(vectors)
    assert np.array_equal(found, codes.search(vectors, 1)[1])
    assert added.search("zepelin")[0]["id"] == "0"
