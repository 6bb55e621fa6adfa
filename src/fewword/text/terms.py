"""The stems of a text's content words, and their topics by latent semantic analysis."""

import numpy as np
import polars as pl
from scipy import sparse

from fewword.text.languages import ENGLISH, stems_in, stop_words
from fewword.text.tokeniser import Rules, Tokeniser

TOPICS = 200
MOST_FITTED = 30_000  # The topics are found in at most this many passages.
TERM = r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\p{L}\p{N}\p{M}--\p{Han}\p{Hiragana}\p{Katakana}]+"


def _words_of(texts: pl.Series, language: str) -> pl.DataFrame:
    """A row for each word, in lower case. A compound with a hyphen is found by its parts."""
    texts = texts.str.normalize("NFKC")
    if language == ENGLISH:
        words = texts.str.to_lowercase().str.extract_all(TERM)
        return pl.DataFrame({"word": words}).with_row_index("text").explode("word").drop_nulls()
    rules = Rules(language=language)
    spellings, ids, _, lengths = Tokeniser(rules).words(texts)
    parts = rules.lower_all(spellings).str.extract_all(r"[\p{L}\p{N}\p{M}\u200c\u200d]+")
    owners = np.repeat(np.arange(len(texts), dtype=np.uint32), lengths)
    return pl.DataFrame({"text": owners, "word": parts.gather(ids)}).explode("word").drop_nulls()


def terms_of(texts: pl.Series, language: str = ENGLISH) -> pl.DataFrame:
    """A row for each word that is no stop word: the number of its `text`, the `word` in lower case, and its `stem`."""
    uses = _words_of(texts, language)
    uses = uses.filter(~pl.col("word").is_in(pl.Series(stop_words(language), dtype=pl.String).implode()))
    spellings = uses["word"].unique()
    stems = pl.Series(stems_in(language, spellings.to_list()), dtype=pl.String)
    return uses.with_columns(stem=pl.col("word").replace_strict(spellings, stems, return_dtype=pl.String))


def count_matrix(owners: pl.Series, terms: pl.Series, texts: int) -> tuple[sparse.csr_matrix, pl.Series]:
    """(texts, terms): how often each text has each term; and the terms, in the order of the alphabet."""
    distinct = terms.unique().sort()
    columns = terms.cast(pl.Enum(distinct)).to_physical().to_numpy()
    ones = np.ones(len(terms), np.float32)
    return sparse.csr_matrix((ones, (owners.to_numpy(), columns)), (texts, len(distinct))), distinct


def rarity_of(counts: sparse.csr_matrix) -> np.ndarray:
    """Each stem's inverse document frequency."""
    return np.log((1 + counts.shape[0]) / (1 + counts.getnnz(axis=0))).astype(np.float32) + 1


def stem_topics(counts: sparse.csr_matrix) -> np.ndarray:
    """(stems, topics): the LSA projection, a truncated SVD of TF-IDF, with each stem's IDF folded in."""
    from sklearn.preprocessing import normalize
    from sklearn.utils.extmath import randomized_svd

    sample = counts[:: 1 + counts.shape[0] // MOST_FITTED]
    rarity = rarity_of(sample)
    shared = np.flatnonzero(sample.getnnz(axis=0) >= 2)
    width = min(TOPICS, len(shared), sample.shape[0] // 2)
    topics = np.zeros((counts.shape[1], max(width, 1)), np.float16)
    if width:
        weighted = normalize(sample[:, shared].log1p().multiply(rarity[shared]).tocsr().astype(np.float32))
        _, _, directions = randomized_svd(weighted, width, random_state=0)
        topics[shared] = directions.T * rarity[shared, None]
    return topics
