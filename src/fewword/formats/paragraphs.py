"""Any file as a stream of paragraphs: plain text, WikiText, WikiExtractor, Project Gutenberg, treebanks and tables."""

import html
import logging
import re
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise, repeat
from typing import IO, NamedTuple

from fewword.errors import InputError, Tally
from fewword.formats.conll import is_conll, read_conll
from fewword.formats.csv_files import tabbed_header
from fewword.formats.documents.reading import documents_in, is_document, leave_out_unless_named
from fewword.formats.input_files import Source
from fewword.formats.scripts import joined_lines
from fewword.formats.tables import LINE, find_text_column, is_table, numbered_frames

log = logging.getLogger(__name__)

PIECE = 1 << 20  # a longer line is read in pieces of this many characters, so one line can hold a whole corpus

_HEADING = re.compile(r"\s*((?:= )+)\S.*?(?: =)+\s*$")
_JOINER = re.compile(r" @([-,.])@ ")
_CLITIC = re.compile(r" (?='(?:s|t|d|m|re|ve|ll)\b)")
_EMPTY_BRACKETS = re.compile(r" ?\([\s;,]*\)")
_BOOK_START = re.compile(r"^\W*(?:START OF (?:THE|THIS) PROJECT GUTENBERG|END\W+THE SMALL PRINT).*$", re.M | re.I)
_BOOK_END = re.compile(r"^\W*END OF (?:THE |THIS )?PROJECT GUTENBERG", re.M | re.I)
_TREE = re.compile(r"\(\S* ?\(\S+ .*\)\)")
_LEAF = re.compile(r"([^ ()]+)\)")
_BROKEN_COMPOUND = re.compile(r"\w-")
_SENTENCE_END = re.compile(r"""[.!?。]['"”’)\]]*$""")


class Paragraph(NamedTuple):
    text: str
    opens_document: bool = False
    is_sentence: bool = False  # If so, the sentence splitter leaves it whole.
    line: int = 0  # Where it starts in its file. In a document it is the page, or 0 if there are none.


Lines = Iterable[tuple[int, str]]  # each with its number


def lines(stream: IO[str]) -> Lines:
    """Lines without their ends. A very long one comes in pieces that end at a space."""
    carried = ""
    number = 1
    while piece := stream.readline(PIECE):
        line = carried + piece
        carried = ""
        if len(piece) == PIECE and not piece.endswith("\n"):
            cut = line.rfind(". ") + 1 or line.rfind(" ")
            if cut > 0:
                carried = line[cut:]
                line = line[:cut]
        yield number, line.rstrip("\n")
        number += piece.endswith("\n")
    if carried:
        yield number, carried


def is_wikitext(preview: str) -> bool:
    return bool(_HEADING.match(preview.lstrip().partition("\n")[0]) or _JOINER.search(preview))


def read_wikitext(rows: Lines, tally: Tally) -> Iterator[Paragraph]:
    """A top-level heading opens a document. Joiners are undone; `<unk>` stays out of the vocabulary."""
    opens = True
    after_blank = True
    for number, line in rows:
        heading = _HEADING.match(line)
        level = heading[1].count("=") if heading else 0
        if heading and (after_blank or level > 1):  # The legend of a table looks like a title, but follows no blank.
            tally.dropped["headings"] += 1
            opens = opens or level == 1
        elif line.strip():
            tally.dropped["<unk> marks"] += line.count("<unk>")
            yield Paragraph(_CLITIC.sub("", _JOINER.sub(r"\1", line)).replace("<unk>", " "), opens, line=number)
            opens = False
        after_blank = not line.strip() or bool(heading and after_blank)


def is_wikiextractor(preview: str) -> bool:
    return preview.lstrip().startswith("<doc ")


def read_wikiextractor(rows: Lines, tally: Tally) -> Iterator[Paragraph]:
    opens = True
    title = None
    for number, row in rows:
        line = row.strip()
        if line.startswith("<doc "):
            found = re.search(r'title="(.*)"', line)
            opens = True
            title = html.unescape(found[1]) if found else None
        elif opens and html.unescape(line) == title:
            tally.dropped["headings"] += 1
        elif line and line != "</doc>":
            yield Paragraph(_EMPTY_BRACKETS.sub("", html.unescape(line)), opens, line=number)
            opens = False


def is_gutenberg(preview: str) -> bool:
    return "project gutenberg" in preview[:2000].lower() and bool(_BOOK_START.search(preview))


def read_gutenberg(book: str, tally: Tally) -> Iterator[Paragraph]:
    """The text between the licence notices, of one book or of several joined in one file."""
    front, *books = _BOOK_START.split(book)
    tally.dropped["lines of Project Gutenberg notices"] += front.count("\n")
    first_line = 1 + front.count("\n")
    for text in books:
        end = _BOOK_END.search(text)
        body = text[: end.start()] if end else text
        tally.dropped["lines of Project Gutenberg notices"] += text.count("\n", len(body))
        yield from read_plain(enumerate(body.split("\n"), first_line), wrapped=True)
        first_line += text.count("\n")


def is_treebank(preview: str) -> bool:
    rows = preview.strip().split("\n")
    return all(_TREE.match(row) and row.count("(") == row.count(")") for row in rows[:-1] or rows)


def read_treebank(rows: Lines) -> Iterator[Paragraph]:
    """A bracketed tree on each line. Its leaves are a sentence."""
    for number, row in rows:
        if row.strip():
            yield Paragraph(" ".join(_LEAF.findall(row)), opens_document=True, is_sentence=True, line=number)


def is_wrapped(preview: str) -> bool:
    """Hard-wrapped text has many lines that run up to a common margin and stop in mid-sentence."""
    rows = [line.rstrip() for line in preview.split("\n") if line.strip()]
    if len(rows) < 3:
        return False
    margin = sorted(map(len, rows))[int(0.97 * (len(rows) - 1))]
    cut_lines = sum(len(row) >= 0.8 * margin and not _SENTENCE_END.search(row) for row in rows)
    # In a list of texts each line starts with a capital, where wrapped lines mostly go on in the middle of a sentence.
    goes_on = [not after.lstrip()[0].isupper() for row, after in pairwise(rows) if not _SENTENCE_END.search(row)]
    is_in_capitals = not any(map(str.islower, preview))
    if not is_in_capitals and sum(goes_on) < len(goes_on) / 4:
        return False
    stops = sum(len(re.findall(r"[.!?。](?!\d)", row)) for row in rows)  # A list without full stops is not prose.
    return 30 <= margin <= 132 and cut_lines >= 0.35 * len(rows) and stops >= len(rows) / 10


def _unwrapped(rows: Lines) -> Lines:
    paragraph: list[str] = []
    first_line = 0
    for number, line in rows:
        first_line = first_line if paragraph else number
        if line and paragraph and _BROKEN_COMPOUND.search(paragraph[-1][-2:]) and len(paragraph[-1]) < 1_000:
            paragraph[-1] += line
        elif line:
            paragraph.append(line)
        is_long_enough = len(paragraph) > 10_000 or (len(paragraph) > 200 and _SENTENCE_END.search(line))
        if paragraph and (not line or is_long_enough):
            yield first_line, joined_lines(paragraph)
            paragraph = []
    if paragraph:
        yield first_line, joined_lines(paragraph)


def read_plain(rows: Lines, wrapped: bool) -> Iterator[Paragraph]:
    """One document. A short tokenised line (it ends in ` .`) is taken as one sentence, as in BookCorpus."""
    stripped = ((line, row.strip()) for line, row in rows)
    paragraphs = _unwrapped(stripped) if wrapped else ((line, text) for line, text in stripped if text)
    for number, (line, text) in enumerate(paragraphs):
        yield Paragraph(text, number == 0, is_sentence=len(text) < 600 and text.endswith(" ."), line=line)


def _table_paragraphs(source: Source, tally: Tally, text_column: str | None) -> Iterator[Paragraph]:
    """Each row is a document, except in WikiText's Parquet files, whose rows are the lines of its text form."""
    try:
        frames = numbered_frames(source, tally)
        if (first := next(frames, None)) is None:
            return
        column = find_text_column(source.name, first.drop(LINE), text_column)
    except InputError as error:
        return leave_out_unless_named(source, error, tally)
    rows = (frame.select(LINE, frame[column].fill_null("")).iter_rows() for frame in chain([first], frames))
    cells = chain.from_iterable(rows)
    if first.drop(LINE).width == 1 and is_wikitext("\n".join(first[column].head(200).fill_null(""))):
        yield from read_wikitext(cells, tally)
        return
    for line, cell in cells:
        if cell.strip():
            yield from read_plain(zip(repeat(line), cell.splitlines()), wrapped="\n" in cell and is_wrapped(cell))
        else:
            tally.dropped["rows with no text"] += 1


def _document_paragraphs(source: Source, tally: Tally) -> Iterator[Paragraph]:
    for document in documents_in(source, tally):
        for number, block in enumerate(document.blocks, 1):
            yield Paragraph(block.text, opens_document=number == 1, line=block.page or 0)


def read_paragraphs(source: Source, tally: Tally, text_column: str | None = None) -> Iterator[Paragraph]:
    if is_document(source):
        return _document_paragraphs(source, tally)
    if is_conll(source):
        sentences = read_conll(source, tally)
        return (Paragraph(" ".join(each.tokens), True, is_sentence=True, line=each.line) for each in sentences)
    if is_table(source, text_column):
        return _table_paragraphs(source, tally, text_column)
    preview = source.preview
    stream = source.text(tally, long_lines=True)
    if is_wikiextractor(preview):
        return read_wikiextractor(lines(stream), tally)
    if is_wikitext(preview):
        return read_wikitext(lines(stream), tally)
    if is_gutenberg(preview):
        return read_gutenberg(stream.read(), tally)
    if is_treebank(preview):
        return read_treebank(lines(stream))
    columns = tabbed_header(source)
    if columns:
        log.warning(
            "%s: has %d columns, which are read as one text. --text-column 'column 2' picks the second.",
            source.name,
            len(columns),
        )
    return read_plain(lines(stream), is_wrapped(preview) and not columns)
