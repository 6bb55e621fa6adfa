"""`words neighbours`: a word's nearest in a vector file, in a words model or in an encoder's table of tokens."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fewword.pretrained.encoder import PretrainedEncoder, open_encoder
from fewword.pretrained.load import defaults_for, pretrained_folder
from fewword.pretrained.text_encoder import TextEncoder
from fewword.pretrained.vocabulary import pieces_of
from fewword.storage.digests import MANIFEST
from fewword.storage.model_folder import kind_of
from fewword.text.characters import normalise
from fewword.text.frequencies import zipf_of
from fewword.text.languages import chosen_language
from fewword.text.tokeniser import Rules
from fewword.vectors.files import read_vectors
from fewword.vectors.lexicon import UNKNOWN, own_row
from fewword.vectors.neighbours import nearest
from fewword.vectors.word_vectors import Vectors
from fewword.words.folder import open_model

REAL_ZIPF = 2.5
MOST_WORDS = 20_000


def _in_table(encoder: PretrainedEncoder, words: Sequence[str]) -> tuple[Vectors, np.ndarray]:
    """Its whole words by their own rows, and a query for each word."""
    table = encoder.table.cpu().numpy()
    known, ids = encoder.whole_words
    mean = table[ids].mean(axis=0)
    queries = [(table[pieces] - mean).sum(axis=0) for pieces in pieces_of(words, encoder.tokeniser)]
    return Vectors(known, table[ids] - mean), np.stack(queries)


def _as_texts(folder: Path, words: Sequence[str], language: str) -> tuple[Vectors, np.ndarray]:
    """The same, as the whole encoder reads each word. The rows of a word's pieces are only near other fragments."""
    encoder = TextEncoder(folder)
    known, ids = encoder.model.whole_words
    pieces = [piece for own in pieces_of(words, encoder.model.tokeniser) if len(own) > 1 for piece in own]
    table = pl.DataFrame({"word": known}).filter(~np.isin(ids, pieces))
    table = table.with_columns(zipf=zipf_of(table["word"].str.to_lowercase(), language))
    is_short = pl.col("word").str.contains(r"^[\p{Latin}\p{Cyrillic}\p{Greek}]{1,3}$")
    real = table.filter(pl.col("zipf") >= REAL_ZIPF + 1.5 * is_short.cast(pl.Float64))
    candidates = (real if len(real) > len(table) / 100 else table).top_k(MOST_WORDS, by="zipf")["word"].sort().to_list()
    vectors = encoder.encode([*candidates, *words])
    vectors -= vectors[: len(candidates)].mean(axis=0)
    return Vectors(candidates, vectors[: len(candidates)]), vectors[len(candidates) :]


def _own_rows(words: Sequence[str], vectors: Vectors) -> np.ndarray:
    names = normalise(pl.Series(["_".join(word.split()) for word in words], dtype=pl.String))
    rows = [vectors.index.get(word, own_row(name, vectors)) for word, name in zip(words, names, strict=True)]
    return np.array(rows, np.int64)


def _listed(words: Sequence[str], vectors: Vectors, queries: np.ndarray, top: int) -> dict[str, list[dict[str, Any]]]:
    found = {}
    nearest_rows, closeness = nearest(queries, vectors, _own_rows(words, vectors), top)
    for word, query, rows, cosines in zip(words, queries, nearest_rows, closeness.tolist(), strict=True):
        near = [{"word": vectors.words[row], "cosine": cosine} for row, cosine in zip(rows, cosines, strict=True)]
        found[word] = near if query.any() else []
    return found


def _in_encoder(words: Sequence[str], model: Path | None, top: int, language: str) -> dict[str, list[dict[str, Any]]]:
    defaults = defaults_for(language)
    encoder = open_encoder(model or pretrained_folder(defaults.reader))
    found = _listed(words, *_in_table(encoder, words), top)
    if split := [word for word, ids in zip(words, pieces_of(words, encoder.tokeniser), strict=True) if len(ids) > 1]:
        found |= _listed(split, *_as_texts(model or pretrained_folder(defaults.encoder), split, language), top)
    return found


def neighbours_in(
    words: Sequence[str], model: Path | None, file: Path | None, top: int, language: str | None = None
) -> list[dict[str, Any]]:
    """A row for each word. One that has no vector has no neighbours."""
    code = chosen_language(language, [])  # A few words alone do not show their language.
    if file or (model and (model / MANIFEST).is_file() and kind_of(model) != "tokens"):
        vectors = read_vectors(file) if file else open_model(Path(str(model))).vectors
        if file:
            vectors.rules = Rules(language=code)
        own = _own_rows(words, vectors)
        found = _listed(words, vectors, vectors.matrix[own] * (own != UNKNOWN)[:, None], top)
    else:
        found = _in_encoder(words, model, top, code)
    return [{"word": word, "neighbours": found[word]} for word in words]
