"""A map of texts: a place for each by t-SNE, with its topics and its colours."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from openTSNE import TSNE
from sklearn.utils.extmath import randomized_svd

from fewword.errors import Tally
from fewword.formats.cell_types import as_text
from fewword.formats.tables import find_column
from fewword.search.colours import colourings_of
from fewword.search.dense import floats
from fewword.search.query import Index
from fewword.search.topics import regions_of
from fewword.sentences.api import SentenceEncoder
from fewword.sentences.pretrained import embed_passages
from fewword.text.documents import language_of, read_documents
from fewword.text.languages import ENGLISH
from fewword.text.sentence_splitting import IngestSettings
from fewword.vectors.word_vectors import unit

log = logging.getLogger(__name__)

DIRECTIONS = 64  # t-SNE looks for neighbours along this many of the vectors' main directions.
PERPLEXITY = 20
FEWEST_FOR_TSNE = 10
MOST_OF_AN_INDEX = 20_000  # documents
OPENING = 300  # characters


def places_of(vectors: np.ndarray, seed: int) -> np.ndarray:
    """(texts, 2), from 0 to 1. Equal vectors get equal places."""
    distinct, place_of_row = np.unique(vectors, axis=0, return_inverse=True)
    centred = distinct - distinct.mean(axis=0)
    directions, sizes, _ = randomized_svd(centred, min(DIRECTIONS, *centred.shape), random_state=seed)
    places = np.pad(directions * sizes, ((0, 0), (0, 1)))
    if len(places) >= FEWEST_FOR_TSNE:
        perplexity = min(PERPLEXITY, (len(places) - 1) // 3)
        tsne = TSNE(perplexity=perplexity, neighbors="exact", n_iter=350, n_jobs=-1, random_state=seed)
        places = np.asarray(tsne.fit(places))
    places = places[:, :2] - (places[:, :2].max(axis=0) + places[:, :2].min(axis=0)) / 2
    return (0.5 + places / (2 * np.abs(places).max() + 1e-9))[place_of_row.ravel()]


def map_of(
    documents: pl.DataFrame, vectors: np.ndarray, colour: str | None, seed: int, language: str = ENGLISH
) -> dict[str, Any]:
    """All that the page shows. `documents` has an `id`, a `title`, a `text` and any other columns."""
    log.info("Placing %s texts.", f"{len(documents):,}")
    places = places_of(vectors, seed)
    regions, topics = regions_of(documents["title"] + "\n" + documents["text"], places, seed, language)
    cells = {column.name: as_text(column).fill_null("") for column in documents.drop("text")}
    return {
        "language": language,
        "texts": documents["text"].to_list(),
        "columns": [[name, column.to_list()] for name, column in cells.items() if (column != "").any()],
        "xs": places[:, 0].astype(np.float64).round(5).tolist(),
        "ys": places[:, 1].astype(np.float64).round(5).tolist(),
        "regions": regions,
        "topics": topics,
        "colourings": colourings_of(documents.drop({"id", "title", "text"} - {colour}), colour),
        "colour": colour,
    }


def map_of_file(
    path: Path, reading: IngestSettings, encoder: SentenceEncoder | None, colour: str | None, seed: int
) -> dict[str, Any]:
    tally = Tally()
    documents = read_documents([path], reading, tally, need_ids=False)
    column = find_column(str(path), documents.columns, colour) if colour else None
    log.info("Read %s: %s.", path, tally)
    texts = (documents["title"] + "\n" + documents["text"]).str.strip_chars()
    language = language_of(documents, reading)
    encoder = encoder or SentenceEncoder.of_any(None, language)
    vectors = np.concatenate([some for _, some in embed_passages(encoder.predictor.encode, texts)])
    return map_of(documents, vectors, column, seed, language)


def map_of_index(index: Index) -> dict[str, Any]:
    """Its texts are only the documents' openings. Of very many documents, it has an even sample."""
    total = len(index.documents)
    chosen = np.linspace(0, total - 1, min(total, MOST_OF_AN_INDEX)).round().astype(int)
    rows = np.flatnonzero(np.isin(index.owners, chosen))
    firsts = np.flatnonzero(np.diff(index.owners[rows].astype(np.int64), prepend=-1))
    vectors = unit(np.add.reduceat(floats(index.dense.vectors[rows]), firsts))
    openings = pl.Series(index.passages["text"].take(rows[firsts]))
    documents = pl.DataFrame(index.documents.take(chosen)).with_columns(text=openings)
    drawn = map_of(documents, vectors, None, 0, index.language)
    return drawn | {"texts": openings.str.head(OPENING).to_list(), "total": total}
