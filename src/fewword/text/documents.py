"""A user's files as documents: an id, a title, a text, and whatever other columns they have."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, chain, groupby
from pathlib import Path

import polars as pl

from fewword.errors import InputError, Tally
from fewword.formats import paragraphs as prose
from fewword.formats.cell_types import as_ids, stacked, typed
from fewword.formats.csv_files import names_the_text, tabbed_header
from fewword.formats.documents.reading import (
    documents_in,
    is_document,
    leave_out_empty,
    leave_out_unless_named,
    text_sources,
)
from fewword.formats.headers import is_header_of_documents
from fewword.formats.input_files import Source, list_files
from fewword.formats.paragraphs import read_paragraphs
from fewword.formats.scripts import UNSPACED
from fewword.formats.tables import (
    LINE,
    find_column,
    find_text_column,
    has_header,
    is_table,
    numbered_frames,
    prose_columns,
    without_empty_columns,
)
from fewword.text.languages import SAMPLE_TEXTS, chosen_language
from fewword.text.sentence_splitting import SCHEMA, IngestSettings, split_sentences

log = logging.getLogger(__name__)

OWN_COLUMNS = ("id", "title", "text")
PROSE = rf"\p{{L}}\s+\p{{L}}|[{UNSPACED}]{{4}}"
PLACE = "\0place"  # a column that names a row's file and line, for messages
NUMBERED = "\0numbered"  # a column that says whether a row's id is only its number
SECTIONS = "\0sections"  # a column with the parts of a document's text, each with its page and heading
SECTION = pl.Struct({"text": pl.String, "page": pl.Int32, "heading": pl.String})
FILE = "file"  # the column that names a document's file, unless that is a table
NO_IDS = "none"  # As the id column, this has the rows numbered.

LONGEST_PASSAGE = 2_800  # A text of up to this many characters is one passage.


def _named(frame: pl.DataFrame, *names: str) -> str | None:
    return next((column for name in names for column in frame.columns if column.strip().casefold() == name), None)


def _named_by(settings: IngestSettings) -> list[str]:
    return [settings.text_column] if settings.text_column else []


def could_be_ids(cells: pl.Series) -> bool:
    """Whether each cell is one word of its own."""
    return bool(
        cells.is_unique().all() and cells.str.contains(r"^\s*\S+\s*$").all() and not cells.str.contains(PROSE).any()
    )


def _id_column(name: str, table: pl.DataFrame, wanted: str | None) -> str | None:
    """One that is called so. In a table without a header: the first column, or one with digits, that could be ids."""
    if wanted:
        return None if wanted == NO_IDS else find_column(name, table.columns, wanted)
    if has_header(table) or table.width == 1:
        return _named(table, "id", "_id")
    first, *later = table
    candidates = [first, *(cells for cells in later if cells.str.contains(r"\p{L}.*\d").all())]
    return next((cells.name for cells in candidates if could_be_ids(cells)), None)


def _text_columns(name: str, table: pl.DataFrame, wanted: Sequence[str]) -> list[str]:
    """Those that are asked for, or else every column of prose, with a usual one such as `text` first."""
    if wanted:
        return list(dict.fromkeys(find_column(name, table.columns, column) for column in wanted))
    usual = _named(table, "text")
    found = sorted(prose_columns(table), key=lambda column: not names_the_text([column]))
    columns = list(dict.fromkeys([usual, *found] if usual else found))
    if len(columns) > 1:
        log.info("%s: reading the columns %s; --text-column names others.", name, ", ".join(map(repr, columns)))
    return columns or [find_text_column(name, table, None)]


def _from_table(source: Source, text_columns: Sequence[str], id_column: str | None, tally: Tally) -> pl.DataFrame:
    """Several columns of prose make one text, and all but the first stay columns too."""
    source.is_header = partial(is_header_of_documents, wanted=text_columns)
    source.kept_types = []
    frames = list(numbered_frames(source, tally))
    if not frames or frames[-1].width == 1:
        return pl.DataFrame(schema={"text": pl.String, PLACE: pl.String})
    numbered = pl.concat(frames, how="diagonal")
    table = without_empty_columns(numbered.drop(LINE))
    ids = _id_column(source.name, table, id_column)
    title = _named(table, "title")
    rest = table.drop(filter(None, {ids, title}))
    has_prose = rest.width and rest.select(pl.any_horizontal(pl.all().str.contains(PROSE).any())).item()
    if text_columns or has_prose or _named(rest, "text"):
        texts = _text_columns(source.name, table if text_columns else rest, text_columns)
    else:
        texts = [title or find_text_column(source.name, rest if rest.width else table, None)]
    if not text_columns and has_header(table) and len(texts[0].split()) > 1:
        log.info("%s: the first row, with %r, is read as the header.", source.name, texts[0])
    parts = [table[column].str.strip_chars().replace("", None) for column in texts]
    others = [column for column in table.columns if column not in (ids, title, texts[0])]
    return table.select(
        *([as_ids(table[ids]).alias("id")] if ids else []),
        *([table[title].alias("title")] if title and title not in texts else []),
        pl.concat_str(parts, separator="\n", ignore_nulls=True).alias("text"),
        *(_other_column(table[column], source) for column in others),
        (f"{source.name}, line " + numbered[LINE].cast(pl.String)).alias(PLACE),
    )


def _other_column(cells: pl.Series, source: Source) -> pl.Series:
    name = f"{cells.name} (column)" if cells.name in OWN_COLUMNS else cells.name
    if source.kept_types and cells.name in source.kept_types[0]:
        return pl.concat(batch[cells.name] for batch in source.kept_types).alias(name)
    return (cells if cells.name in source.string_columns else typed(cells)).alias(name)


def _texts_in(source: Source, tally: Tally) -> Iterator[str]:
    paragraphs = list(read_paragraphs(source, tally))
    numbers = accumulate(int(paragraph.opens_document) for paragraph in paragraphs)
    for _, own in groupby(zip(numbers, paragraphs, strict=True), key=lambda pair: pair[0]):
        yield "\n".join(paragraph.text for _, paragraph in own)


def _named_after(source: Source, table: pl.DataFrame) -> pl.DataFrame:
    number = pl.format(":{}", pl.int_range(1, len(table) + 1)) if len(table) > 1 else pl.lit("")
    return table.with_columns(pl.lit(source.name).alias(FILE), id=pl.lit(source.name) + number)


def _from_prose(source: Source, is_alone: bool, tally: Tally) -> pl.DataFrame:
    """Of several files, each is a document. A file by itself has one on each line, or in each wrapped paragraph."""
    schema = {"text": pl.String}
    if is_alone and prose.is_wrapped(source.preview):
        table = pl.DataFrame([[paragraph.text for paragraph in read_paragraphs(source, tally)]], schema, orient="col")
    elif is_alone:
        table = pl.DataFrame([[line.removesuffix("\n") for line in source.text(tally)]], schema, orient="col")
    else:
        texts = list(_texts_in(source, tally))
        if not texts:
            leave_out_empty(source, tally)
        table = _named_after(source, pl.DataFrame([texts], schema, orient="col"))
    return table.with_columns(pl.lit(source.name).alias(PLACE))


def _from_document(source: Source, tally: Tally) -> pl.DataFrame:
    documents = documents_in(source, tally)
    if not documents:
        return pl.DataFrame(schema={PLACE: pl.String})
    sections = pl.Series(SECTIONS, [document.sections() for document in documents], pl.List(SECTION))
    table = pl.DataFrame([{"title": each.title, **each.columns} for each in documents], infer_schema_length=None)
    text = sections.list.eval(pl.element().struct.field("text")).list.join("\n")
    return _named_after(source, table.with_columns(sections, pl.lit(source.name).alias(PLACE), text=text))


def _check_ids(table: pl.DataFrame) -> None:
    if len(blank := table.filter(pl.col("id") == "")):
        raise InputError(f"{blank[PLACE][0]}: has no id. Give it one, or name another --id-column.")
    if len(repeated := table.filter(pl.col("id").is_duplicated())):
        first, second = repeated.filter(pl.col("id") == repeated["id"][0])[PLACE].head(2)
        raise InputError(
            f"{second}: the id {repeated['id'][0]!r} is already that of {first}. "
            f"Ids must differ; --id-column {NO_IDS} numbers the rows instead."
        )


def document_tables(
    paths: Sequence[Path],
    settings: IngestSettings,
    tally: Tally,
    id_column: str | None = None,
    text_columns: Sequence[str] = (),
    whole_files: bool = False,
) -> list[pl.DataFrame]:
    """One for each file. With `whole_files`, even a lone text file is one document."""
    files = list_files(paths)
    text_columns = text_columns or _named_by(settings)
    tables = []
    for source in text_sources(paths, settings.encoding, settings.sheet, tally):
        is_alone = files == list(paths) and len(files) == 1 and source.name == str(files[0]) and not whole_files
        if is_document(source):
            tables.append(_from_document(source, tally))
        elif is_table(source, next(iter(text_columns), None)) or (is_alone and len(tabbed_header(source)) > 1):
            try:
                tables.append(_from_table(source, text_columns, id_column, tally))
            except InputError as error:
                leave_out_unless_named(source, error, tally)
        elif is_alone and id_column not in (None, NO_IDS):
            raise InputError(f"{source.name}: not a table, so it has no column {id_column!r}.")
        else:
            tables.append(_from_prose(source, is_alone, tally))
    return tables


def read_documents(
    paths: Sequence[Path],
    settings: IngestSettings,
    tally: Tally,
    id_column: str | None = None,
    text_columns: Sequence[str] = (),
    need_ids: bool = True,
    whole_files: bool = False,
) -> pl.DataFrame:
    tables = document_tables(paths, settings, tally, id_column, text_columns, whole_files)
    return joined_documents(tables, ", ".join(map(str, paths)), tally, need_ids)


def joined_documents(tables: list[pl.DataFrame], name: str, tally: Tally, need_ids: bool = True) -> pl.DataFrame:
    """Other columns keep their types. A row with no id gets its number among all the rows, from 1, and is NUMBERED."""
    every_column = pl.DataFrame(schema=dict.fromkeys([*OWN_COLUMNS, PLACE], pl.String))
    table = stacked([every_column, *tables]).with_columns(
        pl.col("id").is_null().alias(NUMBERED),
        pl.col("id").str.strip_chars().fill_null(pl.int_range(1, pl.len() + 1).cast(pl.String)),
        pl.col("title", "text").fill_null("").str.strip_chars(),
    )
    kept = table.filter((pl.col("title") != "") | (pl.col("text") != ""))
    if not len(kept):
        raise InputError(f"{name}: empty; there is no text to read.")
    tally.dropped["rows with no text"] += len(table) - len(kept)
    tally.kept["texts"] += len(kept)
    if not need_ids:
        return kept.drop(PLACE, NUMBERED, SECTIONS, strict=False)
    _check_ids(kept)
    return kept.drop(PLACE)


def language_of(documents: pl.DataFrame, settings: IngestSettings) -> str:
    sample = documents.gather_every(1 + len(documents) // SAMPLE_TEXTS)
    return chosen_language(settings.language, (sample["title"] + " " + sample["text"]).to_list())


def titled_sentences(paths: Sequence[Path], settings: IngestSettings) -> tuple[pl.DataFrame, str]:
    """The `document` and `text` of each sentence of text or of tables, and their language. A title is a sentence."""
    tally = Tally()
    documents = []
    for source in text_sources(paths, settings.encoding, settings.sheet, tally):
        if is_table(source, settings.text_column):
            try:
                table = _from_table(source, _named_by(settings), None, tally)
            except InputError as error:
                leave_out_unless_named(source, error, tally)
                continue
            titles = table["title"].fill_null("") if "title" in table.columns else [""] * len(table)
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
