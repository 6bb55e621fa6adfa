"""A finished glossary in Python, over HTTP and in a browser."""

import pytest
from starlette.testclient import TestClient

import fewword
from fewword.serving.server import app_of, live_of

TEXT = "Café: the MTBF of two Wind-Turbines, says who? The WHO."


def test_marks_are_the_longest_terms_at_their_places(glossary):
    marks = glossary.mark(TEXT)
    assert [(mark["text"], mark["term"], mark["means"]) for mark in marks] == [
        ("MTBF", "MTBF", "mean time between failures"),
        ("Wind-Turbines", "wind turbine", None),
        ("WHO", "WHO", "World Health Organization"),
    ]
    assert all(TEXT[mark["start"] : mark["end"]] == mark["text"] for mark in marks)
    assert glossary.mark_many(["", TEXT, "none here"]) == [[], marks, []]


@pytest.mark.parametrize(
    ("meant", "other"), [("pitch controller", "personal computer"), ("personal computer", "pitch controller")]
)
def test_of_two_meanings_a_mark_has_the_one_that_the_text_spells_out(glossary, meant, other):
    (mark,) = [mark for mark in glossary.mark(f"The PC is a {meant}.") if mark["term"] == "PC"]
    assert (mark["means"], mark["also"]) == (meant, [other])


def test_an_unknown_term_has_no_rows(glossary):
    assert glossary.lookup("zorblat") == glossary.lookup("") == []


@pytest.mark.parametrize("texts", ["one text", [None], [3]])
def test_what_is_not_a_list_of_texts_is_refused(glossary, texts):
    with pytest.raises(fewword.InputError):
        glossary.mark_many(texts)


def test_a_server_gives_the_same_answers(folder, glossary):
    client = TestClient(app_of(live_of(folder)))
    assert client.get("/lookup", params={"term": "mtbf"}).json() == {"entries": glossary.lookup("MTBF")}
    assert client.post("/mark", json={"text": TEXT}).json() == {"terms": glossary.mark(TEXT)}
    (answer,) = client.post("/invocations", json={"inputs": [TEXT]}).json()["predictions"]
    assert answer["terms"] == glossary.mark(TEXT)
    assert client.get("/").text == (folder / "glossary.html").read_text()
    assert client.get("/lookup").status_code == 400


def test_the_page_is_searched_offline_and_shows_text_as_text(corpus, tmp_path, browser):
    (tmp_path / "decided.csv").write_text("term,decision\nrotor,<img src=x onerror=alert(1)>\n")
    fewword.words.glossary(corpus, tmp_path / "out", decisions=tmp_path / "decided.csv")
    page = browser.new_page()
    page.goto((tmp_path / "out/glossary.html").as_uri())
    assert "<img src=x" in page.inner_text("main")
    assert page.locator("main img, main b").count() == 0
    page.fill("#find", "between FAIL")
    assert page.locator("article h2").all_text_contents() == ["MTBF"]
    assert page.locator("article mark").first.text_content() == "MTBF"
    page.click("summary")
    assert "The MTBF fell" in page.inner_text("article")
    page.fill("#find", "")
    page.select_option("#kind", "name")
    assert "Hornsea Reef" in page.locator("article h2").all_text_contents()
    assert "MTBF" not in page.locator("article h2").all_text_contents()
