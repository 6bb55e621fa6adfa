"""Fits an index's mixture to judged queries, and keeps it only if held-out queries gain."""

import logging
from collections.abc import Sequence
from functools import cache
from itertools import product

import numpy as np

from fewword.errors import InputError
from fewword.metrics import NDCG, paired_difference
from fewword.search.evaluate import Judged, by_query
from fewword.search.folder import MANIFEST
from fewword.search.mixture import Mixture, mixture_with
from fewword.search.query import Index
from fewword.storage.digests import change_manifest

log = logging.getLogger(__name__)

KEYWORD_SCALES = (0, 0.25, 0.5, 1, 2, 4, 8)
TOPICAL_SCALES = (0, 0.5, 1, 2)
FOLDS = 5
FEWEST_QUERIES = 20
QUERIES_A_BATCH = 200  # Their candidates are in memory together.


def _of_batch(index: Index, judged: Judged, mixtures: Sequence[Mixture]) -> np.ndarray:
    candidates = {text: cache(index.candidates(text)) for text, _ in judged.values()}

    def scores_of(mixture: Mixture) -> np.ndarray:
        return by_query(index, lambda text: lambda depth: candidates[text](depth).ranked(mixture), judged, 10)[
            NDCG
        ].to_numpy()

    return np.stack(list(map(scores_of, mixtures)))


def scores_by_mixture(index: Index, judged: Judged, mixtures: Sequence[Mixture]) -> np.ndarray:
    """(mixtures, queries): nDCG@10."""
    queries = list(judged.items())
    batches = (dict(queries[first : first + QUERIES_A_BATCH]) for first in range(0, len(queries), QUERIES_A_BATCH))
    return np.hstack([_of_batch(index, batch, mixtures) for batch in batches])


def _held_out(scores: np.ndarray) -> np.ndarray:
    """Each query's score with the mixture that is best for the queries of the other folds."""
    folds = np.arange(scores.shape[1]) % FOLDS
    chosen = np.array([scores[:, folds != fold].mean(axis=1).argmax() for fold in range(FOLDS)])
    return scores[chosen[folds], np.arange(len(folds))]


def tune(index: Index, judged: Judged) -> None:
    if len(judged) < FEWEST_QUERIES:
        raise InputError(
            f"--tune needs {FEWEST_QUERIES} queries with a relevant document, and there are {len(judged)}."
        )
    mixtures = [index.mixture, *(mixture_with(*scales) for scales in product(KEYWORD_SCALES, TOPICAL_SCALES))]
    scores = scores_by_mixture(index, judged, mixtures)
    gain = paired_difference(_held_out(scores), scores[0])
    if gain.value <= 0:
        log.info("Tuning changes the nDCG@10 of held-out queries by %s, so the index stays as it was.", gain)
        return
    index.mixture = mixtures[scores.mean(axis=1).argmax()].model_copy(update={"is_tuned": True})
    change_manifest(index.folder / MANIFEST, {"mixture": index.mixture.model_dump()})
    log.info("Tuning raises the nDCG@10 of held-out queries by %s, so the index keeps it.", gain)
    log.info("The table is of the queries that it was tuned on, and so flatters it a little.")
