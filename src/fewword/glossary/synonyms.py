"""Synonym rules in Solr's format, which Elasticsearch and OpenSearch also read."""

import polars as pl

from fewword.glossary.decisions import is_accepted, is_rejected
from fewword.text.frequencies import general_words, zipf_of
from fewword.text.languages import ENGLISH, stop_words

SURE = {"abbreviation": 0.85, "variant": 0.65}  # the confidence that a rule needs
RIVAL = 0.5  # A second meaning with this confidence makes a short form ambiguous.
COMMON_ZIPF = 5.0
WORD_ZIPF = 3.0
USUAL_EDGE = 0.0005  # the share of the language's words that start, or end, with a usual pair of letters
HEADER = "# Synonyms from the glossary, for Solr, Elasticsearch and OpenSearch."


def _is_ordinary_word(forms: pl.Series, language: str) -> pl.Series:
    """Whether a search engine would take each form for something else: `WHO` for `who`, and `C++` for `c`.

    `MRI` is as common as many words, but no word starts as it does.
    """
    lower = forms.str.to_lowercase()
    zipf = pl.Series(zipf_of(lower, language))
    words = general_words(language).filter(pl.col("zipf") >= WORD_ZIPF, pl.col("word").str.len_chars() > 3)["word"]

    def is_usual(theirs: pl.Series, ours: pl.Series) -> pl.Series:
        shares = theirs.value_counts(normalize=True).filter(pl.col("proportion") >= USUAL_EDGE)
        return ours.is_in(shares["word"].implode())

    is_wordlike = is_usual(words.str.head(2), lower.str.head(2)) & is_usual(words.str.tail(2), lower.str.tail(2))
    is_wordlike &= ~lower.str.contains(r"^[b-df-hj-np-tv-xz]+$|[\d\s]")
    is_stop = lower.is_in(pl.Series(stop_words(language), dtype=pl.String).implode())
    loses_sign = lower.str.contains(r"[^\p{L}\p{M}\p{N}\s.'-]|^.$")
    return is_stop | loses_sign | (zipf >= COMMON_ZIPF) | ((zipf >= WORD_ZIPF) & is_wordlike)


def _escaped(forms: pl.Expr) -> pl.Expr:
    return forms.str.replace_all(r"[\\,=#]", r"\$0")


def _analyser_stop_words(language: str) -> list[str]:
    from bm25s.stopwords import STOPWORDS_EN

    return list(STOPWORDS_EN) if language == ENGLISH else stop_words(language)


def judged_meanings(table: pl.DataFrame, language: str) -> pl.DataFrame:
    """The rows with a meaning: whether it `is_sure`, and whether the term `is_ambiguous` or `is_ordinary`."""
    table = table.filter(~is_rejected).drop_nulls("means")
    term, means = pl.col("term"), pl.col("means")
    is_possible = is_accepted | (pl.col("confidence") >= RIVAL)
    rivals = means.str.to_lowercase().filter(is_possible).n_unique().over(term.str.to_lowercase())
    is_sure = is_accepted | (pl.col("confidence") >= pl.col("kind").replace_strict(SURE, default=2.0))
    has_letters = term.str.contains(r"[\p{L}\p{N}]") & means.str.contains(r"[\p{L}\p{N}]")
    table = table.with_columns(is_ambiguous=rivals > 1, is_sure=is_sure)
    table = table.filter(has_letters, term.str.to_lowercase() != means.str.to_lowercase())
    if not len(table):
        return table.with_columns(is_ordinary=False)
    return table.with_columns(is_ordinary=_is_ordinary_word(table["term"], language))


def synonym_rules(table: pl.DataFrame, language: str) -> pl.DataFrame:
    """A row for each safe `rule`, with its `term` and what it `means`.

    `has_stop_word` marks those that an analyser with a stop filter would refuse, and the whole file with them.
    """
    sure = judged_meanings(table, language).filter("is_sure")
    term, means = pl.col("term"), pl.col("means")
    is_one_way = pl.col("is_ambiguous") | pl.col("is_ordinary")
    short, long = _escaped(term), _escaped(means)
    rule = (
        pl.when(is_one_way)
        .then(pl.format("{} => {}, {}", long, long, short))
        .otherwise(pl.format("{}, {}", short, long))
    )
    words = pl.format("{} {}", term, means).str.to_lowercase().str.extract_all(r"[\p{L}\p{M}\p{N}]+(?:'\p{L}+)*")
    stop = pl.Series(_analyser_stop_words(language), dtype=pl.String).implode()
    has_stop_word = words.list.eval(pl.element().str.strip_suffix("'s").is_in(stop)).list.any()
    return sure.select("term", "means", rule=rule, has_stop_word=has_stop_word).unique("rule", maintain_order=True)


def synonyms_text(rules: pl.DataFrame) -> str:
    return "\n".join([HEADER, *rules["rule"]]) + "\n"
