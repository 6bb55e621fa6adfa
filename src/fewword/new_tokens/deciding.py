"""Which words get a token, and why.

A token can do harm. A word's pieces already match between a query and a document, and a row that is guessed from
contexts blurs the word with its siblings. So a word stays in pieces unless they tell the encoder nothing.
"""

import polars as pl

UNKNOWN_PIECES = 2.8  # This and the next are values of `KNOWLEDGE`.
CLEARLY_UNKNOWN = 2.0
SOME_MEANING = 2.0  # This and the next are values of `token_fit`.
CLEAR_MEANING = 8.0
CLEAR_CONTEXTS = 4
FEW_DOUBTFUL = 10  # This many doubtful words cost little, and each clear one makes room for more.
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
