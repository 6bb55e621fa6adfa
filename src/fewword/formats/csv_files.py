"""CSV and TSV: which separator a file has, and its rows."""

import csv
import io
import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise

from fewword.errors import InputError, Tally
from fewword.formats.input_files import Source
from fewword.formats.limits import LONGEST_LINE

DELIMITED = (".csv", ".tsv", ".tab")
TEXT_NAMES = ("text", "sentence", "sentences", "content", "body", "comment", "review", "tweet", "message", "abstract")

Row = tuple[int, list[str]]  # the line number and the cells

csv.field_size_limit(LONGEST_LINE)


def filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def names_the_text(cells: Iterable[str]) -> bool:
    return any(cell.strip('" ').lower() in TEXT_NAMES for cell in cells)


def tabbed_header(source: Source) -> list[str]:
    """The first row of a file, whatever its name, whose lines nearly all have cells between tabs."""
    rows = [line.strip(" ").split("\t") for line in source.preview.split("\n") if line.strip()]
    with_cells = [row for row in rows if filled(row) > 1]
    return [cell.strip('" ') for cell in with_cells[0]] if len(with_cells) > max(0.8 * len(rows), 1) else []


def _most_consistent_separator(preview: str) -> str:
    from clevercsv.consistency import ConsistencyDetector
    from clevercsv.dialect import SimpleDialect

    dialects = [SimpleDialect(separator, '"', "") for separator in "\t,;|"] + [SimpleDialect("\t", "", "")]
    scores = ConsistencyDetector().compute_consistency_scores(preview, dialects)
    return max(dialects, key=lambda dialect: scores[dialect].Q or 0).delimiter or "\t"


def find_separator(source: Source) -> str:
    """A file of plain sentences has commas but one column, so it is read with a tab, which it lacks."""
    preview = source.preview.lstrip("\n ")
    top_lines = preview.split("\n")[:6]
    separator = _most_consistent_separator(preview)
    if any(separator in line and names_the_text(line.split(separator)) for line in top_lines):
        return separator
    is_used_as_in_prose = not re.search(rf"{re.escape(separator)}(?! |\Z)", preview)
    is_punctuation = separator not in top_lines[0] and (is_used_as_in_prose or source.suffix in (".tsv", ".tab"))
    return "\t" if is_punctuation or names_the_text(top_lines) else separator


def _strict_rows(lines: Iterable[str]) -> list[list[str]]:
    """The rows of these lines of TSV, or none if they break the rules of quoting."""
    try:
        return list(csv.reader(lines, delimiter="\t", strict=True))
    except csv.Error:
        return []


def _never_quotes(preview: str) -> bool:
    """Much TSV has no quoting. It shows in quotes that do not enclose a cell, where every line is one whole row."""
    lines = preview.split("\n")[:-1]
    tab_counts = {line.count("\t") for line in lines if line.strip()}
    has_breaks_in_cells = tab_counts == {0} and 0 < len(_strict_rows(lines)) < len(lines)
    has_loose_quote = any('"' in cell and not cell[0] == cell[-1] == '"' for cell in "\t".join(lines).split("\t"))
    return has_loose_quote and len(tab_counts) == 1 and not has_breaks_in_cells


def _is_unquoted_row(line: str, following: str, width: int) -> bool:
    """Whether a line of TSV is a whole row that breaks the rules of quoting, and not the start of a longer cell."""
    if '"' not in line or any(each.strip() and each.count("\t") < width - 1 for each in (line, following)):
        return False
    goes_on_after_blank = following.isspace() and _strict_rows([line, '"'])
    ends_on_next_line = following[:1].isspace() and _strict_rows([line, following])
    return not (_strict_rows([line]) or goes_on_after_blank or ends_on_next_line)


def _lines(source: Source, tally: Tally) -> Iterator[str]:
    """In a file with line feeds, a carriage return before a tab is the rest of a pasted line end, and is left out."""
    has_feeds = b"\n" in source.head
    held = ""
    for line, following in pairwise(chain(source.text(tally, newline=""), [""])):
        if has_feeds and line.endswith("\r") and following.startswith("\t"):
            held += line[:-1]
        else:
            yield held + line
            held = ""


def delimited_rows(source: Source, separator: str, tally: Tally) -> Iterator[Row]:
    preview = source.preview
    never_quotes = separator == "\t" and _never_quotes(preview)
    widths = [len(row) for row in csv.reader(io.StringIO(preview), delimiter="\t") if filled(row)]
    width = statistics.mode(widths) if widths and separator == "\t" else 1
    lines = enumerate(pairwise(chain(_lines(source, tally), [""])), 1)
    for number, (line, following) in lines:
        if '"' not in line or never_quotes or (width > 1 and _is_unquoted_row(line, following, width)):
            cells = line.rstrip("\r\n").split(separator)
        else:
            # A quoted cell may hold line breaks. The reader then takes the further lines that it needs.
            further = (later for _, (later, _) in lines)
            try:
                cells = next(csv.reader(chain([line], further), delimiter=separator, strict=True))
            except csv.Error as error:
                raise InputError(
                    f"{source.name}, line {number}: a quote is not closed or not doubled ({error})."
                ) from None
        is_hint_for_excel = number == 1 and cells[0].lower().startswith("sep=")
        if not is_hint_for_excel:
            yield number, cells
