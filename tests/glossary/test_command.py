"""`fewword words glossary`: its files, its options, and input that it must refuse or survive."""

import shutil

import polars as pl
import pytest

import fewword
from fewword.glossary import models
from fewword.glossary.api import COLUMNS
from fewword.pretrained.load import FOR_ENGLISH


def test_the_sheet_and_the_table_agree_and_a_second_run_gives_the_same(corpus, folder, tmp_path, cli):
    ran = cli("words", "glossary", corpus, "--out", tmp_path / "again")
    assert "mean time between failures" in ran.out
    table, sheet = pl.read_parquet(folder / "glossary.parquet"), pl.read_csv(folder / "glossary.csv")
    assert table.columns == sheet.columns == list(COLUMNS)
    assert table["term", "means"].equals(sheet["term", "means"])
    for name in ("glossary.csv", "glossary.html", "synonyms.txt"):
        assert (tmp_path / "again" / name).read_bytes() == (folder / name).read_bytes()


def test_a_list_of_words_gets_just_those_in_its_order(corpus, tmp_path, cli):
    (tmp_path / "words.txt").write_text("ppl\nzorblat\nMTBF\nrelay\n")
    ran = cli("words", "glossary", corpus, "--words", tmp_path / "words.txt", "--out", tmp_path / "out")
    table = fewword.load(tmp_path / "out").table
    assert table["term", "count"].rows() == [("ppl", 3), ("zorblat", 0), ("MTBF", 3), ("relay", 1)]
    assert table["means"].to_list()[:3] == ["people", None, "mean time between failures"]
    assert "does not have 1 of these terms: zorblat" in ran.err


def test_max_words_says_what_it_leaves_out(corpus, glossary, tmp_path, cli):
    ran = cli("words", "glossary", corpus, "--max-words", 3, "--out", tmp_path / "out")
    kept = fewword.load(tmp_path / "out").table["term"]
    assert kept.unique(maintain_order=True).equals(glossary.table["term"].unique(maintain_order=True).head(3))
    assert f"Left out the last {len(glossary.table) - len(kept)} rows" in ran.err


def test_a_words_model_gives_the_like_words(files, model, language, tmp_path):
    made = fewword.words.glossary(files / "new.txt", tmp_path / "out", words=["Zorblat"], model=model, language="en")
    assert language.share_in_topic(made.lookup("Zorblat")[0]["like"], 3) > 0.7


@pytest.mark.parametrize(
    ("text", "language", "term"),
    [
        ("Hello", "en", None),
        ("1 2 3\n4 5 6\n", "en", None),
        ("the of and\nthe of and\n", "en", None),
        ("AB CD\nAB CD\n", "en", None),
        ("风力发电机的齿轮箱坏了。我们更换了齿轮箱。齿轮箱很贵。\n", "zh", "齿轮"),
        ("Das Getriebe der Anlage ist defekt. Wir tauschen das Getriebe aus.\n", "de", "Getriebe"),
    ],
)
def test_tiny_texts_in_any_script_give_a_glossary(text, language, term, tmp_path, monkeypatch):
    monkeypatch.setattr(models, "defaults_for", lambda _: FOR_ENGLISH)  # The multilingual ones are a gigabyte.
    (tmp_path / "text.txt").write_text(text)
    fewword.words.glossary(tmp_path / "text.txt", tmp_path / "out", language=language)
    made = fewword.load(tmp_path / "out")
    assert made.table.columns == list(COLUMNS)
    assert any(term in mark["term"] for mark in made.mark(text)) if term else made.mark("nothing") == []


def test_empty_text_is_refused_and_the_standing_glossary_stays(folder, tmp_path, cli):
    out = shutil.copytree(folder, tmp_path / "out")
    (tmp_path / "empty.txt").write_text("\n...\n")
    cli("words", "glossary", tmp_path / "empty.txt", "--out", out).refused("empty.txt", "no text")
    assert fewword.load(out).lookup("MTBF")


def test_a_folder_that_is_not_a_glossary_is_refused(corpus, tmp_path, cli):
    (tmp_path / "thesis.txt").write_text("mine")
    cli("words", "glossary", corpus, "--out", tmp_path).refused(str(tmp_path))
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]


def test_damage_to_the_table_is_named(folder, tmp_path):
    out = shutil.copytree(folder, tmp_path / "out")
    (out / "glossary.parquet").write_bytes(b"PAR1")
    with pytest.raises(fewword.InputError, match=r"glossary\.parquet"):
        fewword.load(out)
