"""A user's files as documents: an id, a title, a text, and whatever other columns they have."""

import logging
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, groupby
from pathlib import Path

import polars as pl

from fewword.errors import InputError, Tally
from fewword.formats import paragraphs as prose
from fewword.formats.input_files import Source, list_files, sources
from fewword.formats.paragraphs import read_paragraphs
from fewword.formats.scripts import UNSPACED
from fewword.formats.tables import LINE, find_column, is_table, numbered_frames, text_column_first
from fewword.text.languages import SAMPLE_TEXTS, chosen_language
from fewword.text.sentence_splitting import SCHEMA, IngestSettings, split_sentences

log = logging.getLogger(__name__)

OWN_COLUMNS = ("id", "title", "text")
PROSE = rf"\p{{L}}\s+\p{{L}}|[{UNSPACED}]{{4}}"
PLACE = "\0place"  # a column that names a row's file and line, for messages

LONGEST_PASSAGE = 2_800  # A text of up to this many characters is one passage.


def _named(frame: pl.DataFrame, *names: str) -> str | None:
    return next((column for name in names for column in frame.columns if column.strip().casefold() == name), None)


def _from_table(source: Source, text_column: str | None, id_column: str | None, tally: Tally) -> pl.DataFrame:
    frames = list(numbered_frames(source, tally))
    if not frames or frames[-1].width == 1:
        return pl.DataFrame(schema={"text": pl.String, PLACE: pl.String})
    numbered = pl.concat(frames, how="diagonal")
    table = numbered.drop(LINE)
    ids = find_column(source.name, table.columns, id_column) if id_column else _named(table, "id", "_id")
    title = _named(table, "title")
    rest = table.drop(filter(None, {ids, title}))
    has_prose = rest.width and rest.select(pl.any_horizontal(pl.all().str.contains(PROSE).any())).item()
    text = text_column_first(source.name, rest if has_prose and not text_column else table, text_column)
    own = {"id": ids, "title": None if title == text else title, "text": text}
    others = [column for column in table.columns if column not in own.values()]
    return table.select(
        *(pl.col(column).fill_null("").alias(name) for name, column in own.items() if column),
        *(table[column].alias(f"{column} (column)" if column in OWN_COLUMNS else column) for column in others),
        (f"{source.name}, line " + numbered[LINE].cast(pl.String)).alias(PLACE),
    )


def _texts_in(source: Source, tally: Tally) -> Iterator[str]:
    paragraphs = list(read_paragraphs(source, tally))
    numbers = accumulate(int(paragraph.opens_document) for paragraph in paragraphs)
    for _, own in groupby(zip(numbers, paragraphs, strict=True), key=lambda pair: pair[0]):
        yield "\n".join(paragraph.text for _, paragraph in own)


def _from_prose(source: Source, is_alone: bool, tally: Tally) -> pl.DataFrame:
    """Of several files, each is a document. A file by itself has one on each line, or in each wrapped paragraph."""
    schema = {"text": pl.String}
    if is_alone and prose.is_wrapped(source.preview):
        table = pl.DataFrame([[paragraph.text for paragraph in read_paragraphs(source, tally)]], schema, orient="col")
    elif is_alone:
        table = pl.DataFrame([[line.removesuffix("\n") for line in source.text(tally)]], schema, orient="col")
    else:
        table = pl.DataFrame([list(_texts_in(source, tally))], schema, orient="col")
        number = pl.format(":{}", pl.int_range(1, len(table) + 1)) if len(table) > 1 else pl.lit("")
        table = table.with_columns(id=pl.lit(source.name) + number)
    return table.with_columns(pl.lit(source.name).alias(PLACE))


def _check_ids(table: pl.DataFrame) -> None:
    if len(blank := table.filter(pl.col("id") == "")):
        raise InputError(f"{blank[PLACE][0]}: has no id. Give it one, or name another --id-column.")
    if len(repeated := table.filter(pl.col("id").is_duplicated())):
        first, second = repeated.filter(pl.col("id") == repeated["id"][0])[PLACE].head(2)
        raise InputError(f"{second}: the id {repeated['id'][0]!r} is already that of {first}. Ids must differ.")


def read_documents(
    paths: Sequence[Path], settings: IngestSettings, tally: Tally, id_column: str | None = None, need_ids: bool = True
) -> pl.DataFrame:
    """All cells are text. A row with no id gets its number among all the rows, from 1."""
    files = list_files(paths)
    tables = []
    for source in sources(paths, settings.encoding, settings.sheet):
        if is_table(source, settings.text_column):
            tables.append(_from_table(source, settings.text_column, id_column, tally))
        elif id_column:
            raise InputError(f"{source.name}: not a table, so it has no column {id_column!r}.")
        else:
            is_alone = files == list(paths) and len(files) == 1 and source.name == str(files[0])
            tables.append(_from_prose(source, is_alone, tally))
    every_column = pl.DataFrame(schema=dict.fromkeys([*OWN_COLUMNS, PLACE], pl.String))
    table = pl.concat([every_column, *tables], how="diagonal").with_columns(
        pl.col("id").str.strip_chars().fill_null(pl.int_range(1, pl.len() + 1).cast(pl.String)),
        pl.col("title", "text").fill_null("").str.strip_chars(),
    )
    kept = table.filter((pl.col("title") != "") | (pl.col("text") != ""))
    if not len(kept):
        raise InputError(f"{', '.join(map(str, paths))}: empty; there is no text to read.")
    if need_ids:
        _check_ids(kept)
    tally.dropped["rows with no text"] += len(table) - len(kept)
    tally.kept["texts"] += len(kept)
    return kept.drop(PLACE)


def language_of(documents: pl.DataFrame, settings: IngestSettings) -> str:
    sample = documents.gather_every(1 + len(documents) // SAMPLE_TEXTS)
    return chosen_language(settings.language, (sample["title"] + " " + sample["text"]).to_list())


def titled_sentences(paths: Sequence[Path], settings: IngestSettings) -> tuple[pl.DataFrame, str]:
    """The `document` and `text` of each sentence of text or of tables, and their language. A title is a sentence."""
    tally = Tally()
    documents = []
    for source in sources(paths, settings.encoding, settings.sheet):
        if is_table(source, settings.text_column):
            table = _from_table(source, settings.text_column, None, tally)
            titles = table["title"] if "title" in table.columns else [""] * len(table)
            pairs = zip(titles, table["text"], strict=True)
            documents += [[title, " ".join(text.removeprefix(title).split())] for title, text in pairs]
        else:
            documents += [text.split("\n") for text in _texts_in(source, tally)]
    language = chosen_language(settings.language, [*chain(*documents)])
    rows = [
        (number, sentence.strip())
        for number, paragraphs in enumerate(documents)
        for paragraph in paragraphs
        for sentence in split_sentences(prose.Paragraph(paragraph, False, False), language)
    ]
    sentences = pl.DataFrame(rows, SCHEMA, orient="row").filter(pl.col("text").str.contains(r"[\p{L}\p{N}]"))
    if not len(sentences):
        raise InputError(f"{', '.join(map(str, paths))}: empty; there is no text to read.")
    tally.kept.update(sentences=len(sentences), documents=sentences["document"].n_unique())
    tally.dropped["documents with no words"] += len(documents) - tally.kept["documents"]
    log.info("Read the text: %s.", tally)
    return sentences, language
