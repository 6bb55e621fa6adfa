"""The page of a served index, in a real browser."""

import csv
import threading

import polars as pl
import pytest
import uvicorn
from playwright.sync_api import expect

import fewword
from fewword.serving.guard import own_pages_only
from fewword.serving.server import app_of, listen, live_of

MARKUP = '<img src=x onerror="document.title=1">'
ROWS = [
    ("p1", f"The pump leaks. {MARKUP} " + "Nothing more is known. " * 200 + "The end.", "Leeds"),
    ("p2", "=The pumps leak at night.", "York"),
    ("m1", "The mean time between failures (MTBF) is measured monthly.", "York"),
    ("m2", "The MTBF fell.", "Leeds"),
]


@pytest.fixture
def build(small_encoder, tmp_path):
    def run(rows):
        table = pl.DataFrame(rows, ["id", "text", "site"], orient="row")
        fewword.sentences.index(table, tmp_path / "index", model=small_encoder, language="en", allow_removed=True)

    return run


@pytest.fixture
def page(build, browser, tmp_path):
    """It is as wide as a phone."""
    build(ROWS)
    server = uvicorn.Server(uvicorn.Config(own_pages_only(app_of(live_of(tmp_path / "index"))), log_level="warning"))
    with listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        opened = browser.new_page(viewport={"width": 390, "height": 700})
        faults = []
        opened.on("pageerror", faults.append)
        opened.goto(f"http://127.0.0.1:{listener.getsockname()[1]}/")
        expect(opened.get_by_role("status")).to_have_text("4 of 4 documents.")
        yield opened
        width = opened.evaluate("document.documentElement.scrollWidth")
        opened.close()
        server.should_exit = True
        thread.join()
    assert (faults, width) == ([], 390)


def tab_to(page, target):
    for _ in range(30):
        if target.evaluate("target => target === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"The keyboard does not reach {target}.")


def test_a_person_searches_by_keyboard_alone(page):
    names = page.locator("#results .name")
    page.keyboard.type("leaking -MTBF\n")
    expect(names).to_have_count(2)
    assert sorted(page.locator("#results mark").all_text_contents()) == ["leak", "leaks"]
    tab_to(page, page.get_by_role("link", name="p1"))
    page.keyboard.press("Enter")
    page.reload()
    expect(page.get_by_role("dialog")).to_contain_text(MARKUP)
    expect(page.get_by_role("dialog")).to_contain_text("The end.")
    assert page.locator("img").count() == 0
    page.keyboard.press("Escape")
    tab_to(page, page.locator("summary"))
    page.keyboard.press("Enter")
    tab_to(page, page.get_by_label("site", exact=False).first)
    page.keyboard.press("Y")
    expect(names).to_have_text(["p2"])
    page.go_back()
    expect(names).to_have_count(2)
    expect(page.locator("#filters select")).to_have_value("")
    expect(page.get_by_label("Query")).to_have_value("leaking -MTBF")


def test_it_explains_terms_and_finds_similar_documents(page):
    page.get_by_label("Query").fill("mean time between failures")
    page.keyboard.press("Enter")
    short_form = page.locator("#results li", has_text="The MTBF fell.")
    expect(short_form.locator("mark")).to_have_text(["MTBF"])
    expect(page.locator("#terms dd")).to_have_text(["mean time between failures"])
    short_form.get_by_role("link", name="More like this").click()
    expect(page.get_by_role("status")).to_have_text("3 of 4 documents.")
    expect(short_form).to_have_count(0)


def test_a_rebuilt_index_never_opens_another_document(page, build):
    build([("p1", "A wholly new text.", "Hull")])
    page.get_by_role("link", name="p1").click()
    expect(page.get_by_role("alert")).to_contain_text("The index has changed")
    expect(page.locator("#results li")).to_contain_text(["A wholly new text."])
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_the_map_is_a_view_whose_lasso_downloads_whole_texts(page):
    page.get_by_role("link", name="Map").click()
    expect(page.get_by_role("status")).to_have_text("The map shows 4 documents.", timeout=30_000)
    page.get_by_role("button", name="Lasso").click()
    page.locator("canvas").scroll_into_view_if_needed()
    box = page.locator("canvas").bounding_box()
    assert box["width"] > 340
    left, top, right, bottom = box["x"] + 2, box["y"] + 2, box["x"] + box["width"] - 2, box["y"] + box["height"] - 2
    page.mouse.move(left, top)
    page.mouse.down()
    for corner in ((right, top), (right, bottom), (left, bottom)):
        page.mouse.move(*corner)
    page.mouse.up()
    expect(page.locator("#chosen-count")).to_have_text("4 texts in the lasso")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        texts = {row["id"]: row["text"] for row in csv.DictReader(file)}
    assert (texts["p1"].split(), texts["p2"]) == (ROWS[0][1].split(), "'" + ROWS[1][1])
