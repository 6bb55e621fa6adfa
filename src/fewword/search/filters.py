"""Conditions on an index's columns, such as `year>=2020`: how they are read, and which documents meet them."""

import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fewword.errors import InputError
from fewword.formats.cell_types import HAS_ZONE, MISSING, as_text, cell_text, inferred
from fewword.formats.tables import find_column
from fewword.text.characters import without_surrogates

# Conditions as they are typed; or else, for each column, the value or values of which a document must have one.
Where = str | Sequence[str] | Mapping[str, Any]

COMPARISONS = {"=": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
FORM = "expected a COLUMN, then one of = != < <= > >=, then a value"
MOST_CHOICES = 300
FEW_NUMBERS = 12
LONGEST_CHOICE = 80  # characters
_CONDITION = re.compile(r"(.+?)(!=|<=|>=|=|<|>)(.*)", re.S)
_STRAY_SIGN = re.compile(r"^[!~-]|[!~^*|&+<>=]$|^not\s", re.I)
_ZERO_PADDED = r"^0\d+$"


class Condition(NamedTuple):
    column: str
    sign: str
    values: tuple[str, ...]  # A document must meet it for one of them.

    def __str__(self) -> str:
        return f"{self.column}{self.sign}{', '.join(self.values)}"


def _parsed(text: str) -> Condition:
    if not (found := _CONDITION.fullmatch(text.strip())):
        raise InputError(f"The condition {text!r} cannot be read: {FORM}.")
    return Condition(found[1].strip(), found[2], (found[3].strip(),))


def _one_of(column: str, wanted: Any) -> Condition:
    values = wanted if isinstance(wanted, list | tuple) else [wanted]
    return Condition(column, "=", tuple((cell_text(value) or "").strip() for value in values))


def conditions_of(where: Where, index_name: str, columns: Sequence[str]) -> list[Condition]:
    """A document must meet each of these. Several `=` on one column become one, which any of the values meets."""
    if isinstance(where, Mapping):
        given = [_one_of(column, wanted) for column, wanted in where.items()]
    else:
        given = [_parsed(text) for text in ([where] if isinstance(where, str) else where)]
    others = []
    equal_to: dict[str, tuple[str, ...]] = {}
    for condition in given:
        if without_surrogates(str(condition)) != str(condition):
            raise InputError(f"The condition {str(condition)!a} cannot be read: it is not valid Unicode.")
        if _STRAY_SIGN.search(condition.column) and condition.column.casefold() not in map(str.casefold, columns):
            raise InputError(f"The condition {str(condition)!r} cannot be read: {FORM}.")
        column = find_column(index_name, columns, condition.column)
        if condition.sign == "=":
            equal_to[column] = equal_to.get(column, ()) + condition.values
        else:
            others.append(condition._replace(column=column))
    return [*others, *(Condition(column, "=", values) for column, values in equal_to.items())]


class TypedColumn:
    """One column, as text and in its own type. A list's items are its cells, so that `=` means "holds"."""

    def __init__(self, stored: pl.Series) -> None:
        self._rows = len(stored)
        self._texts = as_text(stored).str.strip_chars().fill_null("")
        self._values = inferred(self._texts)
        self._owners = np.arange(self._rows)
        if self._values.dtype == pl.List:
            items = pl.DataFrame({"item": self._values}).with_row_index("owner").explode("item")
            self._owners = items["owner"].to_numpy()
            self._texts = items["item"].str.strip_chars().fill_null("")
            self._values = inferred(self._texts)

    def choices(self) -> dict[str, Any] | None:
        """What a page can offer: its `values` with their counts, or the `range` of many numbers or dates."""
        cells = pl.DataFrame({"text": self._texts, "value": self._values}).drop_nulls()
        counts = cells.group_by("value").agg(pl.col("text").min(), count=pl.len()).sort("value")
        is_ordered = self._values.dtype.is_numeric() or self._values.dtype == pl.Datetime
        if is_ordered and len(counts) > FEW_NUMBERS:
            return {"range": "number" if self._values.dtype.is_numeric() else "date"}
        is_prose = (counts["text"].str.len_chars() > LONGEST_CHOICE).sum() > len(counts) / 2
        if not 1 < len(counts) <= MOST_CHOICES or is_prose:
            return None
        return {"values": counts["text", "count"].rows()}

    def _rows_of(self, cells: Iterable[pl.Series]) -> np.ndarray:
        rows = np.zeros(self._rows, bool)
        for meets in cells:
            rows[self._owners[meets.fill_null(False).to_numpy()]] = True
        return rows

    def rows_meeting(self, condition: Condition) -> np.ndarray:
        """`!=` gives just the rows that `=` leaves out, those with a blank cell too."""
        sign = "=" if condition.sign == "!=" else condition.sign
        try:
            rows = self._rows_of(self._cells_meeting(sign, value) for value in condition.values)
        except InputError as error:
            raise InputError(f"The condition {str(condition)!r} cannot be read: {error}.") from None
        return ~rows if condition.sign == "!=" else rows

    def _cells_meeting(self, sign: str, value: str) -> pl.Series:
        if not (self._texts == value).any():  # A value that a cell has is taken as it is, whatever it holds.
            value = re.sub(r"""^(["'])(.*)\1$""", r"\2", value)
            if re.search("[=<>]", value) and not (self._texts == value).any():
                raise InputError(f"{FORM}. Give each condition by itself")
        if not value:
            if sign != "=":
                raise InputError(FORM)
            return self._values.is_null()
        if self._values.dtype == pl.String:
            return self._text_meeting(sign, value)
        if sign == "=" and value.lower() in MISSING:
            return self._values.is_null()
        if sign == "=" and self._values.dtype.is_integer() and self._texts.str.contains(_ZERO_PADDED).any():
            return self._texts == value  # These are codes, and 007 is not 7.
        return self._typed_meeting(sign, value)

    def _text_meeting(self, sign: str, value: str) -> pl.Series:
        filled = self._values.drop_nulls()
        is_figure = filled.str.contains(r"^\W?\d")
        starts_with_year = filled.str.contains(r"^\d{4}-[^-]+$").all()
        if sign != "=" and is_figure.sum() > len(filled) / 2 and not starts_with_year:
            example = filled.filter(~is_figure).first() or filled.first()
            raise InputError(f"not all of the column's cells are numbers or unambiguous dates, such as {example!r}")
        return COMPARISONS[sign](self._values, value)

    def _typed_meeting(self, sign: str, value: str) -> pl.Series:
        cells = self._values
        same_text = cells.filter(self._texts == value).drop_nulls()
        wanted = same_text.head(1) if len(same_text) else inferred(pl.Series([value]))
        if cells.dtype == pl.Boolean:
            meanings = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
            if value.lower() not in meanings or sign != "=":
                raise InputError("the column is true or false, and takes = or != with one of those")
            return cells == meanings[value.lower()]
        if cells.dtype.is_numeric():
            if not wanted.dtype.is_numeric():
                raise InputError(f"the column holds numbers, and {value!r} is none")
            return COMPARISONS[sign](cells, wanted)
        if wanted.dtype != pl.Datetime:
            raise InputError(f"the column holds dates. Write {value!r} as 2024-03-31, or 2024-03-31T14:00")
        if ":" not in value:  # A day stands for all of its hours.
            cells = cells.dt.truncate("1d")
        elif re.search(HAS_ZONE, value):
            cells = inferred(self._texts, in_utc=True)
            wanted = inferred(pl.Series([value]), in_utc=True)
        return COMPARISONS[sign](cells, wanted)
