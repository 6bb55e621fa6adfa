"""A map of texts: a place for each by t-SNE, and regions that are named by their words."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from openTSNE import TSNE
from sklearn.cluster import KMeans
from sklearn.utils.extmath import randomized_svd

from fewword.errors import Tally
from fewword.formats.cell_types import as_text
from fewword.formats.tables import find_column
from fewword.sentences.api import SentenceEncoder
from fewword.sentences.pretrained import embed_passages
from fewword.text.documents import language_of, read_documents
from fewword.text.languages import ENGLISH
from fewword.text.sentence_splitting import IngestSettings
from fewword.text.terms import terms_of

log = logging.getLogger(__name__)

DIRECTIONS = 64  # t-SNE looks for neighbours along this many of the vectors' main directions.
PERPLEXITY = 20
FEWEST_FOR_TSNE = 10
REGIONS = (12, 60, 300)  # at most, for each depth of zoom
TEXTS_A_REGION = 12
WORDS_A_NAME = 3
MOST_CATEGORIES = 11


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


def _names(uses: pl.DataFrame, region_of_text: np.ndarray) -> dict[int, str]:
    """A region's words are frequent in it, and far more so than elsewhere. Each stem has its commonest spelling."""
    region = region_of_text[uses["text"].to_numpy()]
    by_stem = uses.with_columns(region=region).group_by("region", "stem")
    counts = by_stem.agg(pl.col("word").mode().min(), count=pl.len())
    sizes = np.bincount(region_of_text)[counts["region"].to_numpy()]
    lift = pl.col("count") / pl.Series(sizes) / (pl.col("count").sum().over("stem") / len(region_of_text))
    ranked = counts.with_columns(score=pl.col("count") * lift.log()).sort("score", "stem", descending=[True, False])
    return dict(ranked.group_by("region").agg(pl.col("word").head(WORDS_A_NAME).str.join(", ")).rows())


def regions_of(
    texts: pl.Series, places: np.ndarray, seed: int, language: str = ENGLISH
) -> tuple[list[list[dict[str, Any]]], np.ndarray]:
    """For each depth of zoom its regions, the largest first; and each text's region at the first depth."""
    words = terms_of(texts, language).filter(pl.col("word").str.contains(r"\p{L}"))
    uses = words.unique(["text", "stem"], maintain_order=True)
    most = max(len(np.unique(places, axis=0)) // TEXTS_A_REGION, 1)
    depths = []
    fitted = [
        KMeans(count, n_init=1, random_state=seed).fit(places) for count in sorted({min(n, most) for n in REGIONS})
    ]
    for regions in fitted:
        names = _names(uses, regions.labels_)
        centres = regions.cluster_centers_.round(4).tolist()
        largest_first = np.argsort(-np.bincount(regions.labels_), kind="stable").tolist()
        depths.append([{"name": names.get(at, ""), "place": centres[at]} for at in largest_first])
    return depths, fitted[0].labels_


def colouring_of(column: pl.Series) -> dict[str, Any]:
    """A key, and each text's place in it. Many different numbers fall into ranges; rare names share one colour."""
    cells = column.fill_null("").str.strip_chars()
    numbers = cells.cast(pl.Float64, strict=False).fill_nan(None)
    is_numeric = numbers.count() == (cells != "").sum() and numbers.n_unique() > MOST_CATEGORIES
    if is_numeric:
        values = numbers.to_numpy()
        starts = np.unique(np.nanquantile(values, np.arange(7) / 7, method="lower"))
        steps = np.where(np.isnan(values), len(starts), np.searchsorted(starts, values, side="right") - 1)
        key = [f"from {start:g}" for start in starts]
        return {"key": key, "other": "blank", "steps": steps.tolist(), "isOrdered": True}
    counts = cells.alias("name").replace("", "(blank)").value_counts().sort("count", "name", descending=[True, False])
    key = counts["name"].head(MOST_CATEGORIES).to_list()
    steps = cells.replace("", "(blank)").replace_strict(key, range(len(key)), default=len(key)).to_numpy()
    return {"key": key, "other": "others", "steps": steps.tolist(), "isOrdered": False}


def map_of(
    texts: pl.Series, vectors: np.ndarray, colour: pl.Series | None, seed: int, language: str = ENGLISH
) -> dict[str, Any]:
    """All that the page shows."""
    log.info("Placing %s texts.", f"{len(texts):,}")
    places = places_of(vectors, seed)
    regions, first_regions = regions_of(texts, places, seed, language)
    by_region = {"key": [], "steps": first_regions.tolist(), "isOrdered": False}
    return {
        "language": language,
        "texts": texts.to_list(),
        "xs": places[:, 0].astype(np.float64).round(5).tolist(),
        "ys": places[:, 1].astype(np.float64).round(5).tolist(),
        "regions": regions,
        "colouring": by_region if colour is None else colouring_of(colour),
        "cells": None if colour is None else colour.fill_null("").to_list(),
        "column": None if colour is None else colour.name,
    }


def map_of_file(
    path: Path, reading: IngestSettings, encoder: SentenceEncoder | None, colour: str | None, seed: int
) -> dict[str, Any]:
    tally = Tally()
    documents = read_documents([path], reading, tally, need_ids=False)
    column = as_text(documents[find_column(str(path), documents.columns, colour)]) if colour else None
    log.info("Read %s: %s.", path, tally)
    texts = (documents["title"] + "\n" + documents["text"]).str.strip_chars()
    language = language_of(documents, reading)
    encoder = encoder or SentenceEncoder.of_any(None, language)
    vectors = np.concatenate([some for _, some in embed_passages(encoder.predictor.encode, texts)])
    return map_of(texts, vectors, column, seed, language)
