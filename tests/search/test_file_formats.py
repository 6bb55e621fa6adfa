"""Documents as people have them: PDF, Word, PowerPoint, HTML, Markdown and e-mail."""

import json
import zipfile
import zlib
from datetime import datetime, timedelta
from decimal import Decimal
from email.message import EmailMessage
from pathlib import Path
from zoneinfo import ZoneInfo

import polars as pl
import pptx
import pypdfium2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

import fewword
from fewword.errors import Tally
from fewword.formats.documents.markup import html_document
from fewword.glossary.corpus import GlossaryText
from fewword.text.documents import read_documents
from fewword.text.sentence_splitting import IngestSettings
from tests.search.documents import SUBJECTS, write_all


@pytest.fixture(scope="module")
def reports(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    write_all(folder, browser)
    return folder


def read(*paths):
    return read_documents(paths, IngestSettings(), Tally())


@pytest.mark.parametrize("kind", ["pdf", "docx", "html"])
def test_each_format_gives_the_words_of_the_plain_text(reports, kind):
    """The PDFs have two columns, hyphens at line ends, running heads and a table."""
    words = [[text.split() for text in read(reports / each)["text"]] for each in (kind, "txt")]
    assert words[0] == words[1]


def test_the_pdfs_are_as_hard_as_they_are_meant_to_be(reports):
    pages = [page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(reports / "pdf/boiler.pdf")]
    assert len(pages) > 1
    assert all("Northfield" in text for text in pages)
    assert any(sign in "".join(pages) for sign in ("\ufffe", "‐\r\n", "-\r\n"))


def test_each_format_gives_the_same_first_hit(reports, tmp_path):
    queries = [fault if number % 4 else f"ZX{number + 40}7" for number, fault in enumerate(SUBJECTS.values())]
    for kind in ("txt", "docx", "html", "pdf"):  # Each replaces the last, whose vectors serve for equal passages.
        index = fewword.sentences.index(reports / kind, tmp_path / "index", glossary="none", allow_removed=True)
        assert [Path(index.search(query)[0]["file"]).stem for query in queries] == list(SUBJECTS)
    assert [index.search(query)[0]["page"] for query in ('"Report on the kiln"', "ZX577")] == [1, 2]


def test_a_hit_names_its_heading_or_slide(saved, make_index, search, tmp_path):
    notes = saved(
        "notes.md", "# Plant\n\nAll is **well**.\n\n## Pumps\n\n### Seals\n\nThe [gland](http://x.example) drips.\n"
    )
    deck = pptx.Presentation()
    for title, note in (("Welcome", "Say hello."), ("Budget", "Mention the zeppelin.")):
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text = title
        slide.notes_slide.notes_text_frame.text = note
    deck.save(tmp_path / "deck.pptx")
    assert make_index(notes, tmp_path / "deck.pptx").code == 0
    places = [[search(query)[0][key] for key in ("text", "page", "heading")] for query in ('"gland"', '"zeppelin"')]
    assert places == [["Pumps\nSeals\nThe gland drips.", None, "Seals"], ["Budget\nMention the zeppelin.", 2, "Budget"]]


def test_mail_is_decoded_and_keeps_its_sender(tmp_path):
    message = EmailMessage()
    message["Subject"], message["From"], message["Date"] = "Café", "desk@example.org", "Mon, 4 Mar 2024 10:00:00 +0100"
    message.set_content("<p>Trop <b>chère</b></p><script>x</script>", "html", "latin-1", "quoted-printable")
    message.add_attachment(b"x", "image", "png", filename="a.png")
    (tmp_path / "a.eml").write_bytes(bytes(message))
    (tmp_path / "b.mbox").write_bytes(2 * (b"From desk Mon Mar  4 10:00:00 2024\n" + bytes(message)))
    tally = Tally()
    table = read_documents([tmp_path], IngestSettings(), tally)
    assert [Path(name).name for name in table["id"]] == ["a.eml", "b.mbox:1", "b.mbox:2"]
    assert {(*row[:2], str(row[2])) for row in table["text", "from", "date"].rows()} == {
        ("Café\nTrop chère", "desk@example.org", "2024-03-04 10:00:00")
    }
    assert tally.dropped["attachments of e-mails"] == 3


def mail(body="The boiler is noisy."):
    message = EmailMessage()
    message["From"], message["To"] = "Help Desk <desk@example.org>", "a@example.org, Stores <b@example.org>"
    message["Date"] = "Tue, 5 Mar 2024 18:30:00 -0800"
    message.set_content(body)
    return message


def test_mail_gives_every_part_that_a_reader_sees(tmp_path):
    blank, with_photo = mail(" "), mail("Before the photo.")
    blank.add_alternative("<p>Only in HTML.</p>", subtype="html")
    with_photo.add_attachment(b"x", "image", "png", disposition="inline")
    with_photo.add_attachment("After it.", disposition="inline")
    odd_charset = bytes(mail()).replace(b"utf-8", b"unknown-8bit")
    messages = [bytes(blank), bytes(with_photo), odd_charset, bytes(mail("Yes.\n\n> > a late\n> > penalty\n>= 5"))]
    (tmp_path / "a.mbox").write_bytes(b"".join(b"From desk Mon Mar  4 10:00:00 2024\n" + each for each in messages))
    assert [text.removesuffix("\nHelp Desk") for text in read(tmp_path)["text"]] == [
        "Only in HTML.",
        "Before the photo.\nAfter it.",
        "The boiler is noisy.",
        "Yes.\na late penalty >= 5",
    ]


def test_mail_is_found_by_its_addresses_its_day_and_its_senders_name(make_index, search, tmp_path):
    (tmp_path / "a.eml").write_bytes(bytes(mail()))
    make_index(tmp_path / "a.eml")
    conditions = ("from=desk@example.org", "to=b@example.org", "date=2024-03-05")
    assert [len(search('"help desk"', "--where", condition)) for condition in conditions] == [1, 1, 1]


def write_pdf(browser, path, pages):
    page = browser.new_page()
    page.set_content("".join(f'<div style="break-after: page">{each}</div>' for each in pages))
    page.pdf(path=path)
    page.close()
    return path


def test_a_forms_lines_are_no_running_heads(browser, tmp_path):
    lines = ["Invoice {}", "Northfield Dairy", "Order PO-{}", *["Item {} of the list, and so on"] * 6]
    pages = ["".join(f"<p>{line.format(number)}</p>" for line in lines) for number in (4711, 4712, 4713)]
    (text,) = read(write_pdf(browser, tmp_path / "a.pdf", pages))["text"]
    assert [text.count(each) for each in ("Invoice 4712", "PO-4713", "Northfield Dairy")] == [1, 1, 3]


def test_a_journals_heads_go_and_other_languages_words_are_joined(browser, tmp_path):
    pages = [
        f"Journal of Botany {1041 + page}<p>{'so ' * page}war-<br>ten<br>{'x' * page}<br>{'y' * page}"
        for page in (1, 2, 3)
    ]
    (text,) = read(write_pdf(browser, tmp_path / "a.pdf", pages))["text"]
    assert (text.count("Journal"), text.count("warten")) == (0, 3)


def test_pages_keep_their_order_and_a_phrase_may_run_over_one(browser, small_encoder, tmp_path):
    pages = ["The terms hold. " * 200 + "It is excused by force", "majeure. That is cost-<br>effective."]
    path = write_pdf(browser, tmp_path / "a.pdf", pages)
    index = fewword.sentences.index(path, tmp_path / "index", model=small_encoder, glossary="none")
    assert index.engine.passages["page"].to_pylist() == [1, 1, 1, 2]
    (hit,) = index.search('"force majeure"')
    assert (hit["page"], "force majeure" in hit["text"]) == (1, True)
    assert [row["page"] for row in index.search('"cost-effective"')] == [2]
    assert index.search('"hold majeure"') == index.search('terms -"force majeure"') == []


@pytest.mark.parametrize(
    ("name", "content", "text"),
    [
        (
            "a.md",
            "Put <script> in List<Widget>, <b>last</b>.\n\nThen go.",
            "Put <script> in List<Widget>, last.\nThen go.",
        ),
        ("a.md", "One<BR>two <cite>book</cite><style>a{}</style>", "One two book"),
        ("a.html", "<h2>Fit <button>Copy</button></h2><table><td>東京</td>\n<td>大阪</td>", "Fit\n東京 大阪"),
        ("a.md", "图书馆今天\n关闭，\n明天开放", "图书馆今天关闭，明天开放"),
        (
            "a.html",
            "<h2><button>Why?</button></h2><p hidden>Because.</p><p hidden>No.</p><button>Go</button>",
            "Why?\nBecause.",
        ),
    ],
)
def test_markup_gives_what_a_reader_can_see(saved, name, content, text):
    assert read(saved(name, content))["text"].to_list() == [text]


def test_a_charts_words_are_read(tmp_path):
    deck, figures = pptx.Presentation(), CategoryChartData()
    figures.categories = ["North", "South"]
    figures.add_series("Turnover", (1, 2))
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    shapes.add_chart(XL_CHART_TYPE.PIE, 0, 0, 9, 9, figures).chart.chart_title.text_frame.text = "By region"
    deck.save(tmp_path / "deck.pptx")
    assert read(tmp_path / "deck.pptx")["text"].to_list() == ["By region\nTurnover, North, South"]


def test_a_files_name_and_any_kind_of_hyphen_are_found(saved, make_index, search):
    make_index(saved("fire_drill.md", "Meet at the non\u2011return valve."), saved("b.md", "The pump leaks."))
    assert [Path(search(query)[0]["id"]).name for query in ("drill", '"non-return"')] == ["fire_drill.md"] * 2


def test_what_else_lies_in_a_folder_stops_nothing(make_index, tmp_path):
    strays = {"cut.xlsx": "PK", "sums.csv": "year,sum\n2020,1\n", "a.json": '{"a": 1,\n"b": 2}', "b.json": "[1, 2]"}
    strays |= {"letter.rtf": "{\\rtf1 Dear Sir}", "page_files/app.js": "var pump = 1;"}
    (tmp_path / "files/page_files").mkdir(parents=True)
    for name, content in (strays | {"good.md": "The pump leaks at the seal."}).items():
        (tmp_path / "files" / name).write_text(content)
    ran = make_index(tmp_path / "files")
    assert [name for name in strays if f"Left out {tmp_path / 'files' / name}" not in ran.err] == []
    assert json.loads(ran.out)[0]["documents"] == 1
    sentences = GlossaryText.read([tmp_path / "files"], IngestSettings()).sentences
    assert sentences["text"].to_list() == ["The pump leaks at the seal."]
    make_index(tmp_path / "files/sums.csv").refused("sums.csv", "--text-column")


def test_a_tables_ids_replace_no_row_that_the_index_numbered(saved, make_index, search):
    make_index(saved("jan.csv", "text\nThe boiler is cold\nThe lift stops\n"))
    february = saved("feb.csv", "id,text\n1,The pump leaks\n")
    make_index(february, "--add").refused("feb.csv", "'1'", "--id-column none")
    make_index(february, "--add", "--id-column", "none")
    assert [search(query)[0]["id"] for query in ('"boiler"', '"pump"')] == ["1", "3"]


def test_a_frames_columns_come_back_as_they_were(small_encoder, tmp_path):
    cells = {"when": datetime(2024, 3, 5, 23, tzinfo=ZoneInfo("America/New_York")), "midnight": datetime(2024, 3, 5)}
    cells |= {"took": timedelta(hours=2), "price": Decimal("1.10")}
    frame = pl.DataFrame([cells | {"text": "The fan is noisy", "why": "dust"}])
    index = fewword.sentences.index(frame, tmp_path / "index", model=small_encoder, glossary="none")
    (row,) = index.search("noisey fan", where=["when=2024-03-05", "price>1"])
    assert {name: row[name] for name in cells} == cells
    assert (row["why"], row["why (column)"]) == (["noisey was read as noisy"], "dust")


def test_a_bad_file_is_named_and_counted_and_the_others_go_on(reports, make_index, cli, tmp_path):
    folder = tmp_path / "files"
    folder.mkdir()
    good = (reports / "pdf/kiln.pdf").read_bytes()
    lock = b"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O(%s)/U(%s)>>/Root" % (b"o" * 32, b"u" * 32)
    bomb = b"%PDF-1.4\n1 0 obj<<>>stream\n" + zlib.compress(zlib.compress(bytes(300_000_000), 1))
    files = {"good.pdf": good, "cut.pdf": good[:900], "locked.pdf": good.replace(b"/Root", lock), "bomb.pdf": bomb}
    files |= {"cut.docx": b"PK\x03\x04 no more", "old.doc": b"\xd0\xcf\x11\xe0", "logo.png": b"\x89PNG\0\0\0\0"}
    for name, content in files.items():
        (folder / name).write_bytes(content)
    scan = pypdfium2.PdfDocument.new()
    scan.new_page(100, 100)
    scan.save(folder / "scan.pdf")
    with zipfile.ZipFile(folder / "huge.docx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("word/document.xml", bytes(65_000_000))
    ran = make_index(folder)
    assert json.loads(ran.out)[0]["documents"] == 1
    faults = [
        "cut.pdf: broken",
        "cut.docx: broken",
        "locked.pdf: locked",
        "scan.pdf: only a scan",
        "logo.png: not text",
    ]
    faults += ["old.doc: in an old format", "huge.docx: too large", "bomb.pdf: unpacks to", "2 files that are broken"]
    assert [fault for fault in faults if fault not in ran.err] == []
    make_index(folder / "scan.pdf").refused("scan.pdf", "no text")


def test_other_commands_take_documents(reports, cli, small_encoder, tmp_path):
    ran = cli("sentences", "search", "kiln", "--in", reports / "docx/kiln.docx", "--model", small_encoder, "--json")
    assert "Spare ZX577" in [row["text"] for row in json.loads(ran.out)]


def test_adding_a_file_replaces_its_documents_however_it_is_named(saved, make_index, search, tmp_path, monkeypatch):
    first, second = saved("a.md", "The pump leaks."), saved("b.txt", "The lift stops.\nIt is slow.")
    make_index(first, second)
    first.unlink()
    monkeypatch.chdir(tmp_path)
    saved("b.txt", "The lift is mended.\nIt is fast.")
    make_index("b.txt", "--add")
    assert sorted(row["text"] for row in search("the")) == ["The lift is mended.\nIt is fast.", "The pump leaks."]


def test_a_namesake_in_another_folder_replaces_nothing(small_encoder, tmp_path, monkeypatch):
    def add(folder, text, name="notes.md"):
        (tmp_path / folder).mkdir(exist_ok=True)
        monkeypatch.chdir(tmp_path / folder)
        Path(name).write_text(text)
        index = fewword.sentences.index(name, tmp_path / "index", model=small_encoder, glossary="none", add=True)
        return {row["id"]: row["text"] for row in index.engine.first()}

    york = str(tmp_path / "york/notes.md")
    add("leeds", "The pump leaks.")
    assert add("york", "The lift stops.") == {"notes.md": "The pump leaks.", york: "The lift stops."}
    assert add("york", "It is mended.", "../leeds/notes.md") == {"notes.md": "It is mended.", york: "The lift stops."}
    (tmp_path / "leeds").rename(tmp_path / "hull")
    assert add("hull", "It has moved.") == {"notes.md": "It has moved.", york: "The lift stops."}


def test_an_empty_text_file_is_named(saved, make_index):
    ran = make_index(saved("a.txt", "The pump leaks."), saved("blank.txt", ""))
    assert "blank.txt: empty" in ran.err


@given(st.lists(st.sampled_from(["<p>", "</p>", "<h2>", "<td>", "<table>", "<b>", "<br>", "<li>", " word ", "&amp;"])))
def test_html_keeps_its_words_whatever_its_tags(pieces):
    text = " ".join(block.text for block in html_document("".join(pieces) + "<script>word</script>").blocks)
    assert (text.count("word"), text.count("&")) == (pieces.count(" word "), pieces.count("&amp;"))
