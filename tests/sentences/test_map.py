"""The map as a file, by what a person does on it in a real browser."""

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from fewword.search.colours import colouring_of
from fewword.search.map import map_of
from fewword.search.topics import regions_of

MARKUP = '</script><img src=x onerror="document.title=1"> war'


def test_a_person_explores_the_map(cli, encoder_folder, language, browser, tmp_path):
    rows = [(f"{text} hardware", f"<b>topic {topic}") for topic in range(3) for text in language.sentences(topic, 40)]
    rows.append((f"{rows[0][0] * 150} {MARKUP}", "odd"))
    rows += [(language.sentences(5, 1)[0], site) for site in ["Leeds"] * 18 + ["York"] * 2]
    pl.DataFrame(rows, ["text", "kind"], orient="row").write_csv(tmp_path / "a.csv")
    command = ("sentences", "map", tmp_path / "a.csv", "--model", encoder_folder, "--out", tmp_path / "map.html")
    cli(*command, "--colour", "sort").refused("sort", "kind")
    assert cli(*command, "--colour", "kind").code == 0
    page = browser.new_page()
    faults = []
    page.on("pageerror", faults.append)
    page.goto((tmp_path / "map.html").as_uri())
    expect(page.locator("#key li")).to_have_text(["<b>topic 0", "<b>topic 1", "<b>topic 2", "Leeds", "York", "odd"])
    sizes = [int(text.rpartition("(")[2][:-1]) for text in page.locator("#topics li").all_text_contents()]
    assert (sum(sizes), sizes) == (141, sorted(sizes, reverse=True))

    x, y = page.evaluate("atlas.frame().pointOf(140)")
    page.locator("canvas").hover(position={"x": x, "y": y})
    expect(page.get_by_role("tooltip")).to_contain_text("20 texts")
    expect(page.get_by_role("tooltip")).to_contain_text("kind: Leeds 18, York 2")
    name = page.locator(".region").first
    before = name.get_attribute("style")
    page.mouse.wheel(0, -100)
    expect(name).not_to_have_attribute("style", before)
    page.get_by_label("Colour").select_option("by topic")
    expect(page.locator("#key li")).to_have_count(len(sizes))

    page.get_by_label("Search").fill("WAR")
    expect(page.locator("#chosen-count")).to_have_text("121 texts found; the first 50 are shown")
    page.locator("#chosen tbody button").first.click()
    expect(page.locator("#reader-text")).to_have_text(rows[120][0])
    expect(page.locator("#reader-cells dd")).to_have_text(["121", "odd"])
    assert (faults, page.title(), page.locator("img").count()) == ([], "Map of a.csv", 0)

    page.goto("about:blank")
    page.go_back()
    expect(page.get_by_label("Search")).to_have_value("WAR")
    expect(page.get_by_role("status")).to_have_text("121 of 141 texts")


@pytest.mark.parametrize("count", [1, 2, 11])
def test_a_few_texts_get_a_map_too(count):
    documents = pl.DataFrame({"id": map(str, range(count)), "title": "", "text": "the"})
    drawn = map_of(documents, np.random.default_rng(0).normal(size=(count, 16)), None, seed=0)
    assert len(set(zip(drawn["xs"], drawn["ys"], strict=True))) == count


def test_topics_are_named_by_terms_in_any_language():
    english = [f"The heat exchanger in hall {number} is fouled &amp; it leaks." for number in range(12)]
    german = [
        f"Die Kaffeemaschine {number} ist sehr laut und mit der Zeit auch nicht mehr dicht." for number in range(12)
    ]
    places = np.repeat([[0.1, 0.1], [0.9, 0.9]], 12, axis=0) + np.arange(24)[:, None] / 1e3
    (regions,), topics = regions_of(pl.Series(english + german), places, 0, "en")
    first, second = (regions[topics[row]]["name"] for row in (0, -1))
    assert ("heat exchanger" in first, "kaffeemaschine" in second.lower()) == (True, True)
    assert not {"amp", "und", "sehr", "mit"} & set(f"{first} {second}".replace(",", "").split())


@pytest.mark.parametrize(
    ("cells", "start"),
    [
        ([*map(str, range(70)), None], ["0 to 9", "10 to 19"]),
        (list("54132554"), list("12345")),
        (["0"] * 90 + [str(1_420_700.5 + step) for step in range(12)], ["0", "1,420,700 to 1,420,702"]),
    ],
)
def test_numbers_get_a_readable_ordered_key(cells, start):
    colouring = colouring_of(pl.Series(cells))
    assert colouring["key"][: len(start)] == start
    assert set(colouring["steps"]) == set(range(len(colouring["key"]) + (None in cells)))
