import bz2
import gzip
import io
import json
import lzma
import tarfile
import textwrap
import unicodedata
import zipfile

import polars as pl
import pytest

from fewword.errors import InputError, Tally
from fewword.formats import paragraphs
from fewword.text.sentence_splitting import IngestSettings, read_sentences
from fewword.text.tokeniser import Rules, Tokeniser

SENTENCES = ["The café didn’t open on Monday.", "Nobody knew why it was closed.", "We walked home in the rain."]
TEXT = " ".join(SENTENCES) + "\n"


def read(path, content=None, **settings):
    """Each document's sentences, and the tally."""
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    tally = Tally()
    frame = pl.concat(read_sentences([path], IngestSettings(**settings), tally).tables)
    return [group["text"].to_list() for group in frame.partition_by("document")], tally


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(tmp_path, encoding, end):
    documents, tally = read(tmp_path / "a.txt", end.join(SENTENCES).encode(encoding))
    assert documents == [SENTENCES]
    assert tally.repaired.total() == 0
    assert tally.kept["files read as cp1252"] == (1 if encoding == "cp1252" else 0)


@pytest.mark.parametrize("codec", [gzip, bz2, lzma])
def test_compression_is_told_by_content(tmp_path, codec):
    assert read(tmp_path / "a", codec.compress(TEXT.encode()))[0] == [SENTENCES]


def test_archives_give_a_document_a_file(tmp_path):
    with tarfile.open(tmp_path / "a.tar.xz", "w:xz") as tar, zipfile.ZipFile(tmp_path / "a.zip", "w") as zipped:
        for name in ("books/one.txt", "books/.hidden", "../two.txt"):
            member = tarfile.TarInfo(name)
            member.size = len(TEXT.encode())
            tar.addfile(member, io.BytesIO(TEXT.encode()))
            zipped.writestr(name, TEXT)
    assert read(tmp_path / "a.tar.xz")[0] == [SENTENCES, SENTENCES]
    assert read(tmp_path / "a.zip")[0] == [SENTENCES, SENTENCES]
    assert not (tmp_path.parent / "two.txt").exists()


WIKITEXT = [
    " \n",
    " = Lobster = \n",
    " \n",
    " It is a well @-@ known animal . Homer 's weighs 1 @,@ 200 @.@ 5 <unk> . \n",
    " \n",
    " = = Diet = = \n",
    " \n",
    " It eats fish . \n",
    " \n",
    " = Crab = \n",
    " \n",
    " It walks sideways . \n",
]


def test_wikitext_as_text_and_as_parquet(tmp_path):
    pl.DataFrame({"text": [line if line.strip() else "" for line in WIKITEXT]}).write_parquet(tmp_path / "w.parquet")
    documents, tally = read(tmp_path / "wiki.raw", "".join(WIKITEXT))
    assert [[" ".join(text.split()) for text in document] for document in documents] == [
        ["It is a well-known animal .", "Homer's weighs 1,200.5 .", "It eats fish ."],
        ["It walks sideways ."],
    ]
    assert +tally.dropped == {"headings": 3, "<unk> marks": 1}
    assert read(tmp_path / "w.parquet")[0] == documents


def test_wikiextractor(tmp_path):
    page = '<doc id="1" url="u" title="{0}">\n{0}\n\n{0} (; ) is a town &amp; port.\n\n</doc>\n'
    documents, _ = read(tmp_path / "wiki_00", page.format("Ayr") + page.format("Rye"))
    assert documents == [["Ayr is a town & port."], ["Rye is a town & port."]]


@pytest.mark.parametrize(
    "start", ["*** START OF THIS PROJECT GUTENBERG EBOOK X ***", "*END*THE SMALL PRINT! FOR PUBLIC DOMAIN ETEXTS*END*"]
)
def test_a_book_loses_its_notices_and_its_wrapping(tmp_path, start):
    book = (
        f"The Project Gutenberg eBook\n\n{start}\n\n{textwrap.fill(TEXT, 25)}\n\nEnd of Project Gutenberg's X\nLegal.\n"
    )
    documents, tally = read(tmp_path / "book.txt", book.replace("\n", "\r\n"))
    assert documents == [SENTENCES]
    assert tally.dropped["lines of Project Gutenberg notices"] >= 4


def test_hard_wrapped_text(tmp_path):
    assert read(tmp_path / "a.txt", textwrap.fill(TEXT * 9, 72))[0] == [SENTENCES * 9]


def test_a_tokenised_sentence_a_line(tmp_path):
    lines = ["he gave it 2 . 5 stars .", "she did n't ."]
    assert read(tmp_path / "books.txt", "\n".join(lines))[0] == [lines]


def test_a_whole_corpus_on_one_line(tmp_path, monkeypatch):
    monkeypatch.setattr(paragraphs, "PIECE", 7_000)
    assert read(tmp_path / "a.txt", " ".join(SENTENCES * 300))[0] == [SENTENCES * 300]


def test_json_lines_and_tables_give_a_document_a_row(tmp_path):
    table = pl.DataFrame({"id": [1, 2, 3, 4], "What they said": [*SENTENCES, None], "label": ["a", "b", "a", "b"]})
    table.write_ndjson(tmp_path / "t.jsonl")
    table.write_csv(tmp_path / "t.csv", separator=";")
    table.write_csv(tmp_path / "t.tsv", separator="\t")
    table.write_parquet(tmp_path / "t.parquet")
    table.write_excel(tmp_path / "t.xlsx")
    (tmp_path / "titled.csv").write_text("Survey of May\n\n" + table.write_csv())
    for path in tmp_path.iterdir():
        documents, tally = read(path)
        assert documents == [[sentence] for sentence in SENTENCES], path
        assert tally.dropped["rows with no text"] == 1


def test_two_text_columns_need_a_choice(tmp_path):
    pl.DataFrame({"Question": SENTENCES, "Answer ": SENTENCES[::-1]}).write_csv(tmp_path / "t.csv")
    with pytest.raises(InputError, match="Name one of Question, Answer"):
        read(tmp_path / "t.csv")
    assert read(tmp_path / "t.csv", text_column="answer")[0][0] == SENTENCES[-1:]


def test_conll(tmp_path):
    content = "-DOCSTART- 1\n\nIt\tO\nmay\tB\n-LRB-\tO\nrain\tO\n \n\nIt\tO\nwill\tO\n"
    assert read(tmp_path / "train.tsv", content)[0] == [["It may ( rain"], ["It will"]]


def test_half_an_emoji_in_json_is_survived(tmp_path):
    assert read(tmp_path / "a.jsonl", json.dumps({"text": "Cut off \ud83d"}))[0] == [["Cut off ?"]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b"", "a.txt: empty"),
        ("a.txt", b" \n...\n", "a.txt: empty"),
        ("a.txt", bytes(range(256)), "a.txt: this is a binary file"),
        ("a.gz", gzip.compress(TEXT.encode() * 99)[:-20], "a.gz: cannot be read: damaged or cut off"),
        ("a.jsonl", b'{"text": "Fine."}\n{"text": ', "a.jsonl, line 2: not valid JSON"),
        ("a.csv", b'id,text\n1,fine\n2,"never closed\n3,more\n', "a.csv, line 3: a quote is not closed"),
        ("a.csv", b"id,text\n1,fine\n2,ok\n3,one, two\n", "a.csv, line 4: 3 cells"),
        ("a.parquet", b"PAR1 and no more", "a.parquet: not a readable Parquet file"),
        ("absent.txt", None, "absent.txt: no such file"),
    ],
)
def test_bad_input_names_the_file_and_the_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path / name, content)


@pytest.mark.parametrize("rules", [1, 2])
def test_tokens(rules):
    text = unicodedata.normalize("NFD", "Zoë’s IL-2 rose 3.5% — didn’t it, #науки? x___y a.b@c.org www.d.org")
    assert Tokeniser(Rules(rules=rules)).lists([text]) == [
        ["Zoë", "'s", "IL-2", "rose", "3.5", "didn't", "it", "#науки", "x", "___", "y", "a.b@c.org", "www.d.org"]
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("index.csv", ',text\n0,"Yes, it is so."\n1,"No, it is not."\n'),
        ("column.tsv", "Said\nYes, it is so.\nNo, it is not.\n"),
        ("column.csv", "text\nYes, it is so.\nNo, it is not.\n"),
        ("notes.csv", 'speech,comment\n"Yes, it is so.",ok\n"No, it is not.",checked\n'),
        ("title.csv", 'Exported on,May,\nid,text,by\n1,"Yes, it is so.",a\n2,"No, it is not.",b\n'),
        ("unnamed.csv", 'id,text,\n1,"Yes, it is so.",a\n2,"No, it is not.",b\n'),
    ],
)
def test_odd_tables(tmp_path, name, content):
    assert read(tmp_path / name, content)[0] == [["Yes, it is so."], ["No, it is not."]]


def test_conll_with_an_index_column(tmp_path):
    assert read(tmp_path / "a.conll", "1\tIt\tit\tPRON\t_\n2\trains\train\tVERB\t_\n")[0] == [["It rains"]]


def test_links_to_folders_are_followed_but_not_in_circles(tmp_path):
    for name in ("corpus", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "elsewhere" / "a.txt").write_text(TEXT)
    (tmp_path / "corpus" / "link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere" / "back").symlink_to(tmp_path / "corpus")
    assert read(tmp_path / "corpus")[0] == [SENTENCES]


def test_trees_and_their_brackets(tmp_path):
    trees = "(3 (2 It) (3 (2 -LRB-) (2 is)))\n(S (NP (PRP We)) (VP (VBD left)))\n"
    assert read(tmp_path / "a.txt", trees)[0] == [["It ( is"], ["We left"]]


def test_columns_in_a_file_of_any_name(tmp_path, caplog):
    rows = "".join(f"{number}\t{sentence}\n" for number, sentence in enumerate(SENTENCES))
    documents = [[sentence] for sentence in SENTENCES]
    assert read(tmp_path / "a.txt", f"id\tText\n{rows}")[0] == documents
    assert read(tmp_path / "b.txt", f"id\tSaid\n{rows}", text_column="said")[0] == documents
    assert len(read(tmp_path / "b.txt")[0]) == 1
    assert "has 2 columns" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.txt", "„Es ist süß und weiß“".encode("cp1252"), ["„Es ist süß und weiß“"]),
        (
            "a.csv",
            "Survey of May\n\ntext\nIt is slow; sadly\nIt is; I think\n",
            ["It is slow; sadly", "It is; I think"],
        ),
        ("a.csv", "text;score\n" + "The cat sat;0,5\n" * 300, ["The cat sat"] * 300),
        ("a.csv", "id,text\n" + "001\t,The cat sat\n" * 300, ["The cat sat"] * 300),
        ("a.csv", "Feedback\nIt is slow, sadly\nIt is fast, I think\n", ["It is slow, sadly", "It is fast, I think"]),
        ("a.tsv", "id\ttext\tlabel\n\n" + "1\tgood\tyes\n" * 9, ["good"] * 9),
        ("a.tsv", 'text\n"Line one\nLine two"\nPlain\n', ["Line one", "Line two", "Plain"]),
        ("a.json", json.dumps({"text": "It is so.", "by": [{"name": "A B C"}]}, indent=1), ["It is so."]),
    ],
    ids=range(8),
)
def test_files_that_could_be_misread(tmp_path, name, content, texts):
    assert [text for document in read(tmp_path / name, content)[0] for text in document] == texts
