"""A file of texts to a file of vectors, and search in either. Both stream, so memory does not grow with the file."""

import logging
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from fewword.errors import InputError, Tally
from fewword.formats.opening import CODECS, Source, open_source
from fewword.formats.tables import LINE, is_parquet, is_table, numbered_frames, text_column_first
from fewword.sentences.api import TEXTS_A_BATCH
from fewword.sentences.predictor import Predictor

log = logging.getLogger(__name__)

VECTOR = "vector"
_SPACE, _TEXT = b"fewword.space_id", b"fewword.text_column"
_NPY_HEADER = 128

Encoded = Iterator[tuple[pa.Table, str, np.ndarray]]  # the user's columns, the name of the text's, and the vectors


def _is_plain_parquet(source: Source) -> bool:
    return is_parquet(source) and Path(source.name).suffix not in CODECS


def _parquet_tables(path: Path) -> Iterator[pa.Table]:
    try:
        with pq.ParquetFile(path, pre_buffer=False) as file:
            yield from (pa.Table.from_batches([batch]) for batch in file.iter_batches(TEXTS_A_BATCH))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: not a readable Parquet file ({error}); copy it again.") from None


def _tables(path: Path, text_column: str | None, tally: Tally) -> Iterator[pa.Table]:
    """Parquet keeps its types. Plain lines get an `id`, their line number."""
    with open_source(path) as source:
        if _is_plain_parquet(source):
            yield from _parquet_tables(path)
        elif is_table(source) or text_column:
            for frame in numbered_frames(source, tally, gaps=True):
                yield from (part.drop(LINE).to_arrow() for part in frame.iter_slices(TEXTS_A_BATCH))
        else:
            lines = enumerate((line.removesuffix("\n") for line in source.text(tally)), 1)
            while batch := list(islice(lines, TEXTS_A_BATCH)):
                yield pl.DataFrame(batch, ["id", "text"], orient="row").to_arrow()


def encoded(model: Predictor, path: Path, text_column: str | None, tally: Tally) -> Encoded:
    column = None
    for table in _tables(path, text_column, tally):
        names = [
            field.name for field in table.schema if "string" in str(field.type) and not pa.types.is_nested(field.type)
        ]
        texts = pl.DataFrame(table.select(names)).cast(pl.String)
        if not texts.width:
            raise InputError(f"{path}: it has no column of text.")
        column = column or text_column_first(str(path), texts, text_column)
        vectors = model.encode(texts[column].fill_null("").to_list())
        tally.kept["texts"] += len(vectors)
        tally.repaired["texts with no word, given a vector of zeros"] += int((~vectors.any(axis=1)).sum())
        yield table, column, vectors
    if column is None:
        raise InputError(f"{path}: empty; there is no text to encode.")


def write_npy(batches: Encoded, out: Path) -> None:
    """The header, which holds the number of rows, is written last."""
    rows = width = 0
    with out.open("wb") as file:
        file.seek(_NPY_HEADER)
        for _, _, vectors in batches:
            file.write(vectors.astype("<f4").tobytes())
            rows, width = rows + len(vectors), vectors.shape[1]
        file.seek(0)
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (rows, width)})
        assert file.tell() == _NPY_HEADER


def write_parquet(batches: Encoded, out: Path, space: str, name: str) -> None:
    """The user's columns and `vector`. The file names the model's space, so that search can refuse another model."""
    first = next(batches)
    own = [field for field in first[0].schema if field.name != VECTOR]
    if len(own) < first[0].num_columns and _SPACE not in (first[0].schema.metadata or {}):
        raise InputError(f"{name}: already has a column called {VECTOR}. Rename it, or write .npy.")
    schema = pa.schema([*own, (VECTOR, pa.list_(pa.float32(), first[2].shape[1]))], {_SPACE: space, _TEXT: first[1]})
    with pq.ParquetWriter(out, schema, use_dictionary=False, compression="none") as writer:
        for table, _, vectors in chain([first], batches):
            if late := set(table.column_names) - set(schema.names):
                raise InputError(f"{name}: the field {min(late)!r} is missing from the first rows. Give it there too.")
            column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
            writer.write_table(pa.table([*(table[field.name] for field in own), column], schema=schema))


def _stored(model: Predictor, path: Path, space: str) -> Encoded | None:
    """The vectors in a file that `encode` wrote, or None for any other file."""
    with open_source(path) as source:
        if source.head.startswith(b"\x93NUMPY"):
            raise InputError(f"{path}: this holds vectors but no text. Encode to .parquet, or search the text itself.")
        first = next(_parquet_tables(path), None) if _is_plain_parquet(source) else None
    notes = (first is not None and first.schema.metadata) or {}
    if first is None or _SPACE not in notes or VECTOR not in first.column_names:
        return None
    if notes[_SPACE].decode() != space:
        raise InputError(
            f"{path}: encoded by another model (space {notes[_SPACE].decode()}, not {space}). Encode it again."
        )
    if notes[_TEXT].decode() not in first.column_names:
        raise InputError(f"{path}: its column of text, {notes[_TEXT].decode()!r}, is gone. Encode it again.")
    return (
        (
            table,
            notes[_TEXT].decode(),
            table[VECTOR].combine_chunks().flatten().to_numpy().reshape(-1, model.dimensions),
        )
        for table in _parquet_tables(path)
    )


def search(
    model: Predictor, space: str, query: str, path: Path, top: int, text_column: str | None
) -> list[dict[str, Any]]:
    """The nearest rows by cosine, best first: `score`, `row` (from 1), `text`, and the row's other columns."""
    (wanted,), tally, best, before = model.encode([query]), Tally(), list[dict[str, Any]](), 0
    unknown, known = model.reader.unknown(query)
    if not known:
        raise InputError(f"The query {query!r} has no word that the model knows.")
    if unknown:
        log.warning("The model has no vector of its own for %s.", ", ".join(unknown))
    for table, column, vectors in _stored(model, path, space) or encoded(model, path, text_column, tally):
        scores = np.where(vectors.any(axis=1), vectors @ wanted, -np.inf)
        nearest = [at for at in np.argsort(-scores, kind="stable")[:top].tolist() if np.isfinite(scores[at])]
        for at in nearest:
            (cells,) = table.slice(at, 1).to_pylist()
            cells = {name: cell if cell == cell else None for name, cell in cells.items() if name != VECTOR}  # NaN
            found = {"score": float(scores[at]), "row": before + at + 1, "text": cells.pop(column)}
            best.append(found | {f"{name} (column)" if name in found else name: cell for name, cell in cells.items()})
        best, before = sorted(best, key=lambda row: -row["score"])[:top], before + len(vectors)
    if str(tally):
        log.info("Searched %s: %s.", path, tally)
    columns = dict.fromkeys(name for row in best for name in row)
    return [columns | row for row in best]
