"""Queries and judgements, as people keep them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewword.errors import InputError
from fewword.search.trec import read_judgements, read_queries
from fewword.text.sentence_splitting import IngestSettings

TEXTS = ["leaking seal", "running hot"]
LONGER = "Tickets about noise at night are not relevant"
QUERIES = [
    ("a.jsonl", '{"_id": "q1", "text": "leaking seal"}\n{"_id": "q2", "text": "running hot"}\n', "q1 q2"),
    ("a.csv", "qid;question\nq1;leaking seal\nq2;running hot\n", "q1 q2"),
    ("a.csv", "Nummer,Anfrage\nq1,leaking seal\nq2,running hot\n", "q1 q2"),
    ("a.csv", "q1,leaking seal\nq2,running hot\n", "q1 q2"),
    ("a.tsv", "q1\tleaking seal\nq2\trunning hot\n", "q1 q2"),
    ("a.tsv", "leak\tleaking seal\nheat\trunning hot\n", "leak heat"),
    ("a.csv", f"id,query,description\nq1,leaking seal,{LONGER}\nq2,running hot,{LONGER}\n", "q1 q2"),
    ("a.csv", f"id,title,description\nq1,leaking seal,{LONGER}\nq2,running hot,{LONGER}\n", "q1 q2"),
    ("a.csv", "query_no,text,author\n7,leaking seal,day shift\n12,running hot,night shift\n", "7 12"),
    ("a.tsv", "leaking seal\tleak\nrunning hot\theat\n", "leak heat"),
    ("a.csv", "leaking seal\nrunning hot\n", "1 2"),
    ("a.txt", "7 leaking seal\n12 running hot\n", "7 12"),
    ("a.txt", "qid\tquery\nq1\tleaking seal\nq2\trunning hot\n", "q1 q2"),
    ("a.txt", "query\nleaking seal\nrunning hot\n", "1 2"),
    (
        "a.txt",
        "<top>\n<num> Number: 1\n<title> leaking\nseal\n<desc> x\n</top><top><num>2</num><title>running hot",
        "1 2",
    ),
    (
        "a.xml",
        '<topics>\n<topic number="4"><question>Which?</question><query>leaking seal</query></topic>\n'
        '<topic number="5"><query>running hot</query></topic>\n</topics>',
        "4 5",
    ),
]


@pytest.mark.parametrize(("name", "content", "ids"), QUERIES)
def test_queries_keep_their_ids_and_their_texts(saved, name, content, ids):
    assert read_queries(saved(name, content), IngestSettings()) == dict(zip(ids.split(), TEXTS, strict=True))


def test_a_query_that_starts_with_a_number_keeps_it(saved):
    queries = read_queries(saved("a.txt", "404 error\nrunning hot\n"), IngestSettings())
    assert queries == {"1": "404 error", "2": "running hot"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "query,doc,grade,round\n11,1,1,2\n12,2,3,2\n"),
        ("a.tsv", "query-id\tcorpus-id\tscore\tround\n11\t1\t1\t2\n12\t2\t3\t2\n"),
        ("a.csv", "11,1,1\n12,2,3\n"),
        ("a.csv", "11.0,1.0,1.0,\n12.0,2.0,3.0,\n"),
        ("a.tsv", "11\t1\t1\n12\t2\t3\n"),
        ("a.tsv", "11\t0\t1\t1\n12\t0\t2\t3\n12\t0\t9\t0\n"),
        ("a.txt", "11 Q0 1 1\n12 Q0  2 3"),
        ("a.txt", "qid iter docid rel\n11 0 1 1\n12 0 2 3"),
        ("a.csv", "doc_id,query,query_id,relevance\n1,a leak,11,1\n2,some noise,12,3\n"),
        ("a.jsonl", '{"qid": 11, "docid": 1, "rel": true}\n{"qid": 12, "docid": 2, "rel": 3}'),
    ],
)
def test_judgements_keep_their_rows_and_their_grades(saved, name, content):
    assert read_judgements(saved(name, content), None).rows() == [("11", "1", 1), ("12", "2", 3)]


def test_four_columns_that_are_not_trecs_are_refused(saved):
    with pytest.raises(InputError, match="cannot tell which"):
        read_judgements(saved("a.tsv", "11\t1\t1\t2\n12\t2\t1\t2\n13\t4\t1\t2\n"), None)


@given(content=st.text("q1 0,\t\n<>\"'id", max_size=30), suffix=st.sampled_from(["txt", "csv", "tsv"]))
def test_any_file_is_read_or_refused(tmp_path_factory, content, suffix):
    path = tmp_path_factory.getbasetemp() / f"any.{suffix}"
    path.write_text(content)
    for read, argument in ((read_queries, IngestSettings()), (read_judgements, None)):
        try:
            assert len(read(path, argument))
        except InputError as error:
            assert path.name in str(error)
