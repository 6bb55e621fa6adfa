"""A user's sheet comes back as it was, with the new columns."""

import csv
import io
import json
import zipfile
from datetime import datetime

import fastexcel
import openpyxl
import pytest
import xlsxwriter

ODD_TEXTS = ["maybe _x0041_ stays", "maybe \uffff stays", "maybe \x07 stays", "maybe x005F_ stays"]


@pytest.fixture
def tag(cli, tagger_folder):
    return lambda path, *options: cli("tagger", "tag", path, "--model", tagger_folder, *options)


def column_of(path, sheet=0):
    return fastexcel.read_excel(path).load_sheet(sheet).to_polars()["text"].to_list()


@pytest.fixture
def workbook(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        for name, texts in {"Now": ["it is maybe so"] * 2, "Old": ["it was so"] * 5, "Few": ["so it is"]}.items():
            book.add_worksheet(name).write_column(0, 0, ["text", *texts])
        book.get_worksheet_by_name("Old").hide()
    return tmp_path / "a.xlsx"


def test_a_visible_sheet_is_read_and_named(tag, workbook):
    ran = tag(workbook)
    assert [json.loads(line)["text"] for line in ran.out.splitlines()] == ["it is maybe so"] * 2
    assert "reading the sheet 'Now'" in ran.err
    assert "--sheet" in ran.err


def test_the_sheet_can_be_chosen(tag, workbook, tmp_path):
    assert tag(workbook, "--sheet", "old", "--out", tmp_path / "b.xlsx").code == 0
    assert [sheet.max_column for sheet in openpyxl.load_workbook(tmp_path / "b.xlsx")] == [1, 5, 1]
    tag(workbook, "--sheet", "Next").refused("no sheet called 'Next'", "'Now', 'Old', 'Few'")


@pytest.mark.parametrize(
    "command",
    [
        "words train {book} --out {out}",
        "words extend {book} --model {models}/words --out {out}",
        "words adapt {book} --model {models}/words --source {book} --out {out}",
        "words compare {book} --model {models}/words --word so --by text",
        "tagger train {book} --encoder none --out {out}",
        "tagger evaluate {book} --model {models}/tagger",
        "sentences train {book} --out {out}",
        "sentences encode {book} --model {models}/sentences --out {out}.npy",
        "sentences search bakik --in {book} --model {models}/sentences",
        "sentences evaluate {book} --model {models}/sentences",
        "sentences images {book} --model {models}/sentences --features {out}",
    ],
)
def test_every_command_that_reads_a_table_takes_a_sheet(cli, command, workbook, unpacked, tmp_path):
    known = json.loads((unpacked / "models/sentences/own-words.json").read_text())[0]
    places = {"book": workbook, "out": tmp_path / "out", "models": unpacked / "models"}
    arguments = [part.format(**places) for part in command.replace("bakik", known).split()]
    cli(*arguments, "--sheet", "Next").refused("no sheet called 'Next'")


@pytest.mark.parametrize(("source", "out"), [("xlsx", "xlsx"), ("xlsm", "xlsx"), ("xlsm", "xlsm")])
def test_a_workbook_keeps_its_rich_text_its_odd_text_and_its_other_sheets(tag, tmp_path, source, out):
    (tmp_path / "macros.bin").write_bytes(b"macros")
    with xlsxwriter.Workbook(tmp_path / f"a.{source}") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["text", *ODD_TEXTS])
        sheet.write_rich_string(5, 0, "It ", book.add_format({"bold": True}), "maybe", " ", book.add_format(), "is")
        book.add_worksheet("Notes").write_column(0, 0, ["text", ODD_TEXTS[0]])
        if source == "xlsm":
            book.add_vba_project(tmp_path / "macros.bin")
    written = tmp_path / f"b.{out}"
    assert tag(tmp_path / f"a.{source}", "--out", written).code == 0
    assert column_of(written) == [*ODD_TEXTS, "It maybe is"]
    assert column_of(written, "Notes") == ODD_TEXTS[:1]
    assert openpyxl.load_workbook(written, rich_text=True).active["A6"].value[1].font.b
    with zipfile.ZipFile(written) as parts:
        assert ("xl/vbaProject.bin" in parts.namelist()) == (out == "xlsm")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("has_more", [False, True])
def test_one_line_names_what_the_copy_of_a_workbook_lacks(tag, tmp_path, has_more):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["text", "it is maybe so"])
        sheet = book.add_worksheet("Sums")
        chart = book.add_chart({"type": "bar"})
        chart.add_series({"values": "=Sums!A1:A2"})
        sheet.insert_chart("D1", chart)
        sheet.write_comment("A1", "A note")
        sheet.conditional_format("A1:A2", {"type": "data_bar", "data_bar_2010": has_more})
        if has_more:
            sheet.insert_textbox("D20", "A box")
            sheet.add_sparkline("B1", {"range": "A1:A2"})
    ran = tag(tmp_path / "a.xlsx", "--out", tmp_path / "b.xlsx")
    assert ran.code == 0
    losses = [line.rpartition(": ")[2] for line in ran.err.splitlines() if "the copy lacks" in line]
    assert losses == (["text boxes or shapes, sparklines, newer conditional formats."] if has_more else [])
    with zipfile.ZipFile(tmp_path / "b.xlsx") as parts:
        assert "xl/charts/chart1.xml" in parts.namelist()


def test_formulas_keep_their_values(tag, tmp_path):
    formulas = {"=1+2": 3, '="a<"&"é"': "a<é", "=1>2": False, "=1/0": "#DIV/0!"}
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["text", "it is maybe so", "so it is"])
        sheet = book.add_worksheet("Sums")
        for column, (formula, value) in enumerate(formulas.items()):
            sheet.write_formula(0, column, formula, None, value)
        sheet.write_formula("E1", "=DATE(2024,3,5)", book.add_format({"num_format": "yyyy-mm-dd"}), 45356)
        sheet.write_array_formula("F1:F1", "{=SUM(A1*2)}", None, 6)
    assert tag(tmp_path / "a.xlsx", "--out", tmp_path / "b.xlsx").code == 0
    (values,) = openpyxl.load_workbook(tmp_path / "b.xlsx", data_only=True)["Sums"].values
    assert values == (*formulas.values(), datetime(2024, 3, 5), 6)
    (written,) = openpyxl.load_workbook(tmp_path / "b.xlsx")["Sums"].values
    assert written[:4] == tuple(formulas)


def test_a_new_workbook_keeps_odd_text(tag, tmp_path):
    (tmp_path / "a.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in ODD_TEXTS))
    assert tag(tmp_path / "a.jsonl", "--out", tmp_path / "b.xlsx").code == 0
    assert column_of(tmp_path / "b.xlsx") == ODD_TEXTS


def test_text_stays_text_in_a_csv_and_numbers_stay_numbers(tag, tmp_path):
    texts = ["=1+1 maybe", "+1 for the soup", "- a bullet", "@sam thanks", " =SUM(A1)", "+44 20 7946", "-1+2"]
    numbers = ["-5", "+3.5", "-1e-3", "-12%", "-", "00123", "-1 234.50"]
    (tmp_path / "a.csv").write_text("text,+size\n" + "".join(f"{a},{b}\n" for a, b in zip(texts, numbers, strict=True)))
    rows = list(csv.DictReader(io.StringIO(tag(tmp_path / "a.csv", "--format", "csv").out)))
    assert [row["text"] for row in rows] == [f"'{text}" for text in texts]
    assert [row["'+size"] for row in rows] == numbers


@pytest.mark.parametrize(("encoding", "has_mark"), [("cp1252", True), ("utf-8-sig", True), ("utf-8", False)])
def test_excel_finds_the_same_letters(tag, tmp_path, encoding, has_mark):
    (tmp_path / "a.csv").write_bytes("id,text\n1,The café’s soup was cold.\n".encode(encoding))
    assert tag(tmp_path / "a.csv", "--out", tmp_path / "b.csv").code == 0
    written = (tmp_path / "b.csv").read_text("utf-8")
    assert "café’s" in written
    assert written.startswith("\ufeff") == has_mark


@pytest.mark.parametrize(("price", "sign"), [("1,5", ","), ("1.5", ".")])
def test_scores_have_the_sheets_own_decimal_sign(tag, tmp_path, price, sign):
    (tmp_path / "a.csv").write_text(f"id;text;price\n1;It may maybe rain today.;{price}\n")
    (row,) = csv.DictReader(io.StringIO(tag(tmp_path / "a.csv", "--format", "csv").out), delimiter=";")
    assert row["price"] == price
    assert row["hedge score"][1] == sign
