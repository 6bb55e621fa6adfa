"""Tables as people save them: CSV, TSV, Excel, Parquet and JSON Lines, streamed as frames of text cells."""

import json
import logging
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import polars as pl

from fewword.errors import InputError, Tally
from fewword.formats.delimited import (
    DELIMITED,
    TEXT_NAMES,
    Row,
    delimited_rows,
    dialect,
    filled,
    names_the_text,
    tabbed_header,
)
from fewword.formats.headers import header_row, is_header
from fewword.formats.jsonl import looks_like_jsonl, read_records
from fewword.formats.limits import check_workbook
from fewword.formats.opening import EXCEL, Source, open_source

log = logging.getLogger(__name__)

BATCH_ROWS = 20_000
HEADER_WITHIN = 200
LINE = "\0line"  # the extra column of a numbered frame: its line in the file, or its row in the sheet


def is_parquet(source: Source) -> bool:
    return source.head.startswith(b"PAR1")


def is_table(source: Source, text_column: str | None = None) -> bool:
    """A file of any other name is one if it has tabs and a header that names the text, or has the column given."""
    if is_parquet(source) or source.suffix in EXCEL + DELIMITED or looks_like_jsonl(source):
        return True
    header = tabbed_header(source)
    if not text_column:
        return names_the_text(header)
    first = source.preview().lstrip().partition("\n")[0]
    names = [*header, *_names([""] * len(header)), *(re.split("[,;]", first) if re.search("[,;]\\S", first) else [])]
    return names_the_text(header) or plain_name(text_column) in map(plain_name, names)


def _cell(value: Any) -> str | None:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def longest_sheet(source: Source, tally: Tally) -> Any:
    import fastexcel

    content = source.stream.read()
    check_workbook(content, source.expansion)
    try:
        book = fastexcel.read_excel(content)
        sheets = [book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in book.sheet_names]
    except fastexcel.FastExcelError as error:
        raise InputError(f"{source.name}: not a readable Excel file ({str(error).splitlines()[0]}).") from None
    largest = max(sheets, key=lambda sheet: sheet.height)
    tally.dropped["smaller sheets"] += sum(sheet.height > 0 for sheet in sheets if sheet is not largest)
    return largest


def _excel_rows(source: Source, tally: Tally) -> Iterator[Row]:
    for number, cells in enumerate(longest_sheet(source, tally).to_polars().fill_null("").iter_rows(), 1):
        yield number, list(cells)


def _names(header: list[str]) -> list[str]:
    names: list[str] = []
    for position, cell in enumerate(header, 1):
        name = cell.strip() or f"column {position}"
        names.append(f"{name} ({position})" if name in names else name)
    return names


def _frames_of_rows(
    name: str, rows: Iterator[Row], tally: Tally, gaps: bool, tabs: bool = False
) -> Iterator[pl.DataFrame]:
    """Find the header below any title rows, and batch the rows under it."""

    empty_above: dict[int, list[Row]] = {}

    def filled_rows() -> Iterator[Row]:
        empty: list[Row] = []
        for row in rows:
            if filled(row[1]):
                if empty and gaps:
                    empty_above[row[0]] = empty
                empty = []
                yield row
            else:
                empty.append(row)
                tally.dropped["empty rows"] += 1

    body = filled_rows()
    first = list(islice(body, HEADER_WITHIN))
    if not first:
        return
    top = header_row([cells for _, cells in first])
    tally.dropped["title rows"] += top
    header = first[top][1]
    named = is_header(header, [cells for _, cells in first[top + 1 :]])
    names, top = (_names(header), top) if named else (_names([""] * len(header)), top - 1)
    ragged = tabs and not named and len(names) > 2  # no header says how many columns there should be
    rest = (each for row in chain(first[top + 1 :], body) for each in (*empty_above.pop(row[0], ()), row))
    while batch := list(islice(rest, BATCH_ROWS)):
        tally.dropped["empty rows"] -= sum(not filled(cells) for _, cells in batch) if gaps else 0
        for line, cells in batch:
            if ragged:
                tally.dropped[f"cells beyond column {len(names)}"] += filled(cells[len(names) :])
            elif filled(cells[len(names) :]):
                raise InputError(
                    f"{name}, line {line}: {len(cells)} cells, where the table has {len(names)} columns. "
                    "Put quotes around cells that hold the separator."
                )
        padded = [(cells + [""] * len(names))[: len(names)] for _, cells in batch]
        frame = pl.DataFrame(padded, schema=dict.fromkeys(names, pl.String), orient="row")
        yield frame.with_columns(pl.Series(LINE, [line for line, _ in batch]))


def _parquet_frames(source: Source) -> Iterator[pl.DataFrame]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with tempfile.TemporaryFile() as seekable:
        shutil.copyfileobj(source.stream, seekable)
        try:
            line = 1
            for batch in pq.ParquetFile(seekable).iter_batches(BATCH_ROWS):
                frame = pl.DataFrame(batch)
                yield pl.DataFrame(
                    pl.Series(column.name, [_cell(value) for value in column.to_list()], pl.String)
                    if column.dtype.is_nested() or column.dtype == pl.Duration or column.dtype == pl.Binary
                    else column.cast(pl.String, strict=False)
                    for column in frame
                ).with_columns(pl.int_range(line, line + len(frame)).alias(LINE))
                line += len(frame)
        except pa.ArrowException as error:
            raise InputError(f"{source.name}: not a readable Parquet file ({error}); copy it again.") from None


def _jsonl_frames(source: Source, tally: Tally) -> Iterator[pl.DataFrame]:
    records = read_records(source, tally)
    names: dict[str, None] = {}
    while batch := list(islice(records, BATCH_ROWS)):
        names |= dict.fromkeys(chain.from_iterable(record for _, record in batch))
        columns = [pl.Series(name, [_cell(record.get(name)) for _, record in batch], pl.String) for name in names]
        yield pl.DataFrame([*columns, pl.Series(LINE, [line for line, _ in batch])])


def numbered_frames(source: Source, tally: Tally, gaps: bool = False) -> Iterator[pl.DataFrame]:
    """The table in batches, every cell as text, with the column LINE. With `gaps`, empty rows inside it stay."""
    if is_parquet(source):
        return _parquet_frames(source)
    if source.suffix in EXCEL:
        return _frames_of_rows(source.name, _excel_rows(source, tally), tally, gaps)
    if source.suffix not in DELIMITED and looks_like_jsonl(source):
        return _jsonl_frames(source, tally)
    return _frames_of_rows(
        source.name, delimited_rows(source, tally), tally, gaps, dialect(source)["delimiter"] == "\t"
    )


def read_frames(source: Source, tally: Tally) -> Iterator[pl.DataFrame]:
    return (frame.drop(LINE) for frame in numbered_frames(source, tally))


def numbered_table(source: Source, tally: Tally) -> tuple[pl.DataFrame, list[int]]:
    """The whole table, and the line of each row."""
    frames = list(numbered_frames(source, tally))
    if not frames or frames[-1].width == 1:
        raise InputError(f"{source.name}: the table has no rows.")
    table = pl.concat(frames, how="diagonal")
    return table.drop(LINE), table[LINE].to_list()


def read_table(path: Path, tally: Tally, encoding: str | None = None) -> pl.DataFrame:
    with open_source(path, encoding) as source:
        return numbered_table(source, tally)[0]


def plain_name(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def find_column(name: str, columns: Iterable[str], wanted: str) -> str:
    """The column called `wanted`, whatever its case and spacing."""
    columns = list(columns)
    matches = (
        [wanted] if wanted in columns else [column for column in columns if plain_name(column) == plain_name(wanted)]
    )
    if len(matches) != 1:
        raise InputError(f"{name}: no single column called {wanted!r}. The columns are: {', '.join(columns)}.")
    return matches[0]


def find_text_column(name: str, frame: pl.DataFrame, wanted: str | None) -> str:
    """The column asked for, or else the one that holds running text; of several, one with a usual name."""
    if wanted:
        return find_column(name, frame.columns, wanted)
    words = frame.select(pl.all().str.count_matches(r"\p{L}\S*\s+").mean().fill_null(0))
    candidates = [column for column in frame.columns if words[column].item() >= 2 or frame.width == 1]
    named = [column for usual in TEXT_NAMES for column in candidates or frame.columns if plain_name(column) == usual]
    if named and len(candidates) > 1:
        log.warning("%s: reading the column %r, of %s; --text-column picks another.", name, named[0], candidates)
    candidates = named[:1] or candidates
    if len(candidates) != 1:
        raise InputError(
            f"{name}: cannot tell which column holds the text. "
            f"Name one of {', '.join(candidates or frame.columns)} with --text-column "
            "(ingest.text_column in a workspace)."
        )
    return candidates[0]


def text_column_first(name: str, frame: pl.DataFrame, wanted: str | None) -> str:
    """`find_text_column` for rows that may be short: a column called `text` wins over any with more words."""
    called_text = next((each for each in frame.columns if plain_name(each) == "text"), None)
    column = find_text_column(name, frame, wanted or called_text)
    if not wanted and len(column.split()) >= 3:
        log.warning("%s: the first row (%r) is read as the header. If it is data, add a header row.", name, column)
    return column
