"""Encodes a file of texts to .npy or Parquet, or finds its rows nearest to a query. Both read it in batches."""

import logging
import math
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from fewword.errors import InputError, Tally
from fewword.formats.atomic_output import atomic_write, check_output
from fewword.formats.documents.reading import is_document, text_lines
from fewword.formats.input_files import open_source
from fewword.formats.tables import LINE, is_parquet, is_table, numbered_frames, parquet_batches, text_column_first
from fewword.sentences.pretrained import TEXTS_A_BATCH, PretrainedPredictor
from fewword.sentences.skip_thought.predictor import GRUPredictor
from fewword.text.characters import checked_text
from fewword.text.languages import ENGLISH, chosen_language
from fewword.text.sentence_splitting import IngestSettings

log = logging.getLogger(__name__)

VECTOR = "vector"
SPACE_KEY = "fewword.space_id"  # this and the next two are kept in a Parquet file's metadata
TEXT_COLUMN_KEY = "fewword.text_column"
LANGUAGE_KEY = "fewword.language"  # the one that chose the default encoder
NPY_HEADER_BYTES = 128
AnyPredictor = GRUPredictor | PretrainedPredictor


class TextFile:
    """A table, or a file with a text on each line. It is read once, so it may be a pipe."""

    def __init__(self, path: Path, reading: IngestSettings) -> None:
        self.path = path
        self.tally = Tally()
        self.language = ENGLISH
        later = _tables(path, reading, self.tally)
        first = next(later, None)
        if first is None:
            raise InputError(f"{path}: empty; there is no text to encode.")
        self._first = first
        self.tables = chain([first], later)
        self.notes = {key.decode(): value.decode() for key, value in (first.schema.metadata or {}).items()}
        self.has_vectors = SPACE_KEY in self.notes and VECTOR in first.column_names
        texts = _text_columns(first)
        if not texts.width:
            raise InputError(f"{path}: it has no column of text.")
        encoded = self.notes[TEXT_COLUMN_KEY] if self.has_vectors else None
        self.text_column = text_column_first(str(path), texts, reading.text_column or encoded)

    def take_language(self, given: str | None) -> str:
        """The one that is given, or that the file was encoded in, or else the one that its first rows are in."""
        if self.has_vectors and not given:
            self.language = self.notes.get(LANGUAGE_KEY, ENGLISH)
        else:
            self.language = chosen_language(given, self.texts_in(self._first))
        return self.language

    def texts_in(self, table: pa.Table) -> list[str]:
        return _text_columns(table)[self.text_column].fill_null("").to_list()


def _tables(path: Path, reading: IngestSettings, tally: Tally) -> Iterator[pa.Table]:
    """Parquet keeps its types. Plain lines get an `id`, their line number."""
    with open_source(path, reading.encoding, reading.sheet) as source:
        if source.head.startswith(np.lib.format.MAGIC_PREFIX):
            raise InputError(f"{path}: this holds vectors but no text. Encode to .parquet, or search the text itself.")
        if is_parquet(source):
            yield from (pa.Table.from_batches([batch]) for batch in parquet_batches(source, TEXTS_A_BATCH))
        elif is_table(source) or (reading.text_column and not is_document(source)):
            for frame in numbered_frames(source, tally, gaps=True):
                yield from (part.drop(LINE).to_arrow() for part in frame.iter_slices(TEXTS_A_BATCH))
        else:
            lines = enumerate(text_lines(source, tally), 1)
            while batch := list(islice(lines, TEXTS_A_BATCH)):
                yield pl.DataFrame(batch, ["id", "text"], orient="row").to_arrow()


def _text_columns(table: pa.Table) -> pl.DataFrame:
    names = [each.name for each in table.schema if "string" in str(each.type) and not pa.types.is_nested(each.type)]
    return pl.DataFrame(table.select(names)).cast(pl.String)


def _encoded(model: AnyPredictor, file: TextFile) -> Iterator[tuple[pa.Table, np.ndarray]]:
    for table in file.tables:
        vectors = model.encode(file.texts_in(table), "document")
        file.tally.kept["texts"] += len(vectors)
        file.tally.repaired["texts with no word, given a vector of zeros"] += int((~vectors.any(axis=1)).sum())
        yield table, vectors


def _write_npy(model: AnyPredictor, file: TextFile, out: Path) -> None:
    """The header, which holds the number of rows, is written last."""
    with out.open("wb") as stream:
        stream.seek(NPY_HEADER_BYTES)
        for _, vectors in _encoded(model, file):
            stream.write(vectors.astype("<f4").tobytes())
        stream.seek(0)
        shape = (file.tally.kept["texts"], model.dimensions)
        np.lib.format.write_array_header_1_0(stream, {"descr": "<f4", "fortran_order": False, "shape": shape})
        assert stream.tell() == NPY_HEADER_BYTES


def _write_parquet(model: AnyPredictor, file: TextFile, out: Path) -> None:
    """The user's columns and `vector`. The file names the model's space, so that search can refuse another model."""
    batches = _encoded(model, file)
    first = next(batches)
    if VECTOR in first[0].column_names and not file.has_vectors:
        raise InputError(f"{file.path}: already has a column called {VECTOR}. Rename it, or write .npy.")
    own_fields = [each for each in first[0].schema if each.name != VECTOR]
    metadata = {SPACE_KEY: model.space_id, TEXT_COLUMN_KEY: file.text_column, LANGUAGE_KEY: file.language}
    schema = pa.schema([*own_fields, (VECTOR, pa.list_(pa.float32(), model.dimensions))], metadata)
    with pq.ParquetWriter(out, schema, use_dictionary=False, compression="none") as writer:
        for table, vectors in chain([first], batches):
            if late_fields := set(table.column_names) - set(schema.names):
                raise InputError(
                    f"{file.path}: the field {min(late_fields)!r} is missing from the first rows. Give it there too."
                )
            own_columns = [table[each.name] for each in own_fields]
            vector_column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), model.dimensions)
            writer.write_table(pa.table([*own_columns, vector_column], schema=schema))


def write_vectors(model: AnyPredictor, file: TextFile, out: Path) -> None:
    write = {".npy": _write_npy, ".parquet": _write_parquet}.get(out.suffix.lower())
    if write is None:
        raise InputError(f"{out}: the name must end in .npy or .parquet.")
    check_output(out, [file.path])
    with atomic_write(out) as draft:
        write(model, file, draft)
    log.info("Encoded %s: %s.", file.path, file.tally)


def _stored(model: AnyPredictor, file: TextFile) -> Iterator[tuple[pa.Table, np.ndarray]]:
    """The vectors in a Parquet file that `write_vectors` wrote."""
    if (space_id := file.notes[SPACE_KEY]) != model.space_id:
        raise InputError(
            f"{file.path}: encoded by another model (space {space_id}, not {model.space_id}). Encode it again."
        )
    for table in file.tables:
        yield table, table[VECTOR].combine_chunks().flatten().to_numpy().reshape(-1, model.dimensions)


def _result(table: pa.Table, text_column: str, at: int, score: float, rows_before: int) -> dict[str, Any]:
    (cells,) = table.slice(at, 1).to_pylist()
    result = {"score": score, "row": rows_before + at + 1, "text": cells.pop(text_column)}
    cells.pop(VECTOR, None)
    for name, cell in cells.items():
        key = f"{name} (column)" if name in result else name
        result[key] = None if isinstance(cell, float) and math.isnan(cell) else cell
    return result


def _check_known(model: GRUPredictor, query: str) -> None:
    known, unknown = model.reader.known_and_unknown(query)
    if not known:
        raise InputError(f"The query {query!r} has no word that the model knows.")
    if unknown:
        log.warning("The model has no vector of its own for %s.", ", ".join(unknown))


def nearest_rows(model: AnyPredictor, query: str, file: TextFile, top: int) -> list[dict[str, Any]]:
    query = checked_text(query)
    if top < 1:
        raise InputError(f"top: must be 1 or more, found {top}.")
    if isinstance(model, GRUPredictor):
        _check_known(model, query)
    elif not query.strip():
        raise InputError("The query is empty.")
    query_vector = model.encode([query], "query")[0]
    best: list[dict[str, Any]] = []
    rows_before = 0
    for table, vectors in (_stored if file.has_vectors else _encoded)(model, file):
        scores = vectors @ query_vector
        usable = np.flatnonzero(vectors.any(axis=1) & np.isfinite(scores))
        nearest = usable[np.argsort(-scores[usable], kind="stable")[:top]]
        best += [_result(table, file.text_column, at, float(scores[at]), rows_before) for at in nearest.tolist()]
        best = sorted(best, key=lambda row: -row["score"])[:top]
        rows_before += len(scores)
    if str(file.tally):
        log.info("Searched %s: %s.", file.path, file.tally)
    every_column = dict.fromkeys(name for row in best for name in row)  # rows of JSON Lines may differ in their fields
    return [every_column | row for row in best]
