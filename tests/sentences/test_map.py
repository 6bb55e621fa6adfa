"""The map, by what a person does on it in a real browser."""

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from fewword.search.map import colouring_of, map_of

MARKUP = '</script><img src=x onerror="document.title=1"> needle'


def test_a_person_explores_the_map(cli, encoder_folder, language, browser, tmp_path):
    rows = [(text, f"<b>topic {topic}") for topic in range(3) for text in language.sentences(topic, 40)]
    rows.append((f"{rows[0][0]} {MARKUP}", "odd"))
    pl.DataFrame(rows, ["text", "kind"], orient="row").write_csv(tmp_path / "a.csv")
    command = ("sentences", "map", tmp_path / "a.csv", "--model", encoder_folder, "--out", tmp_path / "map.html")
    cli(*command, "--colour", "sort").refused("sort", "kind")
    assert cli(*command, "--colour", "kind").code == 0
    page = browser.new_page()
    faults = []
    page.on("pageerror", faults.append)
    page.goto((tmp_path / "map.html").as_uri())
    expect(page.locator("#key li")).to_have_text(["<b>topic 0", "<b>topic 1", "<b>topic 2", "odd"])
    name = page.locator(".region").first
    assert any(language.share_in_topic(name.text_content().split(", "), topic) == 1 for topic in range(3))

    before = name.get_attribute("style")
    page.mouse.move(700, 300)
    page.mouse.wheel(0, -100)
    expect(name).not_to_have_attribute("style", before)

    page.get_by_label("Search").fill("NEEDLE")
    expect(page.get_by_role("status")).to_have_text("1 of 121 texts")
    page.get_by_role("button", name="needle").click()
    canvas = page.locator("canvas")
    canvas.hover(position={"x": 5, "y": 5})
    expect(page.get_by_role("tooltip")).to_be_hidden()
    canvas.hover()
    expect(page.get_by_role("tooltip")).to_contain_text(f"{MARKUP}\nkind: odd")
    assert (faults, page.title(), page.locator("img").count()) == ([], "Map of a.csv", 0)

    page.goto("about:blank")
    page.go_back()
    expect(page.get_by_label("Search")).to_have_value("NEEDLE")
    expect(page.get_by_role("status")).to_have_text("1 of 121 texts")


@pytest.mark.parametrize("count", [1, 2, 11])
def test_a_few_texts_get_a_map_too(count):
    drawn = map_of(pl.Series(["the"] * count), np.random.default_rng(0).normal(size=(count, 16)), None, seed=0)
    assert len(set(zip(drawn["xs"], drawn["ys"], strict=True))) == count


def test_numbers_are_coloured_by_range():
    colouring = colouring_of(pl.Series([*map(str, range(70)), None]))
    assert colouring["key"][:2] == ["from 0", "from 9"]
    assert [colouring["steps"][row] for row in (0, 9, 69, 70)] == [0, 1, 6, 7]
