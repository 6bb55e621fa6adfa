"""From raw files to batches of sentences, with a tally of all that was left out."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import polars as pl
import sentencex
from pydantic import Field

from fewword.errors import InputError, Tally
from fewword.formats.conll import BRACKETS
from fewword.formats.documents import read_paragraphs
from fewword.formats.opening import sources
from fewword.formats.prose import Paragraph
from fewword.settings import Settings

log = logging.getLogger(__name__)

BATCH_SENTENCES = 100_000
BATCH_CHARACTERS = 8_000_000
SPLITTER_CHARACTERS = 5_000  # the splitter slows down on longer input, and an unclosed quote would swallow it all
SCHEMA = pl.Schema({"document": pl.Int64, "text": pl.String})
# Where to cut a long paragraph: after its last likely sentence, else its last full stop, else its last space.
_LAST_STOP = re.compile(r"(?s).*[a-z]{3} ?[.!?] |.*[.!?。] ?|.*\s")


class IngestSettings(Settings):
    language: str = Field(default="en", min_length=2)
    text_column: str | None = None
    encoding: str | None = None
    sheet: str | None = None


def split_sentences(paragraph: Paragraph, language: str) -> list[str]:
    if paragraph.is_sentence:
        return [paragraph.text]
    text = paragraph.text
    sentences = []
    start = 0
    while len(text) - start > SPLITTER_CHARACTERS:
        stop = _LAST_STOP.match(text, start, start + SPLITTER_CHARACTERS)
        end = stop.end() if stop else start + SPLITTER_CHARACTERS
        sentences += sentencex.segment(language, text[start:end])
        start = end
    return sentences + sentencex.segment(language, text[start:])


def _cleaned(documents: list[int], texts: list[str], tally: Tally) -> pl.DataFrame:
    batch = pl.DataFrame([documents, texts], schema=SCHEMA, orient="col")
    batch = batch.with_columns(pl.col("text").str.replace_many(BRACKETS).str.strip_chars())
    kept = batch.filter(pl.col("text").str.contains(r"[\p{L}\p{N}]"))
    tally.dropped["sentences with no words"] += len(batch) - len(kept)
    tally.kept["sentences"] += len(kept)
    return kept


def sentence_batches(paths: Sequence[Path], settings: IngestSettings, tally: Tally) -> Iterator[pl.DataFrame]:
    """Batches of (document, text) in reading order."""
    documents: list[int] = []
    texts: list[str] = []
    document = -1
    characters = 0
    for source in sources(paths, settings.encoding, settings.sheet):
        document_before = document
        for paragraph in read_paragraphs(source, tally, settings.text_column):
            if paragraph.opens_document:
                document += 1
            sentences = split_sentences(paragraph, settings.language)
            texts += sentences
            documents += [document] * len(sentences)
            characters += len(paragraph.text)
            if len(texts) >= BATCH_SENTENCES or characters >= BATCH_CHARACTERS:
                yield _cleaned(documents, texts, tally)
                documents = []
                texts = []
                characters = 0
        if document == document_before:
            tally.dropped["files with no text"] += 1
        else:
            tally.kept["files"] += 1
    yield _cleaned(documents, texts, tally)
    tally.kept["documents"] += document + 1


def log_or_refuse(paths: Sequence[Path], tally: Tally) -> None:
    """Say what was read, or refuse input that holds no text at all."""
    if not tally.kept["sentences"]:
        raise InputError(f"{', '.join(map(str, paths))}: empty; there is no text to read.")
    log.info("Read the text: %s.", tally)


def read_sentences(paths: Sequence[Path], settings: IngestSettings, tally: Tally) -> Iterator[pl.DataFrame]:
    """The batches of `sentence_batches`. After the last one, the tally is logged or empty input is refused."""
    yield from sentence_batches(paths, settings, tally)
    log_or_refuse(paths, tally)


def write_sentences(batches: Iterable[pl.DataFrame], path: Path) -> None:
    import pyarrow.parquet as pq

    with pq.ParquetWriter(path, SCHEMA.to_frame().to_arrow().schema, compression="zstd") as writer:
        for batch in batches:
            writer.write_table(batch.to_arrow())


def stored_sentences(path: Path) -> Iterator[pl.DataFrame]:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as table:
        for group in range(table.num_row_groups):
            yield pl.DataFrame(table.read_row_group(group))
