"""What a person sees of a tagged row: a word for every flag, bold words in Excel, and a heat map to sort."""

import tracemalloc

import numpy as np
import openpyxl
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles import Font
from playwright.sync_api import expect

from fewword.report.pages import ROWS_A_PAGE, heat_map
from fewword.tagger.exports import heat_row
from fewword.tagger.predictor import Scores
from fewword.tagger.spans import tagged_texts
from fewword.text.token_offsets import Tokenised

MARKUP = '</script></tr><!-- <img src=x onerror="document.title=1"> & more'


def test_a_flagged_row_shows_its_strongest_word():
    text = Tokenised.of(["a b c", "d e"])
    scores = Scores(np.array([[0.9], [0.4]]), np.array([[0.01], [0.05], [0.02], [0.3], [0.1]]))
    flagged, plain = tagged_texts(text, scores, ["x"])
    assert flagged["spans"] == [{"start": 2, "end": 3, "label": "x", "score": 0.05}]
    assert plain["spans"] == []
    strict, _ = tagged_texts(text, scores, ["x"], threshold=0.9)
    assert strict["spans"] == []
    assert [part["text"] for part in heat_row(strict, 0.9)["parts"] if part["marked"]] == ["b"]


def test_excel_has_the_words_bold_inside_their_cell(cli, tagger_folder, tmp_path):
    book = openpyxl.Workbook()
    styled = CellRichText(["may", TextBlock(InlineFont(i=True), "be ."), " ."])
    for row in (["id", "text"], [1, "😀 maybe grrr ."], [2, styled], [3, "+ it rains maybe"]):
        book.active.append(row)
    book.active["B2"].font = Font(name="Courier", sz=14)
    book.save(tmp_path / "a.xlsx")
    assert cli("tagger", "tag", tmp_path / "a.xlsx", "--model", tagger_folder, "--out", tmp_path / "b.xlsx").code == 0
    _, two, split, signed = (
        cell.value for cell in openpyxl.load_workbook(tmp_path / "b.xlsx", rich_text=True).active["B"]
    )
    assert [str(two), str(split), str(signed)] == ["😀 maybe grrr .", "maybe . .", "+ it rains maybe"]
    maybe, grrr = (run for run in two if run.font.b)
    assert (maybe.text, grrr.text) == ("maybe", "grrr")
    assert maybe.font.color.rgb != grrr.font.color.rgb
    assert {(run.font.rFont, run.font.sz) for run in two} == {("Courier", 14)}
    assert [(run.text, bool(run.font.i)) for run in split if run.font.b] == [("may", False), ("be", True)]


def made_up_rows(count):
    for number in range(1, count + 1):
        part = {"before": "It ", "text": "maybe", "label": "hedge", "score": 0.4, "marked": number % 100 == 0}
        rest = MARKUP if number == 200 else " rains."
        yield {"scores": {"hedge": number / count}, "parts": [part], "rest": rest, "language": "en"}


@pytest.mark.parametrize("count", [300, pytest.param(50_000, marks=pytest.mark.slow)])
def test_a_person_sorts_filters_and_searches_the_heat_map(browser, tmp_path, count):
    (tmp_path / "a.html").write_text("".join(heat_map("a.csv", made_up_rows(count), {"hedge": "#f5a623"})), "utf-8")
    page = browser.new_page()
    page.goto((tmp_path / "a.html").as_uri())
    first_number = page.locator("#rows td").first
    expect(page.locator("#rows tr")).to_have_count(min(count, ROWS_A_PAGE))
    if count > ROWS_A_PAGE:
        page.get_by_role("button", name="Next").click()
        expect(first_number).to_have_text("501")
    page.get_by_label("Order").select_option("highest hedge first")
    expect(first_number).to_have_text(str(count))
    page.get_by_label("only rows with a bold word").check()
    expect(page.get_by_role("status")).to_contain_text(f": {count // 100} of")
    page.get_by_label("Find").fill("> & MORE")
    expect(page.locator("td.text")).to_have_text(f"It maybe{MARKUP}")
    page.get_by_label("Find").fill("")
    page.get_by_label("only rows with a bold word").uncheck()
    page.get_by_label("Show").select_option("rows flagged hedge")
    expect(page.get_by_role("status")).to_contain_text(f": {count // 2} of")


def test_the_heat_maps_memory_does_not_grow_with_the_rows():
    peaks = []
    for count in (1_000, 5_000):
        tracemalloc.start()
        parts = heat_map("a.csv", made_up_rows(count), {"hedge": "#f5a623"})
        assert sum(part.count("</tr>") for part in parts) > count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_a_heat_map_of_one_label_shows_that_labels_words(browser, tmp_path):
    tokens = np.array([[0.9, 0.7], [0.8, 0.0], [0.0, 0.0], [0.9, 0.3], [0.0, 0.0]])
    results = tagged_texts(Tokenised.of(["a b c", "d e"]), Scores(np.full((2, 2), 0.9), tokens), ["x", "y"])
    rows = (heat_row(result, "en") for result in results)
    (tmp_path / "a.html").write_text("".join(heat_map("a.csv", rows, {"x": "#ff0000", "y": "#0000ff"})), "utf-8")
    page = browser.new_page()
    page.goto((tmp_path / "a.html").as_uri())
    page.get_by_label("Show").select_option("rows flagged y")
    expect(page.locator("mark")).to_have_text(["a", "d"])
    expect(page.locator("mark").first).to_have_attribute("title", "y 0.70")
    assert "0, 0, 255" in page.locator("mark").first.get_attribute("style")
    page.get_by_label("Show").select_option("every row")
    expect(page.locator("mark")).to_have_text(["a", "b", "d"])


def test_a_heat_map_finds_what_a_person_types_and_agrees_with_its_controls(cli, tagger_folder, browser, tmp_path):
    texts = ["I don’t know, maybe.", "The largest café in the city.", *["It rains today."] * 600]
    rows = [f'T{40000 + number},"{text}"' for number, text in enumerate(texts)]
    (tmp_path / "a.csv").write_text("\n".join(["ticket,text", *rows]), "utf-8")
    assert cli("tagger", "tag", tmp_path / "a.csv", "--model", tagger_folder, "--out", tmp_path / "a.html").code == 0
    page = browser.new_page()
    page.goto((tmp_path / "a.html").as_uri())
    page.locator("#rows tr").last.scroll_into_view_if_needed()
    header = page.locator("thead th").last
    expect(header).to_be_in_viewport()
    assert header.bounding_box()["y"] >= page.locator("#controls").bounding_box()["height"] - 1

    for typed, number in {"don't": 0, "T40001": 1, "city largest": 1, "CAFE": 1}.items():
        page.get_by_label("Find").fill(typed)
        expect(page.locator("td.text")).to_have_text([texts[number]])
    expect(page.locator("#rows")).to_contain_text("T40001")

    page.get_by_label("Find").fill("rains")
    page.get_by_role("button", name="Next").click()
    page.goto("about:blank")
    page.go_back()
    expect(page.get_by_label("Find")).to_have_value("rains")
    expect(page.get_by_role("status")).to_contain_text(f"Page {page.get_by_label('Page').input_value()} of 2: 600 of")
