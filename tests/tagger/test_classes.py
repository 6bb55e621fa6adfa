"""One class to a row: from a few rows, from names alone, and on the review page."""

import json

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

import fewword
from fewword.pretrained.load import FOR_ENGLISH
from fewword.tagger.classes.inputs import read_names
from fewword.tagger.classes.kernel import Regression
from fewword.tagger.label_studio import Project
from tests.tagger.desk import Desk

ENCODER = FOR_ENGLISH.encoder
THINGS = {
    "lost_card": ["I lost my card", "my card is missing", "cannot find my bank card", "my wallet and card are gone"],
    "refund": ["I want a refund", "give my money back", "please reimburse this order", "where is my refund"],
    "password": ["I forgot my password", "reset my login", "my passcode is wrong", "cannot sign in"],
    "opening hours": ["when do you open", "what time do you close", "are you open on Sunday", "your hours today"],
}
ROWS = [(f"{start}{text}", label) for label, texts in THINGS.items() for text in texts for start in ("", "Hello, ")]
MISLABELLED = ("I have forgotten my password again", "refund")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    table = pl.DataFrame([*ROWS, MISLABELLED, ("my card has vanished", None)], ["ticket", "intent"], orient="row")
    table.with_columns(channel=pl.int_range(pl.len()) % 3 + 2).write_csv(folder / "tickets.csv")
    fewword.tagger.train(folder / "tickets.csv", folder / "model", encoder=ENCODER)
    return folder


def test_it_gives_a_class_its_words_and_none_for_a_stranger(folder):
    tagger = fewword.load(folder / "model")
    known, stranger, blank = tagger.tag(["Yesterday I asked for a refund.", "Jupiter has many moons", ""])
    assert [each["label"] for each in (known, stranger, blank)] == ["refund", None, None]
    assert [known["text"][span["start"] : span["end"]] for span in known["spans"]] == ["refund"]
    assert known["confidence"] == pytest.approx(max(known["scores"].values()), abs=1e-5)
    assert known["confidence"] > 0.7 > 0.3 > stranger["confidence"]
    assert (known["runner_up"] in set(THINGS) - {"refund"}, stranger["spans"]) == (True, [])
    assert (tagger.held_out[0]["rows"], tagger.classes.facts["unlabelled"]) == (33, 1)


def test_with_the_hub_out_of_reach_each_label_gets_its_own_yes_or_no(folder, cli, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    ran = cli("tagger", "train", folder / "tickets.csv", "--steps", 2, "--out", tmp_path / "model")
    assert "its own yes or no" in ran.err
    assert not fewword.load(tmp_path / "model").has_classes


def test_a_sheet_gains_four_columns_and_other_formats_work(folder, cli, tmp_path):
    command = ("tagger", "tag", folder / "tickets.csv", "--model", folder / "model", "--out")
    for name in ("a.csv", "a.xlsx", "a.html", "a.conll"):
        assert cli(*command, tmp_path / name).code == 0
    table = pl.read_csv(tmp_path / "a.csv")
    assert table.columns[3:] == ["label", "confidence", "runner-up", "words"]
    assert table["label"].to_list()[: len(ROWS)] == [label for _, label in ROWS]
    scores = json.loads(cli("tagger", "evaluate", folder / "tickets.csv", "--model", folder / "model", "--json").out)
    assert scores["sentences"][0]["accuracy"] > 0.95


def test_label_studio_gets_a_choice(folder):
    tagger = fewword.load(folder / "model")
    config = (
        '<View><Text name="t" value="$text"/><Choices name="c" toName="t"><Choice value="Refund"/></Choices></View>'
    )
    (region,) = Project.of_config(config, tagger.labels).prediction(tagger.tag("refund me"), "1")["result"]
    assert region["value"] == {"choices": ["Refund"]}


def test_names_and_descriptions_are_enough(cli, tmp_path):
    (tmp_path / "names.txt").write_text("lost_card\nrefund\n\nQ7: trouble with a password or with signing in\n")
    (tmp_path / "rows.txt").write_text("\n".join(text for text, _ in ROWS[:24]))
    command = ("tagger", "train", "--labels", tmp_path / "names.txt", "--encoder", ENCODER, "--out", tmp_path / "model")
    assert "untested" in cli(*command, "--unlabelled", tmp_path / "rows.txt").err
    results = fewword.load(tmp_path / "model").tag(
        ["my card was stolen", "money back please", "locked out of my login"]
    )
    assert [result["label"] for result in results] == ["lost_card", "refund", "Q7"]
    (tmp_path / "names.txt").write_text("refund\nRefund: again\n")
    cli(*command).refused("names.txt, line 2", "line 1")
    (tmp_path / "names.txt").write_text("1\n2\n")
    cli(*command).refused("Nothing says what '1', '2' mean")


def test_a_few_names_label_rows_with_nothing_else_to_learn_from(tmp_path):
    (tmp_path / "names.txt").write_text("lost_card\nrefund: I would like to get my money back\npassword\nopening hours")
    tagger = fewword.tagger.train(out=tmp_path / "model", labels=tmp_path / "names.txt", encoder=ENCODER)
    *results, stranger = tagger.tag([*(text for text, _ in ROWS), "Jupiter has many moons"])
    assert np.mean([result["label"] == label for result, (_, label) in zip(results, ROWS, strict=True)]) > 0.85
    assert stranger["label"] is None


def test_classes_that_are_only_codes_are_learned_from_their_rows(tmp_path):
    table = pl.DataFrame(
        [(text, f"C{list(THINGS).index(label)}") for text, label in ROWS], ["text", "label"], orient="row"
    )
    table.write_csv(tmp_path / "coded.csv")
    tagger = fewword.tagger.train(tmp_path / "coded.csv", tmp_path / "model", encoder=ENCODER)
    assert tagger.tag("Please refund me")["label"] == "C1"


def test_a_list_of_names_means_the_tables_own_classes(tmp_path):
    (tmp_path / "names.txt").write_text(
        "Cards: linking\nCards: delivery: it is late\nLost card: it is gone\nOther: the rest"
    )
    names = read_names(tmp_path / "names.txt", None, ["Cards: delivery", "Cards: linking", "lost_card"])
    assert names == {
        "Cards: linking": "",
        "Cards: delivery": "it is late",
        "lost_card": "it is gone",
        "Other": "the rest",
    }


@pytest.mark.parametrize("heading", ["", "Class,Description\n", "intent_name,What it is\n"])
def test_a_list_of_names_may_be_a_table(tmp_path, heading):
    (tmp_path / "names.csv").write_text(f'{heading}Tag,"it is gone, or stolen"\nRefund,\nHours,when we open\n')
    expected = {"Tag": "it is gone, or stolen", "Refund": "", "Hours": "when we open"}
    assert read_names(tmp_path / "names.csv", None) == expected


def test_a_text_with_two_labels_is_named_as_such(cli, tmp_path):
    rows = [("I forgot my password", "refund"), *ROWS, ("my parcel is late", "delivery")]
    pl.DataFrame(rows, ["text", "label"], orient="row").write_csv(tmp_path / "a.csv")
    said = cli("tagger", "train", tmp_path / "a.csv", "--encoder", ENCODER, "--out", tmp_path / "model").err
    assert "is labelled refund, but a copy of it is labelled password" in said
    assert "Only one row each is labelled 'delivery'" in said


def test_the_heat_map_shows_the_rows_of_one_class(folder, cli, browser, tmp_path):
    (tmp_path / "new.txt").write_text("I lost my card\nJupiter has many moons\nI want a refund\n")
    cli("tagger", "tag", tmp_path / "new.txt", "--model", folder / "model", "--out", tmp_path / "map.html")
    page = browser.new_page()
    page.goto((tmp_path / "map.html").as_uri())
    expect(page.locator(".class bdi")).to_have_text(["lost_card", "none of them", "refund"])
    page.locator("#find").fill("lost_card")
    expect(page.locator(".text")).to_have_text(["I lost my card"])
    page.locator("#find").clear()
    for name, text in (("lost_card", "I lost my card"), ("none of them", "Jupiter has many moons")):
        page.get_by_label("Show").select_option(label=name)
        expect(page.locator(".text")).to_have_text([text])


def test_unlabelled_rows_help_and_skewed_classes_stay_skewed():
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(4, 32))
    classes = rng.choice(4, 600, p=[0.8, 0.1, 0.05, 0.05])
    unlabelled = centres[classes] + rng.normal(size=(600, 32))
    known = np.tile(centres, (2, 1)) + 1.5 * rng.normal(size=(8, 32))
    models = [Regression(known, np.tile(range(4), 2), 0, some, 4).model() for some in (unlabelled[:0], unlabelled)]
    alone, helped = ((model.judge(unlabelled).scores.argmax(axis=1) == classes).mean() for model in models)
    assert helped > max(alone, 0.9)


def test_a_person_chooses_classes_with_a_few_keys(folder, open_page, tmp_path):
    texts = [f"{text} please" for text, _ in ROWS[:24]]
    desk = Desk(tmp_path, folder / "model", [*texts, MISLABELLED[0]])
    with desk.serving():
        page = open_page(desk)
        first, second, third, _, fifth = page.locator(".text").all_text_contents()[:5]
        rival = page.locator(".row").nth(1).locator(".label").nth(1).text_content().removeprefix("2 ")
        for key in ("Enter", "2", "0", "s", "c", "h", "o", "Enter"):
            page.keyboard.press(key)
        expect(page.locator("#counts")).to_contain_text("4 reviewed")
        saved = {each["text"]: each["label"] for each in map(json.loads, desk.corrections.read_text().splitlines())}
        proposed = dict(ROWS)[first.removesuffix(" please")]
        assert saved == {first: proposed, second: rival, third: "none", fifth: "opening hours"}
        page.get_by_label("Show").select_option("labels that look wrong")
        doubted = page.locator(".row", has_text=MISLABELLED[0])
        expect(doubted.locator(".doubt")).to_contain_text("more like password")
        page.get_by_role("button", name="Retrain").click()
        expect(page.locator("#training")).to_contain_text("It learned from 4 reviewed rows")
        doubted.get_by_role("button", name="refund").click()
        expect(doubted.locator(".doubt")).to_have_count(0)
    again = fewword.tagger.train(
        folder / "tickets.csv", tmp_path / "again", encoder=ENCODER, corrections=desk.corrections
    )
    assert again.classes.facts["rows"] == len(ROWS) + 1 + 4
