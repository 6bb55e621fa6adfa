"""Which of a table's first rows is its header, if any is."""

import re
import statistics
from collections.abc import Sequence

from fewword.formats.csv_files import TEXT_NAMES, filled, names_the_text
from fewword.formats.scripts import rough_word_count

LONGEST_NAME = 12  # words
TITLE_ROWS = 10
USUAL_NAMES = (
    "id",
    "label",
    "labels",
    "class",
    "category",
    "title",
    "name",
    "date",
    "query",
    "question",
    "description",
)
_NUMBER = re.compile(r"[-\d.,]+")
_FRACTION = re.compile(r"-?\d+\.\d+")


def _column(rows: list[list[str]], at: int) -> list[str]:
    return [row[at].strip() for row in rows if filled(row[at : at + 1])]


def _is_prose(cells: list[str]) -> bool:
    return bool(cells) and sum(rough_word_count(cell) for cell in cells) >= 3 * len(cells)


def _heads_the_text(cells: list[str], below: list[list[str]]) -> bool:
    return any(names_the_text([cell]) and _is_prose(_column(below, at)) for at, cell in enumerate(cells))


def header_row(rows: list[list[str]]) -> int:
    """Where the table starts below any titles: at the first row as full as most, or at one that names the text."""
    usual = statistics.mode(filled(cells) for cells in reversed(rows))
    # The first cell always counts as filled, because an index column has no name.
    full_rows = [at for at, cells in enumerate(rows) if 1 + filled(cells[1:]) >= usual]
    first = full_rows[0]
    if not names_the_text(rows[first]):
        for at in full_rows[1:TITLE_ROWS]:
            if _heads_the_text(rows[at], rows[at + 1 :]):
                return at
    is_data = any(_NUMBER.fullmatch(cell) or len(cell.split()) > LONGEST_NAME for cell in rows[first])
    has_names_above = first > 0 and filled(rows[first - 1]) > 1
    return first - 1 if is_data and has_names_above else first


def _is_clearly_a_name(cell: str, column: list[str]) -> bool:
    if cell.casefold() in USUAL_NAMES and cell not in column:
        return True
    is_above_categories = len(set(column)) <= len(column) / 3 and cell not in column
    if column and is_above_categories and not re.search(r"\d", cell) and not _is_prose(column):
        return True
    is_above_figures = not re.search(r"\d", cell) and all(re.search(r"\d", each) for each in column)
    is_short_text = rough_word_count(cell) <= 2 and not _NUMBER.fullmatch(cell)
    return is_short_text and (_is_prose(column) or is_above_figures or all(map(_NUMBER.fullmatch, column)))


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)


def _continues(cell: str, column: list[str]) -> bool:
    """Whether a cell is a number or an id of the same make as those below it, such as T-101 above T-102."""
    shapes = [_shape(each) for each in column]
    return "0" in _shape(cell) and shapes.count(_shape(cell)) > len(shapes) / 2


def _reads_like(cell: str, column: list[str]) -> bool:
    """Whether a cell is a sentence of about the length of those below it, and no question or heading."""
    words = rough_word_count(cell)
    usual = statistics.median(map(rough_word_count, column or [""]))
    return words >= 4 and words >= usual / 2 and _is_prose(column) and not cell.endswith(("?", ":", "？", "："))


def is_header(cells: list[str], below: list[list[str]]) -> bool:
    """A row with a sentence is data. So is one with an id or a value of its column, unless it has a clear name."""
    if any(len(cell.split()) > LONGEST_NAME or cell.rstrip().endswith(" .") for cell in cells):
        return False
    named = [cell.strip() for cell in cells if cell.strip()]
    if names_the_text(cells) or named == list(map(str, range(len(named)))):  # pandas numbers nameless columns.
        return True
    columns = [(cell.strip(), _column(below, at)) for at, cell in enumerate(cells) if cell.strip()]
    if cells[0].strip() and _continues(*columns[0]):
        return False
    has_name = any(_is_clearly_a_name(cell, column) for cell, column in columns)
    has_value = any(cell in column or _FRACTION.fullmatch(cell) for cell, column in columns)
    # In a script without spaces, a survey's question looks just like a sentence of its answers.
    has_sentence = any(rough_word_count(cell) > LONGEST_NAME or cell.endswith("。") for cell, _ in columns)
    has_prose = any(_reads_like(cell, column) for cell, column in columns)
    return has_name or not (has_value or has_sentence or has_prose)


def is_header_of_documents(cells: list[str], below: list[list[str]], wanted: Sequence[str]) -> bool:
    """A document may be as short as a name. So above a single column, several words must hold a usual name."""
    if any(cell.strip().casefold() == name.casefold() for cell in cells for name in wanted):
        return True
    if len(cells) > 1 or rough_word_count(cells[0]) == 1:
        return is_header(cells, below)
    words = re.findall(r"\w+", cells[0].casefold())
    names_a_column = any(word.removesuffix("s") in (*TEXT_NAMES, *USUAL_NAMES) for word in words[-1:])
    return len(words) <= 3 and names_a_column
