"""Which rows and columns of a user's file become documents."""

import pytest

from fewword.errors import Tally
from fewword.text.documents import read_documents
from fewword.text.sentence_splitting import IngestSettings

LONG = ["The pump in hall two leaks at the seal", "The printer jams on thick paper", "The lift stops between floors"]
SHORT = ["pump leaks", "printer jams", "freezer too warm"]
TICKETS = """Pump leaks in hall two. Seal replaced last week, still dripping
Printer jams on thick paper. Tray two is the worst of the three
Badge reader rejects new cards. Old cards still open the gate
Freezer is too warm. The canteen threw out all of the ice cream
"""


def read(path):
    return read_documents([path], IngestSettings(), Tally())


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
@pytest.mark.parametrize("texts", [LONG, SHORT])
@pytest.mark.parametrize("ids", [["1", "2", "3"], ["0", "1", "2"], ["T-101", "T-102", "T-103"], ["007", "008", "010"]])
def test_a_table_without_a_header_keeps_its_first_row_and_its_ids(saved, ids, texts, separator):
    rows = list(zip(ids, texts, strict=True))
    path = saved("a.tsv" if separator == "\t" else "a.csv", "\n".join(map(separator.join, rows)))
    assert read(path)["id", "text"].rows() == rows


def test_ids_that_are_words_need_no_header_either(saved):
    rows = list(zip(["leak", "jam", "lift"], LONG, strict=True))
    assert read(saved("a.tsv", "\n".join(map("\t".join, rows))))["id", "text"].rows() == rows


@pytest.mark.parametrize(
    "header", ["ref,what went wrong", "id,What went wrong in the hall?", "no,Describe the fault in full"]
)
def test_a_header_in_other_words_is_no_document(saved, header):
    rows = [f"T-{number},{text}" for number, text in enumerate(LONG)]
    assert read(saved("a.csv", "\n".join([header, *rows])))["text"].to_list() == LONG


def test_lines_of_like_length_are_not_one_wrapped_paragraph(saved):
    assert read(saved("a.txt", TICKETS))["text"].to_list() == TICKETS.splitlines()


def test_categories_and_metadata_are_not_searched(saved):
    team = "Support team for the north"
    rows = [f'{text},{team},"{{""seen by"": ""the night shift {len(text)}""}}"' for text in LONG]
    documents = read(saved("a.csv", "\n".join(["fault,team,metadata", *rows])))
    assert documents["text"].to_list() == LONG
    assert documents["team"].to_list() == [team] * 3


@pytest.mark.parametrize("header", [[], ["fault"], ["Customer comments"]])
@pytest.mark.parametrize("texts", [SHORT, LONG, SHORT[:1] + LONG])
def test_a_single_column_keeps_every_text(saved, header, texts):
    assert read(saved("a.csv", "\n".join([*header, *texts])))["text"].to_list() == texts


def test_a_text_file_with_ids_before_tabs_is_a_table(saved):
    rows = list(zip(["T-7", "T-8", "T-12"], LONG, strict=True))
    assert read(saved("a.txt", "\n".join(map("\t".join, rows))))["id", "text"].rows() == rows


def test_a_long_name_beside_that_of_a_category_is_a_header(saved):
    rows = [f"{text} {number},{mood}" for number, text in enumerate(LONG) for mood in ("good", "bad")]
    assert read(saved("a.csv", "\n".join(["Describe what went wrong,Mood", *rows])))["Mood"].n_unique() == 2
