"""Tells a document's format and reads it. One that cannot be read is named and counted, and stops no other."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from fewword.errors import InputError, Tally
from fewword.formats.documents.blocks import Document, Unreadable
from fewword.formats.documents.mail import read_mailbox, read_message
from fewword.formats.documents.markup import read_html, read_markdown
from fewword.formats.documents.office import read_slides, read_word, refuse_format
from fewword.formats.documents.pdf import read_pdf
from fewword.formats.input_files import EXCEL, OTHER_OFFICE, SLIDES, WORD, Source, sources
from fewword.formats.limits import LARGEST_DOCUMENT, LONGEST_MARKUP

log = logging.getLogger(__name__)

Reader = Callable[[Source, Tally], list[Document]]
READERS: dict[str, Reader] = {
    ".pdf": read_pdf,
    **dict.fromkeys([*WORD, ".doc", ".msg"], read_word),  # The last two are refused, with advice.
    **dict.fromkeys([*SLIDES, ".ppt"], read_slides),
    **dict.fromkeys([".html", ".htm", ".xhtml"], read_html),
    **dict.fromkeys([".md", ".markdown"], read_markdown),
    **dict.fromkeys(OTHER_OFFICE, refuse_format),
    ".eml": read_message,
    ".mbox": read_mailbox,
}
HTML_START = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html)\b", re.I)
PART_OF_PAGE = re.compile(r"_files/[^/]+\.(js|css|svg|download)$")  # A browser saves these beside a page.


def _reader_of(source: Source) -> Reader | None:
    if source.head.startswith(b"%PDF-"):
        return read_pdf
    return read_html if HTML_START.match(source.head) and source.suffix not in EXCEL else READERS.get(source.suffix)


def is_document(source: Source) -> bool:
    return _reader_of(source) is not None


def _read(source: Source, tally: Tally) -> list[Document]:
    reader = _reader_of(source)
    assert reader is not None
    limit = LONGEST_MARKUP if reader in (read_html, read_markdown) else LARGEST_DOCUMENT
    if not source.is_within(limit):
        raise Unreadable(source.name, "too large", f"the limit is {limit // 10**6} MB. Split it")
    try:
        return [document for document in reader(source, tally) if document.blocks]
    except (InputError, ImportError):
        raise
    except Exception as error:  # Each library has errors of its own for a damaged file, and lets others through.
        raise Unreadable(source.name, "broken", " ".join(str(error).split()).rstrip(".")[:200]) from None


def _leave_out(source: Source, error: InputError, tally: Tally) -> None:
    if not source.is_left_out:
        log.warning("Left out %s", error)
        tally.left_out[str(error)] += 1
        tally.dropped[f"files that are {getattr(error, 'fault', 'unreadable')}"] += 1
    source.is_left_out = True


def leave_out_empty(source: Source, tally: Tally) -> None:
    _leave_out(source, Unreadable(source.name, "empty", "it has no text"), tally)


def leave_out_unless_named(source: Source, error: InputError, tally: Tally) -> None:
    """A table that only lies in a folder stops no other file, if it is broken or seems never to have held text."""
    if source.is_named or not (isinstance(error, Unreadable) or source.suffix == ".json"):
        raise error
    _leave_out(source, error, tally)


def documents_in(source: Source, tally: Tally) -> list[Document]:
    """An mbox has many, and a file that cannot be read has none."""
    try:
        documents = _read(source, tally)
    except InputError as error:
        _leave_out(source, error, tally)
        return []
    if not documents:
        leave_out_empty(source, tally)
    return documents


def text_lines(source: Source, tally: Tally) -> Iterable[str]:
    """The lines of a text file, or the paragraphs of a document."""
    if is_document(source):
        return (block.text for document in _read(source, tally) for block in document.blocks)
    return (line.removesuffix("\n") for line in source.text(tally))


def text_sources(paths: Sequence[Path], encoding: str | None, sheet: str | None, tally: Tally) -> Iterator[Source]:
    """Every file under `paths`, but for the pictures and other binary files that lie in folders and archives."""
    named = set(map(str, paths))
    for source in sources(paths, encoding, sheet):
        is_known = is_document(source) or source.suffix in EXCEL or source.head.startswith(b"PAR1")
        source.is_named = source.name in named
        if PART_OF_PAGE.search(source.name) and not source.is_named:
            _leave_out(source, Unreadable(source.name, "not text", "it is a saved page's script or style"), tally)
        elif is_known or source.is_named or not source.is_binary:
            yield source
        else:
            _leave_out(source, Unreadable(source.name, "not text", "it is a binary file, or needs --encoding"), tally)
