"""The page of `words infer --html` explains the answer that was given, and a verdict calls a loss a loss."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from PIL import Image
from playwright.sync_api import expect

from fewword.report.tables import lead_table
from fewword.sentences.folder import pretrained_verdict
from fewword.sentences.skip_thought.folder import gru_verdict
from fewword.words.folder import verdict
from scripts import readme_picture

SHADES = "words => words.map(word => [Number(word.title), word.textContent])"


@pytest.fixture
def explained(cli, browser, tmp_path):
    def run(*arguments):
        answer = json.loads(cli("words", "infer", *arguments, "--html", tmp_path / "why.html", "--json").out)
        page = browser.new_page()
        page.goto((tmp_path / "why.html").as_uri())
        expect(page.locator("h1 + #answer bdi")).to_have_text(", ".join(answer["neighbours"]))
        return page

    return run


def test_the_default_models_page_shades_the_words_that_gave_its_answer(explained):
    page = explained("zorblat", "The zorblat has four strings and is played with a bow.", "Not here.", "Zorblat!")
    _, darkest = max(page.locator("td.sentence span").evaluate_all(SHADES))
    assert darkest in ("strings", "played", "bow")
    reasons = ["100%", "neither the word nor ___", "no word near it has a vector"]
    expect(page.locator("td:first-child")).to_contain_text(reasons)
    expect(page.locator("td.sentence").first).to_have_text("The zorblat has four strings and is played with a bow.")
    assert "attention" not in page.inner_text("body")
    assert page.locator("#others").count() == 0


@pytest.mark.parametrize(
    ("options", "method"),
    [([], "HiCE, with spelling"), (["--no-spelling"], "HiCE, contexts alone"), (["--placed"], "as written by extend")],
)
def test_the_answer_comes_first_and_is_not_among_the_others(explained, model_folder, language, options, method):
    page = explained("zorb", *language.sentences(2, 2, "zorb"), "--model", model_folder, *options)
    expect(page.get_by_text("Made by")).to_contain_text(f"{method}, with confidence")
    others = page.locator("#others th").all_inner_texts()
    assert len(others) == 4
    assert method not in others


@pytest.mark.parametrize(
    ("lead", "said"), [([-0.067, -0.085, -0.05], "a clear loss"), ([-0.01, -0.03, 0.01], "no clear")]
)
def test_a_loss_is_called_a_loss(lead, said):
    rows = [{"mrr": 0.056, "pairs": 900, "queries": 900}, {"method": "TF-IDF", "mrr": 0.123, "lead": lead}]
    encoder = {"name": "tiny", "gain": lead, "mrr": 0.1, "used": False}
    facts = {"held_out": rows, "pairs": 9, "passages": 9, "added_modules": 0, "dev_words": 9, "dev_mrr": {}}
    model = SimpleNamespace(facts=facts | {"encoder": encoder}, decoder=None, method="HiCE")
    for sum_up in (gru_verdict, pretrained_verdict, verdict):
        assert said in sum_up(model)
    assert ("loss" in lead_table(rows[1:])[0]["lead"]) == ("loss" in said)


@pytest.mark.slow
def test_the_readmes_picture_is_drawn_from_its_command(model_folder, language, monkeypatch, tmp_path):
    command = readme_picture.readme_command()
    assert command[:4] == ["fewword", "words", "infer", "Valdoria"]
    command[4:6] = language.sentences(2, 2, "Valdoria")
    arguments = ["--model", str(model_folder), "--out", str(tmp_path / "a.png")]
    monkeypatch.setattr(readme_picture, "readme_command", lambda: command)
    monkeypatch.setattr(sys, "argv", ["readme_picture.py", *arguments])
    with ThreadPoolExecutor(1) as pool:  # This thread may have a Playwright running already.
        pool.submit(readme_picture.main).result()
    with Image.open(tmp_path / "a.png") as picture:
        assert picture.width == readme_picture.WIDTH
        assert picture.height > 300
