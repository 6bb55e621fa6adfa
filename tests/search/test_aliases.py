"""An index and its glossary: a query in one form finds documents in the other."""

import json

import pytest

NOTES = """id,text
a,Patients had magnetic resonance imaging (MRI) of the knee.
b,The second MRI showed nothing.
c,Magnetic resonance imaging is costly.
d,The World Health Organization (WHO) met on Monday.
e,Nobody knows who left the door open.
f,The WHO gave its advice.
"""


def why(rows):
    return {row["id"]: row["why"] for row in rows if row.get("why")}


@pytest.fixture(autouse=True)
def notes(make_index, saved):
    assert make_index(saved("notes.csv", NOTES)).code == 0


def test_each_form_finds_the_other_and_says_why(search):
    found = search("magnetic resonance imaging")
    assert {row["id"] for row in found[:3]} == {"a", "b", "c"}
    assert why(found)["b"] == ["MRI means magnetic resonance imaging"]
    assert "c" in why(search("mri"))


def test_an_ordinary_word_counts_only_in_capitals(search):
    assert set(why(search("World Health Organization"))) == {"f"}
    assert not why(search("who left"))


def test_added_documents_keep_the_meanings_and_bring_their_own(make_index, saved, search):
    more = saved("more.csv", "id,text\ng,A third MRI.\nh,We use computed tomography (CT) too.\ni,The CT was clear.\n")
    assert json.loads(make_index(more, "--add").out)[0]["documents"] == 9
    assert "g" in why(search("magnetic resonance imaging"))
    assert "i" in why(search("computed tomography"))


def test_it_can_do_without_and_refuses_a_missing_glossary(make_index, search, tmp_path):
    make_index(tmp_path / "notes.csv", "--glossary", tmp_path / "absent").refused("absent")
    make_index(tmp_path / "notes.csv", "--glossary", "none")
    assert not why(search("magnetic resonance imaging"))
