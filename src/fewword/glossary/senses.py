"""Each abbreviation's meanings: what its definitions say, or else what the phrases around it suggest."""

from collections.abc import Collection

import numpy as np
import polars as pl
from rapidfuzz import fuzz, process

from fewword.glossary.abbreviations import undefined
from fewword.glossary.corpus import PLURAL_ACRONYM, GlossaryText
from fewword.glossary.definitions import defined
from fewword.glossary.letters import folded

SAME_MEANING = 95  # of 100: two long forms with this likeness differ only in spelling or inflection
SAME_WITH_STARTS = 82  # This is enough if their words also start alike.
SECOND_MEANING = 0.5  # the confidence that a guess needs beside a likelier one
DOUBTFUL_SHAPE = 0.3  # and the one that it needs for a short form that looks like a word
ORDINARY_ZIPF = 4.5
NAME_LIKE = r"\p{Ll}{4}|\p{Lu}{7}"  # such as `McDonald` and `HISPANIOLA`


def singular(short: pl.Expr) -> pl.Expr:
    return pl.when(short.str.contains(PLURAL_ACRONYM)).then(short.str.strip_suffix("s")).otherwise(short)


def _with_senses(places: pl.DataFrame) -> pl.DataFrame:
    """The long forms of one `base` that are alike share a `sense`. Those with different numbers never do."""
    letters = folded(places["means"]).str.replace_all(r"s\b|[^\p{L}\p{N}]", "")
    numbers = places["means"].str.extract_all(r"\d+|\b[IVX]+\b").list.join(" ")
    starts = folded(places["means"]).str.extract_all(r"\p{L}{4,}").list.eval(pl.element().str.head(5)).list.join(" ")
    places = places.with_columns(base=singular(pl.col("short")), letters=letters, numbers=numbers, starts=starts)
    forms = places.select("base", "numbers", "letters", "starts").unique()
    pairs = forms.join(forms, ["base", "numbers"], suffix="_other")
    likeness = process.cpdist(pairs["letters"].to_list(), pairs["letters_other"].to_list(), scorer=fuzz.ratio)
    needed = np.where(pairs["starts"] == pairs["starts_other"], SAME_WITH_STARTS, SAME_MEANING)
    alike = pairs.filter(np.asarray(likeness) >= needed).group_by("base", "numbers", "letters")
    return places.join(alike.agg(sense=pl.min("letters_other")), ["base", "numbers", "letters"])


def joined_senses(places: pl.DataFrame) -> pl.DataFrame:
    """A row for each sense, in its commonest wording. A long form in lower case is no heading's, and so comes first."""
    places = _with_senses(places).with_columns(
        is_plural=pl.col("short") != pl.col("base"),
        wordings=pl.len().over("short", pl.col("means").str.to_lowercase()),
        capitals=pl.col("means").str.count_matches(r"\p{Lu}"),
    )
    order = {"is_plural": False, "wordings": True, "capitals": False, "confidence": True, "sentence": False}
    places = places.sort(*order, "means", descending=[*order.values(), False])
    by_sense = places.group_by("base", "numbers", "sense", maintain_order=True)
    senses = by_sense.agg(pl.first("short", "means", "sentence"), pl.max("confidence"), places=pl.len())
    return senses.drop("numbers", "sense").sort(
        "base", "places", "confidence", descending=[False, True, True], maintain_order=True
    )


def abbreviation_senses(text: GlossaryText, uses: pl.DataFrame, listed: Collection[str] | None) -> pl.DataFrame:
    """A row for each `short` form and what it `means`, with the `confidence` and the `sentence` that shows it.

    `uses` are those of the words that look like short forms. One for which nothing fits has a row with no meaning.
    """
    stated = joined_senses(defined(text)).with_columns(is_defined=True)
    is_asked = pl.len().over("short") > 1 if listed is None else pl.col("short").str.to_lowercase().is_in(list(listed))
    asked = uses.filter(is_asked, ~pl.col("short").is_in(stated["base"].implode()))
    guessed = joined_senses(undefined(text, asked)).sort(
        "base", "confidence", descending=[False, True], maintain_order=True
    )
    guessed = guessed.filter(pl.col("base").is_first_distinct() | (pl.col("confidence") >= SECOND_MEANING))
    is_wordlike = (
        pl.col("is_clipped")
        | pl.col("is_shouted")
        | (pl.col("zipf") > ORDINARY_ZIPF)
        | pl.col("short").str.contains(NAME_LIKE)
    )
    shapes = asked.group_by(base="short").agg(is_doubtful=is_wordlike.any())
    guessed = shapes.sort("base").join(guessed, "base", "left", maintain_order="left_right")
    guessed = guessed.filter(~pl.col("is_doubtful") | (pl.col("confidence") >= DOUBTFUL_SHAPE)).drop("is_doubtful")
    guessed = guessed.with_columns(pl.col("short").fill_null(pl.col("base")), is_defined=False)
    return pl.concat([stated, guessed], how="diagonal").drop("places")
