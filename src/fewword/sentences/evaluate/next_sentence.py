"""Next-sentence retrieval: given a held-out sentence, find the one that follows it among those of all the pairs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fewword.metrics import paired_difference
from fewword.sentences.evaluate.baselines import OURS, Features
from fewword.sentences.skip_thought.pairs import reciprocal_ranks
from fewword.text.token_store import TokenStore

SENTENCES_A_CLUSTER = 20  # Nearby sentences are correlated, so the bootstrap resamples them in blocks.


def rank_rows(
    by_method: Mapping[str, np.ndarray], counted: str, clusters: np.ndarray | None = None
) -> list[dict[str, Any]]:
    """From reciprocal ranks. `lead` is the encoder's MRR less this method's, with its interval."""
    return [
        {
            "method": name,
            counted: len(ranks),
            "mrr": float(ranks.mean()),
            "first": float((ranks == 1).mean()),
            "lead": list(paired_difference(by_method[OURS], ranks, clusters)),
        }
        for name, ranks in by_method.items()
    ]


def retrieval_rows(store: TokenStore, firsts: np.ndarray, methods: Mapping[str, Features]) -> list[dict[str, Any]]:
    """A row for each method, or none if there are no pairs."""
    if len(firsts) == 0:
        return []
    texts = store.as_written(np.concatenate([firsts, firsts + 1]))
    by_method = {}
    for name, features in methods.items():
        vectors = features(texts)
        by_method[name] = reciprocal_ranks(vectors[: len(firsts)], vectors[len(firsts) :], firsts)
    return rank_rows(by_method, "pairs", clusters=firsts // SENTENCES_A_CLUSTER)
