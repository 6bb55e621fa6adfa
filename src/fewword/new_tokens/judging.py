"""Whether a token would help a word: how well its pieces fit its contexts, and how well a guessed row does."""

import string
from collections.abc import Sequence

import numpy as np
import polars as pl
import torch
from torch import Tensor

from fewword.new_tokens.corpus import Use
from fewword.new_tokens.guessing import Guesser
from fewword.pretrained.encoders import Encoder

MADE_UP_NAMES = 200
TOPIC_CONTEXTS = 8
TOPIC_PIECES = 48


def made_up_names(count: int, seed: int = 0) -> list[str]:
    """Every other one can be spoken, and the rest look like codes."""
    rng = np.random.default_rng(seed)
    syllables = [first + second for first in "bdfgjklmnprstvxz" for second in "aeiou"]
    letters = list(string.ascii_lowercase)
    return ["".join(rng.choice(letters, 6) if number % 2 else rng.choice(syllables, 3)) for number in range(count)]


def topics_of(uses: Sequence[Use], encoder: Encoder) -> Tensor:
    """The mean vector of each word's sentences, with the word taken out."""
    sentences = [[" ".join(parts) for parts in use.contexts[:TOPIC_CONTEXTS]] for use in uses]
    flat = [sentence for own in sentences for sentence in own]
    encoded = encoder.tokeniser.encode_batch_fast(flat, add_special_tokens=False)
    vectors = encoder.embed([each.ids[:TOPIC_PIECES] for each in encoded])
    return torch.stack([own.mean(dim=0) for own in vectors.split([len(own) for own in sentences])])


def _above_chance(vectors: Tensor, meanings: Tensor, names: Tensor) -> np.ndarray:
    chance = meanings @ names.T  # (words, made-up names)
    lead = (vectors * meanings).sum(dim=1) - chance.mean(dim=1)
    return (lead / chance.std(dim=1).clamp(min=1e-2)).cpu().numpy()


@torch.no_grad()
def fits_of(uses: Sequence[Use], guessed: Tensor, guesser: Guesser, encoder: Encoder) -> pl.DataFrame:
    """Three figures for each word, in standard deviations above what a made-up name gets.

    `pieces_fit` is how near the word in pieces lies to its `guessed` row, and `topic_fit` to its sentences.
    `token_fit` is how near a row that is guessed from half of its contexts lies to one from the other half.
    """
    names = encoder.embed_words(made_up_names(MADE_UP_NAMES))
    pieces = encoder.embed_words([use.word for use in uses])
    token_fit = np.zeros(len(uses))
    halved = [number for number, use in enumerate(uses) if len(use.contexts) > 1]
    if halved:
        halves = ([uses[number].part(slice(start, None, 2)) for number in halved] for start in (0, 1))
        first, second = (encoder.embed_rows(guesser.guess(half).rows) for half in halves)
        token_fit[halved] = (_above_chance(first, second, names) + _above_chance(second, first, names)) / 2
    fits = {
        "pieces_fit": _above_chance(pieces, encoder.embed_rows(guessed), names),
        "topic_fit": _above_chance(pieces, topics_of(uses, encoder), names),
        "token_fit": token_fit,
    }
    return pl.DataFrame(fits).cast(pl.Float64)
