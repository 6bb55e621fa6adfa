"""What the encoder must beat. Each turns texts into rows of features."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from fewword.lookup import Lookup
from fewword.text.store import TokenStore
from fewword.text.tokens import tokenise
from fewword.vectors.word_vectors import unit

Features = Callable[[Sequence[str]], Any]  # an array, or a sparse matrix
OURS, TF_IDF, MEAN_VECTORS, UNTRAINED = "fewword", "TF-IDF", "mean word vectors", "untrained encoder"


def counts(texts: Sequence[str], longest: int = 1, fewest: int = 1) -> sparse.csr_matrix:
    """Of the words, and runs of up to `longest` words, that `fewest` of these texts hold."""
    spaced = tokenise(pl.Series(texts, dtype=pl.String)).list.join(" ").to_list()
    counter = CountVectorizer(token_pattern=r"\S+", ngram_range=(1, longest), min_df=fewest, dtype=np.float32)
    try:
        return counter.fit_transform(spaced)
    except ValueError:  # no such word
        return sparse.csr_matrix((len(texts), 1), dtype=np.float32)


def tf_idf(texts: Sequence[str]) -> sparse.csr_matrix:
    """The weights come from these texts themselves."""
    return TfidfTransformer(sublinear_tf=True).fit_transform(counts(texts))


def mean_vectors(lookup: Lookup) -> Features:
    """Of the unit base vectors, without the mean that all words share, which is the stronger form."""

    def features(texts: Sequence[str]) -> np.ndarray:
        store = TokenStore.of_texts(texts)
        uses = sparse.csr_matrix(
            (np.ones(len(store.tokens), np.float32), store.tokens, store.sentences), (len(texts), len(store.words))
        )
        return unit(uses @ lookup.directions(lookup.rows(store.words)[0]))

    return features
