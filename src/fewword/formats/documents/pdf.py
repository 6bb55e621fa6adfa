"""PDF: its lines in the order in which they were typeset, without running heads, and joined into paragraphs."""

import logging
import re
import zlib
from collections import Counter
from contextlib import closing, suppress
from itertools import pairwise, takewhile
from statistics import median

from fewword.errors import Tally
from fewword.formats.documents.blocks import Block, Document, Unreadable
from fewword.formats.input_files import Source
from fewword.formats.limits import MOST_LAYERS, MOST_PAGES, Expansion
from fewword.formats.scripts import UNSPACED

log = logging.getLogger(__name__)

EDGE_LINES = 3  # A running head or foot is among a page's first or last lines.
# In a short line such as `Invoice 4712`, a number that is far from its page's is a serial number.
SERIAL_WORDS, FRONT_PAGES = 3, 40
PAGE_NUMBER = re.compile(r"(?i)\W*(page )?\d+(\W+(of )?\d+)?\W*")
FULL_LINE = 0.75  # A line that is shorter than this share of the usual length ends its paragraph.
COMMON_ZIPF, UNHEARD_ZIPF = 4.0, 1.6  # 4 is ten times in a million words.
ENGLISH_SHARE = 0.02  # In English, `the` and `and` are more than this share of the words.
STEP = 1 << 16  # bytes
LINE_END_HYPHEN = "\ufffe"  # PDFium writes this in place of such a hyphen and its line break.
LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "\x02": LINE_END_HYPHEN})
BROKEN_WORD = re.compile(rf"\b(\w+)(?:{LINE_END_HYPHEN}|[-‐\xad] ?\n)\s*(\w+)")
UNSPACED_BREAK = re.compile(f"(?<=[{UNSPACED}]) (?=[{UNSPACED}])")
PACKED_STREAM = re.compile(rb"stream\r?\n(?=[\x08\x18(8HXhx])")  # A stream in zlib's format starts with one of these.


def _count_unpacked(packed: memoryview, expansion: Expansion, layers: int = MOST_LAYERS) -> None:
    """PDFium would unpack a stream whatever its size."""
    unpacker = zlib.decompressobj()
    inner = bytearray()
    with suppress(zlib.error):
        for start in range(0, len(packed), STEP):
            unpacked = unpacker.decompress(packed[start : start + STEP])
            expansion.add(len(unpacked))
            if layers > 1 and (inner or (start == 0 and unpacked.startswith(b"x"))):
                inner += unpacked
            if unpacker.eof:
                break
    if inner:
        _count_unpacked(memoryview(inner), expansion, layers - 1)


def _pages_and_title(source: Source) -> tuple[list[str], str]:
    import pypdfium2 as pdfium

    for stream in PACKED_STREAM.finditer(source.content):
        _count_unpacked(memoryview(source.content)[stream.end() :], source.expansion)
    try:
        pdf = pdfium.PdfDocument(source.content)
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise Unreadable(source.name, "locked", "save a copy without its password") from None
        raise
    with closing(pdf):
        if len(pdf) > MOST_PAGES:
            raise Unreadable(source.name, "too large", f"{len(pdf):,} pages, where the limit is {MOST_PAGES:,}")
        pages = []
        for page in pdf:
            with closing(page):
                pages.append(page.get_textpage().get_text_range().translate(LIGATURES))
        return pages, " ".join(pdf.get_metadata_value("Title").split())


def _forms(line: str, page: int) -> set[str]:
    """The line itself, and the line with any number that may count the pages given as its distance from `page`."""
    numbers = re.finditer(r"(?<!\d)\d{1,5}(?!\d)", line)
    may_be_serial = len(line.split()) <= SERIAL_WORDS and not PAGE_NUMBER.fullmatch(line)
    counting = [n for n in numbers if not may_be_serial or abs(int(n[0]) - page) <= FRONT_PAGES]
    return {line, *(f"{line[: n.start()]}\0{int(n[0]) - page}\0{line[n.end() :]}" for n in counting)}


def _edges(lines: list[str]) -> tuple[range, range]:
    """The places of a page's first lines and of its last, each from the outside in."""
    depth = min(EDGE_LINES, len(lines) // 3)
    return range(depth), range(len(lines) - 1, len(lines) - 1 - depth, -1)


def _without_running_heads(pages: list[list[str]], tally: Tally) -> list[list[str]]:
    """Such a line is at the edge of many pages, and differs at most in the page's number.

    One that has other text between it and the edge stays, as the lines of a form do.
    """
    seen: Counter[str] = Counter()
    for page, lines in enumerate(pages):
        seen.update({form for edge in _edges(lines) for at in edge for form in _forms(lines[at], page)})
    running = {form for form, count in seen.items() if count >= max(2, 0.4 * len(pages))}  # Left pages may differ.
    kept = []
    for page, lines in enumerate(pages):
        dropped: set[int] = set()
        for edge in _edges(lines):
            repeated = [at for at in edge if _forms(lines[at], page) & running]
            dropped.update(takewhile(repeated.__contains__, edge))
            dropped.update(at for at in repeated if PAGE_NUMBER.fullmatch(lines[at]))
        kept.append([line for at, line in enumerate(lines) if at not in dropped])
        tally.dropped["running heads"] += len(dropped)
    return kept


def _finish_broken_words(pages: list[list[str]]) -> None:
    """A word that a page's end breaks belongs to that page."""
    for lines, following in pairwise(pages):
        if lines and following and re.search(rf"\w[-‐{LINE_END_HYPHEN}]$", lines[-1]) and following[0][:1].islower():
            ending, _, following[0] = following[0].partition(" ")
            lines[-1] += "\n" + ending


def _is_english_compound(first: str, second: str) -> bool:
    """Two common words that are never written as one, such as `cost` and `effective`."""
    from wordfreq import zipf_frequency

    are_common = all(len(part) > 2 and zipf_frequency(part, "en") > COMMON_ZIPF for part in (first, second))
    return are_common and zipf_frequency(first + second, "en") < UNHEARD_ZIPF


def _paragraphs(lines: list[str], spellings: set[str], is_english: bool) -> list[str]:
    """A hyphen at a line's end goes, unless the word seems to have one. `spellings` are those of the document."""

    def whole(broken: re.Match[str]) -> str:
        compound = f"{broken[1]}-{broken[2]}"
        is_compound = compound.lower() in spellings or broken[1][-1].isdigit() or broken[2][0].isdigit()
        is_compound |= broken[2][0].isupper() != broken[1][-1].isupper()
        if is_english and not is_compound and (broken[1] + broken[2]).lower() not in spellings:
            is_compound = _is_english_compound(broken[1], broken[2])
        return compound if is_compound else broken[1] + broken[2]

    lines = BROKEN_WORD.sub(whole, "\n".join(lines)).replace(LINE_END_HYPHEN, "-").splitlines()
    full = FULL_LINE * median(map(len, lines or [""]))
    ended = [
        line + ("\n" if len(line) < full and not after[:1].islower() else " ") for line, after in pairwise([*lines, ""])
    ]
    return [UNSPACED_BREAK.sub("", " ".join(each.split())) for each in "".join(ended).splitlines() if each.strip()]


def read_pdf(source: Source, tally: Tally) -> list[Document]:
    texts, title = _pages_and_title(source)
    blank = [number for number, text in enumerate(texts, 1) if not text.strip()]
    if len(blank) == len(texts):
        raise Unreadable(source.name, "only a scan", "it has no text. Run it through OCR first")
    if blank:
        log.warning(
            "%s: no text on %s of its pages, from page %s. They may be scans.", source.name, len(blank), blank[0]
        )
        tally.dropped["pages with no text"] += len(blank)
    pages = _without_running_heads(
        [[line.strip() for line in text.splitlines() if line.strip()] for text in texts], tally
    )
    _finish_broken_words(pages)
    lower = " ".join(texts).lower()
    words = Counter(re.findall(r"\w+", lower))
    spellings = {*re.findall(r"\b(?=(\w+-\w+))", lower), *words}
    is_english = words["the"] + words["and"] > ENGLISH_SHARE * words.total()
    blocks = [
        Block(text, number)
        for number, lines in enumerate(pages, 1)
        for text in _paragraphs(lines, spellings, is_english)
    ]
    # Programs fill in titles such as "Microsoft Word - draft3". A real one is on the first page too.
    is_real = title.lower() in " ".join(texts[0].lower().split())
    return [Document(blocks, title if is_real else "")]
