"""`fewword.words.glossary`: from text files to a glossary's folder."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from os import PathLike
from pathlib import Path

import polars as pl

from fewword.errors import InputError
from fewword.glossary import decisions as decided
from fewword.glossary.api import (
    ALL_SYNONYMS,
    COLUMNS,
    PAGE,
    SHEET,
    SYNONYMS,
    Glossary,
    GlossaryRows,
    has_edited_sheet,
    holds_glossary,
)
from fewword.glossary.corpus import GlossaryText
from fewword.glossary.entries import Entries, find_entries, plain_terms
from fewword.glossary.examples import WordModel, like_lists, with_examples
from fewword.glossary.models import Models
from fewword.text.characters import as_series, normalise
from fewword.text.corpus import Corpus, corpus_paths, read_word_list, text_files
from fewword.text.sentence_splitting import IngestSettings

log = logging.getLogger(__name__)

MOST_LISTED = 10_000
LONGEST_LISTED = 200  # in characters


def _listed(words: Sequence[str] | Path, encoding: str | None) -> pl.Series:
    where = str(words) if isinstance(words, Path) else "words"
    listed = as_series(read_word_list(words, encoding) if isinstance(words, Path) else words)
    if len(listed) > MOST_LISTED:
        raise InputError(f"{where}: {len(listed):,} words; the limit is {MOST_LISTED:,}. Give them in parts.")
    for long in listed.filter(listed.str.len_chars() > LONGEST_LISTED):
        raise InputError(
            f"{where}: {long[:40]!r}… has over {LONGEST_LISTED} characters. Give a word or a phrase a line."
        )
    return normalise(listed).str.replace_all(r"\s+", " ").str.strip_chars()


def _all_decisions(out: Path, sheet: Path | None) -> pl.DataFrame:
    """Those that the standing glossary holds, then those written into its own sheet, then those of the given one."""
    decisions = decided.DECISIONS.to_frame()
    if holds_glossary(out):
        try:
            decisions = decided.of_table(Glossary.open(out).table)
        except InputError as error:
            log.warning("Its decisions are taken from its sheet alone. %s", error)
        if has_edited_sheet(out):
            decisions = decided.updated(decisions, decided.read_decisions(out / SHEET))
    return decided.updated(decisions, decided.read_decisions(sheet)) if sheet else decisions


def _with_decisions(text: GlossaryText, entries: Entries, decisions: pl.DataFrame) -> Entries:
    """A decided term keeps its row, even if this text no longer has it."""
    added = plain_terms(text, decided.missing_terms(entries.table, decisions))
    table = pl.concat([entries.table, added.table], how="diagonal")
    return Entries(decided.with_decisions(table, decisions), pl.concat([entries.uses, added.uses]))


def _first_terms(table: pl.DataFrame, most: int) -> pl.DataFrame:
    first_groups = table["group"].unique(maintain_order=True).head(most).implode()
    kept = table.filter(pl.col("group").is_in(first_groups) | pl.col("decision").is_not_null().any().over("group"))
    if len(kept) < len(table):
        log.info("Left out the last %s rows, for --max-words.", f"{len(table) - len(kept):,}")
    return kept


def glossary_of(
    text: GlossaryText,
    words: pl.Series | None = None,
    decisions: pl.DataFrame | None = None,
    max_words: int | None = None,
    model: WordModel | None = None,
    pretrained: bool = True,
) -> Glossary:
    """Without `pretrained` models, it has no variants and no `like`, and its terms are in a rougher order."""
    models = Models(text.language) if pretrained else None
    with models.reader.in_bulk() if models else nullcontext():
        entries = find_entries(text, models, words)
        table, uses = _with_decisions(text, entries, decided.DECISIONS.to_frame() if decisions is None else decisions)
        table = _first_terms(table, max_words or len(table))
        entries = Entries(table, uses.join(table, "group", "semi"))
        table = with_examples(text, entries).with_columns(like_lists(text, entries, models, model))
    table = table.with_columns(pl.col("examples").list.first().struct.unnest(), pl.col("confidence").round(3))
    return Glossary(GlossaryRows(table.select(COLUMNS), table["examples"].fill_null([]), text.language))


def _report(made: Glossary, out: Path) -> None:
    table = made.table
    kinds = ", ".join(f"{(table['kind'] == kind).sum():,} {kind}s" for kind in decided.KINDS)
    log.info("Wrote %s: %s; %s decided.", out / PAGE, kinds, f"{table['decision'].count():,}")
    left_out = made.rules["has_stop_word"].sum()
    more = f" {left_out:,} more have a stop word, and are only in {ALL_SYNONYMS}." if left_out else ""
    log.info("%s has %s rules.%s", SYNONYMS, f"{len(made.rules) - left_out:,}", more)
    if absent := table.filter(pl.col("count") == 0)["term"].unique(maintain_order=True).to_list():
        log.warning("The text does not have %s of these terms: %s.", len(absent), ", ".join(absent[:10]))


def glossary(
    corpus: Corpus,
    out: str | PathLike[str],
    *,
    words: Sequence[str] | Path | None = None,
    decisions: str | PathLike[str] | None = None,
    max_words: int | None = None,
    model: WordModel | None = None,
    text_column: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    language: str | None = None,
) -> Glossary:
    """Write the glossary of a corpus as the folder `out`. The decisions that it already holds stay.

    With `words`, a list or the `Path` of one, it explains just those. A words `model` gives the column `like`.
    """
    if max_words is not None and max_words < 1:
        raise InputError(f"max_words must be at least 1, found {max_words}.")
    folder = Path(out)
    paths = corpus_paths(corpus)
    given = Path(decisions) if decisions else None
    Glossary.check_target(folder, paths)
    reading = IngestSettings.of(text_column, encoding, sheet, language)
    listed = None if words is None else _listed(words, encoding)
    all_decisions = _all_decisions(folder, given)
    text = GlossaryText.read(text_files(paths, [given, words if isinstance(words, Path) else None]), reading)
    made = glossary_of(text, listed, all_decisions, max_words, model)
    made.save(folder)
    _report(made, folder)
    return made
