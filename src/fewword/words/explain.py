"""Why a word got its vector: the weight of each token and sentence, and what other methods would have answered."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from fewword.formats.scripts import has_unspaced
from fewword.text.characters import SLOT
from fewword.text.languages import stop_words
from fewword.text.token_offsets import Tokenised
from fewword.vectors.neighbours import nearest_words
from fewword.vectors.word_vectors import unit
from fewword.words.data.contexts import Episodes, places
from fewword.words.data.mentions import SLOT_PATTERN, FoundContexts, locate, mention_pattern, own_rows_of
from fewword.words.default_model import SUBSTITUTES
from fewword.words.evaluate import AS_WRITTEN, CONTEXTS_ALONE, WITH_ENCODER, WITH_SPELLING, model_methods
from fewword.words.model.encoder_evidence import MOST_READ, contexts_read
from fewword.words.model.inference import attention
from fewword.words.predictor import ADDITIVE, HICE, TUNED, WordsPredictor

Token = dict[str, Any]  # It has `before`, `text`, `weight`, and whether it is the `slot`.

ATTENTION = "A darker word had more attention."
MEAN = "A darker word had more weight in the mean."
OCCLUSION = "The darker a word, the more its sentence's answer changes without it. Stop words are not shaded."
NO_MENTION = f"not usable: it holds neither the word nor {SLOT}"
NO_NEIGHBOUR = "not usable: no word near it has a vector"
NOT_READ = f"not read: the model reads {MOST_READ} sentences"


def _weights(model: WordsPredictor, episodes: Episodes) -> tuple[np.ndarray, np.ndarray]:
    """The weight of each token, (contexts, places), and of each context, for the method that the model uses."""
    if model.network_in_use:
        return attention(model.network_in_use, episodes)
    if model.method == SUBSTITUTES:
        assert episodes.sentences is not None
        read = contexts_read(episodes, episodes.sentences.texts())
        return np.zeros(episodes.windows.shape), np.bincount(read, minlength=len(episodes.windows))
    baseline = model.additive if model.method == ADDITIVE else model.linear
    tokens = baseline.token_weights(episodes.windows)
    return tokens, tokens.sum(axis=1)


def _space_between(first: str, second: str) -> str:
    return "" if has_unspaced(first[-1:]) and has_unspaced(second[:1]) else " "


def _weighed_tokens(found: FoundContexts, word: str, weights: np.ndarray) -> list[list[Token]]:
    """Each sentence's tokens, with the weights that their places have."""
    store = found.store
    by_position = np.zeros(len(store.tokens) + 1)  # the extra cell takes the places that lie outside the text
    positions = found.positions[:, None] + places(weights.shape[1] // 2)
    np.add.at(by_position, positions.clip(-1, len(store.tokens)), weights)
    texts = [word if store.words[token] == SLOT else store.words[token] for token in store.tokens]
    is_slot = store.tokens == store.words.index(SLOT)
    tokens = [
        {"before": _space_between(*pair), "text": pair[1], "weight": weight, "slot": slot}
        for pair, weight, slot in zip(pairwise(["", *texts]), by_position[:-1].tolist(), is_slot.tolist(), strict=True)
    ]
    return [tokens[start:end] for start, end in pairwise(store.sentences)]


def _occluded_tokens(model: WordsPredictor, word: str, sentence: str, spelling: bool) -> list[Token]:
    """Occlusion: a token's weight is how far the vector from this sentence moves when the token is left out."""
    text = Tokenised.of([sentence], tokeniser=model.vectors.tokeniser)
    spans = list(zip(text.start.tolist(), text.end.tolist(), strict=True))
    variants = [sentence, *(f"{sentence[:start]} … {sentence[end:]}" for start, end in spans)]
    found = locate([(word, [variant]) for variant in variants], model.vectors, model.window)
    vectors = np.zeros((len(variants), model.vectors.dimensions))
    vectors[found.numbers] = unit(model.predict(found.episodes, spelling))
    moves = np.linalg.norm(vectors[1:] - vectors[0], axis=1)
    is_slot = found.mentions[1:] == 0
    for mention in re.finditer(f"{SLOT_PATTERN}|{mention_pattern(word)}", sentence, re.IGNORECASE):
        is_slot |= (text.start < mention.end()) & (text.end > mention.start())
    # Without a stop word or a comma, a sentence loses its grammar and not its meaning.
    rules = model.vectors.rules
    words = pl.Series([rules.lower(sentence[start:end]) for start, end in spans])
    has_meaning = words.str.contains(r"\w") & ~words.is_in(stop_words(rules.language))
    weights = np.where(~is_slot & has_meaning.to_numpy(), moves, 0)
    return [
        {"before": sentence[shown_up_to:start], "text": sentence[start:end], "weight": weight, "slot": slot}
        for ((_, shown_up_to), (start, end)), weight, slot in zip(
            pairwise([(0, 0), *spans]), weights.tolist(), is_slot.tolist(), strict=True
        )
    ]


def _method_name(model: WordsPredictor, spelling: bool) -> str:
    if model.method == HICE:
        return WITH_SPELLING if spelling and model.settings.spelling else CONTEXTS_ALONE
    return model.method


def _methods(
    model: WordsPredictor, word: str, episodes: Episodes, spelling: bool, placed: bool
) -> tuple[str, dict[str, list[str]]]:
    """The name of the method that answered, and the nearest words by each of the model's other methods."""
    if model.method == SUBSTITUTES:
        return "a masked language model's substitutes", {}
    name = _method_name(model, spelling)
    stages = [name, *([WITH_ENCODER] if model.evidence else []), *([AS_WRITTEN] if placed else [])]
    others = model_methods(model) | {TUNED: model.linear.predict, ADDITIVE: model.additive.predict}
    del others[stages[-1]]
    own = own_rows_of([word], model.vectors)
    near = {other: nearest_words(method(episodes), model.vectors, own)[0] for other, method in others.items()}
    return ", ".join(stages), near


def explain(
    model: WordsPredictor, word: str, sentences: Sequence[str], spelling: bool = True, placed: bool = False
) -> dict[str, Any]:
    """The word must have a usable context. Token weights are shares of the heaviest; sentence weights add up to one."""
    found = locate([(word, sentences)], model.vectors, model.window)
    token_weights, context_weights = _weights(model, found.episodes)
    usable = found.store.sentence_of(found.positions)
    shares = np.zeros(len(sentences))
    shares[usable] = context_weights / context_weights.sum()
    tokens = _weighed_tokens(found, word, token_weights)
    shading = ATTENTION if model.network_in_use else MEAN
    if model.method == SUBSTITUTES or model.evidence:  # A pretrained encoder has no one weight for a token.
        shading = OCCLUSION
        for number in np.flatnonzero(shares).tolist():
            tokens[number] = _occluded_tokens(model, word, sentences[number], spelling)

    heaviest = max(token["weight"] for own in tokens for token in own) or 1
    rows = []
    for number, own in enumerate(tokens):
        if number in usable:
            reason = NOT_READ if model.method == SUBSTITUTES and not shares[number] else None
        else:
            reason = NO_NEIGHBOUR if any(token["slot"] for token in own) else NO_MENTION
        scaled = [token | {"weight": token["weight"] / heaviest} for token in own]
        rows.append({"weight": float(shares[number]), "reason": reason, "tokens": scaled})
    method, others = _methods(model, word, found.episodes, spelling, placed)
    language = model.vectors.rules.language
    return {"language": language, "method": method, "shading": shading, "sentences": rows, "others": others}
