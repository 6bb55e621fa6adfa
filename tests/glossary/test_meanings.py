"""The meanings that tokens, vectors and search take from a glossary or from a few sentences."""

import pytest

import fewword
from fewword.glossary.meanings import given_meanings, meanings_stated, sure_meanings


@pytest.mark.parametrize(
    ("word", "sentences", "means"),
    [
        ("QDU", ["The quench detection units (QDUs) tripped."], "quench detection units"),
        ("PC", ["The pressure controller (PC) failed.", "The principal component (PC) is large."], None),
    ],
)
def test_sentences_define_a_word_if_they_agree(word, sentences, means):
    assert meanings_stated([word], [sentences], "en") == [means]


def test_decisions_in_the_glossarys_own_sheet_count_at_once(tmp_path):
    lines = ["The quench detection unit (QDU) tripped.", "The liquid nitrogen dewar (LND) is full."]
    lines += ["The beam position monitor (BPM) drifts.", "FPGA – field programmable gate array"]
    (tmp_path / "notes.txt").write_text("\n".join(lines))
    fewword.words.glossary(tmp_path / "notes.txt", tmp_path / "glossary")
    (tmp_path / "glossary/glossary.csv").write_text("term,decision\nLND,wrong\nBPM,beats per minute\nzorblat,no\n")
    meanings = given_meanings(tmp_path / "glossary")
    assert sure_meanings(meanings, "en") == {
        "qdu": "quench detection unit",
        "bpm": "beats per minute",
        "fpga": "field programmable gate array",
    }
    assert set(meanings.filter(decision="no")["term"]) == {"LND", "zorblat"}
