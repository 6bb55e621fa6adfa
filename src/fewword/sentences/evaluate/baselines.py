"""What the encoder must beat. Each turns texts into rows of features."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from fewword.sentences.pretrained import PretrainedPredictor
from fewword.sentences.skip_thought.predictor import GRUPredictor
from fewword.text.token_store import TokenStore
from fewword.text.tokeniser import Tokeniser
from fewword.vectors.word_vectors import unit
from fewword.words.lookup import Lookup

Features = Callable[[Sequence[str]], Any]  # an array, or a sparse matrix
OURS = "fewword"
TF_IDF = "TF-IDF"
MEAN_VECTORS = "mean word vectors"
UNTRAINED = "untrained encoder"
UNADAPTED = "unadapted encoder"


def counts(texts: Sequence[str], longest: int = 1, fewest: int = 1) -> sparse.csr_matrix:
    """N-gram counts up to length `longest`, for the n-grams that at least `fewest` of the texts have."""
    spaced = map(" ".join, Tokeniser().lists(texts))
    counter = CountVectorizer(token_pattern=r"\S+", ngram_range=(1, longest), min_df=fewest, dtype=np.float32)
    try:
        return counter.fit_transform(spaced)
    except ValueError:  # no n-gram is that common
        return sparse.csr_matrix((len(texts), 1), dtype=np.float32)


def tf_idf(texts: Sequence[str]) -> sparse.csr_matrix:
    """The weights come from these texts themselves."""
    return TfidfTransformer(sublinear_tf=True).fit_transform(counts(texts))


def mean_vectors(lookup: Lookup) -> Features:
    """The mean of a text's unit base vectors. The part that all words share is taken out, which scores better."""

    def features(texts: Sequence[str]) -> np.ndarray:
        store = TokenStore.of_texts(texts, lookup.vectors.tokeniser)
        ones = np.ones(len(store.tokens), np.float32)
        uses = sparse.csr_matrix((ones, store.tokens, store.sentences), (len(texts), len(store.words)))
        rows, _ = lookup.rows(store.words)
        return unit(uses @ lookup.directions(rows))

    return features


def with_baselines(model: GRUPredictor | PretrainedPredictor) -> dict[str, Features]:
    if isinstance(model, PretrainedPredictor):
        return {OURS: model.encode, UNADAPTED: (model.unadapted() or model).encode, TF_IDF: tf_idf}
    return {OURS: model.encode, TF_IDF: tf_idf, MEAN_VECTORS: mean_vectors(model.reader.lookup)}
