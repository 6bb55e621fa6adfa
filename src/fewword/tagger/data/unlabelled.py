"""The texts to tag, a batch at a time, from a table, a CoNLL file or plain lines."""

import logging
from collections.abc import Iterator
from itertools import islice

import polars as pl

from fewword.errors import InputError, Tally
from fewword.formats.conll import is_conll, read_conll
from fewword.formats.documents.reading import is_document, text_lines
from fewword.formats.input_files import Source
from fewword.formats.tables import LINE, is_table, numbered_frames
from fewword.tagger.data.annotations import text_columns, tokenise_rows
from fewword.text.token_offsets import Tokenised
from fewword.text.tokeniser import Tokeniser

log = logging.getLogger(__name__)

TEXTS_A_BATCH = 2_000
CellsAndText = tuple[pl.DataFrame, Tokenised]  # the cells are the user's own columns, and LINE


def _table_rows(source: Source, text_column: str | None, tokeniser: Tokeniser, tally: Tally) -> Iterator[CellsAndText]:
    columns = None
    for frame in numbered_frames(source, tally, null=""):
        if frame.width == 1:
            raise InputError(f"{source.name}, line {frame[LINE][0]}: expected `text` or `tokens`.")
        if columns is None:
            columns = text_columns(source.name, frame.drop(LINE), text_column)
            log.info("%s: reading the column headed %r.", source.name, columns[0] or columns[1])
        if source.suffix in (".jsonl", ".ndjson"):
            absent = frame.filter(pl.all_horizontal(pl.col(filter(None, columns)).is_null()))
            if len(absent):
                raise InputError(f"{source.name}, line {absent[LINE][0]}: expected `{columns[0] or columns[1]}`.")
        for part in frame.iter_slices(TEXTS_A_BATCH):
            yield part, tokenise_rows(source.name, part, part[LINE].to_list(), *columns, tokeniser)


def read_rows(source: Source, text_column: str | None, tokeniser: Tokeniser, tally: Tally) -> Iterator[CellsAndText]:
    """A blank line or an empty cell is a text with no tokens. A table's wholly empty rows are dropped and counted."""
    found: Iterator[tuple[int, str, list[str] | None]]  # each text's line, its string and its tokens
    if is_conll(source):
        sentences = read_conll(source, tally, tagged=False)
        found = ((each.line, " ".join(each.tokens), each.tokens) for each in sentences)
    elif is_table(source) or (text_column and not is_document(source)):
        yield from _table_rows(source, text_column, tokeniser, tally)
        return
    else:
        found = ((line, text, None) for line, text in enumerate(text_lines(source, tally), 1))
    while batch := list(islice(found, TEXTS_A_BATCH)):
        lines, texts, tokens = zip(*batch, strict=True)
        yield pl.DataFrame({"text": texts, LINE: lines}), Tokenised.of(texts, tokens, tokeniser)
