"""A user's table written back with new columns, as CSV or Excel. No text ever becomes a formula."""

import codecs
import io
import logging
import re
import warnings
import zipfile
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from copy import copy
from functools import cache
from itertools import accumulate, pairwise
from pathlib import Path
from typing import IO, Any, NamedTuple
from xml.sax.saxutils import escape

import polars as pl

from fewword.errors import InputError, Tally
from fewword.formats.csv_files import DELIMITED
from fewword.formats.input_files import EXCEL, Source
from fewword.formats.tables import LINE

log = logging.getLogger(__name__)

EXCEL_ROWS = 1_048_576
EXCEL_CHARACTERS = 32_767
COPIED = (".xlsx", ".xlsm")
_NUMBER = r"^(0|-?[1-9][0-9]{0,13}|-?(0|[1-9][0-9]{0,6})\.[0-9]{0,6}[1-9])$"  # as Excel would show it again
_FORMULA_START = r"^\s*(=|[-+@]\s*\S)"
_SIGNED_NUMBER = r"^\s*[-+]\p{Sc}?(\d{1,3}([\s'’]\d{3})+([.,]\d+)?|[\d.,]*\d)([eE][-+]?\d+)?\s?[%\p{Sc}]?\s*$"
# Excel writes as _xHHHH_ what XML cannot hold, and the underscore of any text that looks like such a code.
_NEEDS_CODE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_FORMULA_CELL = re.compile(
    r'<c r="(\w+)"([^>]*)>(<f[^>]*/>|<f[^>]*>[^<]*</f>)<v ?(?:/>|></v>)'
)  # as openpyxl writes it
# What openpyxl may leave out of a copy, by the XML elements that hold it.
FEATURES = {
    "text boxes or shapes": "sp cxnSp relIds contentPart",
    "pictures": "pic picture legacyDrawingHF",
    "pictures or linked data in cells": "rv",
    "charts": "chartSpace",
    "sparklines": "sparkline",
    "newer conditional formats": "cfRule",
    "newer data validations": "dataValidation",
    "pivot tables": "pivotTableDefinition",
    "slicers or timelines": "slicer timeline",
    "comments": "comment",
    "comment threads": "threadedComment",
    "buttons or check boxes": "control formControlPr FeaturePropertyBags",
    "embedded objects or add-ins": "oleObject webextension",
    "data connections": "connection",
    "dynamic arrays": "dynamicArrayProperties",
    "editable ranges": "protectedRange",
    "custom views": "customSheetView namedSheetView",
    "phonetic guides": "rPh",
    "ignored errors": "ignoredError",
    "signatures": "SignatureValue",
}
_FEATURE_OF_ELEMENT = {element.encode(): name for name, elements in FEATURES.items() for element in elements.split()}
_FEATURE_ELEMENT = re.compile(rb"<(?:\w+:)?(" + b"|".join(_FEATURE_OF_ELEMENT) + rb")[\s/>]")
# openpyxl's warnings about the features above, and those that tell of no loss.
_NEEDLESS_WARNING = ".* extension is not|DrawingML|Unable to read chart|.*image|Workbook contains no|Title is"


class Highlights(NamedTuple):
    text: str
    spans: list[tuple[int, int, str]]  # Each has its start, its end and its colour as RRGGBB.


def _named_apart(own: pl.DataFrame, added: pl.DataFrame) -> pl.DataFrame:
    def free(name: str) -> str:
        return free(f"{name} (new)") if name in own.columns else name

    return added.rename(free)


def _is_formula(cells: pl.Series) -> pl.Series:
    return cells.str.contains(_FORMULA_START) & ~cells.str.contains(_SIGNED_NUMBER)


def _as_text(cells: pl.Series, tally: Tally) -> pl.Series:
    is_formula = _is_formula(cells).fill_null(False)
    tally.repaired["cells given a leading ' to keep them text"] += int(is_formula.sum())
    return ("'" + cells).zip_with(is_formula, cells).alias(cells.name)


def without_formulas(table: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    """A cell or a heading that a spreadsheet would run gets a leading apostrophe. Numbers stay as they are."""
    texts = [_as_text(column, tally).replace("", None) for column in table if column.dtype == pl.String]
    headings = _as_text(pl.Series(table.columns), tally)
    return table.with_columns(texts).rename(dict(zip(table.columns, headings, strict=True)))


def with_formulas(cells: pl.Series) -> pl.Series:
    """The cells as they were before `without_formulas`."""
    bare = cells.str.strip_prefix("'")
    return bare.zip_with(_is_formula(bare), cells)


def _has_decimal_commas(own: pl.DataFrame) -> bool:
    """Three digits after a comma may be thousands, so they show nothing unless no number has a point."""

    def has(pattern: str) -> bool:
        return any(column.str.contains(rf"^\s*[-+]?{pattern}\s?[%\p{{Sc}}]?$").any() for column in own)

    return has(r"[\d.\s]*\d,(\d{1,2}|\d{4,})") or (has(r"\d+,\d{3}") and not has(r"[\d,]*\d\.\d+"))


def csv_text(source: Source, own: pl.DataFrame, added: pl.DataFrame, tabs: bool, tally: Tally) -> str:
    """Excel opens the result as it opened `source`, which has been read: in the same columns, letters and numbers."""
    own = own.drop(LINE)
    table = without_formulas(own.hstack(_named_apart(own, added)), tally)
    is_delimited = source.suffix in DELIMITED
    separator = "\t" if tabs else ";" if is_delimited and source.separator == ";" else ","
    text = table.write_csv(separator=separator, decimal_comma=separator != "," and _has_decimal_commas(own))
    if is_delimited and source.preview[:4].lower() == "sep=":
        text = f"sep={separator}\n{text}"
    # Without a byte-order mark, Excel takes UTF-8 for the computer's own code page.
    was_plain_utf8 = source.suffix not in EXCEL and codecs.lookup(source.encoding).name == "utf-8"
    had_mark = is_delimited and source.head.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE))
    return f"\ufeff{text}" if had_mark or not (was_plain_utf8 or text.isascii()) else text


def _coded(text: str) -> str:
    return _NEEDS_CODE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def _highlight(cell: Any, highlights: Highlights) -> None:
    """Make the marked words bold and coloured. All else keeps the font that it has."""
    from openpyxl.cell.rich_text import CellRichText, TextBlock
    from openpyxl.cell.text import InlineFont

    font = cell.font
    plain = InlineFont(rFont=font.name, sz=font.sz, b=font.b, i=font.i, u=font.u, strike=font.strike, color=font.color)
    has_runs = isinstance(cell.value, CellRichText) and str(cell.value) == highlights.text
    runs = list(cell.value) if has_runs else [highlights.text]
    run_ends = list(accumulate(len(str(run)) for run in runs))
    edges = sorted({0, *run_ends, *(edge for span in highlights.spans for edge in span[:2])})
    parts = []
    for start, end in pairwise(edges):
        run = runs[bisect_right(run_ends, start)]
        style = copy(run.font if isinstance(run, TextBlock) else plain)
        for first, last, colour in highlights.spans:
            if first <= start < last:
                style.b = True
                style.color = f"FF{colour}"
        parts.append(TextBlock(style, _coded(highlights.text[start:end])))
    cell.value = CellRichText(parts)


def _highlight_row(cells: Sequence[Any], highlights: Highlights, tally: Tally) -> None:
    forms = (highlights.text, _coded(highlights.text))
    holding = [cell for cell in cells if cell.data_type == "s" and str(cell.value) in forms]
    if holding:
        _highlight(holding[0], highlights)
    else:
        tally.kept["rows whose text is no plain cell, and so is not highlighted"] += 1


def _put(sheet: Any, row: int, column: int, value: Any, where: str) -> None:
    if not isinstance(value, str):
        sheet.cell(row, column, value)
        return
    value = _coded(value)
    if len(value) > EXCEL_CHARACTERS:
        raise InputError(f"{where}: a cell of {len(value):,} characters is too long for Excel. Use --format csv.")
    if value:
        sheet.cell(row, column, value).data_type = "s"


def _edited(workbook: IO[bytes], edit: Callable[[str, bytes], bytes]) -> io.BytesIO:
    """A copy of a workbook. `edit` is given the name and the XML of each part that holds cells or their text."""
    copied = io.BytesIO()
    with zipfile.ZipFile(workbook) as parts, zipfile.ZipFile(copied, "w", zipfile.ZIP_DEFLATED) as copied_parts:
        for name in parts.namelist():
            holds_text = re.search(r"sharedStrings\.xml$|worksheets/[^/]+\.xml$", name)
            copied_parts.writestr(name, edit(name, parts.read(name)) if holds_text else parts.read(name))
    return copied


def _open_workbook(content: bytes, keep_macros: bool) -> Any:
    """openpyxl strips `x005F_`, the code of an underscore, from text as it reads, and does not write it again.

    So it is given a copy in which that code is wrapped in another, and what it leaves is what the file had.
    """
    import openpyxl

    wrapped = _edited(io.BytesIO(content), lambda _, xml: xml.replace(b"x005F_", b"x005Fx005F__"))
    return openpyxl.load_workbook(wrapped, rich_text=True, keep_vba=keep_macros)


def _with_result(formula: re.Match[str], results: Any) -> str:
    """The XML of a formula's cell, with the value that it has in the sheet `results`."""
    from openpyxl.utils.datetime import to_excel

    place, attributes, expression = formula.groups()
    cell = results[place]
    if cell.value is None:
        return formula[0]
    value = to_excel(cell.value, results.parent.epoch) if cell.data_type == "d" else cell.value
    text = str(int(value)) if cell.data_type == "b" else escape(str(value))
    kind = {"s": "str", "d": "n"}.get(cell.data_type, cell.data_type)
    return f'<c r="{place}"{attributes} t="{kind}">{expression}<v>{text}</v>'


def _save_workbook(book: Any, out: Path, original: bytes | None) -> None:
    """Mend two faults of openpyxl's. It drops the values of formulas, which are taken from the `original` again.

    And it does not mark a lone space between two styles as one to keep, so Excel would drop it.
    """
    import openpyxl

    saved = io.BytesIO()
    book.save(saved)
    if book.vba_archive:
        book.vba_archive.close()
    titles = {sheet.path.removeprefix("/"): sheet.title for sheet in book.worksheets}
    results = cache(lambda: openpyxl.load_workbook(io.BytesIO(original or b""), data_only=True))

    def mended(name: str, xml: bytes) -> bytes:
        if original and name in titles:
            xml = _FORMULA_CELL.sub(lambda cell: _with_result(cell, results()[titles[name]]), xml.decode()).encode()
        return xml.replace(b"<t>", b'<t xml:space="preserve">')

    out.write_bytes(_edited(saved, mended).getvalue())


def _features(workbook: IO[bytes] | Path) -> Counter[str]:
    with zipfile.ZipFile(workbook) as parts:
        contents = (parts.read(name) for name in parts.namelist() if name.endswith(".xml"))
        return Counter(_FEATURE_OF_ELEMENT[element] for xml in contents for element in _FEATURE_ELEMENT.findall(xml))


def write_workbook(
    source: Source, own: pl.DataFrame, added: pl.DataFrame, out: Path, tally: Tally, highlights: Sequence[Highlights]
) -> None:
    """An .xlsx or .xlsm source is copied, and one line names what the copy lacks. Any other starts a new workbook."""
    with warnings.catch_warnings(record=True) as raised:
        warnings.filterwarnings("always", category=UserWarning, module="openpyxl")
        warnings.filterwarnings("ignore", _NEEDLESS_WARNING, UserWarning, "openpyxl")
        _fill_workbook(source, own, added, out, tally, highlights)
    lost = []
    if Path(source.name).suffix.lower() in COPIED:
        missing = _features(io.BytesIO(source.content)) - _features(out)
        lost = [name for name in FEATURES if name in missing]
    elif source.suffix in EXCEL:
        lost = ["styles", "formulas", "other sheets"]
    if reasons := [str(each.message).rstrip(".") for each in raised if each.category is UserWarning]:
        lost.append(f"other details ({reasons[0]})")
    if lost:
        log.warning("%s: the copy lacks what could not be carried over: %s.", source.name, ", ".join(lost))


def _fill_workbook(
    source: Source, own: pl.DataFrame, added: pl.DataFrame, out: Path, tally: Tally, highlights: Sequence[Highlights]
) -> None:
    import openpyxl

    path = Path(source.name)
    lines = own[LINE].to_list()
    table = _named_apart(own, added)
    has_macros = path.suffix.lower() == ".xlsm"
    keeps_macros = out.suffix.lower() == ".xlsm"
    if keeps_macros and not has_macros:
        raise InputError(f"{out.name}: only a workbook with macros can be written as .xlsm. Name an .xlsx file.")
    if has_macros and not keeps_macros:
        log.warning("%s: its macros are left out; an --out that ends in .xlsm keeps them.", path)
    if path.suffix.lower() in COPIED:
        book = _open_workbook(source.content, keeps_macros)
        sheet: Any = book[source.sheet]
        filled = [cell for row in sheet.iter_rows() for cell in row if cell.value is not None]
        last_column = max([cell.column for cell in filled] + [merged.max_col for merged in sheet.merged_cells.ranges])
        header_row = max((cell.row for cell in filled if cell.row < lines[0]), default=0)
        rows = [header_row, *lines]
        for reason in ("other sheets", "title rows", "empty rows"):  # The copy keeps them all.
            tally.dropped[reason] = 0
    else:
        if len(own) >= EXCEL_ROWS:
            raise InputError(f"{path}: {len(own):,} rows are too many for Excel. Use --format csv.")
        own = own.drop(LINE)
        numbers = [column.name for column in own if column.replace("", None).str.contains(_NUMBER).all()]
        table = own.with_columns(own[name].cast(pl.Float64, strict=False) for name in numbers).hstack(table)
        book = openpyxl.Workbook()
        sheet = book.active
        last_column = 0
        rows = list(range(1, len(own) + 2))
    for row, line, values in zip(rows, [1, *lines], [table.columns, *table.rows()], strict=True):
        for column, value in enumerate(values if row else [], last_column + 1):  # Row 0 is a missing header.
            _put(sheet, row, column, value, f"{path}, line {line}")
    text_columns = range(1, (last_column or own.width) + 1)
    for row, marked in zip(rows[1:], highlights, strict=True):
        if marked.spans:
            _highlight_row([sheet.cell(row, column) for column in text_columns], marked, tally)
    _save_workbook(book, out, source.content if path.suffix.lower() in COPIED else None)
