"""A trained encoder beside its baselines."""

from pathlib import Path
from typing import Any

import numpy as np

from fewword.sentences.api import SentenceEncoder
from fewword.sentences.data.pairs import Pairs
from fewword.sentences.evaluate.baselines import UNTRAINED, Features, with_baselines
from fewword.sentences.evaluate.next_sentence import retrieval_rows
from fewword.sentences.evaluate.suite import run_suite
from fewword.sentences.fit.fitting import untrained
from fewword.sentences.predictor import Predictor
from fewword.text.store import TokenStore

EXAMPLES = 8


def methods_of(encoder: SentenceEncoder) -> dict[str, Features]:
    """The encoder itself, and then its baselines, by name."""
    return with_baselines(encoder._predictor)


def _examples(encoder: SentenceEncoder, texts: list[str]) -> list[dict[str, str]]:
    """A few of the texts that are of a readable length, each with the nearest of the others."""
    texts = [text for text in dict.fromkeys(texts) if 30 < len(text) < 160]
    vectors = encoder.encode(texts)
    cosines = vectors @ vectors.T
    np.fill_diagonal(cosines, -np.inf)
    shown = range(0, len(texts), len(texts) // EXAMPLES + 1)
    return [{"sentence": texts[at], "nearest": texts[cosines[at].argmax()]} for at in shown]


def evaluate_on_store(
    encoder: SentenceEncoder, store: TokenStore, pairs: Pairs, benchmarks: Path, split: str
) -> dict[str, Any]:
    """All that the report shows. `store` is the corpus that the encoder was trained on."""
    model = encoder._predictor
    methods = with_baselines(model)
    if isinstance(model, Predictor):
        methods[UNTRAINED] = untrained(store, pairs, model.reader.lookup, model.settings).encode
    return {
        "split": split,
        "retrieval": retrieval_rows(store, pairs.held_out, methods),
        "suite": run_suite(benchmarks, methods.items(), split),
        "verdict": encoder.verdict,
        "curve": model.facts["curve"],
        "examples": _examples(encoder, store.as_written(pairs.held_out)),
    }
