"""What is found in a text: definitions, undefined abbreviations, spellings and terms."""

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewword.glossary.corpus import GlossaryText
from fewword.glossary.definitions import defined
from fewword.glossary.letters import letter_fit
from fewword.glossary.spelling import spelling_distance

DEFINITIONS = {
    "We used magnetic resonance imaging (MRI) twice.": ("MRI", "magnetic resonance imaging"),
    "We used PET (positron emission tomography) too.": ("PET", "positron emission tomography"),
    "The body mass index [BMI] rose.": ("BMI", "body mass index"),
    "It has a central processing unit, or CPU, inside.": ("CPU", "central processing unit"),
    "SLA stands for service level agreement.": ("SLA", "service level agreement"),
    "Abbreviations: OR, odds ratio; n, number.": ("OR", "odds ratio"),
    "KPI: key performance indicator": ("KPI", "key performance indicator"),
    "RFQ\trequest for quotation": ("RFQ", "request for quotation"),
    "Its 95% confidence interval (CI) was wide.": ("CI", "confidence interval"),
    "We ran randomised controlled trials (RCTs) there.": ("RCTs", "randomised controlled trials"),
    "Cells grew in 2,6-diaminopurine (DAP) for a day.": ("DAP", "2,6-diaminopurine"),
    "They saw the heart rate (HR; n = 12) fall.": ("HR", "heart rate"),
}
NO_DEFINITIONS = [
    "The effect was large (p < 0.05) in men (n = 20).",
    "It was built in Leeds (England) long ago.",
    "They were rescued by either DNA - damaging agents (radiation) or a mutation.",
    "L3 larvae were harvested from the soil.",
]


def pairs_in(texts, language="en"):
    return set(defined(GlossaryText.of_texts(texts, language))["short", "means"].rows())


def test_each_usual_way_of_defining_is_read_and_nothing_else():
    assert pairs_in([*DEFINITIONS, *NO_DEFINITIONS]) == set(DEFINITIONS.values())


@pytest.mark.parametrize(
    ("language", "text", "short", "long"),
    [
        (
            "fr",
            "Selon l'Organisation mondiale de la santé (OMS), il pleut.",
            "OMS",
            "Organisation mondiale de la santé",
        ),
        ("de", "Er las das Bürgerliche Gesetzbuch (BGB) ganz.", "BGB", "Bürgerliche Gesetzbuch"),
        ("ru", "Он учился в Высшей школе экономики (ВШЭ) долго.", "ВШЭ", "Высшей школе экономики"),
    ],
)
def test_definitions_in_other_languages(language, text, short, long):
    assert pairs_in([text], language) == {(short, long)}


@settings(max_examples=15)
@given(st.lists(st.text("aAbB ()[],:=-.é中\t'", min_size=1, max_size=40), max_size=20))
def test_any_definition_stands_in_its_sentence(texts):
    text = GlossaryText.of_texts([*texts, "a big bag (BB) fell"], "en")
    found = defined(text)
    assert "BB" in found["short"]
    for short, means, confidence, sentence in found.rows():
        written = " ".join(text.sentences["text"][sentence].split())
        assert short in written
        assert means in written
        assert 0 < confidence <= 1


def test_initials_fit_better_than_inner_letters_and_those_better_than_none():
    phrases = pl.Series(["heart rate", "hormone", "blue sky"])
    initials, inner, none = letter_fit(pl.Series(["HR"] * 3), phrases, ["the"])
    assert initials > inner > none


@pytest.mark.parametrize(
    ("word", "near", "far"), [("wrk", "work", "ark"), ("sooo", "so", "solo"), ("nothin", "nothing", "within")]
)
def test_the_edits_that_people_make_are_cheap(word, near, far):
    to_near, to_far = spelling_distance(pl.Series([word, word]), pl.Series([near, far]))
    assert to_near < to_far


def test_a_terms_forms_are_joined(glossary):
    (row,) = glossary.lookup("Wind turbines")
    assert (row["term"], row["kind"], row["means"]) == ("wind turbine", "term", None)
    assert "Wind turbines" in row["forms"]
    assert "wind turbine" in row["example"].lower()


def test_a_name_is_told_from_a_term(glossary):
    assert [row["kind"] for row in glossary.lookup("Hornsea Reef")] == ["name"]


def test_a_defined_abbreviation_has_its_sentence_and_place(glossary):
    (row,) = glossary.lookup("MTBF")
    assert (row["means"], row["count"]) == ("mean time between failures", 3)
    assert row["confidence"] > 0.9
    assert row["example"] == "The mean time between failures (MTBF) of a gearbox is six years."
    assert row["source"].endswith("notes.txt, line 1")


def test_an_undefined_abbreviation_gets_a_phrase_of_the_text(glossary):
    assert [row["means"] for row in glossary.lookup("CMS")] == ["condition monitoring system"]


def test_two_meanings_get_two_rows(glossary):
    assert {row["means"] for row in glossary.lookup("PC")} == {"pitch controller", "personal computer"}


@pytest.mark.parametrize(("word", "usual"), [("ppl", "people"), ("tomorow", "tomorrow")])
def test_slang_and_misspellings_get_their_usual_forms(glossary, word, usual):
    assert [(row["kind"], row["means"]) for row in glossary.lookup(word)] == [("variant", usual)]


def test_like_has_other_real_words(glossary):
    (row,) = glossary.lookup("gearbox")
    assert {"engine", "transmission", "motor", "turbine"} & set(row["like"])
    assert "gearbox" not in row["like"]
