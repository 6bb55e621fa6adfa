"""Slang, misspellings and other spellings. Letters propose the usual form, and contexts judge it."""

from collections.abc import Collection

import polars as pl

from fewword.glossary.choice import best_of_each, chance, logit, prior_shift
from fewword.glossary.contexts import slot_fits
from fewword.glossary.corpus import GlossaryText
from fewword.glossary.models import Models
from fewword.glossary.usual_forms import LEAST_CHANCE, candidates, screened, words_read
from fewword.pretrained.substitutes import ContextReader

USES_READ = 5
USUAL_SHARE = 0.2  # of the words that it reads, how many were variants where the weights were fitted
# Tweets hold too few pairs such as `gave` and `give`, or `otters` and `others`, for this weight to be fitted.
REAL_WORD = -2.0
REAL_ZIPF = 2.8

# `python -m benchmarks.glossary weights` fits them. The first are explained in `usual_forms.py`.
WEIGHTS = {
    "bias": -2.2,
    "distance": -1.0,
    "zipf": -1.0,
    "usual_zipf": 0.9,
    "family": -0.3,
    "is_single": -0.8,
    "same_start": 1.2,
    "is_clipped": 0.8,
    "only_repeats": -1.1,
    "long_repeat": 0.0,
    "same_stem": 0.1,
    "capitals": -1.4,
    "neighbours": 0.9,
    "company": -1.4,
    "is_initials": 1.7,
    "initials_letters": 1.1,
    "is_run_together": 3.4,
    "cosine": 1.3,
    "known_cosine": 3.3,
    "habit": 0.7,  # log of how many other words of the text differ from their usual forms in the same way
    "fit": 0.4,  # of the usual form, in the word's places
    "piece_fit": 0.1,  # the same, if the model has only its first piece
    "lead": 0.2,  # over the word's own fit
}
VARIANTS = pl.Schema({"word": pl.String, "means": pl.String, "confidence": pl.Float64})


def in_context(text: GlossaryText, reader: ContextReader, pairs: pl.DataFrame, uses: pl.DataFrame) -> pl.DataFrame:
    """The pairs, with how well the meaning fits the word's places, and how much better than the word itself."""
    read = uses.join(pairs, "word", "semi", maintain_order="left")
    read = read.filter(pl.int_range(pl.len()).over("word") < USES_READ)
    selves = pairs.select("word", means="word").unique()
    fits = slot_fits(text, reader, read, pl.concat([pairs.select("word", "means"), selves]))
    fit = pl.col("fit").clip(-14) + 8
    own_fit = fit.filter(pl.col("word") == pl.col("means")).first().over("word")
    in_pieces = pl.col("in_pieces")
    fits = fits.with_columns(fit=fit * ~in_pieces, piece_fit=fit * in_pieces, lead=(fit - own_fit).clip(-3, 3))
    return pairs.join(fits, ["word", "means"])


def _is_real_word() -> pl.Expr:
    """It fits its places better than its usual form does; or it has inflections, and another meaning."""
    fits_better = pl.col("is_known") & (pl.col("lead") < 0)
    is_other_word = ~pl.col("is_known") & (pl.col("family") > 0) & (pl.col("cosine") < 0)
    return (pl.col("zipf") >= REAL_ZIPF) & (fits_better | is_other_word)


def variants(text: GlossaryText, models: Models, listed: Collection[str] | None = None) -> pl.DataFrame:
    """A row for each `word` that may be a variant, in lower case: what it most likely `means`, and the `confidence`."""
    pairs, uses = candidates(text, models, listed)
    if len(pairs):
        pairs = screened(pairs, words_read(text), LEAST_CHANCE) if listed is None else screened(pairs, len(pairs), 0)
    if not len(pairs):
        return VARIANTS.to_frame()
    pairs = in_context(text, models.reader, pairs, uses)
    logits = logit(WEIGHTS) + prior_shift(pairs, WEIGHTS, USUAL_SHARE) + REAL_WORD * _is_real_word()
    return best_of_each(pairs.with_columns(confidence=chance(logits))).select(VARIANTS.names())
