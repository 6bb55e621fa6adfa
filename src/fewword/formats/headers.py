"""Which of a table's first rows is its header, if any is."""

import re
from collections import Counter

from fewword.formats.delimited import filled, names_the_text

LONGEST_NAME = 12  # words
TITLE_ROWS = 10
_NUMBER = re.compile(r"[-\d.,]+")


def _column(rows: list[list[str]], at: int) -> list[str]:
    return [row[at].strip() for row in rows if filled(row[at : at + 1])]


def _is_prose(cells: list[str]) -> bool:
    return sum(len(cell.split()) for cell in cells) >= 3 * len(cells) > 0


def _heads_the_text(cells: list[str], below: list[list[str]]) -> bool:
    return any(names_the_text([cell]) and _is_prose(_column(below, at)) for at, cell in enumerate(cells))


def header_row(rows: list[list[str]]) -> int:
    """The first row as full as most are, or one soon after that names the text. Numbers in it make it data."""
    usual = Counter(filled(cells) for cells in reversed(rows)).most_common(1)[0][0]
    full = [at for at, cells in enumerate(rows) if filled(["an index has no name", *cells[1:]]) >= usual]
    top = next((at for at in full[:TITLE_ROWS] if _heads_the_text(rows[at], rows[at + 1 :])), full[0])
    top = full[0] if names_the_text(rows[full[0]]) else top
    is_data = any(_NUMBER.fullmatch(cell) or len(cell.split()) > LONGEST_NAME for cell in rows[top])
    return top - 1 if top == full[0] > 0 and is_data and filled(rows[top - 1]) > 1 else top


def is_header(cells: list[str], below: list[list[str]]) -> bool:
    """A sentence is no name. Nor is a fraction or a value of its column, unless another cell is clearly a name."""
    if any(len(cell.split()) > LONGEST_NAME or cell.rstrip().endswith(" .") for cell in cells):
        return False
    if names_the_text(cells) or "".join(cells) in "0123456789":  # pandas numbers its columns
        return True
    columns = [(cell.strip(), _column(below, at)) for at, cell in enumerate(cells) if cell.strip()]
    return any(
        len(cell.split()) <= 2
        and not _NUMBER.fullmatch(cell)
        and (_is_prose(column) or all(map(_NUMBER.fullmatch, column)))
        for cell, column in columns
    ) or not any(cell in column or re.fullmatch(r"-?\d+\.\d+", cell) for cell, column in columns)
