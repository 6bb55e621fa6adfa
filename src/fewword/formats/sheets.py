"""A user's table written back with new columns, as CSV or Excel. No text ever becomes a formula."""

import codecs
import io
from pathlib import Path
from typing import Any

import polars as pl

from fewword.errors import InputError, Tally
from fewword.formats.delimited import DELIMITED, find_separator
from fewword.formats.opening import open_source
from fewword.formats.tables import LINE, longest_sheet

EXCEL_ROWS = 1_048_576
EXCEL_CHARACTERS = 32_767
_NUMBER = r"^(0|-?[1-9][0-9]{0,13}|-?(0|[1-9][0-9]{0,6})\.[0-9]{0,6}[1-9])$"  # as Excel would show it again


def _named_apart(own: pl.DataFrame, added: pl.DataFrame) -> pl.DataFrame:
    def free(name: str) -> str:
        return free(f"{name} (new)") if name in own.columns else name

    return added.rename(free)


def _without_formulas(frame: pl.DataFrame, formula_start: str, tally: Tally) -> pl.DataFrame:
    texts = pl.col(pl.String)
    count = sum(int(column.str.contains(formula_start).sum()) for column in frame.select(texts))
    tally.repaired["cells given a leading ' to keep them text"] += count
    frame = frame.with_columns(texts.str.replace(formula_start, "'$0").replace("", None))
    return frame.rename(lambda name: f"'{name}" if name.startswith("=") else name)


def csv_text(
    source: Path, own: pl.DataFrame, added: pl.DataFrame, tabs: bool, tally: Tally, encoding: str | None = None
) -> str:
    """Keeps a CSV file's semicolons and byte-order mark. A cell that would be a formula gets a leading apostrophe."""
    separator = ","
    has_mark = False
    if source.suffix.lower() in DELIMITED:
        with open_source(source, encoding) as opened:
            separator = ";" if find_separator(opened) == ";" else ","
            has_mark = opened.head.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE))
    own = own.drop(LINE)
    added = _without_formulas(_named_apart(own, added), r"^[-=+@]", tally)
    table = _without_formulas(own, r"^\s*=", tally).hstack(added)
    buffer = io.BytesIO()
    table.write_csv(buffer, separator="\t" if tabs else separator, include_bom=has_mark)
    return buffer.getvalue().decode()


def _put(sheet: Any, row: int, column: int, value: Any, where: str, tally: Tally) -> None:
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    if not isinstance(value, str):
        sheet.cell(row, column, value)
    elif len(value) > EXCEL_CHARACTERS:
        raise InputError(f"{where}: a cell of {len(value):,} characters is too long for Excel. Use --format csv.")
    elif value:
        value, replaced = ILLEGAL_CHARACTERS_RE.subn(" ", value)
        tally.repaired["control characters, which Excel refuses, made spaces"] += replaced
        sheet.cell(row, column, value).data_type = "s"


def write_workbook(source: Path, own: pl.DataFrame, added: pl.DataFrame, out: Path, tally: Tally) -> None:
    """An .xlsx source is copied, with its types, styles and other sheets. Any other table starts a new workbook."""
    import openpyxl

    lines = own[LINE].to_list()
    table = _named_apart(own, added)
    if source.suffix.lower() == ".xlsx":
        with open_source(source) as opened:
            name = longest_sheet(opened, Tally()).name
        book = openpyxl.load_workbook(source)
        sheet: Any = book[name]
        filled = [cell for row in sheet.iter_rows() for cell in row if cell.value is not None]
        last_column = max([cell.column for cell in filled] + [merged.max_col for merged in sheet.merged_cells.ranges])
        formulas = sum(cell.data_type == "f" for cell in filled)
        tally.repaired["formulas that show their values once a spreadsheet opens them"] += formulas
        header_row = max((cell.row for cell in filled if cell.row < lines[0]), default=0)
        rows = [header_row, *lines]
        for reason in ("smaller sheets", "title rows", "empty rows"):  # The copy keeps them all.
            tally.dropped[reason] = 0
    else:
        if len(own) >= EXCEL_ROWS:
            raise InputError(f"{source}: {len(own):,} rows are too many for Excel. Use --format csv.")
        own = own.drop(LINE)
        numbers = [column.name for column in own if column.replace("", None).str.contains(_NUMBER).all()]
        table = own.with_columns(own[name].cast(pl.Float64, strict=False) for name in numbers).hstack(table)
        book = openpyxl.Workbook()
        sheet = book.active
        last_column = 0
        rows = list(range(1, len(own) + 2))
    for row, line, values in zip(rows, [1, *lines], [table.columns, *table.rows()], strict=True):
        for column, value in enumerate(values if row else [], last_column + 1):  # Row 0 is a missing header.
            _put(sheet, row, column, value, f"{source}, line {line}", tally)
    book.save(out)
