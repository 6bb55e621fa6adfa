"""Builds an index folder: splits documents into passages, embeds the new ones, and writes the manifest."""

import logging
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import xxhash

from fewword.errors import InputError, Tally
from fewword.formats.atomic_output import atomic_folder, check_output, read_json, replaced_copy, write_json
from fewword.search.bm25 import BM25, PASSAGE_TOPICS, STEM_TOPICS, write_keywords
from fewword.search.dense import CODES, VECTORS, write_codes
from fewword.sentences.api import SentenceEncoder
from fewword.sentences.pretrained import embed_passages
from fewword.storage.migrations import FORMATS, current_manifest
from fewword.text.documents import LONGEST_PASSAGE, language_of, read_documents
from fewword.text.languages import ENGLISH
from fewword.text.sentence_splitting import IngestSettings

log = logging.getLogger(__name__)

MANIFEST = "index.json"
MODEL = "model"
DOCUMENTS = "documents.arrow"
PASSAGES = "passages.arrow"
AGAIN = "Run `fewword sentences index` again."
PART = 1_200  # A longer one is split into parts of about this many.
REACH = 300
# The places to cut at, from the best to the worst: after a paragraph, after a sentence, after a word.
BREAKS = [re.compile(pattern) for pattern in (r"[.!?:\"”]\s*\n\s*", r"[.!?][\"”)]?\s+|[。！？।]", r"\s+")]

FILES = (MANIFEST, MODEL, DOCUMENTS, PASSAGES, VECTORS, BM25, STEM_TOPICS, PASSAGE_TOPICS)
ROWS_A_COPY = 50_000


def standing_index(folder: Path) -> Path | None:
    """Where the index is, if there is one. A kill just as it was being replaced leaves it beside its place."""
    return next((each for each in (folder, replaced_copy(folder)) if (each / MANIFEST).is_file()), None)


def _sizes(folder: Path) -> dict[str, int]:
    """The model checks its own files, and JSON files may get other line ends."""
    own = (path for path in sorted(folder.rglob("*.*")) if not path.is_relative_to(folder / MODEL))
    return {path.relative_to(folder).as_posix(): path.stat().st_size for path in own if path.suffix != ".json"}


def write_manifest(folder: Path, facts: dict[str, Any]) -> None:
    """Call last."""
    write_json(folder / MANIFEST, {"kind": "index", "format": FORMATS["index"], **facts, "sizes": _sizes(folder)})


def read_manifest(folder: Path) -> dict[str, Any]:
    manifest = read_json(folder / MANIFEST)
    if not isinstance(manifest, dict) or manifest.get("kind") != "index":
        raise InputError(f"{folder / MANIFEST}: not the manifest of a fewword index.")
    manifest = current_manifest(manifest, folder / MANIFEST)
    found = _sizes(folder)
    for name, size in manifest["sizes"].items():
        if found.get(name) != size:
            raise InputError(f"{folder / name}: missing or cut off. {AGAIN}")
    return manifest


def mapped_table(path: Path) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(str(path))).read_all()


def _cut_near(text: str, place: int) -> int:
    for pattern in BREAKS:
        if ends := [found.end() for found in pattern.finditer(text, place - REACH, place + REACH)]:
            return min(ends, key=lambda end: abs(end - place))
    return place


def _parts(text: str) -> list[str]:
    places = np.linspace(0, len(text), round(len(text) / PART) + 1).astype(int)[1:-1].tolist()
    cuts = [0, *(_cut_near(text, place) for place in places), len(text)]
    return [part for start, end in pairwise(cuts) if (part := text[start:end].strip())]


def passages_of(documents: pl.DataFrame) -> pl.DataFrame:
    """`document` (its row), `title` and `text`, in the documents' order. No word is left out."""
    rows = documents.select("title", "text").with_row_index("document")
    is_long = pl.col("text").str.len_chars() > LONGEST_PASSAGE
    long = rows.filter(is_long)
    split = long.with_columns(pl.Series("text", map(_parts, long["text"]), pl.List(pl.String))).explode("text")
    return pl.concat([rows.filter(~is_long), split]).sort("document", maintain_order=True)


def with_titles(passages: pl.DataFrame) -> pl.Series:
    """What is searched: each passage after its document's title."""
    return (passages["title"] + " " + passages["text"]).str.strip_chars()


def _old_vectors(out: Path, space_id: str) -> tuple[pl.Series, np.ndarray] | None:
    """The hashes and vectors of the index that is being replaced, if they are of this space."""
    if not (old := standing_index(out)):
        return None
    try:
        manifest = read_manifest(old)
    except InputError as error:
        log.warning("Everything is embedded again. %s", error)
        return None
    if manifest["space_id"] != space_id:
        log.warning("%s was built with another model, so everything is embedded again.", out)
        return None
    return pl.Series(mapped_table(old / PASSAGES)["hash"]), np.load(old / VECTORS, mmap_mode="r")


def _fill(vectors: np.ndarray, texts: pl.Series, hashes: pl.Series, encoder: SentenceEncoder, out: Path) -> int:
    """Returns the number of passages that had to be embedded."""
    is_new = np.ones(len(texts), bool)
    if old := _old_vectors(out, encoder.space_id):
        old_hashes, old_vectors = old
        places = old_hashes.to_frame("hash").with_row_index("row").unique("hash")
        old_rows = hashes.to_frame("hash").join(places, on="hash", how="left", maintain_order="left")["row"]
        is_new = old_rows.is_null().to_numpy()
        kept = np.flatnonzero(~is_new)
        for rows in np.split(kept, range(ROWS_A_COPY, len(kept), ROWS_A_COPY)):
            vectors[rows] = old_vectors[old_rows.gather(rows).to_numpy()]
    new = np.flatnonzero(is_new)
    for places_among_new, some in embed_passages(encoder.predictor.encode, texts.gather(new)):
        vectors[new[places_among_new]] = some
    return len(new)


def write_index(
    documents: pl.DataFrame, encoder: SentenceEncoder, out: Path, language: str = ENGLISH
) -> dict[str, int]:
    """The folder is replaced whole, or not at all. Returns its counts."""
    passages = passages_of(documents)
    texts = with_titles(passages)
    hashes = pl.Series("hash", [xxhash.xxh3_64_intdigest(text.encode()) for text in texts], pl.UInt64)
    counts = {"documents": len(documents), "passages": len(passages)}
    with atomic_folder(out) as draft:
        shape = (len(passages), encoder.dimensions)
        vectors = np.lib.format.open_memmap(draft / VECTORS, "w+", np.float16, shape)
        embedded = _fill(vectors, texts, hashes, encoder, out)
        vectors.flush()
        write_codes(vectors, draft)
        write_keywords(texts, language, draft)
        tables = {DOCUMENTS: documents.drop("text"), PASSAGES: passages.select("document", "text", hashes)}
        for name, table in tables.items():
            table.rechunk().write_ipc(draft / name, compat_level=pl.CompatLevel.oldest())
        encoder.save(draft / MODEL)
        write_manifest(draft, counts | {"space_id": encoder.space_id, "language": language})
    return counts | {"embedded": embedded}


def build_index(
    paths: Sequence[Path], out: Path, encoder: SentenceEncoder | None, reading: IngestSettings, id_column: str | None
) -> dict[str, int]:
    """Without an `encoder`, it takes the default one for the documents' language."""
    check_output(out, paths, replaceable=[*FILES, CODES] if standing_index(out) == out else [])
    tally = Tally()
    documents = read_documents(paths, reading, tally, id_column)
    log.info("Read the documents: %s.", tally)
    language = language_of(documents, reading)
    return write_index(documents, encoder or SentenceEncoder.of_any(None, language), out, language)
