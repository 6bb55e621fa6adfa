"""Splits raw files into batches of sentences, stores them as Parquet, and tallies all that was left out."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import polars as pl
import sentencex

from fewword.errors import InputError, Tally
from fewword.formats.conll import BRACKETS
from fewword.formats.documents.reading import text_sources
from fewword.formats.paragraphs import Paragraph, read_paragraphs
from fewword.settings import Settings
from fewword.text.languages import ENGLISH, Language, chosen_language, warn_if_another
from fewword.text.tokeniser import Tokeniser

log = logging.getLogger(__name__)

BATCH_SENTENCES = 100_000
BATCH_CHARACTERS = 8_000_000
OPENING_CHARACTERS = 500_000  # The language is detected in a sample of this much text.
SPLITTER_CHARACTERS = 5_000  # the splitter slows down on longer input, and an unclosed quote would swallow it all
LANGUAGE_KEY = "fewword.language"  # in a Parquet file's metadata
SCHEMA = pl.Schema({"document": pl.Int64, "text": pl.String})
# Where to cut a long paragraph: after its last likely sentence, else its last full stop, else its last space.
_LAST_STOP = re.compile(r"(?s).*[a-z]{3} ?[.!?] |.*[.!?。！？।؟] ?|.*\s")
_OPENING_STOP = re.compile(r"\.(?<![^\s(]\.)(?=[A-Za-z])")  # The splitter would end a sentence inside `.NET`.
HIDDEN_STOP = "\ue000"  # a character for private use


class IngestSettings(Settings):
    language: Language | None = None  # None detects it.
    text_column: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    @classmethod
    def of(cls, text_column: str | None, encoding: str | None, sheet: str | None, language: str | None = None) -> Self:
        return cls.parse({"text_column": text_column, "encoding": encoding, "sheet": sheet, "language": language}, "")

    def for_tokeniser(self, tokeniser: Tokeniser) -> Self:
        """Unless another is named, text for a trained model is taken to be in the model's language."""
        if tokeniser.lacks_language:
            return self
        warn_if_another(self.language, tokeniser.rules.language)
        return self.model_copy(update={"language": self.language or tokeniser.rules.language})


def split_sentences(paragraph: Paragraph, language: str) -> list[str]:
    if paragraph.is_sentence:
        return [paragraph.text]
    if _OPENING_STOP.search(paragraph.text) and HIDDEN_STOP not in paragraph.text:
        hidden = Paragraph(_OPENING_STOP.sub(HIDDEN_STOP, paragraph.text))
        return [sentence.replace(HIDDEN_STOP, ".") for sentence in split_sentences(hidden, language)]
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


class Batches(NamedTuple):
    """Tables of (document, text) in reading order, to be read once."""

    language: str
    tables: Iterator[pl.DataFrame]


def _paragraphs(paths: Sequence[Path], settings: IngestSettings, tally: Tally) -> Iterator[Paragraph]:
    for source in text_sources(paths, settings.encoding, settings.sheet, tally):
        documents = 0
        for paragraph in read_paragraphs(source, tally, settings.text_column):
            documents += paragraph.opens_document
            yield paragraph
        if documents:
            tally.kept["files"] += 1
        elif not source.is_left_out:
            tally.dropped["files with no text"] += 1


def _tables(paragraphs: Iterable[Paragraph], language: str, tally: Tally) -> Iterator[pl.DataFrame]:
    documents: list[int] = []
    texts: list[str] = []
    document = -1
    characters = 0
    for paragraph in paragraphs:
        if paragraph.opens_document:
            document += 1
        sentences = split_sentences(paragraph, language)
        texts += sentences
        documents += [document] * len(sentences)
        characters += len(paragraph.text)
        if len(texts) >= BATCH_SENTENCES or characters >= BATCH_CHARACTERS:
            yield _cleaned(documents, texts, tally)
            documents = []
            texts = []
            characters = 0
    yield _cleaned(documents, texts, tally)
    tally.kept["documents"] += document + 1


def sentence_batches(paths: Sequence[Path], settings: IngestSettings, tally: Tally) -> Batches:
    """The opening of the text is read at once, for its language. The rest is read as the tables are asked for."""
    paragraphs = _paragraphs(paths, settings, tally)
    opening = []
    characters = 0
    while characters < OPENING_CHARACTERS and (paragraph := next(paragraphs, None)):
        opening.append(paragraph)
        characters += len(paragraph.text)
    language = chosen_language(settings.language, [paragraph.text for paragraph in opening])
    return Batches(language, _tables(chain(opening, paragraphs), language, tally))


def log_or_refuse(paths: Sequence[Path], tally: Tally) -> None:
    """Say what was read, or refuse input that holds no text at all."""
    if not tally.kept["sentences"]:
        raise InputError(f"{', '.join(map(str, paths))}: empty; there is no text to read.")
    log.info("Read the text: %s.", tally)


def read_sentences(paths: Sequence[Path], settings: IngestSettings, tally: Tally) -> Batches:
    """The batches of `sentence_batches`. After the last one, the tally is logged or empty input is refused."""
    language, tables = sentence_batches(paths, settings, tally)

    def checked() -> Iterator[pl.DataFrame]:
        yield from tables
        log_or_refuse(paths, tally)

    return Batches(language, checked())


def write_sentences(batches: Batches, path: Path) -> None:
    import pyarrow.parquet as pq

    schema = SCHEMA.to_frame().to_arrow().schema.with_metadata({LANGUAGE_KEY: batches.language})
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        for table in batches.tables:
            writer.write_table(table.to_arrow())


def stored_sentences(path: Path) -> Batches:
    import pyarrow.parquet as pq

    def tables() -> Iterator[pl.DataFrame]:
        with pq.ParquetFile(path) as table:
            for group in range(table.num_row_groups):
                yield pl.DataFrame(table.read_row_group(group))

    return Batches(pl.read_parquet_metadata(path).get(LANGUAGE_KEY, ENGLISH), tables())


def ingest_shard(files: Sequence[Path], settings: IngestSettings, out: Path) -> Tally:
    tally = Tally()
    write_sentences(sentence_batches(files, settings, tally), out)
    return tally


def shards_of(files: Sequence[Path], most: int) -> list[list[Path]]:
    """Runs of files in their order, of about equal size."""
    sizes = np.array([file.stat().st_size + 1 for file in files])
    midpoints = np.cumsum(sizes) - sizes / 2
    shard = midpoints * most // sizes.sum()
    return [[files[at] for at in np.flatnonzero(shard == number).tolist()] for number in np.unique(shard)]
