"""Joins terms, abbreviations and variants into one list of entries, in the order in which a newcomer needs them."""

from typing import NamedTuple

import numpy as np
import polars as pl

from fewword.glossary.abbreviations import short_forms
from fewword.glossary.corpus import GlossaryText
from fewword.glossary.models import Models
from fewword.glossary.senses import abbreviation_senses, singular
from fewword.glossary.terms import ranked_terms, scored_phrases
from fewword.glossary.variants import VARIANTS, variants
from fewword.text.tokeniser import Rules

MOST_TERMS = 2_000  # beside the entries that have a meaning
LEAST_KEYNESS = 0.5
LEAST_GUESS = 0.05  # A less likely usual form is not shown, unless the word was asked for.
LIKELY_VARIANT = 0.3  # Below this confidence, a word that ranks as a term stays one.
MEANING_BONUS = 1.0  # is added to the score of an entry whose meaning is certain
MOST_FORMS = 8

ENTRIES = pl.Schema(
    {
        "group": pl.String,  # The entries of a group share their uses.
        "term": pl.String,
        "kind": pl.String,
        "means": pl.String,
        "confidence": pl.Float64,
        "sentence": pl.UInt32,  # that shows the meaning, if one does
        "score": pl.Float64,
    }
)
USES = ("group", "position", "length", "form")


class Entries(NamedTuple):
    table: pl.DataFrame  # with the columns of ENTRIES, and `forms` and `count`
    uses: pl.DataFrame


def _as_entries(table: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([ENTRIES.to_frame(), table], how="diagonal_relaxed").select(ENTRIES.names()).cast(ENTRIES)


def _uses_of(text: GlossaryText, phrases: pl.DataFrame) -> pl.DataFrame:
    """Of phrases that have a `group`, a `key` and a `length`."""
    uses = text.uses_of(phrases).join(phrases.select("key", "group").unique(), "key")
    return uses.with_columns(form=text.written(uses["position"].to_numpy(), uses["length"].to_numpy())).select(USES)


def _uses_as_written(text: GlossaryText, phrases: pl.Series, any_case: bool) -> pl.DataFrame:
    """Each phrase is a group, without its inflections."""
    uses = _uses_of(text, text.keys_of(phrases).with_columns(group=phrases))
    forms = (
        Rules(language=text.language).lower_all(uses["form"])
        if any_case
        else uses["form"].to_frame().select(singular(pl.col("form"))).to_series()
    )
    return uses.filter(forms == uses["group"])


def _squashed(text: GlossaryText, terms: pl.DataFrame) -> pl.Series:
    """`wind turbines`, `wind-turbine` and `windturbine` are one term."""
    last = terms["position"].to_numpy() + terms["length"].to_numpy() - 1
    written = text.written(terms["position"].to_numpy(), terms["length"].to_numpy()).str.to_lowercase()
    ending = text.words.select("word", "lemma")[text.ids[last]]
    lemmas = written.str.strip_suffix(ending["word"].str.to_lowercase()) + ending["lemma"]
    return lemmas.str.replace_all(r"(\p{L})[ -](\p{L})", "$1$2")


def _terms(text: GlossaryText, ranked: pl.DataFrame) -> Entries:
    ranked = ranked.with_columns(group="term " + _squashed(text, ranked))
    groups = ranked.group_by("group", maintain_order=True).agg(pl.first("score", "is_name"))
    kind = pl.when(pl.col("is_name") > 0.5).then(pl.lit("name")).otherwise(pl.lit("term"))
    return Entries(_as_entries(groups.with_columns(kind=kind)), _uses_of(text, ranked))


def _scores_of(text: GlossaryText, ranked: pl.DataFrame, phrases: pl.Series) -> pl.Series:
    """Each phrase's score as a term. One that is no term counts as the last."""
    keys = text.keys_of(phrases)["key"]
    return keys.replace_strict(ranked["key"], ranked["score"], default=ranked["score"].min() or 0.0).cast(pl.Float64)


def _abbreviations(text: GlossaryText, ranked: pl.DataFrame, listed: set[str] | None) -> Entries:
    shaped = short_forms(text)
    senses = abbreviation_senses(text, shaped, listed)
    shaped = shaped.filter(pl.col("short").is_in(senses["base"].implode()))
    written = text.written(shaped["position"].to_numpy(), 1)
    shaped = shaped.with_columns(group="short", length=pl.lit(1, pl.Int32), written=written)
    is_alone = singular(pl.col("written")) == pl.col("short")  # and not inside a compound
    shaped = shaped.with_columns(
        pl.col("position").cast(pl.Int32), form=pl.when(is_alone).then("written").otherwise("short")
    )
    uses = pl.concat([shaped.select(USES), _uses_as_written(text, senses["base"].unique(), any_case=False)])
    uses = uses.unique(["group", "position"], maintain_order=True).with_columns(group="short " + pl.col("group"))
    table = senses.with_columns(group="short " + pl.col("base"), term="short", kind=pl.lit("abbreviation"))
    # Most uses of a single letter are something else, such as a variable.
    scores = _scores_of(text, ranked, senses["short"].str.replace("^.$", ""))
    return Entries(_as_entries(table.with_columns(score=scores)), uses)


def _variants(text: GlossaryText, models: Models | None, ranked: pl.DataFrame, listed: set[str] | None) -> Entries:
    found = variants(text, models, listed) if models else VARIANTS.to_frame()
    found = found.filter(pl.col("confidence") >= (LEAST_GUESS if listed is None else 0))
    uses = _uses_as_written(text, found["word"], any_case=True).with_columns(group="variant " + pl.col("group"))
    table = found.with_columns(group="variant " + pl.col("word"), kind=pl.lit("variant"))
    return Entries(_as_entries(table.with_columns(score=_scores_of(text, ranked, found["word"]))), uses)


def _with_forms(text: GlossaryText, entries: Entries) -> pl.DataFrame:
    """A capital that only opens a sentence or a heading does not count towards the commonest form."""
    positions = entries.uses["position"].to_numpy()
    is_forced = ~text.is_inside[positions] | text.is_shouted[positions]
    uses = entries.uses.with_columns(weight=np.where(is_forced, 0.01, 1))
    forms = uses.group_by("group", "form").agg(pl.sum("weight").round(2), count=pl.len())
    forms = forms.sort("weight", "form", descending=True).group_by("group").agg(pl.sum("count"), forms="form")
    table = entries.table.join(forms, "group", "left", maintain_order="left")
    table = table.with_columns(pl.col("term").fill_null(pl.col("forms").list.first()), pl.col("forms").fill_null([]))
    others = pl.col("forms").list.set_difference(pl.concat_list("term")).list.head(MOST_FORMS)
    is_shown = pl.col("sentence").is_not_null()  # It stands at least there, perhaps in the midst of a longer token.
    return table.with_columns(forms=others, count=pl.col("count").fill_null(is_shown).cast(pl.Int64)).drop_nulls("term")


def _share_taken(uses: pl.DataFrame, by: pl.DataFrame) -> pl.DataFrame:
    """For each group, the `share` of its uses that are also among those others."""
    others = by.select("position", "length").unique().with_columns(share=1.0)
    return uses.join(others, ["position", "length"], "left").group_by("group").agg(pl.col("share").fill_null(0).mean())


def _without_taken(entries: Entries, by: pl.DataFrame) -> Entries:
    """The entries that keep at least half of their uses, with those uses."""
    kept = _share_taken(entries.uses, by).filter(pl.col("share") <= 0.5)
    uses = entries.uses.join(kept, "group", "semi").join(by, ["position", "length"], "anti")
    return Entries(entries.table.join(kept, "group", "semi", maintain_order="left"), uses)


def _only(entries: Entries, wanted: pl.Expr) -> Entries:
    table = entries.table.filter(wanted)
    return Entries(table, entries.uses.join(table, "group", "semi"))


def _one_kind_each(text: GlossaryText, terms: Entries, shorts: Entries, spellings: Entries) -> Entries:
    """A word that was found in several ways takes the best supported. An unsure guess stays with the term."""
    confidence = pl.col("confidence").fill_null(0)
    explained = _only(shorts, confidence.max().over("group") >= LIKELY_VARIANT)
    spellings = _without_taken(spellings, explained.uses)
    likely = _only(spellings, confidence >= LIKELY_VARIANT)
    guessed = _without_taken(_only(shorts, confidence.max().over("group") < LIKELY_VARIANT), likely.uses)
    taken = pl.concat(each.uses for each in (explained, likely, guessed))
    terms = _without_taken(terms, taken)
    unsure = _without_taken(_only(spellings, confidence < LIKELY_VARIANT), taken)
    guesses = _with_forms(text, unsure).select("means", "confidence", lower=pl.col("term").str.to_lowercase())
    table = _with_forms(text, terms).drop("means", "confidence").with_columns(lower=pl.col("term").str.to_lowercase())
    table = table.join(guesses.unique("lower", maintain_order=True), "lower", "left", maintain_order="left")
    unsure = _only(unsure, ~pl.col("group").str.strip_prefix("variant ").is_in(table["lower"].implode()))
    others = (explained, likely, guessed, unsure)
    tables = [table.drop("lower"), *(_with_forms(text, each) for each in others)]
    return Entries(pl.concat(tables, how="diagonal"), pl.concat([terms.uses, taken, unsure.uses]))


def _in_order(table: pl.DataFrame) -> pl.DataFrame:
    """The meanings of one short form stay together."""
    score = pl.col("score") + MEANING_BONUS * pl.col("confidence").fill_null(0)
    table = table.with_columns(score=score.max().over("group").round(4))
    return table.sort("score", "group", descending=[True, False], maintain_order=True)


def plain_terms(text: GlossaryText, words: pl.Series) -> Entries:
    """An entry with no meaning for each of these, even if the text lacks it."""
    terms = text.keys_of(words).with_columns(group="given " + words, term=words, kind=pl.lit("term"))
    uses = _uses_of(text, terms)
    return Entries(_with_forms(text, Entries(_as_entries(terms), uses)), uses)


def asked_for(text: GlossaryText, entries: Entries, words: pl.Series) -> Entries:
    """The entries of these words, in their order. One that has none becomes a plain term."""
    asked = pl.DataFrame({"word": words}).unique(maintain_order=True).with_row_index("place")
    forms = entries.table.select("group", "term", form=pl.concat_list("term", "forms")).explode("form")
    matches = asked.join(forms, left_on=pl.col("word").str.to_lowercase(), right_on=pl.col("form").str.to_lowercase())
    closeness = (pl.col("form") == pl.col("word")).cast(pl.Int8) + (pl.col("term") == pl.col("word"))
    matches = matches.filter(closeness == closeness.max().over("place")).group_by("group").agg(pl.min("place"))
    found = entries.table.join(matches, "group", maintain_order="left")
    lower_forms = forms["form"].str.to_lowercase().implode()
    rest = asked.filter(~pl.col("word").str.to_lowercase().is_in(lower_forms))
    added = plain_terms(text, rest["word"])
    table = pl.concat([found, added.table.with_columns(rest["place"])], how="diagonal")
    uses = pl.concat([entries.uses.join(found, "group", "semi"), added.uses])
    return Entries(table.sort("place", maintain_order=True).drop("place"), uses)


def find_entries(text: GlossaryText, models: Models | None, words: pl.Series | None = None) -> Entries:
    """With `words`, just their entries. Without `models`, there are no variants."""
    listed = (
        None
        if words is None
        else set(Rules(language=text.language).lower_all(words)) | set(words.str.to_lowercase().str.strip_suffix("s"))
    )
    ranked = ranked_terms(text, models) if models else scored_phrases(text)
    if words is None:
        best = ranked.filter(pl.col("count") > 1, pl.col("keyness") >= LEAST_KEYNESS).head(MOST_TERMS)
    else:
        best = ranked.join(text.keys_of(words), "key", "semi", maintain_order="left")
    found = _terms(text, best), _abbreviations(text, ranked, listed), _variants(text, models, ranked, listed)
    table, uses = _one_kind_each(text, *found)
    entries = Entries(_in_order(table), uses)
    return entries if words is None else asked_for(text, entries, words)
