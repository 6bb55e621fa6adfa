"""Any supported file as a stream of paragraphs: tell its format, and hand it to that reader."""

import logging
from collections.abc import Iterator
from itertools import chain

from fewword.errors import Tally
from fewword.formats import prose
from fewword.formats.conll import is_conll, read_conll
from fewword.formats.delimited import tabbed_header
from fewword.formats.opening import Source
from fewword.formats.prose import Paragraph
from fewword.formats.tables import LINE, find_text_column, is_table, numbered_frames

log = logging.getLogger(__name__)


def _table_paragraphs(source: Source, tally: Tally, text_column: str | None) -> Iterator[Paragraph]:
    """Each row is a document, except in WikiText's Parquet files, whose rows are the lines of its text form."""
    frames = (frame.drop(LINE) for frame in numbered_frames(source, tally))
    first = next(frames, None)
    if first is None:
        return
    column = find_text_column(source.name, first, text_column)
    cells = (cell or "" for frame in chain([first], frames) for cell in frame[column])
    if first.width == 1 and prose.is_wikitext("\n".join(first[column].head(200).fill_null(""))):
        yield from prose.read_wikitext(cells, tally)
        return
    for cell in cells:
        if cell.strip():
            yield from prose.read_plain(cell.splitlines(), wrapped="\n" in cell and prose.is_wrapped(cell))
        else:
            tally.dropped["rows with no text"] += 1


def read_paragraphs(source: Source, tally: Tally, text_column: str | None = None) -> Iterator[Paragraph]:
    if is_conll(source):
        texts = (" ".join(sentence.tokens) for sentence in read_conll(source, tally))
        return (Paragraph(text, opens_document=True, is_sentence=True) for text in texts)
    if is_table(source, text_column):
        return _table_paragraphs(source, tally, text_column)
    preview = source.preview()
    stream = source.text(tally, long_lines=True)
    if prose.is_wikiextractor(preview):
        return prose.read_wikiextractor(prose.lines(stream), tally)
    if prose.is_wikitext(preview):
        return prose.read_wikitext(prose.lines(stream), tally)
    if prose.is_gutenberg(preview):
        return prose.read_gutenberg(stream.read(), tally)
    if prose.is_treebank(preview):
        return prose.read_treebank(prose.lines(stream))
    columns = tabbed_header(source)
    if columns:
        log.warning(
            "%s: has %d columns, which are read as one text. --text-column 'column 2' picks the second.",
            source.name,
            len(columns),
        )
    return prose.read_plain(prose.lines(stream), prose.is_wrapped(preview) and not columns)
