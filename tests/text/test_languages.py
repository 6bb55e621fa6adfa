"""The commands on text that is not English, and on words that are not plain letters."""

import json
import shutil

import numpy as np
import polars as pl
import pytest

import fewword
from fewword.compare.csv_and_plot import families_for
from fewword.formats.atomic_output import read_json
from fewword.pretrained import load
from fewword.search.query import Index
from fewword.search.terminal import for_a_terminal
from fewword.sentences.encode_file import TextFile
from fewword.text.languages import chosen_language
from fewword.text.sentence_splitting import IngestSettings
from fewword.vectors.files import read_vectors, write_vectors
from fewword.vectors.word_vectors import Vectors

FOODS = ["米饭", "面条", "饺子", "豆腐"]
PLACES = ["北京", "上海", "学校", "医院"]


def vector_file(path, groups):
    """The words of a group lie together."""
    rng = np.random.default_rng(0)
    centres = np.repeat(rng.normal(size=(len(groups), 8)), list(map(len, groups)), axis=0)
    matrix = (centres + 0.1 * rng.normal(size=centres.shape)).astype(np.float32)
    write_vectors(path, Vectors([word for group in groups for word in group], matrix))
    return path


def added_by(cli, folder, text, groups, *options):
    (folder / "text.txt").write_text(text)
    vectors = vector_file(folder / "v.txt", groups)
    ran = cli(
        "words",
        "extend",
        folder / "text.txt",
        "--vectors",
        vectors,
        "--out",
        folder / "out.txt",
        "--new-only",
        *options,
    )
    assert ran.code == 0, ran.err
    return read_vectors(folder / "out.txt").words, ran


def test_raw_chinese_gives_whole_words(cli, tmp_path):
    text = "".join(f"我们喜欢吃{food}和蛋糕。他们今天去了{place}。" for food, place in zip(FOODS, PLACES, strict=True))
    groups = [[*FOODS, "吃", "喜欢", "和"], [*PLACES, "去", "了", "今天"], ["我们", "他们"]]
    words, ran = added_by(cli, tmp_path, text, groups)
    assert words == ["蛋糕"]
    assert "Chinese (zh), detected" in ran.err

    model = fewword.words.train(tmp_path / "text.txt", tmp_path / "m", vectors=tmp_path / "v.txt")
    assert "Language: Chinese (zh)." in (tmp_path / "m/README.md").read_text()
    result = fewword.load(tmp_path / "m").infer("螺蛳粉", ["喜欢吃螺蛳粉和面条。"])
    assert result.neighbours[0] in groups[0]
    assert result.vector == pytest.approx(model.infer("螺蛳粉", ["喜欢 吃 ___ 和 面条"]).vector)


def test_joiners_and_contractions_add_no_scraps(cli, tmp_path):
    text = "i won't eat کتاب\u200cها today.\nwe can't eat शक्\u200dति today.\n" * 2
    words, _ = added_by(cli, tmp_path, text, [["i", "we", "wo", "won", "ca", "n't"], ["eat", "today"]])
    assert sorted(words) == ["کتاب\u200cها", "शक्\u200dति"]


def test_listed_names_are_found_as_they_are_written(cli, tmp_path):
    (tmp_path / "list.txt").write_text("C++\n.NET\n🙃\nSt. Louis\nheart attack\n")
    text = "we like C++ and .NET 🙃 today.\nwe like St. Louis today.\nwe like the heart, attack today.\n"
    words, _ = added_by(cli, tmp_path, text, [["we", "like", "c"], ["today", "net"]], "--words", tmp_path / "list.txt")
    assert words == ["c++", ".net", "🙃", "st._louis"]


@pytest.fixture(scope="module")
def chinese_sheet(tmp_path_factory):
    """Neither column has a name that fewword knows."""
    rows = [
        (f"他们{'可能' if doubt else '今天'}在{place}吃{food}{number}次。", "是" if doubt else "否")
        for place in PLACES
        for food in FOODS
        for doubt in (0, 1)
        for number in range(4)
    ]
    path = tmp_path_factory.mktemp("chinese") / "rows.csv"
    pl.DataFrame(rows, ["句子", "不确定"], orient="row").write_csv(path)
    return path


def test_the_tagger_marks_chinese_words_and_starts_from_a_multilingual_encoder(
    cli, chinese_sheet, tiny_encoder, tmp_path, monkeypatch
):
    monkeypatch.setattr(load, "MULTILINGUAL", load.MULTILINGUAL._replace(tagging=str(tiny_encoder("WordPiece"))))
    ran = cli("tagger", "train", chinese_sheet, "--positive", "是", "--steps", 1, "--out", tmp_path / "default")
    assert f"Starting from the encoder {tiny_encoder('WordPiece')}" in ran.err

    tagger = fewword.tagger.train(chinese_sheet, tmp_path / "m", positive="是", encoder="none", steps=80)
    assert "Language: Chinese (zh)." in (tmp_path / "m/README.md").read_text()
    assert [(span["start"], span["end"]) for span in tagger.tag("他们可能在北京吃米饭。")["spans"]] == [(2, 4)]


@pytest.mark.parametrize(
    ("first_row", "rows"),
    [
        ("id,ご意見をお聞かせください。,label", 3),
        ("id,text,今回ご利用いただいた当店のサービスについて満足されましたか", 3),
        ("9,店員の対応がとても丁寧でした。,良い", 4),
    ],
)
def test_a_question_without_spaces_may_head_a_column(tmp_path, first_row, rows):
    answers = [f"{number},料理がとても美味しかったです。,はい" for number in range(3)]
    (tmp_path / "survey.csv").write_text("\n".join([first_row, *answers]))
    assert sum(map(len, TextFile(tmp_path / "survey.csv", IngestSettings()).tables)) == rows


def test_the_default_encoder_follows_the_text_column_and_then_the_encoded_file(
    cli, tiny_encoder, tmp_path, monkeypatch
):
    encoders = {"FOR_ENGLISH": tiny_encoder("WordPiece"), "MULTILINGUAL": tiny_encoder("Unigram")}
    for name, folder in encoders.items():
        monkeypatch.setattr(load, name, getattr(load, name)._replace(encoder=str(folder)))
    rows = {"english": ["The dog sleeps in the garden."], "german": ["Der alte Hund schläft heute in unserem Garten."]}
    pl.DataFrame(rows).write_csv(tmp_path / "both.csv")
    out = tmp_path / "vectors.parquet"
    encode = ("sentences", "encode", tmp_path / "both.csv", "--out", out, "--text-column")
    assert "English (en), detected" in cli(*encode, "english").err
    for options in (["german"], ["german", "--language", "en"]):
        assert cli(*encode, *options).code == 0
        assert "Der alte Hund" in cli("sentences", "search", "Hund", "--in", out).out


def test_an_excerpt_without_spaces_is_not_cut_back_to_its_only_space():
    shown = for_a_terminal([{"score": 1, "id": "a", "text": "1990 " + "渔业" * 200}], "渔业", "zh")
    assert shown[0]["text"] == ("1990 " + "渔业" * 200)[:220] + " …"


def test_an_index_stems_by_its_language(cli, unpacked, tmp_path):
    texts = ["Die alten Häuser stehen am Fluss.", "Der Hund schläft im Garten.", "Wir essen heute eine Suppe."]
    (tmp_path / "texts.txt").write_text("\n".join(texts))
    model = unpacked / "models/sentences"
    assert cli("sentences", "index", tmp_path / "texts.txt", "--model", model, "--out", tmp_path / "index").code == 0
    assert read_json(tmp_path / "index/index.json")["language"] == "de"
    keywords = Index(tmp_path / "index").keywords
    assert (keywords.bm25(keywords.keys_in("der Haus")) > 0).tolist() == [True, False, False]


def test_a_model_of_the_first_rules_reads_as_it_did_after_it_is_saved_again(unpacked, tmp_path):
    old = fewword.load(unpacked / "models/tagger-with-encoder")
    old.save(tmp_path / "copy")
    assert [token["text"] for token in fewword.load(tmp_path / "copy").tag("我们")["tokens"]] == ["我", "们"]


def test_pages_run_from_right_to_left(cli, model_folder, language, browser, unpacked, tmp_path):
    known = language.vectors.words[0]
    tagger = shutil.copytree(unpacked / "models/tagger-with-encoder", tmp_path / "tagger")
    (tmp_path / "texts.jsonl").write_text(json.dumps({"text": "שָׁלוֹם maybe עולם"}))
    cli("tagger", "tag", tmp_path / "texts.jsonl", "--model", tagger, "--out", tmp_path / "heat.html")
    sentences = [f"שלום זורב {known}", f"我们喜欢 זורב {known}"]
    cli("words", "infer", "זורב", *sentences, "--model", model_folder, "--html", tmp_path / "why.html")
    first_is_right_of_last = """cell => {
        const walker = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT);
        const lefts = [];
        while (walker.nextNode()) {
            const range = new Range();
            range.selectNode(walker.currentNode);
            if (walker.currentNode.data.trim()) lefts.push(range.getBoundingClientRect().left);
        }
        return lefts[0] > lefts.at(-1);
    }"""
    page = browser.new_page()
    page.goto((tmp_path / "heat.html").as_uri())
    assert page.locator("td.text").evaluate(first_is_right_of_last)
    page.goto((tmp_path / "why.html").as_uri())
    assert page.locator("td.sentence").first.evaluate(first_is_right_of_last)
    assert page.locator("td.sentence").last.inner_text().strip().startswith("我们喜欢 ")


def test_a_plot_says_when_no_font_has_its_letters(caplog):
    assert families_for("Straße שלום سلام") == ["DejaVu Sans"]
    assert not caplog.text
    families_for("\U00030000")
    assert "No installed font" in caplog.text


@pytest.mark.parametrize(
    ("code", "lines"),
    [
        ("el", ["Η πόρτα της αποθήκης δεν κλείνει καλά.", "Ο εκτυπωτής στο γραφείο δεν τραβάει χαρτί."]),
        ("zh", ["仓库的门关不上。", "办公室的打印机不进纸。"]),
        ("vi", ["Cửa nhà kho không đóng được.", "Máy in trong văn phòng bị kẹt giấy."]),
    ],
)
def test_mixed_text_has_the_language_of_most_of_it(code, lines):
    english = ["The pump in the second hall leaks at the seal.", "The freezer in the canteen is too warm."]
    titles = ["printer jam", "pump leaks again", "reset password", "badge reader broken", "new laptop request"]
    assert chosen_language(None, lines + english * 2) == "en"
    assert chosen_language(None, [" ".join(lines * 5 + english * 10)]) == "en"
    assert chosen_language(None, lines + titles * 2) == "en"
    assert chosen_language(None, english + lines * 2) == code
