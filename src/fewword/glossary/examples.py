"""What a reader gets with each entry: the sentences that show it best, and the known words that it is like."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import numpy as np
import polars as pl

from fewword.glossary.contexts import LIKE_WORDS, like_words, sample_of
from fewword.glossary.corpus import GlossaryText
from fewword.glossary.entries import Entries
from fewword.glossary.models import Models
from fewword.text.languages import stems_in

USES_WEIGHED = 200  # for each entry
EXAMPLES = 3
BEST_LENGTH = 22  # in tokens
REACH = 200  # A long sentence is shown for this many characters on each side of the term.
EXPLAINS = (
    r"^\W{0,2}(?:is|are|was|ist|sind|est|sont|es|son|è) (?:an?|the|when|eine?|une?|una|l[ae]|der|die|das|el)\b"
    r"|^ (?:means|refers to|is defined)"
)
INTRODUCES = r"(?:called|known as|termed|the term|genannt|appelée?|llamad[oa]) (?:the |an? )?\W?$"
CONTEXTS = 4_000  # The masked model reads about this many for `like`, and at least one for each entry.
MOST_CONTEXTS = 6  # for one entry
MODEL_CONTEXTS = 20  # for one entry, if a words model reads them


def _shown(text: GlossaryText, places: pl.DataFrame) -> pl.DataFrame:
    """Each place's `example` and its `source`. A place is a `sentence`, and a `start` in it."""
    sentences = text.sentences[places["sentence"]]
    first = (places["start"] - REACH).clip(0) * (sentences["text"].str.len_chars() > 2 * REACH)
    parts = sentences.with_columns(first=first, part=sentences["text"].str.slice(first, 2 * REACH))
    part = pl.col("part")
    goes_on = pl.col("first") + 2 * REACH < pl.col("text").str.len_chars()
    part = pl.when(pl.col("first") > 0).then("… " + part.str.replace(r"^\S{0,20}\s", "")).otherwise(part)
    part = pl.when(goes_on).then(part.str.replace(r"\s\S{0,20}$", "") + " …").otherwise(part)
    unit = (
        pl.when(pl.col("file").str.contains(r"(?i)\.(pdf|ppt[xm])$")).then(pl.lit("page ")).otherwise(pl.lit("line "))
    )
    place = unit + pl.col("line").replace(0, None).cast(pl.String)
    source = pl.concat_str("file", place, separator=", ", ignore_nulls=True)
    return places.with_columns(parts.select(example=part.str.replace_all(r"\s+", " "), source=source))


def _best_places(text: GlossaryText, uses: pl.DataFrame) -> pl.DataFrame:
    """For each group, its uses in the sentences that are likeliest to explain it, best first."""
    uses = sample_of(text, uses, "group", USES_WEIGHED)
    positions, lengths = uses["position"].to_numpy(), uses["length"].to_numpy()
    sentences = text.sentence[positions]
    written = text.sentences["text"].gather(sentences)
    starts = pl.Series(text.start[positions])
    before = written.str.slice((starts - 30).clip(0), starts.clip(upper_bound=30))
    after = written.str.slice(pl.Series(text.end[positions + lengths - 1]), 30)
    words_before = positions - text.sentence_starts[sentences]
    is_explained = (after.str.contains(EXPLAINS).to_numpy() & (words_before < 3)) | before.str.contains(
        INTRODUCES
    ).to_numpy()
    merit = (
        2.0 * is_explained
        + np.logical_and(*text.stands_free(positions, lengths))
        + 0.5 * written.str.contains(r"[.!?。]\W?$").to_numpy()
        - np.abs(np.log(np.diff(text.sentence_starts)[sentences] / BEST_LENGTH))
        - 0.2 * np.log1p(words_before)
    )
    places = uses.select("group", sentence=sentences, start=starts, merit=merit, written=written)
    places = places.sort("merit", "sentence", "start", descending=[True, False, False])
    places = places.unique(["group", "written"], keep="first", maintain_order=True)
    return places.filter(pl.int_range(pl.len()).over("group") < EXAMPLES).select("group", "sentence", "start")


def with_examples(text: GlossaryText, entries: Entries) -> pl.DataFrame:
    """The entries, each with a list of `examples`. One that defines it comes first."""
    table = entries.table.with_row_index("row")
    defining = table.drop_nulls("sentence")
    written = text.sentences["text"].gather(defining["sentence"])
    before = written.str.split(defining["term"]).list.first()
    start = before.str.len_chars() * (before != written)
    defining = defining.select("row", "sentence", start=start)
    # Another sentence with the short form may have its other meaning.
    others = table.filter(pl.len().over("group") == 1).select("row", "group")
    others = others.join(_best_places(text, entries.uses), "group", maintain_order="left_right").drop("group")
    places = pl.concat([defining, others], how="vertical_relaxed").unique(
        ["row", "sentence"], keep="first", maintain_order=True
    )
    examples = _shown(text, places).group_by("row").agg(examples=pl.struct("example", "source").head(EXAMPLES))
    return table.join(examples, "row", "left", maintain_order="left").drop("row")


def _own_uses(text: GlossaryText, entries: Entries) -> pl.DataFrame:
    """The uses of each `row`. A short form with two meanings has, for each, those in the document that shows it."""
    documents = text.sentences["document"]
    rows = entries.table.select(
        "group", shown_in=documents.gather(entries.table["sentence"]), is_alone=pl.len().over("group") == 1
    )
    uses = entries.uses.join(rows.with_row_index("row"), "group").sort("row", "position")
    in_document = documents.gather(text.sentence[uses["position"].to_numpy()]) == uses["shown_in"]
    return uses.filter(pl.col("is_alone") | in_document).select("row", "position", "length", "form")


class WordModel(Protocol):
    def infer_many(self, queries: Iterable[tuple[str, Sequence[str]]]) -> Sequence[Any]: ...


def _from_words_model(text: GlossaryText, model: WordModel, uses: pl.DataFrame) -> pl.DataFrame:
    uses = sample_of(text, uses, "row", MODEL_CONTEXTS)
    sentences = text.sentences["text"].gather(text.sentence[uses["position"].to_numpy()])
    queries = uses.with_columns(sentence=sentences).group_by("row").agg(pl.first("form"), "sentence").sort("row")
    answers = model.infer_many(queries["form", "sentence"].rows())
    return queries.select("row", like=pl.Series([answer.neighbours for answer in answers], dtype=pl.List(pl.String)))


def _from_masked_model(text: GlossaryText, models: Models, uses: pl.DataFrame, phrases: pl.Series) -> pl.DataFrame:
    """The first entries get the most contexts."""
    rows = uses["row"].unique().sort()
    shares = 1 / np.sqrt(np.arange(len(rows)) + 100)
    contexts = (CONTEXTS * shares / shares.sum()).round().clip(1, MOST_CONTEXTS)
    uses = uses.with_columns(row=rows.search_sorted(uses["row"]))
    uses = sample_of(text, uses.with_columns(most=contexts[uses["row"]]), "row", pl.col("most"))
    return pl.DataFrame({"row": rows, "like": like_words(text, models, uses, phrases.gather(rows))})


def like_lists(text: GlossaryText, entries: Entries, models: Models | None, words_model: WordModel | None) -> pl.Series:
    """For each entry, the known words that are used as it is: none of its own, and only one form of each."""
    table = entries.table.with_row_index("row")
    uses = _own_uses(text, entries)
    if not len(uses) or not models:
        return pl.Series("like", [[]] * len(table), pl.List(pl.String))
    phrases = table.select(pl.when(pl.col("confidence") >= 0.5).then("means").otherwise("term")).to_series()
    found = (
        _from_words_model(text, words_model, uses) if words_model else _from_masked_model(text, models, uses, phrases)
    )

    def with_stems(words: pl.DataFrame, column: str) -> pl.DataFrame:
        words = words.select("row", column).explode(column).drop_nulls()
        stems = stems_in(text.language, words[column].str.to_lowercase().to_list())
        return words.with_columns(stem=pl.Series(stems, dtype=pl.String))

    own = with_stems(table.with_columns(pl.col("term").str.extract_all(r"\w+")), "term")
    like = with_stems(found, "like").join(own, ["row", "stem"], "anti", maintain_order="left")
    like = (
        like.unique(["row", "stem"], keep="first", maintain_order=True)
        .group_by("row")
        .agg(pl.col("like").head(LIKE_WORDS))
    )
    return table.join(like, "row", "left", maintain_order="left")["like"].fill_null([])
