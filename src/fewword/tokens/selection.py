"""Which words get a token, and why.

A word with a sure meaning in the glossary gets one. For any other, a token can do harm: its pieces already match
between a query and a document, and a row that is guessed from contexts blurs it with its siblings. So it stays in
pieces unless they tell the encoder nothing.
"""

import string
from collections.abc import Sequence

import numpy as np
import polars as pl
import torch
from torch import Tensor

from fewword.pretrained.encoder import PretrainedEncoder
from fewword.tokens.candidates import WordUses
from fewword.tokens.initializers import Initializer

# How well the encoder knows a word from its pieces. The benchmark `tokens-threshold` chose the limit.
KNOWLEDGE = pl.col("pieces_fit") + pl.col("topic_fit") / 2
THRESHOLD = 2.0
SEEMS_UNKNOWN = KNOWLEDGE < THRESHOLD
MAY_BE_UNKNOWN = KNOWLEDGE < THRESHOLD + 0.7  # A first reading of a few contexts is less sure.

EXPLAINED = "the glossary is sure of its meaning"
AMBIGUOUS = "it has two meanings"
ORDINARY = "it is also an ordinary word"
OLD_TOKEN = "the tokeniser has it already"
GUESSED = "its pieces say nothing, and its contexts suggest a meaning"
LISTED = "listed"
LISTED_ANYWAY = "listed, though it may not help"
KNOWN = "its pieces already fit its contexts"
VAGUE = "it has too few contexts to guess from"
FEWEST_CONTEXTS = 2

MADE_UP_NAMES = 200
TOPIC_CONTEXTS = 8
TOPIC_PIECES = 48


def decided_by_glossary(table: pl.DataFrame) -> pl.DataFrame:
    """Adds the columns `added` and `reason`."""
    reason = (
        pl.when("is_ambiguous").then(pl.lit(AMBIGUOUS))
        .when("is_ordinary").then(pl.lit(ORDINARY))
        .when(pl.col("tokens").is_null()).then(pl.lit(OLD_TOKEN))
        .otherwise(pl.lit(EXPLAINED))
    )  # fmt: skip
    return table.with_columns(reason=reason, added=reason == EXPLAINED)


def decided(table: pl.DataFrame, listed: bool) -> pl.DataFrame:
    """The same, for words that the glossary does not explain."""
    reason = (
        pl.when(pl.col("contexts_used") < FEWEST_CONTEXTS).then(pl.lit(VAGUE))
        .when(SEEMS_UNKNOWN).then(pl.lit(GUESSED))
        .otherwise(pl.lit(KNOWN))
    )  # fmt: skip
    table = table.with_columns(reason=reason, added=reason == GUESSED)
    if not listed:
        return table
    doubt = pl.format(f"{LISTED_ANYWAY}: {{}}", "reason")
    return table.with_columns(added=True, reason=pl.when("added").then(pl.lit(LISTED)).otherwise(doubt))


def share_of_pieces() -> pl.Expr:
    """How much of a token's meaning comes from its pieces. Even meaningless ones keep it apart from its siblings."""
    return pl.when(SEEMS_UNKNOWN).then(0.35).otherwise(0.6)


def made_up_names(count: int, seed: int = 0) -> list[str]:
    """Pseudowords for the null distribution: half are pronounceable, and half are random letters."""
    rng = np.random.default_rng(seed)
    syllables = [first + second for first in "bdfgjklmnprstvxz" for second in "aeiou"]
    letters = list(string.ascii_lowercase)
    return ["".join(rng.choice(letters, 6) if number % 2 else rng.choice(syllables, 3)) for number in range(count)]


def topics_of(uses: Sequence[WordUses], encoder: PretrainedEncoder) -> Tensor:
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
def fits_of(
    uses: Sequence[WordUses], guessed: Tensor, initializer: Initializer, encoder: PretrainedEncoder
) -> pl.DataFrame:
    """Three cosines for each word, as z-scores against those that pseudowords get.

    `pieces_fit` compares its subword encoding with its `guessed` row, and `topic_fit` with its sentences.
    `token_fit` is split-half reliability: it compares the rows guessed from two halves of its contexts.
    """
    names = encoder.embed_words(made_up_names(MADE_UP_NAMES))
    pieces = encoder.embed_words([use.word for use in uses])
    token_fit = np.zeros(len(uses))
    halved = [number for number, use in enumerate(uses) if len(use.contexts) > 1]
    if halved:
        halves = ([uses[number].part(slice(start, None, 2)) for number in halved] for start in (0, 1))
        first, second = (encoder.embed_rows(initializer.guess(half).rows) for half in halves)
        token_fit[halved] = (_above_chance(first, second, names) + _above_chance(second, first, names)) / 2
    fits = {
        "pieces_fit": _above_chance(pieces, encoder.embed_rows(guessed), names),
        "topic_fit": _above_chance(pieces, topics_of(uses, encoder), names),
        "token_fit": token_fit,
    }
    return pl.DataFrame(fits).cast(pl.Float64)
