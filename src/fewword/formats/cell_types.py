"""A column's type, from the text of its cells: numbers, booleans, dates, lists or text. And back to text."""

import ast
import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np
import polars as pl

MISSING = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "-")
_NUMBER = r"^[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?$"
_THOUSANDS = r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$"
_PLAIN_NUMBER = r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?$"
_ISO_DAY = r"^\d{4}-\d\d-\d\d"
HAS_ZONE = r":\d\d(\.\d+)?(Z|[-+]\d\d:?\d\d)$"
# A column in one of these forms holds dates only if no other form fits it too.
_DAY_FORMS = ("%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y")


def cell_text(value: Any) -> str | None:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, list | tuple | dict | bool | float):
        return json.dumps(value, ensure_ascii=False, default=str)
    return None if value is None else str(value)


def as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Duration, pl.Binary):
        return pl.Series(column.name, [cell_text(value) for value in column.to_list()], pl.String)
    return column.cast(pl.String, strict=False)


def as_ids(cells: pl.Series) -> pl.Series:
    """pandas writes the id 12 as 12.0 in a column that has had a gap."""
    cells = cells.fill_null("").str.strip_chars()
    return cells.str.strip_suffix(".0") if cells.str.contains(r"^(\d+(\.0)?)?$").all() else cells


def as_numbers(cells: pl.Series) -> np.ndarray | None:
    """The cells as numbers, if all are. A comma is a decimal mark, unless each one in the column parts thousands."""
    if cells.filter(cells.str.contains(",")).str.contains(_THOUSANDS).all():
        cells = cells.str.replace_all(",", "")
    if not cells.str.contains(_NUMBER).all():
        return None
    return cells.str.replace(",", ".").cast(pl.Float64).to_numpy()


def _booleans(cells: pl.Series) -> pl.Series | None:
    lower = cells.str.to_lowercase()
    return lower == "true" if lower.is_in(["true", "false"]).all() else None


def _numbers(cells: pl.Series) -> pl.Series | None:
    if not (whole := cells.cast(pl.Int64, strict=False)).has_nulls():
        return whole
    numbers = as_numbers(cells) if cells.str.contains(r"^[ -~]+$").all() else None
    if numbers is None:
        return None
    # Versions such as 1.1 and 1.10, and very long ids, would fall together as numbers.
    stay_apart = len(np.unique(numbers)) == cells.str.replace(r"[.,]0+$", "").n_unique()
    is_written_exactly = not cells.str.contains(r"^-?\d{16,}$").any()
    return pl.Series(numbers) if stay_apart and is_written_exactly else None


def _times(cells: pl.Series, in_utc: bool) -> pl.Series | None:
    if cells.str.contains(_ISO_DAY).all():
        with suppress(ValueError, OverflowError):
            times = map(datetime.fromisoformat, cells)
            moved = (time.astimezone(UTC) if in_utc and time.tzinfo else time for time in times)
            return pl.Series([time.replace(tzinfo=None) for time in moved])
    if not cells.str.contains(r"\d{4}").all():
        return None
    forms = [day + hour for day in _DAY_FORMS for hour in ("", " %H:%M", " %H:%M:%S")]
    readings = (cells.str.to_datetime(form, strict=False) for form in forms)
    fitting = [times for times in readings if not times.has_nulls()]
    return fitting[0] if fitting and fitting[0].equals(fitting[-1]) else None


def _list_in(cell: str) -> list[str | None] | None:
    """A flat list as JSON writes it, or as pandas writes it in a CSV file."""
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            items = parse(cell)
            if isinstance(items, list) and not any(isinstance(item, list | dict) for item in items):
                return list(map(cell_text, items))
    return None


def _lists(cells: pl.Series) -> pl.Series | None:
    if not cells.str.contains(r"(?s)^\[.*\]$").all():
        return None
    lists = pl.Series(map(_list_in, cells), dtype=pl.List(pl.String))
    return None if lists.has_nulls() else lists


def inferred(cells: pl.Series, in_utc: bool = False) -> pl.Series:
    """The column in the type that all of its cells have, with null for those such as NA. Otherwise, its text.

    A time with a zone is taken as its own clock shows it, or else `in_utc`.
    """
    cells = cells.str.strip_chars().replace("", None)
    distinct = cells.filter(~cells.str.to_lowercase().is_in(MISSING)).drop_nulls().unique()
    if len(distinct):
        for read in (_booleans, _numbers, partial(_times, in_utc=in_utc), _lists):
            if (values := read(distinct)) is not None:
                places = cells.replace_strict(distinct, range(len(distinct)), default=None, return_dtype=pl.UInt32)
                return values.gather(places).alias(cells.name)
    return cells


def typed(cells: pl.Series) -> pl.Series:
    """The column in its own type if that loses nothing that was written, such as the zeros of 007."""
    values = inferred(cells)
    cells = cells.str.strip_chars()
    filled = cells.filter(values.is_not_null())
    if values.dtype == pl.String:
        return cells
    if values.dtype.is_numeric():
        return values if filled.str.contains(_PLAIN_NUMBER).all() and values.is_finite().all() else cells
    if values.dtype == pl.Datetime:
        if not filled.str.contains(_ISO_DAY).all() or filled.str.contains(HAS_ZONE).any():
            return cells
        return values.dt.date() if (values == values.dt.truncate("1d")).all() else values
    if values.dtype == pl.List and not filled.str.contains("[\"']").any():  # Its items are not texts.
        items = typed(values.explode()).dtype
        return values.cast(pl.List(items)) if items.is_numeric() else values
    return values


def stacked(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The tables' rows, with the columns of all. A column whose type differs between them gets one that fits all."""
    types: dict[str, set[pl.DataType]] = {}
    for table in tables:
        for name, dtype in table.schema.items():
            types.setdefault(name, set()).add(dtype)
    mixed = [name for name, found in types.items() if len(found) > 1]
    alike = [table.with_columns(as_text(table[name]) for name in mixed if name in table) for table in tables]
    whole = pl.concat(alike, how="diagonal")
    return whole.with_columns(typed(whole[name]) for name in mixed)
