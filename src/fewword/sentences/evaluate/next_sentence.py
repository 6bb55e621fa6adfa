"""Next-sentence retrieval: given a held-out sentence, find the one that follows it among those of all the pairs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from fewword.sentences.evaluate.baselines import Features
from fewword.text.store import TokenStore
from fewword.training.statistics import paired_difference


def reciprocal_ranks(queries: Any, answers: Any, firsts: np.ndarray) -> np.ndarray:
    """By the dot product. A query is never its own candidate, and a tie takes the middle of its ranks."""
    scores = queries @ answers.T
    scores = scores.toarray() if sparse.issparse(scores) else scores
    scores[firsts[:, None] == firsts + 1] = -np.inf
    true = scores.diagonal()[:, None]
    return 1 / ((scores > true).sum(axis=1) + ((scores == true).sum(axis=1) + 1) / 2)


def retrieval_rows(store: TokenStore, firsts: np.ndarray, methods: Mapping[str, Features]) -> list[dict[str, Any]]:
    """`lead` is the first method's MRR less this one's, with its interval over runs of twenty sentences."""
    texts, rows, ours = store.text(np.concatenate([firsts, firsts + 1])), [], None
    for name, features in methods.items() if len(firsts) else ():
        found = features(texts)
        ranks = reciprocal_ranks(found[: len(firsts)], found[len(firsts) :], firsts)
        ours = ranks if ours is None else ours
        lead = paired_difference(ours, ranks, clusters=firsts // 20)
        rows.append(
            {
                "method": name,
                "pairs": len(firsts),
                "mrr": float(ranks.mean()),
                "first": float((ranks == 1).mean()),
                "lead": list(lead),
            }
        )
    return rows
