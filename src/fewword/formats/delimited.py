"""CSV and TSV: which separator a file has, and its rows."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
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


def dialect(source: Source) -> dict[str, Any]:
    """The delimiter that gives the most rows of one width; for tabs, also whether quotes are plain characters."""
    preview = source.preview()
    widths = {each: _usual_width(preview, each) for each in ("\t,;|" if source.suffix != ".csv" else ",;\t|")}
    delimiter = max(widths, key=lambda each: (widths[each][0], each == "\t" and widths[each][1] > 0, widths[each][1]))
    even, width = widths[delimiter]
    one_heading = preview.lstrip().partition("\n")[0].strip().lower() in TEXT_NAMES
    if (width and one_heading) or (source.suffix in DELIMITED[1:] and even < 1):
        delimiter = "\t"  # the commas belong to the sentences
    if delimiter == "\t":
        tabs = {line.count("\t") for line in preview.split("\n")[:-1] if line.strip()}
        cells = [cell for line in preview.split("\n")[:-1] for cell in line.split("\t")]
        if len(tabs) == 1 and any('"' in cell and not cell[0] == cell[-1] == '"' for cell in cells):
            return {"delimiter": "\t", "quoting": csv.QUOTE_NONE}
    return {"delimiter": delimiter, "strict": True}


def _has_plain_quotes(line: str, following: str, width: int) -> bool:
    """Much TSV has no quoting. A whole row that breaks the rules of quoting, before another whole row, is such."""
    if not width or '"' not in line or any(each.strip() and each.count("\t") < width - 1 for each in (line, following)):
        return False
    try:
        next(csv.reader([line], delimiter="\t", strict=True))
    except csv.Error as error:
        return bool(following.strip()) or not following or "expected after" in str(error)
    return False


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
