"""CSV and TSV: which separator a file has, and its rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import Any

from fewword.errors import InputError, Tally
from fewword.formats.limits import LONGEST_LINE
from fewword.formats.opening import Source

DELIMITED = (".csv", ".tsv", ".tab")
TEXT_NAMES = ("text", "sentence", "sentences", "content", "body", "comment", "review", "tweet", "message", "abstract")

Row = tuple[int, list[str]]  # the line number and the cells

csv.field_size_limit(LONGEST_LINE)


def filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _usual_width(preview: str, delimiter: str) -> tuple[float, int]:
    """The share of the rows that have the commonest width, and that width."""
    widths = Counter(len(row) for row in csv.reader(io.StringIO(preview), delimiter=delimiter) if filled(row))
    width, rows = widths.most_common(1)[0] if widths else (1, 0)
    return (round(rows / widths.total(), 2), width) if width > 1 else (0, 0)


def tabbed_header(source: Source) -> list[str]:
    """The first row of a file, whatever its name, whose lines nearly all have cells between tabs."""
    rows = [line.strip(" ").split("\t") for line in source.preview().split("\n") if line.strip()]
    columned = [row for row in rows if filled(row) > 1]
    return [cell.strip('" ') for cell in columned[0]] if len(columned) > max(0.8 * len(rows), 1) else []


def names_the_text(cells: Iterable[str]) -> bool:
    return any(cell.strip('" ').lower() in TEXT_NAMES for cell in cells)


def _strictly(lines: Iterable[str]) -> list[list[str]] | None:
    """The rows, if these lines are TSV that keeps the rules of quoting."""
    try:
        return list(csv.reader(lines, delimiter="\t", strict=True))
    except csv.Error:
        return None


def _delimiter(source: Source) -> str:
    """The one that gives the most rows of one width. A tab stands for none, where the commas belong to sentences."""
    preview = source.preview().lstrip("\n ")
    first, *more = preview.split("\n")[:6]

    def merit(delimiter: str) -> tuple[float, bool, bool, int]:
        even, width = _usual_width(preview, delimiter)
        fits_first = len(next(csv.reader([first], delimiter=delimiter), [])) == width
        return even, fits_first, width > 0 and delimiter == "\t" and source.suffix != ".csv", width

    delimiter = max("\t,;|" if source.suffix != ".csv" else ",;\t|", key=merit)
    even, _, _, width = merit(delimiter)
    as_in_prose = delimiter not in first and not re.search(rf"{re.escape(delimiter)}(?! |\Z)", preview)
    one_column = (names_the_text([first]) or as_in_prose) and not names_the_text(delimiter.join(more).split(delimiter))
    return "\t" if (width and one_column) or (source.suffix in DELIMITED[1:] and even < 1) else delimiter


def dialect(source: Source) -> dict[str, Any]:
    """The delimiter; for tabs, also whether quotes are plain characters."""
    if (delimiter := _delimiter(source)) == "\t":
        lines = source.preview().split("\n")[:-1]
        tabs, cells = {line.count("\t") for line in lines if line.strip()}, "\t".join(lines).split("\t")
        breaks_in_cells = 0 < len(_strictly(lines) or []) < len(lines) and tabs == {0}
        if (
            len(tabs) == 1
            and not breaks_in_cells
            and any('"' in cell and not cell[0] == cell[-1] == '"' for cell in cells)
        ):
            return {"delimiter": "\t", "quoting": csv.QUOTE_NONE}
    return {"delimiter": delimiter, "strict": True}


def _has_plain_quotes(line: str, following: str, width: int) -> bool:
    """Much TSV has no quoting. A whole row that breaks the rules of quoting, before another whole row, is such."""
    if not width or '"' not in line or any(each.strip() and each.count("\t") < width - 1 for each in (line, following)):
        return False
    may_go_on = following.isspace() and _strictly([line, '"'])  # a cell with a blank line in it
    return not (_strictly([line]) or may_go_on or (following[:1].isspace() and _strictly([line, following])))


def _lines(source: Source, tally: Tally) -> Iterator[str]:
    """In a file with line feeds, a carriage return before a tab is the rest of a pasted line end."""
    held, has_feeds = "", b"\n" in source.head
    for line, following in pairwise(chain(source.text(tally, newline=""), [""])):
        if has_feeds and line.endswith("\r") and following.startswith("\t"):
            held += line[:-1]
        else:
            yield held + line
            held = ""


def delimited_rows(source: Source, tally: Tally) -> Iterator[Row]:
    rules, start, at = dialect(source), 1, 1
    width = _usual_width(source.preview(), "\t")[1] if rules == {"delimiter": "\t", "strict": True} else 0

    def lines() -> Iterator[str]:
        nonlocal at
        for at, (line, following) in enumerate(pairwise(chain(_lines(source, tally), [""])), 1):
            if at == start and _has_plain_quotes(line, following, width):
                yield '"' + line.rstrip("\r\n").replace('"', '""').replace("\t", '"\t"') + '"'
            else:
                yield line

    try:
        for cells in csv.reader(lines(), **rules):
            if not (start == 1 and cells and cells[0].lower().startswith("sep=")):
                yield start, cells
            start = at + 1
    except csv.Error as error:
        raise InputError(f"{source.name}, line {start}: a quote is not closed or not doubled ({error}).") from None
