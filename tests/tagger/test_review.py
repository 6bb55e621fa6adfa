"""The review page, by what a person does on it in a real browser."""

import json
import re
from pathlib import Path

import httpx
import openpyxl
import polars as pl
import psutil
import pytest
from playwright.sync_api import expect

import fewword
from fewword.tagger.review.retraining import is_worse
from tests.tagger.desk import Desk

MARKUP = '😀 <img src=x onerror="document.title=1"> maybe needle'


@pytest.fixture(scope="module")
def serving_desk(tagger_folder, rows, tmp_path_factory):
    texts = [row["text"] for row in rows[:150]]
    desk = Desk(tmp_path_factory.mktemp("desk"), tagger_folder, [*texts, "", MARKUP, texts[0]])
    with desk.serving():
        yield desk


@pytest.fixture
def desk(serving_desk):
    serving_desk.corrections.write_text("")
    return serving_desk


def find_needle(page):
    page.get_by_label("Search").fill("NEEDLE")
    expect(page.locator(".row")).to_have_count(1)


def test_with_the_mouse(desk, open_page):
    page = open_page(desk)
    find_needle(page)
    expect(page.locator(".text")).to_have_text(MARKUP)
    page.get_by_role("button", name="hedge: yes").click()
    expect(page.get_by_role("button", name="hedge: no")).to_be_visible()
    assert "hedge" not in str(desk.saved())
    page.get_by_role("button", name="hedge: no").click()
    expect(page.locator("mark", has_text="maybe")).to_be_visible()
    page.get_by_label("Mark words as").select_option("anger")
    page.locator(".word", has_text="needle").click()
    expect(page.locator("mark", has_text="needle")).to_be_visible()
    assert desk.saved()[MARKUP][-2:] == [("maybe", "hedge"), ("needle", "anger")]

    page.reload()
    page.get_by_label("Show").select_option("reviewed")
    expect(page.locator("mark", has_text="needle")).to_be_visible()
    for _ in range(3):
        page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("button", name="Accept")).to_be_visible()
    assert desk.saved() == {}
    assert page.title() == "Review queue.csv"


def test_with_the_keyboard(desk, open_page):
    page = open_page(desk)
    page.keyboard.press("/")
    page.keyboard.type("grrr")
    expect(page.locator(".text").filter(has_not_text="grrr")).to_have_count(0)
    # Leave the box, accept a row, relabel the next and undo that, then mark a word of the third as a hedge.
    for key in ("Enter", "Enter", "1", "u", "l", "ArrowDown", "ArrowRight", "Space"):
        page.keyboard.press(key)
    expect(page.locator(".row").nth(2)).to_have_class("row reviewed")
    first, _, third = page.locator(".text").all_text_contents()[:3]
    saved = desk.saved()
    assert list(saved) == [first, third]
    assert ("grrr", "anger") in saved[first]
    second_word = third.split()[1]
    is_marked = any(second_word in words for words, label in saved[third] if label == "hedge")
    assert is_marked == (second_word not in ("maybe", "perhaps"))


def test_filters_orders_and_pages(desk, open_page, tagger):
    page = open_page(desk)
    expect(page.locator("#matching")).to_have_text("Rows 1 to 20 of 151")
    page.get_by_label("Order").select_option("as in the file")
    expect(page.locator(".number")).to_have_text([str(number) for number in range(1, 21)])
    page.get_by_role("button", name="Accept").first.click()
    page.get_by_role("button", name="Next rows").click()
    expect(page.locator(".number").first).to_have_text("21")
    page.get_by_label("With label").select_option("anger")
    expect(page.get_by_role("button", name="anger: yes")).to_have_count(20)
    assert all(re.search("grrr|argh", text) for text in page.locator(".text").all_text_contents())


def test_a_second_tab_never_overwrites_the_first(desk, open_page):
    first = open_page(desk)
    second = open_page(desk)
    for page in (first, second):
        find_needle(page)
    first.locator(".word", has_text="needle").click()
    expect(first.locator("#saved")).to_have_text("Saved")
    kept = desk.saved()
    second.get_by_role("button", name="hedge: yes").click()
    expect(second.get_by_role("alert")).to_contain_text("another tab")
    expect(second.locator("mark", has_text="needle")).to_be_visible()
    assert desk.saved() == kept


def test_retraining_and_the_sheet(desk, open_page, tmp_path):
    page = open_page(desk)
    page.get_by_role("button", name="Retrain").click()
    expect(page.locator("#training")).to_contain_text("no corrections yet")
    for row in desk.post("rows", {"find": "perhaps"}).json()["rows"]:
        kept = [place for place in row["marks"][1] if row["parts"][2 * place + 1] != "perhaps"]
        desk.post("change", {"row": row["row"], "marks": [row["marks"][0], kept], "revision": row["revision"]})
    page.get_by_role("button", name="Next rows").click()
    page.get_by_role("button", name="Retrain").click()
    expect(page.locator("#training")).to_contain_text("before the corrections")
    expect(page.locator("#model option:checked")).to_contain_text("model-corrected-1 (")
    expect(page.locator("mark", has_text="perhaps")).to_have_count(0)
    folder = Path(re.search(r"is in (.*)\.$", page.locator("#training-text").text_content())[1])
    assert folder.parent == desk.folder
    old, new = (fewword.load(each).tag("it is perhaps so .")["tokens"][2] for each in (desk.model, folder))
    assert new["scores"]["hedge"] < 0.5 < old["scores"]["hedge"]

    with page.expect_download() as download:
        page.get_by_role("link", name="Download Excel").click()
    download.value.save_as(tmp_path / "sheet.xlsx")
    header, *lines = openpyxl.load_workbook(tmp_path / "sheet.xlsx").active.values
    table = [dict(zip(header, line, strict=True)) for line in lines]
    reviewed = [row for row in table if row["reviewed"] == "yes"]
    assert len(table) == 153
    assert {row["text"] for row in reviewed} == set(desk.saved())
    assert not any(row["hedge words"] for row in reviewed)


@pytest.mark.parametrize(
    "headers", [{"origin": "http://example.org"}, {"host": "example.org"}, {"sec-fetch-site": "cross-site"}]
)
def test_other_sites_are_refused(desk, headers):
    row = desk.post("rows", {}).json()["rows"][0]
    change = {key: row[key] for key in ("row", "marks", "revision")}
    assert desk.post("change", change, **headers).status_code == 403
    assert httpx.get(f"{desk.url}review/sheet", headers=headers, trust_env=False).status_code == 403
    assert desk.saved() == {}
    assert desk.post("change", change).json()["saved"]


@pytest.mark.parametrize("change", [{"row": 999}, {"row": 150}, {"marks": [[99], []]}, {"marks": "all"}])
def test_a_wrong_change_is_refused(desk, change):
    assert desk.post("change", {"row": 0, "marks": [[], []], "revision": ""} | change).status_code == 400


def test_clicks_that_change_nothing_review_nothing(desk, open_page):
    page = open_page(desk)
    page.locator(".word").first.dblclick()
    expect(page.locator("#saved")).to_have_text("Saved")
    page.get_by_role("button", name="Accept").last.dblclick()
    expect(page.locator("#matching")).to_have_text("Rows 21 to 40 of 151")
    assert len(desk.saved()) == 1


def test_dragging_changes_a_phrase_and_its_copies_and_can_be_redone(desk, open_page, rows):
    page = open_page(desk)
    page.get_by_label("Show").select_option("all rows")
    page.get_by_label("Search").fill(rows[0]["text"])
    expect(page.locator(".cells")).to_have_text(["id: 0", "id: 152"])
    words = page.locator(".row").first.locator(".word")
    words.nth(0).drag_to(words.nth(2))
    phrase = " ".join(rows[0]["text"].split()[:3])
    expect(page.locator(".row.reviewed")).to_have_count(2)
    page.get_by_label("Mark words as").select_option("hedge")
    page.locator(".row").last.locator(".word").first.click()
    expect(page.locator("mark").first).to_have_attribute("title", "hedge")
    for keys in ("Control+z", "Control+z", "Control+Shift+z"):
        page.keyboard.press(keys)
    expect(page.locator("mark").first).to_have_attribute("title", "anger")
    page.wait_for_function("lastAction.then(() => redoable.length === 1)")
    assert desk.saved()[rows[0]["text"]][0][0].startswith(phrase)


def test_no_row_is_skipped_and_the_filtered_rows_can_be_downloaded(desk, open_page):
    page = open_page(desk)
    page.get_by_label("Order").select_option("as in the file")
    page.get_by_label("With label").select_option("anger")
    expect(page.get_by_role("button", name="anger: yes")).to_have_count(20)
    page.get_by_label("only the filtered rows").check()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    angry = pl.read_csv(download.value.path())["id"]
    for left in (19, 18):
        page.get_by_role("button", name="anger: yes").first.click()
        expect(page.get_by_role("button", name="anger: yes")).to_have_count(left)
    page.get_by_role("button", name="Next rows").click()
    expect(page.locator(".number").first).to_have_text(str(angry[20] + 1))


def test_on_a_phone_with_long_rows_until_all_is_done(open_page, tagger_folder, tmp_path):
    texts = ["rather " * 900, *(f"grateful {number}" for number in range(18)), "a rat"]
    other = Desk(tmp_path, tagger_folder, texts)
    with other.serving():
        page = open_page(other)
        page.set_viewport_size({"width": 390, "height": 700})
        assert page.locator("header").bounding_box()["height"] < 140
        page.get_by_label("Order").select_option("as in the file")
        page.get_by_label("Search").fill("rat")
        expect(page.locator(".found").first).to_have_text("rat")
        page.get_by_label("Search").fill("")
        expect(page.locator(".number").first).to_have_text("1")
        page.evaluate("act(() => move(0, 800))")
        page.keyboard.press("ArrowRight")
        expect(page.locator(".cursor")).to_be_in_viewport()
        for _ in texts:
            page.keyboard.press("Enter")
        expect(page.locator("#matching")).to_have_text("All done: every row is reviewed.")


def test_a_worse_model_is_not_adopted():
    in_use = {"before": 0.4, "after": 0.61}
    news = [{"before": 0.4, "after": 0.46}, {"before": 0.61, "after": 0.6}, {"before": 0.2, "after": 0.5}, {}]
    assert [is_worse(new, in_use) for new in news] == [True, True, False, False]


@pytest.mark.slow
def test_a_change_survives_a_kill_among_50_000_rows(tagger_folder, rows, open_page, tmp_path):
    texts = [f"{rows[number % 400]['text']} {number}" for number in range(49_999)]
    desk = Desk(tmp_path, tagger_folder, [*texts, MARKUP])
    foreign = {"text": "not in the sheet", "spans": [{"start": 0, "end": 3, "label": "hedge"}], "by": "Kim"}
    desk.corrections.write_text(json.dumps(foreign))
    with desk.serving() as process:
        page = open_page(desk)
        find_needle(page)
        page.locator(".word", has_text="needle").click()
        expect(page.locator("#saved")).to_have_text("Saved")
        (server,) = psutil.Process(process.pid).children()
        server.kill()
    page.locator(".word", has_text="needle").click()
    expect(page.get_by_role("alert")).to_contain_text("not saved")
    expect(page.locator("mark", has_text="needle")).to_be_visible()
    assert "needle" in str(desk.saved()[MARKUP])
    assert json.loads(desk.corrections.read_text().splitlines()[0]) == foreign


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [("a.csv", "", ".jsonl"), ("a.jsonl", '{"text": "a", "spans": [[0, 9]]}', "line 1"), ("a.jsonl", "{", "line 1")],
)
def test_a_file_that_is_no_corrections_is_left_as_it_is(cli, sheet, tagger_folder, tmp_path, name, content, said):
    (tmp_path / name).write_text(content)
    ran = cli("tagger", "review", sheet, "--model", tagger_folder, "--corrections", tmp_path / name, "--port", 0)
    ran.refused(name, said)
    assert (tmp_path / name).read_text() == content
