"""However a file is saved, its reader gives what the clean file gives. Seeded, by the profile in conftest.py."""

import bz2
import csv
import gzip
import io
import json
import lzma
import tempfile
import textwrap
import unicodedata
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from fewword.errors import InputError
from fewword.tagger.data.labelled import read_labelled
from fewword.tagger.settings import Columns
from fewword.text.corpus import read_corpus
from fewword.text.sentence_splitting import IngestSettings
from fewword.text.token_store import TokenStore
from fewword.text.tokeniser import Tokeniser
from fewword.vectors.files import append_vectors, read_vectors
from fewword.vectors.word_vectors import Vectors

one_of = st.sampled_from
WORDS = ["café", "naïve", "didn't", "Zoë's", "well-known", "river", "walked", "under", "garden", "3.5", "the", "über"]
FOREIGN = ["река", "ποτάμι", "नदी", "نهر", "강물", "sông"]
packing = one_of([bytes, gzip.compress, bz2.compress, lzma.compress])
line_ends = one_of(["\n", "\r\n", "\r"])
encodings = one_of(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])


def encoded(text, encoding):
    mark = "\ufeff" if encoding == "utf-16-be" else ""
    return (mark + text).encode(encoding)


def sentences(words):
    return st.lists(one_of(words), min_size=3, max_size=12).map(lambda middle: f"They {' '.join(middle)} again.")


@contextmanager
def saved(name, content):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_bytes(content)
        yield path


def tokens_of(content):
    with saved("text.txt", content) as path, read_corpus([path], IngestSettings(), Tokeniser()) as (store, _):
        return store.text(np.arange(len(store.sentences) - 1))


@settings(max_examples=150)
@given(st.data(), encodings, line_ends, packing, one_of([None, 60, 72, 100, "one line"]), st.booleans())
def test_text(data, encoding, end, pack, layout, curly):
    said = sentences(WORDS if encoding == "cp1252" else WORDS + FOREIGN)
    paragraphs = data.draw(st.lists(st.lists(said, min_size=10, max_size=14), min_size=1, max_size=3))
    lines = [" ".join(paragraph) for paragraph in paragraphs]
    if isinstance(layout, int):
        lines = [textwrap.fill(line, layout) for line in lines]
    text = (" " if layout == "one line" else "\n\n").join(lines).replace("'", "’" if curly else "'")
    text = unicodedata.normalize("NFC" if encoding == "cp1252" else data.draw(one_of(["NFC", "NFD"])), text)
    expected = [each[:-1].replace("'s", " 's") for paragraph in paragraphs for each in paragraph]
    assert tokens_of(pack(encoded(text.replace("\n", end), encoding))) == expected


@settings(max_examples=200)
@given(
    st.lists(
        st.lists(one_of([*WORDS, *" \t\u00a0_'s.@\u0301\u00ad", "www.", "___"]) | st.text(max_size=3)).map("".join)
    )
)
def test_the_store_holds_the_tokenisers_tokens(texts):
    batch = pl.DataFrame({"document": 0, "text": ["One word.", *texts]})
    expected = Tokeniser().lists(batch["text"]) * 2
    with tempfile.TemporaryDirectory() as folder:
        store = TokenStore.build([batch, batch], Path(folder))
        assert store.text(np.arange(len(expected))) == [" ".join(tokens) for tokens in expected]
    flat = [token for tokens in expected for token in tokens]
    assert store.words == [*dict.fromkeys(flat)]
    assert store.counts.tolist() == list(map(flat.count, store.words))


SAID = ["He said so.", '"No", he said.', "It is so."]
YES = ["Yes", " yes", "TRUE", "1.0", "1", "y"]
NO = ["No", "no ", "FALSE", "0.0", "0", "N"]
cells = st.tuples(sentences([*WORDS, "so,", "well;", '"quite"', "two\nlines"]), one_of(YES + NO))


def table_bytes(rows, suffix, data):
    if suffix == "xlsx":
        buffer = io.BytesIO()
        with xlsxwriter.Workbook(buffer) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, [{"1.0": 1.0, "0.0": 0.0, "TRUE": True}.get(cell, cell) for cell in row])
        return buffer.getvalue()
    separator = data.draw(one_of(",;\t"))
    quoting = data.draw(one_of([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows(rows)
    return data.draw(packing)(encoded(text.getvalue().replace("\r\n", data.draw(line_ends)), data.draw(encodings)))


@settings(max_examples=150)
@given(st.data(), st.lists(cells, min_size=3, max_size=8), one_of(["csv", "txt", "xlsx"]), st.booleans())
def test_tables(data, drawn, suffix, text_last):
    drawn = [*drawn, ("They said so again.", "1"), ("They said not again.", "0")]
    header = [data.draw(one_of(["text", "Text", " TEXT ", "Sentence"])), data.draw(one_of(["label", " Label"]))]
    rows = [list(row[:: -1 if text_last else 1]) for row in (header, *drawn)]
    for at in data.draw(st.lists(st.integers(0, len(rows)), max_size=2)):
        rows.insert(at, data.draw(one_of([[], ["", ""]])))
    titles = data.draw(one_of([[], [["Survey of May"]], [["Survey", ""], []]]))
    with saved(f"table.{suffix}", table_bytes(titles + rows, suffix, data)) as path:
        found = read_labelled(path, Columns())
    assert found.text.texts == [text for text, _ in drawn]
    assert found.targets[:, 0].tolist() == [label in YES for _, label in drawn]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("no-header.csv", 'He said so.,1\n"""No"", he said.",0\nIt is so.,1\n'),
        ("no-quoting.tsv", 'text\tlabel\nHe said so.\t1\n"No", he said.\t0\n\nIt is so.\t1\n\t\t\n'),
        ("stray-return.txt", 'text\tlabel\nHe said so.\r\t1\n"No", he said.\r\t0\nIt is so.\r\t1\n'),
        ("word-labels.csv", 'He said so.,yes\n"""No"", he said.",no\nIt is so.,yes\n'),
        ("full-title.csv", 'Survey\nOf,2024-01-01\n\ntext,label\nHe said so.,1\n"""No"", he said.",0\nIt is so.,1\n'),
        ("numbered.csv", 'answer,1\nHe said so.,1\n"""No"", he said.",0\nIt is so.,1\n'),
        ("pandas.json", json.dumps({"text": dict(enumerate(SAID)), "label": dict(enumerate([1, 0, 1]))})),
        ("object.json", json.dumps({"data": [{"text": text, "label": "No" not in text} for text in SAID]})),
        ("ragged.csv", '1.5\tHe said so.\t1\n2.5\t"No", he said.\t0\tnote\n3.5\tIt is so.\t1\n'),
        (
            "list.json",
            json.dumps(
                [{"text": t, "label": y} for t, y in (("He said so.", 1), ('"No", he said.', 0), ("It is so.", 1))],
                indent=1,
            ),
        ),
    ],
)
def test_quirks(name, content):
    with saved(name, content.encode()) as path:
        found = read_labelled(path, Columns(label_columns=["column 3"] if name == "ragged.csv" else []))
    assert found.text.texts == SAID
    assert found.targets[:, 0].tolist() == [True, False, True]


tokens = one_of([b"Apple", b"apple", b"New_York", b"7", b"3.5", b"caf\xc3\xa9", b"caf\xc3", b'"', b"#", b"a\xc2\xa0b"])
numbers = st.floats(-(2.0**20), 2.0**20, width=32)


@st.composite
def vector_files(draw):
    """The words, their numbers, the bytes of a file that holds them, and whether it says how many there are."""
    layout = draw(one_of(["word2vec", "glove", "binary"]))
    end = draw(one_of([b"\n", b" \n", b"\r\n"]))
    spaced = one_of([b". . .", b"at home"]) if layout != "binary" else st.nothing()
    words = [b"the", *draw(st.lists(tokens | spaced, min_size=1, max_size=8))]
    matrix = draw(arrays(np.float32, (len(words), draw(st.integers(2, 6))), elements=numbers))
    if layout == "binary":
        end = draw(one_of([b"", b"\n"]))
        rows = [row.tobytes() for row in matrix]
    else:
        rows = [" ".join(map(repr, row.tolist())).encode() for row in matrix]
    header = b"" if layout == "glove" else b"%d %d\n" % matrix.shape
    return words, matrix, header + b"".join(w + b" " + row + end for w, row in zip(words, rows, strict=True)), layout


@settings(max_examples=150)
@given(vector_files(), packing)
def test_vectors(file, pack):
    words, matrix, content, _ = file
    first = {word.decode(errors="replace"): matrix[words.index(word)] for word in words}
    new = Vectors(["zorb"], np.ones((1, matrix.shape[1]), np.float32))
    with saved("vectors", pack(content)) as path:
        append_vectors(path, path.with_name("more"), new)
        found = read_vectors(path)
        more = read_vectors(path.with_name("more"))
    assert found.words == list(first)
    assert np.array_equal(found.matrix, list(first.values()))
    assert more.words == [*first, "zorb"]
    assert np.array_equal(more.matrix, np.vstack([found.matrix, new.matrix]))


@settings(max_examples=150)
@given(vector_files(), st.data())
def test_a_cut_off_vector_file_is_refused(file, data):
    """Text that is cut within its very last number cannot be told from text that lacks a last line end."""
    _, _, content, layout = file
    content = gzip.compress(content) if layout == "glove" else content
    cut = data.draw(st.integers(3, (content.rstrip().rindex(b" ") if layout == "word2vec" else len(content) - 1) - 1))
    with saved("vectors", content[:cut]) as path, pytest.raises(InputError, match="vectors"):
        read_vectors(path)
