"""What a glossary says that words mean, for the models and the index that use it. This much is quick to find."""

import logging
from collections.abc import Collection, Iterable, Iterator
from os import PathLike
from pathlib import Path

import polars as pl

from fewword.formats.paragraphs import Paragraph
from fewword.glossary.abbreviations import short_forms
from fewword.glossary.api import SHEET, Glossary, has_edited_sheet
from fewword.glossary.corpus import GlossaryText
from fewword.glossary.decisions import is_accepted, is_rejected, of_table, plain_meaning, read_decisions, updated
from fewword.glossary.definitions import defined, may_define
from fewword.glossary.senses import abbreviation_senses, joined_senses
from fewword.glossary.synonyms import judged_meanings

log = logging.getLogger(__name__)

MEANINGS = pl.Schema(
    {"term": pl.String, "kind": pl.String, "means": pl.String, "confidence": pl.Float64, "decision": pl.String}
)
NO_GLOSSARY = "none"
DEFINITIONS_READ = 5  # for each short form, where a text is only searched for definitions

GlossaryOption = str | PathLike[str] | None  # a glossary's folder, or NO_GLOSSARY; None makes one from the text


def _as_meanings(*tables: pl.DataFrame) -> pl.DataFrame:
    rows = pl.concat([MEANINGS.to_frame(), *tables], how="diagonal_relaxed").select(MEANINGS.names())
    rows = rows.cast(MEANINGS).filter(pl.col("means").is_not_null() | is_rejected)
    return rows.with_columns(pl.col("confidence").round(3))


def _with_edits(table: pl.DataFrame, sheet: Path) -> pl.DataFrame:
    """What a person has written in the glossary's own sheet counts at once, without making the glossary again."""
    edited = updated(of_table(table), read_decisions(sheet))
    likeliest = table.group_by("term").agg(likeliest=pl.first("means"))
    edited = edited.join(likeliest, "term", "left", maintain_order="left")
    edited = edited.with_columns(means=pl.coalesce("means", "likeliest"))  # A sheet may have only terms and decisions.
    found = table.select("term", "means", "confidence").unique(["term", "means"], keep="first")
    edited = edited.join(found, ["term", "means"], "left", maintain_order="left")
    sureness = pl.when(pl.col("decision").is_null()).then("confidence").otherwise(is_accepted.cast(pl.Float64))
    others = table.join(edited, "term", "anti", maintain_order="left")
    return _as_meanings(edited.with_columns(confidence=sureness), others)


def given_meanings(glossary: GlossaryOption) -> pl.DataFrame | None:
    """None if they are to be found in the text."""
    if glossary is None:
        return None
    if glossary == NO_GLOSSARY:
        return MEANINGS.to_frame()
    table = Glossary.open(Path(glossary)).table
    return _with_edits(table, Path(glossary, SHEET)) if has_edited_sheet(Path(glossary)) else _as_meanings(table)


def joined_meanings(known: pl.DataFrame, found: pl.DataFrame) -> pl.DataFrame:
    """A term on which a person has decided gains no meaning. Of one meaning's two rows, the surer stays."""
    new = found.join(known.drop_nulls("decision"), "term", "anti", maintain_order="left")
    rows = pl.concat([known, new]).sort("confidence", descending=True, nulls_last=True, maintain_order=True)
    return rows.filter(pl.struct("term", plain_meaning).is_first_distinct())


def _of_senses(senses: pl.DataFrame) -> pl.DataFrame:
    return senses.with_columns(term="short", kind=pl.lit("abbreviation"))


def abbreviations_in(text: GlossaryText) -> pl.DataFrame:
    """Defined or not. No pretrained model is needed."""
    if not len(text):
        return MEANINGS.to_frame()
    return _as_meanings(_of_senses(abbreviation_senses(text, short_forms(text), None)))


def meanings_in(text: GlossaryText) -> pl.DataFrame:
    """The abbreviations, and the variants, which a pretrained model must judge."""
    from fewword.glossary.models import Models
    from fewword.glossary.variants import variants

    shorts = abbreviations_in(text)
    models = Models(text.language)
    with models.reader.in_bulk():
        found = variants(text, models).with_columns(term="word", kind=pl.lit("variant"))
    explained = shorts.filter(pl.col("confidence") >= 0.5)["term"].str.to_lowercase().implode()
    return _as_meanings(shorts, found.filter(~pl.col("term").is_in(explained)))


def _defined_in(sentences: Iterable[str], language: str) -> pl.DataFrame:
    paragraphs = (("", Paragraph(text, opens_document=True, is_sentence=True)) for text in sentences)
    return defined(GlossaryText.of_paragraphs(paragraphs, language))


def sure_meanings(meanings: pl.DataFrame, language: str) -> dict[str, str]:
    """By each term in lower case, what can safely stand in its place: it has one meaning, and is no ordinary word."""
    judged = judged_meanings(meanings, language)
    safe = judged.filter("is_sure", ~pl.col("is_ambiguous"), ~pl.col("is_ordinary"))
    return dict(safe.select(pl.col("term").str.to_lowercase(), "means").rows())


def _singular(shorts: pl.Expr) -> pl.Expr:
    return shorts.str.replace(r"(\p{Lu})s$", "$1").str.to_lowercase()


def meanings_stated(words: list[str], sentences: list[list[str]], language: str) -> list[str | None]:
    """For each word, what its own sentences define it as, if they surely do and agree."""
    uses = pl.DataFrame({"word": words, "text": sentences}, {"word": pl.String, "text": pl.List(pl.String)})
    uses = uses.with_row_index("query").explode("text").drop_nulls()
    likely = may_define(uses["text"])
    is_own = _singular(pl.col("short")) == _singular(pl.col("word"))
    likely = likely.with_columns(word=uses["word"].gather(likely["sentence"])).filter(is_own)
    uses = uses[likely["sentence"].unique(maintain_order=True)]
    if not len(uses):
        return [None] * len(words)
    found = _defined_in(uses["text"], language)
    found = found.with_columns(uses.select("query", "word")[found["sentence"]])
    sure = found.filter(is_own, pl.col("confidence") >= 0.5)
    best = sure.filter(plain_meaning.n_unique().over("query") == 1).sort("confidence", "means")
    by_query = dict(best.select("query", "means").rows())
    return [by_query.get(number) for number in range(len(words))]


class Definitions:
    """Keeps a few of the sentences that may define each short form, from a text too long to be held in memory."""

    def __init__(self) -> None:
        self._kept = pl.DataFrame(schema={"short": pl.String, "text": pl.String})

    def noted_in(self, tables: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """The same batches of sentences."""
        for table in tables:
            likely = may_define(table["text"])
            found = likely.select("short", text=table["text"].gather(likely["sentence"]))
            together = pl.concat([self._kept, found]).unique(maintain_order=True)
            self._kept = together.filter(pl.int_range(pl.len()).over("short") < DEFINITIONS_READ)
            yield table

    def meanings(self, words: Collection[str], language: str) -> pl.DataFrame:
        """Of those short forms that are among the words, in any case."""
        wanted = pl.Series(list(words), dtype=pl.String).str.to_lowercase().implode()
        sentences = self._kept.filter(pl.col("short").str.to_lowercase().is_in(wanted))["text"]
        if not len(sentences):
            return MEANINGS.to_frame()
        return _as_meanings(_of_senses(joined_senses(_defined_in(sentences.unique(maintain_order=True), language))))
