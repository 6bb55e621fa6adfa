"""Tables as people save them: CSV, TSV, Excel, Parquet and JSON Lines, streamed as frames of text cells."""

import logging
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, tee
from pathlib import Path
from typing import Any

import polars as pl

from fewword.errors import InputError, Tally
from fewword.formats.cell_types import as_text, cell_text
from fewword.formats.csv_files import (
    DELIMITED,
    TEXT_NAMES,
    Row,
    delimited_rows,
    filled,
    find_separator,
    names_the_text,
    tabbed_header,
)
from fewword.formats.documents.blocks import Unreadable
from fewword.formats.documents.reading import is_document
from fewword.formats.headers import header_row, is_header
from fewword.formats.input_files import EXCEL, Source, open_source
from fewword.formats.jsonl import looks_like_jsonl, read_records
from fewword.formats.limits import check_workbook
from fewword.formats.scripts import UNSPACED_WORD

log = logging.getLogger(__name__)

BATCH_ROWS = 20_000
HEADER_WITHIN = 200
MOST_CATEGORIES = 200
LINE = "\0line"  # the extra column of a numbered frame: its line in the file, or its row in the sheet


def is_parquet(source: Source) -> bool:
    return source.head.startswith(b"PAR1")


def is_table(source: Source, text_column: str | None = None) -> bool:
    """A file without a table's suffix is one if its first row names the text, or has the column given."""
    if is_document(source):
        return False
    if is_parquet(source) or source.suffix in EXCEL + DELIMITED or looks_like_jsonl(source):
        return True
    header = tabbed_header(source)
    if not text_column:
        return names_the_text(header)
    names = header + _names([""] * len(header))
    first_line = source.preview.lstrip().partition("\n")[0]
    if re.search(r"[,;]\S", first_line):
        names += re.split("[,;]", first_line)
    return names_the_text(header) or plain_name(text_column) in map(plain_name, names)


def _chosen_sheet(source: Source, tally: Tally) -> Any:
    """The sheet that the source names, or else the longest visible one. Afterwards the source names it."""
    import fastexcel

    check_workbook(source.content, source.expansion)
    try:
        book = fastexcel.read_excel(source.content)
        sheets = [book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in book.sheet_names]
    except fastexcel.FastExcelError as error:
        raise Unreadable(source.name, "broken", f"not a readable Excel file ({str(error).splitlines()[0]})") from None
    if source.sheet is None:
        candidates = [sheet for sheet in sheets if sheet.visible == "visible"]
    else:
        candidates = [sheet for sheet in sheets if sheet.name.casefold().strip() == source.sheet.casefold().strip()]
    names = ", ".join(repr(sheet.name) for sheet in sheets)
    if not candidates:
        wanted = "visible sheet" if source.sheet is None else f"sheet called {source.sheet!r}"
        raise InputError(f"{source.name}: has no {wanted}. Give --sheet one of {names}.")
    chosen = max(candidates, key=lambda sheet: sheet.height)
    others = sum(sheet.height > 0 for sheet in sheets if sheet is not chosen)
    tally.dropped["other sheets"] += others
    if others and source.sheet is None:
        log.warning("%s: reading the sheet %r, of %s; --sheet picks another.", source.name, chosen.name, names)
    source.sheet = chosen.name
    return chosen


def _names(header: list[str]) -> list[str]:
    names: list[str] = []
    for position, cell in enumerate(header, 1):
        name = cell.strip() or f"column {position}"
        names.append(f"{name} ({position})" if name in names else name)
    return names


def _is_nameless(column: str) -> bool:
    return re.fullmatch(r"column \d+", column) is not None


def has_header(table: pl.DataFrame) -> bool:
    return not all(map(_is_nameless, table.columns))


def without_empty_columns(table: pl.DataFrame) -> pl.DataFrame:
    """A separator at the end of each line makes a column with no name and no cell."""
    empty = [cells.name for cells in table if _is_nameless(cells.name) and (cells.str.strip_chars() == "").all()]
    return table.drop(empty)


def _data_rows(rows: Iterable[Row], first_line: int, gaps: bool, tally: Tally) -> Iterator[Row]:
    """The rows from `first_line` on that hold something. With `gaps`, also the empty rows just above each."""
    empty_rows: list[Row] = []
    for line, cells in rows:
        if not filled(cells):
            empty_rows.append((line, cells))
            continue
        if gaps and line >= first_line:
            yield from empty_rows
        else:
            tally.dropped["empty rows"] += len(empty_rows)
        empty_rows = []
        if line >= first_line:
            yield line, cells
    tally.dropped["empty rows"] += len(empty_rows)


def _frames_of_rows(source: Source, rows: Iterator[Row], tally: Tally, gaps: bool) -> Iterator[pl.DataFrame]:
    """Find the header below any title rows, and batch the rows under it."""
    rows, ahead = tee(rows)
    first_rows = list(islice((row for row in ahead if filled(row[1])), HEADER_WITHIN))
    del ahead  # As long as it exists, every row that is read stays in memory.
    if not first_rows:
        return
    top = header_row([cells for _, cells in first_rows])
    tally.dropped["title rows"] += top
    top_line, top_cells = first_rows[top]
    is_headed = (source.is_header or is_header)(top_cells, [cells for _, cells in first_rows[top + 1 :]])
    names = _names(top_cells if is_headed else [""] * len(top_cells))
    width = len(names)
    may_be_ragged = (
        source.separator == "\t" and not is_headed and width > 2
    )  # No header says how many columns there should be.
    data_rows = _data_rows(rows, top_line + 1 if is_headed else top_line, gaps, tally)
    while batch := list(islice(data_rows, BATCH_ROWS)):
        for line, cells in batch:
            if may_be_ragged:
                tally.dropped[f"cells beyond column {width}"] += filled(cells[width:])
            elif filled(cells[width:]):
                raise InputError(
                    f"{source.name}, line {line}: {len(cells)} cells, where the table has {width} columns. "
                    "Put quotes around cells that hold the separator."
                )
        padded = [(cells + [""] * width)[:width] for _, cells in batch]
        frame = pl.DataFrame(padded, schema=dict.fromkeys(names, pl.String), orient="row")
        yield frame.with_columns(pl.Series(LINE, [line for line, _ in batch]))


def parquet_batches(source: Source, rows: int = BATCH_ROWS) -> Iterator[Any]:
    """Arrow's record batches, with the file's own types."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with source.seekable() as file:
            yield from pq.ParquetFile(file, pre_buffer=False).iter_batches(rows)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source.name}: not a readable Parquet file ({error}); copy it again.") from None


def _parquet_frames(source: Source) -> Iterator[pl.DataFrame]:
    line = 1
    for batch in parquet_batches(source):
        stored = pl.DataFrame(batch)
        source.string_columns.update(stored.select(pl.col(pl.String, pl.Categorical)).columns)
        if source.kept_types is not None:
            source.kept_types.append(stored.select(pl.selectors.temporal() | pl.selectors.decimal()))
        frame = pl.DataFrame([as_text(column) for column in stored])
        yield frame.with_columns(pl.int_range(line, line + len(frame)).alias(LINE))
        line += len(frame)


def _jsonl_frames(source: Source, tally: Tally, null: str | None) -> Iterator[pl.DataFrame]:
    records = read_records(source, tally)
    names: dict[str, None] = {}
    while batch := list(islice(records, BATCH_ROWS)):
        names |= dict.fromkeys(chain.from_iterable(record for _, record in batch))
        source.string_columns |= {name for name in names if any(isinstance(each.get(name), str) for _, each in batch)}
        rows = [
            {name: null if value is None else cell_text(value) for name, value in each.items()} for _, each in batch
        ]
        columns = [pl.Series(name, [row.get(name) for row in rows], pl.String) for name in names]
        yield pl.DataFrame([*columns, pl.Series(LINE, [line for line, _ in batch])])


def numbered_frames(
    source: Source, tally: Tally, gaps: bool = False, null: str | None = None
) -> Iterator[pl.DataFrame]:
    """The table in batches, every cell as text, with the column LINE. With `gaps`, empty rows inside it stay.

    JSON's null becomes `null`, so that a caller can tell it from a field that is absent.
    """
    if is_parquet(source):
        return _parquet_frames(source)
    if source.suffix in EXCEL:
        sheet = _chosen_sheet(source, tally).to_polars().fill_null("")
        return _frames_of_rows(source, enumerate(map(list, sheet.iter_rows()), 1), tally, gaps)
    if source.suffix not in DELIMITED and looks_like_jsonl(source):
        return _jsonl_frames(source, tally, null)
    separator = source.separator = find_separator(source)
    return _frames_of_rows(source, delimited_rows(source, separator, tally), tally, gaps)


def numbered_table(source: Source, tally: Tally) -> tuple[pl.DataFrame, list[int]]:
    """The whole table, and the line of each row."""
    frames = list(numbered_frames(source, tally))
    if not frames or frames[-1].width == 1:
        raise InputError(f"{source.name}: the table has no rows.")
    table = pl.concat(frames, how="diagonal")
    return table.drop(LINE), table[LINE].to_list()


def read_table(path: Path, tally: Tally, encoding: str | None = None, sheet: str | None = None) -> pl.DataFrame:
    with open_source(path, encoding, sheet) as source:
        return numbered_table(source, tally)[0]


def plain_name(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def find_column(name: str, columns: Iterable[str], wanted: str) -> str:
    """The column called `wanted`, whatever its case and spacing."""
    columns = list(columns)
    if wanted in columns:
        return wanted
    matches = [column for column in columns if plain_name(column) == plain_name(wanted)]
    if len(matches) != 1:
        raise InputError(f"{name}: no single column called {wanted!r}. The columns are: {', '.join(columns)}.")
    return matches[0]


def _with_running_text(frame: pl.DataFrame) -> list[str]:
    """The columns whose cells have three words or more, on average."""
    spaced = pl.all().str.replace_all(f"(?:{UNSPACED_WORD}){{2}}", "x ")  # A short name or label is one word.
    mean_words = frame.select(spaced.str.count_matches(r"\p{L}\S*\s+").mean().fill_null(0))
    return [column for column in frame.columns if mean_words[column].item() >= 2]


def prose_columns(frame: pl.DataFrame) -> list[str]:
    """The columns of running text, less those that hold JSON or that repeat a few long names of categories."""
    frame = frame.select(pl.all().replace("", None))  # A column that is mostly blank may still be prose.
    columns = [frame[name].drop_nulls() for name in _with_running_text(frame)]
    prose = [cells for cells in columns if not cells.str.contains(r"(?s)^[\[{].*[\]}]$").all()]
    varied = [cells for cells in prose if cells.n_unique() > min(len(cells) / 2, MOST_CATEGORIES)]
    return [cells.name for cells in varied]


def find_text_column(name: str, frame: pl.DataFrame, wanted: str | None) -> str:
    """The column asked for, or else the one that holds running text; of several, one with a usual name."""
    if wanted:
        return find_column(name, frame.columns, wanted)
    candidates = frame.columns if frame.width == 1 else _with_running_text(frame)
    named = [column for usual in TEXT_NAMES for column in candidates or frame.columns if plain_name(column) == usual]
    if named and len(candidates) > 1:
        log.warning("%s: reading the column %r, of %s; --text-column picks another.", name, named[0], candidates)
    candidates = named[:1] or candidates
    if len(candidates) != 1:
        advice = (
            f"cannot tell which column holds the text. Name one of {', '.join(candidates or frame.columns)} "
            "with --text-column (ingest.text_column in a workspace)"
        )
        raise InputError(f"{name}: {advice}.") if candidates else Unreadable(name, "without prose", advice)
    return candidates[0]


def text_column_first(name: str, frame: pl.DataFrame, wanted: str | None) -> str:
    """`find_text_column` for rows that may be short: a column called `text` wins over any with more words."""
    called_text = next((each for each in frame.columns if plain_name(each) == "text"), None)
    column = find_text_column(name, frame, wanted or called_text)
    if not wanted and len(column.split()) >= 3:
        log.warning("%s: the first row (%r) is read as the header. If it is data, add a header row.", name, column)
    return column
