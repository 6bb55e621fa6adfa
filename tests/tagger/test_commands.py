import csv
import datetime
import io
import json
import shutil
from html.parser import HTMLParser
from xml.etree import ElementTree

import openpyxl
import pytest

import fewword

MARKUP = '<img src=x onerror="document.title=`broken`"> maybe </td><script>document.title="broken"</script> &amp;  <b>'


@pytest.fixture
def tag(cli, tagger_folder, tmp_path):
    def run(name, content, *options):
        if content is not None:
            (tmp_path / name).write_text(content, encoding="utf-8")
        return cli("tagger", "tag", tmp_path / name, "--model", tagger_folder, *options)

    return run


def test_training_copes_with_a_rare_label_and_reports_it(cli, language, tmp_path):
    plain = language.sentences(0, 600)
    rare = language.sentences(0, 24, "grrr", seed=1)
    (tmp_path / "a.csv").write_text(
        "\n".join(["text,kind", *(f"{t},calm" for t in plain), *(f"{t},cross" for t in rare)])
    )
    ran = cli(
        "tagger",
        "train",
        tmp_path / "a.csv",
        "--positive",
        "cross",
        "--encoder",
        "none",
        "--out",
        tmp_path / "m",
        "--json",
    )
    result = json.loads(ran.out)
    (row,) = result["held_out"]
    assert row["f1"] == 1
    assert row["majority_f1"] == 0
    assert 0.9 < row["majority_accuracy"] < 1
    assert result["top_words"]["cross"][0] == "grrr"
    assert "The data is small" in ran.err
    assert not any(plain[0].encode() in path.read_bytes() for path in (tmp_path / "m").iterdir())


def test_training_refuses_what_it_cannot_learn_or_would_destroy(cli, sheet, model_folder, tagger_folder, tmp_path):
    (tmp_path / "a.csv").write_text("text,label\n" + "".join(f"one two {n},yes\n" for n in range(20)))
    cli("tagger", "train", tmp_path / "a.csv", "--out", tmp_path / "m").refused("a.csv", "2 without")
    cli("tagger", "train", sheet, "--out", model_folder).refused("already holds")
    cli("tagger", "tag", sheet, "--model", model_folder).refused("not a tagger model, but a words model")
    cli("tagger", "tag", sheet, "--model", tagger_folder, "--out", sheet).refused("overwrite")


def test_json_lines_follow_the_input(tag, tagger):
    ran = tag("a.jsonl", '{"text": "😀 maybe\\u2028so"}\n{"tokens": ["a b", "grrr"]}\n{"text": ""}\n')
    assert list(map(json.loads, ran.out.splitlines())) == tagger.tag(["😀 maybe\u2028so", ["a b", "grrr"], ""])
    assert [json.loads(line)["text"] for line in tag("a.txt", "one, two\n\n three\n").out.splitlines()] == [
        "one, two",
        "",
        " three",
    ]
    tag("b.jsonl", '{"text": "a b c"}\n{"txet": "a"}\n').refused("b.jsonl, line 2")
    tag("c.txt", "").refused("c.txt: empty")


def test_a_column_called_text_is_the_text_and_output_is_input(tag):
    first = tag("a.jsonl", '{"text": "maybe", "source": "the daily news of a town"}').out
    assert json.loads(first)["text"] == "maybe"
    assert tag("b.jsonl", first).out == first


def test_the_threshold_moves_the_spans(tag):
    assert json.loads(tag("a.txt", "maybe", "--threshold", 1).out)["spans"] == []
    assert json.loads(tag("a.txt", "maybe").out)["spans"] != []


def test_a_csv_comes_back_with_new_columns(tag):
    ran = tag("a.csv", 'id;Text;note\n007;"maybe so;\nperhaps";=1+1\n8;;-3\n', "--format", "csv")
    first, second = csv.DictReader(io.StringIO(ran.out), delimiter=";")
    assert first["id"] == "007"
    assert first["Text"] == "maybe so;\nperhaps"
    assert first["note"] == "'=1+1"
    assert second["note"] == "-3"
    assert first["hedge words"] == "maybe | perhaps"
    assert float(first["hedge score"]) > 0.5 > float(second["hedge score"])


def test_a_new_workbook_has_no_formula(tag, tmp_path):
    assert tag("a.csv", "id,n,text\n007,3,=SUM(A1) maybe a\n", "--out", tmp_path / "b.xlsx", "--threshold", 0).code == 0
    cells = openpyxl.load_workbook(tmp_path / "b.xlsx").active[2]
    assert [cell.value for cell in cells[:3]] == ["007", 3, "=SUM(A1) maybe a"]
    assert cells[4].value.startswith("=SUM")
    assert "f" not in {cell.data_type for cell in cells}


def test_the_users_workbook_keeps_its_layout_and_types(tag, tmp_path):
    book = openpyxl.Workbook()
    day = datetime.datetime(2020, 1, 2)
    for row in ([], ["My survey"], [], ["day", "text"], [day, "maybe"], [], [day, "grrr"]):
        book.active.append([None, *row])
    book.create_sheet("notes")["A1"] = "kept"
    book.save(tmp_path / "a.xlsx")
    assert tag("a.xlsx", None, "--out", tmp_path / "b.xlsx").code == 0
    book = openpyxl.load_workbook(tmp_path / "b.xlsx")
    found = [book.active[cell].value for cell in ("B2", "B5", "G4", "G5", "E7")]
    assert found == ["My survey", day, "hedge words", "maybe", "grrr"]
    assert book["notes"]["A1"].value == "kept"


def test_conll(tag, language):
    word = language.topics[0, 0]
    ran = tag("a.conll", f"{word}\nmaybe\nperhaps\n\ngrrr\n", "--format", "conll")
    assert ran.out == f"{word}\tO\nmaybe\tB-hedge\nperhaps\tI-hedge\n\ngrrr\tB-anger\n\n"


def test_label_studio_tasks_match_their_configuration(tag, tmp_path):
    tag("a.txt", "😀 maybe", "--format", "label-studio", "--out", tmp_path / "tasks.json")
    (task,) = json.loads((tmp_path / "tasks.json").read_text())
    view = ElementTree.parse(tmp_path / "tasks.config.xml")
    (region,) = task["predictions"][0]["result"]
    labels = view.find("Labels")
    text = view.find("Text")
    assert region["value"] == {"start": 2, "end": 7, "text": "maybe", "labels": ["hedge"]}
    assert region["from_name"] == labels.get("name")
    assert region["to_name"] == text.get("name")
    assert [label.get("value") for label in labels] == ["anger", "hedge"]
    assert text.get("value")[1:] in task["data"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags = set()
        self.text = ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_markup_stays_text_in_a_real_browser(tag, browser, tmp_path):
    page = browser.new_page()
    tag("a.txt", MARKUP, "--out", tmp_path / "a.html")
    page.goto((tmp_path / "a.html").as_uri())
    assert MARKUP in page.text_content("body")
    assert page.locator("mark").count()
    assert not page.locator("img, b").count()
    assert page.title() != "broken"
    (tmp_path / "unescaped.html").write_text(MARKUP)
    page.goto((tmp_path / "unescaped.html").as_uri())
    assert page.title() == "broken"


def test_evaluate_reports_tuning_apart_from_zero_shot(cli, conll, sheet, tagger_folder, tmp_path):
    command = ("tagger", "evaluate", conll(tmp_path / "gold.conll"), "--model", tagger_folder, "--json")
    plain = json.loads(cli(*command).out)
    tuned = json.loads(cli(*command, "--tune", 30).out)
    ours, every = plain["tokens"]
    assert ours["f1"] > 0.95
    assert every["recall"] == 1
    assert every["precision"] < 0.1
    assert tuned["tokens"] == plain["tokens"]
    assert plain["tuned"] == []
    assert [row["method"] for row in tuned["tuned"]] == ["zero-shot", "tuned on 30 gold sentences"]
    cli("tagger", "evaluate", sheet, "--model", tagger_folder, "--tune", 5).refused("sentence labels only")


def test_a_damaged_folder_is_named(tagger_folder, tmp_path):
    shutil.copytree(tagger_folder, tmp_path / "m")
    (tmp_path / "m/vocabulary.json").write_text('{"words": [], "new_words": []}')
    with pytest.raises(fewword.InputError, match="damaged"):
        fewword.load(tmp_path / "m")
