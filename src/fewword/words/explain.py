"""Why a word got its vector: the weight of each token and sentence, and the nearest words by each method."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from fewword.text.tokens import SLOT
from fewword.vectors.lexicon import own_row
from fewword.vectors.neighbours import nearest_words
from fewword.words.data.contexts import Episodes, places
from fewword.words.data.queries import locate
from fewword.words.evaluate.held_out import model_methods
from fewword.words.model.inference import MOST_SHOTS, trimmed
from fewword.words.predictor import ADDITIVE, HICE, TUNED, Predictor


def _weights(model: Predictor, episodes: Episodes) -> tuple[np.ndarray, np.ndarray]:
    """Of each token, (contexts, places), and of each context, for the method that the model uses."""
    if model.method != HICE or model.network is None:
        tokens = (model.additive if model.method == ADDITIVE else model.linear).token_weights(episodes.windows)
        return tokens, tokens.sum(axis=1)
    windows = (
        torch.from_numpy(trimmed(episodes.windows, model.network.window))
        .long()
        .to(next(model.network.parameters()).device)
    )
    with torch.no_grad():
        parts = [model.network.attention(group[None]) for group in windows.tensor_split(-(-len(windows) // MOST_SHOTS))]
    tokens, contexts = (torch.cat(side, dim=1)[0].cpu().numpy() for side in zip(*parts, strict=True))
    return tokens, contexts


def explain(model: Predictor, word: str, sentences: Sequence[str]) -> dict[str, Any]:
    """The word must have a usable context. Token weights are shares of the heaviest; sentence weights add up to one."""
    located = locate([(word, sentences)], model.vectors, model.window)
    store, (tokens, contexts) = located.store, _weights(model, located.episodes)
    by_position = np.zeros(len(store.tokens) + 1)
    at = located.positions[:, None] + places(tokens.shape[1] // 2)
    np.add.at(by_position, at.clip(-1, len(store.tokens)), tokens / tokens.max())
    by_sentence = np.zeros(len(sentences))
    by_sentence[store.sentence_of(located.positions)] = contexts / contexts.sum()
    shown = [word if name == SLOT else name for name in store.words]
    methods = model_methods(model) | {TUNED: model.linear.predict, ADDITIVE: model.additive.predict}
    own = np.array([own_row(word, model.vectors)])
    return {
        "word": word,
        "method": model.method,
        "sentences": [
            {
                "weight": float(weight),
                "tokens": [
                    {
                        "text": shown[store.tokens[p]],
                        "weight": float(by_position[p]),
                        "slot": store.words[store.tokens[p]] == SLOT,
                    }
                    for p in range(start, end)
                ],
            }
            for weight, start, end in zip(by_sentence, store.sentences[:-1], store.sentences[1:], strict=True)
        ],
        "neighbours": {
            name: nearest_words(method(located.episodes), model.vectors, own)[0] for name, method in methods.items()
        },
    }
