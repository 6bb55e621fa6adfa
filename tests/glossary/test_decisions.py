"""What a person decides stays as decided."""

import shutil

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fewword
from fewword.errors import Tally
from fewword.formats.write_sheets import without_formulas
from fewword.glossary.decisions import read_decisions

DECIDED = {"MTBF": "no", "CMS": "content management system", "gearbox": "transmission", "tomorow": "Yes. "}


def edited(folder, decisions):
    sheet = pl.read_csv(folder / "glossary.csv", infer_schema=False)
    return sheet.with_columns(decision=pl.col("term").replace_strict(decisions, default=None))


def assert_as_decided(out):
    table = fewword.load(out).table.drop_nulls("decision").sort("term")
    assert table["term", "means", "confidence"].rows() == [
        ("CMS", "content management system", 1),
        ("MTBF", "mean time between failures", 0),
        ("gearbox", "transmission", 1),
        ("tomorow", "tomorrow", 1),
    ]
    rules = (out / "synonyms.txt").read_text()
    assert "CMS, content management system" in rules
    assert "tomorow, tomorrow" in rules
    assert "MTBF" not in rules
    assert "condition monitoring" not in rules


def test_decisions_stay_in_later_runs_even_on_other_text(corpus, folder, tmp_path):
    edited(folder, DECIDED).write_csv(tmp_path / "decided.csv")
    fewword.words.glossary(corpus, tmp_path / "out", decisions=tmp_path / "decided.csv")
    assert_as_decided(tmp_path / "out")
    (tmp_path / "other.txt").write_text("The pump leaks. The pump is old.\n")
    fewword.words.glossary(tmp_path / "other.txt", tmp_path / "out", max_words=1)
    assert_as_decided(tmp_path / "out")
    fewword.words.glossary(corpus, tmp_path / "elsewhere", decisions=tmp_path / "out/glossary.csv")
    assert_as_decided(tmp_path / "elsewhere")


def test_a_sheet_that_was_edited_in_place_is_obeyed_and_kept(corpus, folder, tmp_path):
    out = shutil.copytree(folder, tmp_path / "out")
    edited(out, DECIDED).with_columns(note=pl.lit("ask Engineering")).write_csv(out / "glossary.csv", separator=";")
    (out / "mine.txt").write_text("mine")
    fewword.words.glossary(corpus, out)
    assert_as_decided(out)
    assert "ask Engineering" in (out / "glossary-edited-1.csv").read_text()
    assert (out / "mine.txt").read_text() == "mine"
    edited(out, {"MTBF": "?"}).write_excel(tmp_path / "undo.xlsx")
    again = fewword.words.glossary(corpus, out, decisions=tmp_path / "undo.xlsx")
    assert again.lookup("MTBF")[0]["decision"] is None
    assert again.table["decision"].count() == 3


def test_rejecting_one_of_two_meanings_leaves_the_other(corpus, tmp_path):
    (tmp_path / "decided.csv").write_text("term,means,decision\nPC,personal computer,no\n")
    made = fewword.words.glossary(corpus, tmp_path / "out", decisions=tmp_path / "decided.csv")
    assert [row["means"] for row in made.lookup("PC")] == ["pitch controller"]
    assert "personal computer" not in (tmp_path / "out/synonyms.txt").read_text()


@pytest.mark.parametrize(
    ("sheet", "phrases"),
    [
        ("term,means\nPC,x\n", ["decided.csv", "decision"]),
        ("term,decision\nPC,yes\n,no\n", ["line 3", "no term"]),
        ("term,means,decision\nPC,a b,yes\nPC,a b,no\n", ["line 3", "'PC'", "two different"]),
    ],
)
def test_a_sheet_that_cannot_be_obeyed_is_refused(sheet, phrases, corpus, tmp_path, cli):
    (tmp_path / "decided.csv").write_text(sheet)
    ran = cli("words", "glossary", corpus, "--decisions", tmp_path / "decided.csv", "--out", tmp_path / "out")
    ran.refused(*phrases)
    assert not (tmp_path / "out").exists()


CELLS = st.from_regex(r"""[=+@-]?[a-zé中][a-z,;"'=]{2,6}[xz]""", fullmatch=True)


@settings(max_examples=20)
@given(st.dictionaries(CELLS, CELLS, min_size=1, max_size=5))
def test_any_term_and_meaning_come_back_from_the_sheet(tmp_path_factory, meanings):
    path = tmp_path_factory.mktemp("sheet") / "decided.csv"
    rows = pl.DataFrame({"term": list(meanings), "kind": "term", "means": list(meanings.values()), "decision": "yes"})
    without_formulas(rows, Tally()).write_csv(path, include_bom=True)
    assert read_decisions(path).equals(rows)
