"""Which words get a token, and why.

A token can do harm. A word's pieces already match between a query and a document, and a row that is guessed from
contexts blurs the word with its siblings. So a word stays in pieces unless they tell the encoder nothing.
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

UNKNOWN_PIECES = 2.8  # This and the next are thresholds on `KNOWLEDGE`.
CLEARLY_UNKNOWN = 2.0
SOME_MEANING = 2.0  # This and the next are thresholds on `token_fit`.
CLEAR_MEANING = 8.0
CLEAR_CONTEXTS = 4
FEW_DOUBTFUL = 10  # Doubtful words are all added if they number at most this, plus the next for each clear one.
DOUBTFUL_A_CLEAR = 1.5

CLEAR = "its pieces say nothing, and its contexts agree on a word that the corpus lacks"
LIKELY = "its pieces say nothing, and its contexts agree on a meaning"
LISTED = "listed"
LISTED_ANYWAY = "listed, though it may not help"
KNOWN = "the encoder already understands its pieces"
VAGUE = "its contexts do not agree on a meaning"
BLURS = "a token would blur it with like words of the corpus"

KNOWLEDGE = pl.col("pieces_fit") + pl.col("topic_fit") / 2  # This is how well the encoder knows a word in pieces.
SEEMS_UNKNOWN = KNOWLEDGE < UNKNOWN_PIECES
MAY_BE_UNKNOWN = KNOWLEDGE < UNKNOWN_PIECES + 0.7  # A first reading of a few contexts is less sure.

MADE_UP_NAMES = 200
TOPIC_CONTEXTS = 8
TOPIC_PIECES = 48


def decided(table: pl.DataFrame, listed: bool) -> pl.DataFrame:
    """Adds the columns `added` and `reason`. `stands_in` marks a word whose best substitute the corpus never uses."""
    has_meaning = SEEMS_UNKNOWN & (pl.col("token_fit") > SOME_MEANING)
    is_sure = (pl.col("token_fit") > CLEAR_MEANING) & (pl.col("contexts_used") >= CLEAR_CONTEXTS)
    is_clear = (KNOWLEDGE < CLEARLY_UNKNOWN) & is_sure & pl.col("stands_in")
    has_room = (has_meaning & ~is_clear).sum() <= FEW_DOUBTFUL + DOUBTFUL_A_CLEAR * is_clear.sum()
    reason = (
        pl.when(is_clear).then(pl.lit(CLEAR))
        .when(has_meaning & has_room).then(pl.lit(LIKELY))
        .when(has_meaning).then(pl.lit(BLURS))
        .when(SEEMS_UNKNOWN).then(pl.lit(VAGUE))
        .otherwise(pl.lit(KNOWN))
    )  # fmt: skip
    table = table.with_columns(reason=reason).with_columns(added=pl.col("reason").is_in([CLEAR, LIKELY]))
    if not listed:
        return table
    doubt = pl.format(f"{LISTED_ANYWAY}: {{}}", "reason")
    return table.with_columns(added=True, reason=pl.when("added").then(pl.lit(LISTED)).otherwise(doubt))


def share_of_pieces() -> pl.Expr:
    """How much of a token's meaning comes from its pieces. Even meaningless ones keep it apart from its siblings."""
    return pl.when(SEEMS_UNKNOWN).then(0.3).otherwise(0.6)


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
