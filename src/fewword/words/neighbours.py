"""`words neighbours`: a word's nearest in a vector file, in a words model or in an encoder's table of tokens."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fewword.pretrained.encoder import open_encoder
from fewword.pretrained.load import defaults_for, pretrained_folder
from fewword.pretrained.vocabulary import pieces_of
from fewword.storage.digests import MANIFEST
from fewword.storage.model_folder import kind_of
from fewword.text.characters import normalise
from fewword.text.languages import chosen_language
from fewword.text.tokeniser import Rules
from fewword.vectors.files import read_vectors
from fewword.vectors.lexicon import UNKNOWN, own_row
from fewword.vectors.neighbours import nearest
from fewword.vectors.word_vectors import Vectors
from fewword.words.folder import open_model


def _in_encoder(words: Sequence[str], folder: Path) -> tuple[Vectors, np.ndarray]:
    """Its whole words, and a query for each word: its own row, or the mean of its pieces."""
    encoder = open_encoder(folder)
    table = encoder.table.cpu().numpy()
    known, ids = encoder.whole_words
    mean = table[ids].mean(axis=0)
    queries = [(table[pieces] - mean).sum(axis=0) for pieces in pieces_of(words, encoder.tokeniser)]
    return Vectors(known, table[ids] - mean), np.stack(queries)


def _own_rows(words: Sequence[str], vectors: Vectors) -> np.ndarray:
    names = normalise(pl.Series(["_".join(word.split()) for word in words], dtype=pl.String))
    rows = [vectors.index.get(word, own_row(name, vectors)) for word, name in zip(words, names, strict=True)]
    return np.array(rows, np.int64)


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
        queries = vectors.matrix[own] * (own != UNKNOWN)[:, None]
    else:
        vectors, queries = _in_encoder(words, model or pretrained_folder(defaults_for(code).reader))
        own = _own_rows(words, vectors)
    found = []
    for word, query, rows, cosines in zip(words, queries, *nearest(queries, vectors, own, top), strict=True):
        near = [
            {"word": vectors.words[row], "cosine": float(cosine)} for row, cosine in zip(rows, cosines, strict=True)
        ]
        found.append({"word": word, "neighbours": near if query.any() else []})
    return found
