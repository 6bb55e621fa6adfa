"""The review page, by what a person does on it in a real browser."""

import json
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import openpyxl
import polars as pl
import psutil
import pytest
from playwright.sync_api import expect

import fewword
from fewword.workspace.processes import child_process
from fewword.workspace.servers import free_port

MARKUP = '😀 <img src=x onerror="document.title=1"> maybe needle'
expect.set_options(timeout=30_000)


class Desk:
    """A sheet, its corrections, and the command that serves them."""

    def __init__(self, folder, model, texts):
        self.folder = folder
        self.model = model
        self.corrections = folder / "fixed.jsonl"
        self.url = f"http://127.0.0.1:{free_port()}/"
        pl.DataFrame({"id": range(len(texts)), "text": texts}).write_csv(folder / "queue.csv")

    @contextmanager
    def serving(self):
        options = ["--model", str(self.model), "--corrections", "fixed.jsonl", "--port", str(httpx.URL(self.url).port)]
        command = [sys.executable, "-m", "fewword", "tagger", "review", "queue.csv", *options]
        with child_process(command, cwd=self.folder, stdout=subprocess.PIPE, text=True) as process:
            assert self.url in process.stdout.readline()
            yield process

    def saved(self):
        """The marked words of each row on the disk."""
        records = map(json.loads, self.corrections.read_text().splitlines())
        return {
            each["text"]: [(each["text"][span["start"] : span["end"]], span["label"]) for span in each["spans"]]
            for each in records
        }

    def post(self, route, fields, **headers):
        return httpx.post(f"{self.url}review/{route}", json=fields, headers=headers, trust_env=False, timeout=60)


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


@pytest.fixture
def open_page(browser):
    """Opens tabs, none of which may throw an error or ask another host for anything."""
    context = browser.new_context()
    faults = []

    def opened(desk):
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith(desk.url) or faults.append(request.url))
        page.goto(desk.url)
        expect(page.locator(".row")).to_have_count(20)
        return page

    yield opened
    context.close()
    assert faults == []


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
    page.get_by_role("button", name="Retrain").click()
    expect(page.locator("#training")).to_contain_text("before the corrections")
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
