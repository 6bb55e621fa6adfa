"""Why a word got its vector: the weight of each token and sentence, and the nearest words by each method."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from fewword.formats.scripts import has_unspaced
from fewword.text.characters import SLOT
from fewword.vectors.neighbours import nearest_words
from fewword.words.data.contexts import Episodes, places
from fewword.words.data.mentions import locate, own_rows_of
from fewword.words.evaluate import model_methods
from fewword.words.model.inference import attention
from fewword.words.predictor import ADDITIVE, TUNED, WordsPredictor


def _token_weights(model: WordsPredictor, episodes: Episodes) -> tuple[np.ndarray, np.ndarray]:
    """The weight of each token, (contexts, places), and of each context, for the method that the model uses."""
    if model.network_in_use:
        return attention(model.network_in_use, episodes)
    baseline = model.additive if model.method == ADDITIVE else model.linear
    tokens = baseline.token_weights(episodes.windows)
    return tokens, tokens.sum(axis=1)


def _space_between(first: str, second: str) -> str:
    return "" if has_unspaced(first[-1:]) and has_unspaced(second[:1]) else " "


def explain(model: WordsPredictor, word: str, sentences: Sequence[str]) -> dict[str, Any]:
    """The word must have a usable context. Token weights are shares of the heaviest; sentence weights add up to one."""
    found = locate([(word, sentences)], model.vectors, model.window)
    store = found.store
    token_weights, context_weights = _token_weights(model, found.episodes)
    by_position = np.zeros(len(store.tokens) + 1)  # the extra cell takes the places that lie outside the text
    positions = found.positions[:, None] + places(token_weights.shape[1] // 2)
    np.add.at(by_position, positions.clip(-1, len(store.tokens)), token_weights / token_weights.max())
    by_sentence = np.zeros(len(sentences))
    by_sentence[store.sentence_of(found.positions)] = context_weights / context_weights.sum()

    texts = [word if store.words[token] == SLOT else store.words[token] for token in store.tokens]
    is_slot = store.tokens == store.words.index(SLOT)
    tokens = [
        {"before": _space_between(*pair), "text": pair[1], "weight": weight, "slot": slot}
        for pair, weight, slot in zip(pairwise(["", *texts]), by_position[:-1].tolist(), is_slot.tolist(), strict=True)
    ]
    weighed = [
        {"weight": weight, "tokens": tokens[start:end]}
        for weight, (start, end) in zip(by_sentence.tolist(), pairwise(store.sentences), strict=True)
    ]
    methods = model_methods(model) | {TUNED: model.linear.predict, ADDITIVE: model.additive.predict}
    own = own_rows_of([word], model.vectors)
    near = {name: nearest_words(method(found.episodes), model.vectors, own)[0] for name, method in methods.items()}
    language = model.vectors.rules.language
    return {"word": word, "language": language, "method": model.method, "sentences": weighed, "neighbours": near}
