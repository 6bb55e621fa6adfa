"""The file under review: its rows, the marks on their tokens, and the sheet that a person takes away."""

import logging
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from fewword.errors import InputError, Tally
from fewword.formats import write_sheets
from fewword.formats.input_files import Source, open_source
from fewword.formats.label_columns import label_key
from fewword.tagger.data.corrections import Span
from fewword.tagger.data.unlabelled import read_rows
from fewword.tagger.exports import highlights_of, sheet_cells
from fewword.tagger.spans import Tagged, spans_above
from fewword.text.sentence_splitting import IngestSettings
from fewword.text.token_offsets import Tokenised
from fewword.text.tokeniser import Tokeniser

log = logging.getLogger(__name__)

Marks = list[list[int]]  # For each label it has the places, within their row, of the tokens that are marked.


@dataclass
class ReviewedSheet:
    path: Path
    source: Source
    cells: pl.DataFrame
    text: Tokenised

    @classmethod
    def read(cls, path: Path, reading: IngestSettings, tokeniser: Tokeniser) -> Self:
        tally = Tally()
        with open_source(path, reading.encoding, reading.sheet) as source:
            batches = list(read_rows(source, reading.text_column, tokeniser, tally))
        if not any(text.lengths.any() for _, text in batches):
            raise InputError(f"{path}: empty; there is no text to review.")
        cells, texts = zip(*batches, strict=True)
        text = Tokenised.joined(texts)
        tally.kept["texts"] = len(text)
        tally.kept["texts that are blank"] = int((text.lengths == 0).sum())
        log.info("Read %s: %s.", path, tally)
        return cls(path, source, pl.concat(cells, how="diagonal"), text)

    def tokens(self, row: int) -> slice:
        return slice(self.text.offsets[row], self.text.offsets[row + 1])

    def marks_of(self, row: int, spans: list[Span], labels: list[str]) -> Marks:
        """A token is marked when a span overlaps it."""
        starts = self.text.start[self.tokens(row)]
        ends = self.text.end[self.tokens(row)]
        marked = {label_key(label): np.zeros(len(starts), bool) for label in labels}
        for span in spans:
            if label_key(span["label"]) in marked:
                marked[label_key(span["label"])] |= (starts < span["end"]) & (ends > span["start"])
        return [np.flatnonzero(each).tolist() for each in marked.values()]

    def spans_of(self, row: int, marks: Marks, labels: list[str]) -> list[Span]:
        """Marked tokens that follow each other make one span."""
        length = int(self.text.lengths[row])
        if len(marks) != len(labels):
            raise InputError(f"marks: expected a list for each of the {len(labels)} labels.")
        is_marked = np.zeros((length, len(labels)))
        for column, places in enumerate(marks):
            if max(places, default=0) >= length:
                raise InputError(f"marks: expected places among this row's {length} tokens.")
            is_marked[places, column] = 1
        (spans,) = spans_above(self.text.select(np.array([row])), is_marked, labels, threshold=0.5)
        return [{key: span[key] for key in ("start", "end", "label")} for span in spans]

    def download(self, results: list[Tagged], states: list[str], as_workbook: bool, rows: np.ndarray | None) -> bytes:
        """The user's table with the results, and whether each row was reviewed. Some `rows` get a new sheet."""
        added = pl.DataFrame(list(map(sheet_cells, results)), infer_schema_length=None)
        added = added.with_columns(reviewed=pl.Series(states))
        cells = self.cells if rows is None else self.cells[rows]
        if not as_workbook:
            return write_sheets.csv_text(self.source, cells, added, False, Tally()).encode()
        source = self.source if rows is None else replace(self.source, name="rows")
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder, "sheet.xlsx")
            write_sheets.write_workbook(source, cells, added, out, Tally(), list(map(highlights_of, results)))
            return out.read_bytes()
