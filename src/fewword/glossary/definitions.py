"""The abbreviations that a text defines: in brackets either way round, in apposition, or in a list."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from fewword.glossary.choice import QUESTION, best_of_each, chance, logit
from fewword.glossary.corpus import GlossaryText
from fewword.glossary.letters import folded, letter_fit, letters_of, shared_initials
from fewword.text.frequencies import zipf_of
from fewword.text.languages import stop_words

LONGEST_FORM = 12  # in words
USUAL_LETTERS = 6  # A longer short form is more often a word, so its fit counts for less.
COMPOUND_START = 0.5  # the loss of fit for ignoring it
REACH = 160  # in characters, on each side of a short form

_EDGE = r"[\p{L}\p{N}]"
_QUOTE = r"""["'“”‘«»]?\s?"""
_SHORT = rf"{_EDGE}[\p{{L}}\p{{N}}&/.+'-]{{0,13}}"
_ACRONYM = r"\p{L}?\p{Lu}[\p{L}\p{N}&/-]{0,8}[\p{Lu}\p{N}]s?"
_ANY_WORDS = r"(?:[\p{Ll}.-]+[,:]? ){1,5}?"
_CALLED = r"(?:or|ou|oder|o|(?:\p{Ll}+ ){0,2}(?:abbreviated|known|referred to|called|termed|hereafter)(?: as| to)?)"
_SAYS = r"(?:stands for|is short for|short for|means|steht für|signifie|significa)"

# The long form comes before the match, whose group is the short form.
LONG_FIRST = {
    "bracket": rf"[(\[（]\s?{_QUOTE}({_SHORT}(?: {_SHORT}| ?\({_SHORT}\))?)\s?{_QUOTE}(?:[)\]）]|[;,:] )",
    "aside": rf"[(\[]{_ANY_WORDS}{_QUOTE}({_ACRONYM}){_QUOTE}[)\];,]|,? {_CALLED} {_QUOTE}({_ACRONYM})\b",
    "apposition": rf"(?:, | [–—-] | ?= ?)({_ACRONYM})(?:[,.;)]| [–—-]|$)",
}
# The long form comes after the match. A line of a table of abbreviations counts as a list.
SHORT_FIRST = {
    "reversed": rf"\b({_SHORT}){_QUOTE}[(\[（]",
    "stated": rf"\b({_ACRONYM}){_QUOTE}(?:, (?:or|i\.e\.,?)|,? (?:which )?{_SAYS}) ",
    "list": rf"\b({_ACRONYM}) ?[:=] ?|(?:^|[;,:.(•*-] ?)({_ACRONYM})(?: ?[–—] ?| - |, )",
    "line": rf"^({_ACRONYM})\s",
}

# `python -m benchmarks.glossary weights` fits them. The ways of defining come first.
WEIGHTS = {
    "bracket": -0.3,
    "reversed": -0.6,
    "aside": -2.2,
    "apposition": -0.9,
    "stated": 0.0,
    "list": -2.4,
    "fit": 0.6,  # of the letters
    "other_order": 1.1,  # The initials are those of another language, as `NATO` is of the French name.
    "first_letter": 2.1,
    "is_whole": 0.0,  # The phrase starts after a stop word or punctuation.
    "is_title": 0.8,
    "cuts_word": -3.2,
    "cuts_name": -0.9,
    "opens_with_stop": -2.1,
    "extra_words": -0.4,
    "one_word": 0.8,
    "has_comma": -2.5,
    "has_acronym": -1.6,
    "shortness": 1.9,  # It is negative if the phrase is hardly longer than the short form.
    "capitals": 0.1,  # The last four are of the short form.
    "is_ordinary": -2.6,
    "one_letter": -1.6,
    "has_space": -2.1,
}
# A document defines a short form once or twice. A repeated bracket that fits badly is a label: `Regulation (EU)`.
REPEATED = -3.0
DOUBT = 2.0  # Most of what the weights were fitted on is known to be a definition, so they are too sure.
MANY_BRACKETS = 20
CHANCE_SHARE = 0.25


def _matches(sentences: pl.DataFrame, pattern: str) -> pl.DataFrame:
    """A row for each match: its `sentence`, its `short` form, and the text `before` and `after` it."""
    found = sentences.filter(pl.col("text").str.contains(pattern))
    parts = pl.col("text").str.replace_all(pattern, "\0$1$2\x01$0\0").str.split("\0")
    pieces = found.select("sentence", "text", piece=parts).explode("piece")
    pieces = pieces.with_columns(
        is_match=pl.int_range(pl.len()).over("sentence") % 2 == 1,
        short=pl.col("piece").str.extract("^(.*)\x01"),
        size=pl.col("piece").str.replace("^.*\x01", "").str.len_chars().cast(pl.Int64),
    )
    end = pl.col("size").cum_sum().over("sentence")
    start = end - pl.col("size")
    reach = start.clip(upper_bound=REACH)
    before = pl.col("text").str.slice(start - reach, reach)
    pieces = pieces.with_columns(before=before, after=pl.col("text").str.slice(end, REACH))
    return pieces.filter("is_match", pl.col("short").str.contains(r"\p{L}")).select(
        "sentence", "short", "before", "after"
    )


def may_define(texts: pl.Series) -> pl.DataFrame:
    """A quick first look: a row for each `sentence` and each `short` form that it brackets or explains."""
    patterns = [LONG_FIRST["bracket"], LONG_FIRST["aside"], SHORT_FIRST["stated"], rf"\b{_ACRONYM} ?[(\[（]"]
    sentences = pl.DataFrame({"text": texts}).with_row_index("sentence")
    sentences = sentences.filter(pl.col("text").str.contains(rf"[(\[（]| (?:or|{_SAYS}|known as|called) "))
    # Joined into one, these patterns take ten times as long.
    pieces = pl.concat_list(pl.col("text").str.extract_all(pattern) for pattern in patterns)
    shorts = sentences.select("sentence", short=pieces).explode("short")
    shorts = shorts.with_columns(pl.col("short").str.extract_all(r"[\p{L}\p{N}][\p{L}\p{N}&/+-]+")).explode("short")
    return shorts.filter(pl.col("short").str.contains(r"\p{Lu}|^\p{Ll}{2,6}$")).unique(maintain_order=True)


def _endings(matches: pl.DataFrame) -> pl.DataFrame:
    """Each run of words that ends just before a match. `next_to` is the text before that run."""
    clause = pl.col("before").str.extract(r"([^;:!?—]*)$").str.replace(r"^.*--", "").str.replace(r"""[\s"'”»,]+$""", "")
    pieces = clause.str.extract_all(r"[\s/-]*[^\s/-]+").list.tail(2 * LONGEST_FORM)
    runs = matches.with_columns(pieces=pieces).with_columns(size=pl.int_ranges(1, pl.col("pieces").list.len() + 1))
    runs = runs.explode("size").drop_nulls("size")
    run = pl.col("pieces").list.tail(pl.col("size")).list.join("")
    outside = pl.col("pieces").list.get(-pl.col("size").cast(pl.Int64) - 1, null_on_oob=True)
    return runs.with_columns(
        means=run.str.replace(r"""^[\s/"'“‘«*•-]*(?i:[ld]')?""", "").str.replace(r"^[(\[]([^)\]]*)$", "$1"),
        next_to=pl.when(run.str.contains(r"^\s*[\"'“‘«(\[]|^\s*(?i:[ld]')")).then(None).otherwise(outside),
        is_joined=run.str.contains(r"^-"),
    )


def _beginnings(matches: pl.DataFrame, whole_clause: bool) -> pl.DataFrame:
    """Each run of words that starts just after a match. With `whole_clause`, only the longest."""
    clause = pl.col("after").str.extract(r"""^[\s"'“‘«–—]*([^;:!?,()\[\]（）"”»]*)""").str.replace(r"[\s.]+$", "")
    runs = matches.with_columns(pieces=clause.str.split(" "))
    count = pl.col("pieces").list.len()
    sizes = pl.int_ranges(count if whole_clause else 1, count.clip(upper_bound=LONGEST_FORM) + 1)
    runs = runs.with_columns(size=sizes).explode("size").drop_nulls("size")
    return runs.with_columns(
        means=pl.col("pieces").list.head(pl.col("size")).list.join(" ").str.strip_chars_end("."),
        next_to=pl.col("pieces").list.get(pl.col("size"), null_on_oob=True),
        is_joined=False,
    )


def _runs(text: GlossaryText) -> Iterator[pl.DataFrame]:
    sentences = text.sentences.select("text").with_row_index("sentence")
    sentences = sentences.with_columns(pl.col("text").str.replace_all(r"[\s\x00\x01]+", " "))
    for way, pattern in (LONG_FIRST | SHORT_FIRST).items():
        matches = _matches(sentences, pattern).with_row_index("match")
        if way == "reversed":
            matches = matches.filter(pl.col("short").str.contains(r".\p{Lu}"))
        runs = _endings(matches) if way in LONG_FIRST else _beginnings(matches, way in ("reversed", "line"))
        words = pl.col("means").str.count_matches(" ") + 1
        runs = runs.filter(words <= 2 * pl.col("short").str.len_chars() + 3, words <= LONGEST_FORM)
        columns = ("sentence", "short", "means", "next_to", "is_joined")
        yield runs.select(*columns, pl.format("{} {}", pl.lit(way), "match").alias(QUESTION), way=pl.lit(way))


def _could_be_long_forms(runs: pl.DataFrame, stops: pl.Series) -> pl.DataFrame:
    means = pl.col("means")
    words = means.str.to_lowercase().str.split(" ")
    return runs.filter(
        means.str.len_chars() > pl.col("short").str.len_chars() + 1,
        means.str.contains(r"\p{L}{3}"),
        ~words.list.first().is_in(stops.implode()) | means.str.contains(r"^\p{Lu}\p{L}* \p{Lu}|^\p{Lu} "),
        ~words.list.last().is_in(stops.implode()) | means.str.contains(r" \p{Lu}\p{L}*$"),
        means.str.count_matches(r"[(\[]") == means.str.count_matches(r"[)\]]"),
        ~means.str.contains(rf"^\([^()]*\) |[=<>%]|\. \p{{Lu}}|^{_SAYS} "),
        ~means.str.extract_all(r"[^\s()\[\],]+").list.contains(pl.col("short")),
    )


def candidates(text: GlossaryText) -> pl.DataFrame:
    """A row for each short form that may be defined in a sentence, and each phrase that it may stand for."""
    stops = pl.Series(stop_words(text.language), dtype=pl.String)
    runs = _could_be_long_forms(pl.concat(_runs(text)), stops)
    short, means = pl.col("short"), pl.col("means")
    letters = letters_of(runs["short"])
    sizes = letters.str.len_chars()
    outside = pl.col("next_to").str.strip_chars()
    is_whole = outside.str.to_lowercase().is_in(stops.implode()) | outside.str.contains(r"\W$")
    is_title = means.str.contains(r"^\p{Lu}") & outside.str.contains(r"^\p{Ll}|\W$").fill_null(True)
    is_in_name = pl.col("next_to").str.contains(r"(?: |')\p{Lu}\p{Ll}+$")  # A sentence's first word has no space.
    is_common = pl.Series(zipf_of(folded(runs["short"]), text.language) > 3.5)
    fits = letter_fit(runs["short"], runs["means"], stops.to_list())
    overlaps = shared_initials(runs["short"], runs["means"], stops.to_list())
    # Initials in another order are weaker evidence, and all the weaker for each that is not shared.
    unordered = sizes.to_numpy() * (5 * overlaps - 4) - 1.0
    runs = runs.with_columns(
        *((pl.col("way").replace("line", "list") == way).alias(way) for way in LONG_FIRST | SHORT_FIRST),
        fit=np.maximum(fits, unordered) * (USUAL_LETTERS / sizes.to_numpy()).clip(max=1),
        other_order=unordered > fits,
        has_initials=overlaps == 1,
        first_letter=letters.str.extract(r"(\p{L})").eq_missing(folded(runs["means"]).str.extract(r"(\p{L})")),
        is_whole=is_whole.fill_null(True) & ~pl.col("is_joined"),
        is_title=is_title,
        cuts_word="is_joined",
        cuts_name=(is_in_name & ~is_whole).fill_null(False),
        opens_with_stop=means.str.to_lowercase().str.extract(r"^(\S+)").is_in(stops.implode()),
        extra_words=(means.str.count_matches(" ") + 1.0 - sizes).clip(0),
        has_acronym=means.str.contains(r"\p{Lu}{2}") & means.str.contains(r"\p{Ll}{4}").not_(),
        capitals=short.str.count_matches(r"\p{Lu}").clip(upper_bound=2),
        is_ordinary=short.str.contains(r"^\p{Lu}?[\p{Ll} -]+$") & (is_common | (sizes > 5)),
        one_letter=sizes == 1,
        has_space=short.str.contains(" "),
        one_word=~means.str.contains(r"[\s-]"),
        has_comma=means.str.contains(r", |[(\[]"),
        shortness=(means.str.len_chars() / sizes).log().clip(upper_bound=1.5) - 1.5,
    )
    # A short form may ignore the start of a compound: `DAP` fits `2,6-diaminopurine` as it fits `diaminopurine`.
    same_words = (QUESTION, means.str.count_matches("[ /]"))
    fit = pl.max_horizontal("fit", pl.col("fit").max().over(same_words) - COMPOUND_START)
    runs = runs.with_columns(pl.col("first_letter").any().over(same_words), fit=fit)
    return runs.filter(pl.col("fit") > -6)


def _is_chance_fit(found: pl.DataFrame) -> pl.Expr:
    """A placeholder such as `[NAME]` stands in many brackets. A few of them fit by chance, each with other words."""
    brackets = found.filter("bracket").group_by("short").agg(pl.n_unique(QUESTION))
    tried = pl.col("short").replace_strict(brackets["short"], brackets[QUESTION], default=0, return_dtype=pl.Int64)
    fitting = pl.len().over("short")
    agreeing = pl.len().over("short", pl.col("means").str.to_lowercase())
    return (tried >= MANY_BRACKETS) & (fitting < CHANCE_SHARE * tried) & (agreeing < CHANCE_SHARE * fitting + 1)


def _is_shouted(text: GlossaryText) -> pl.Expr:
    """The text mostly has the short form in lower case, as it may have `LOL`."""
    short = pl.col("short")
    uses = partial(pl.Expr.replace_strict, old=text.words["word"], new=text.words["count"], default=0)
    return uses(short.str.to_lowercase()) > uses(short)


def defined(text: GlossaryText) -> pl.DataFrame:
    """A row for each place that defines a `short` form: its `sentence`, what it `means`, and the `confidence`."""
    found = candidates(text)
    found = found.with_columns(document=text.sentences["document"].gather(found["sentence"]))
    brackets = (pl.col("sentence").filter(pl.col("bracket")).n_unique().over("document", "short") / 2).log().clip(0)
    label = REPEATED * brackets * ~(pl.col("has_initials") | pl.col("first_letter"))
    logits = logit(WEIGHTS) + label
    found = found.with_columns(confidence=chance(logits - DOUBT), rough=chance(logits))
    best = best_of_each(found.filter(pl.col("rough").sum().over(QUESTION) >= 0.5))
    best = best.filter(~_is_chance_fit(found), ~(pl.col("apposition") & _is_shouted(text)))
    return best.select("short", "means", "confidence", "sentence").sort("sentence", "short", "means")
