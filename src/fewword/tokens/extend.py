"""`words extend --encoder`, step by step: find candidates, read their contexts, select, fit the rows, and save."""

import logging
import re
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor

from fewword.errors import InputError, Tally
from fewword.formats.atomic_output import atomic_folder, folder_digest
from fewword.glossary.corpus import GlossaryText
from fewword.glossary.decisions import is_rejected
from fewword.glossary.meanings import GlossaryOption, abbreviations_in, given_meanings, meanings_in
from fewword.pretrained.add_tokens import write_with_tokens
from fewword.pretrained.encoder import PretrainedEncoder, open_encoder
from fewword.pretrained.load import card_prompts, defaults_for, origin_of, pretrained_folder
from fewword.pretrained.substitutes import ContextReader, can_guess_words
from fewword.pretrained.vocabulary import pieces_of
from fewword.storage.digests import MANIFEST
from fewword.storage.model_folder import write_manifest
from fewword.text.corpus import Corpus, corpus_paths, read_word_list, text_files
from fewword.text.languages import language_name
from fewword.text.sentence_splitting import IngestSettings
from fewword.tokens import selection
from fewword.tokens.api import KIND, TABLE, ExtendedEncoder, verdict
from fewword.tokens.candidates import (
    MOST_WORDS,
    WordCorpus,
    WordUses,
    candidates_in,
    explained_candidates,
    listed_candidates,
)
from fewword.tokens.fit import SNIPPETS, fit_to_guesses, fit_to_meanings
from fewword.tokens.initializers import Initializer, choose_initializer
from fewword.tokens.selection import LISTED_ANYWAY, fits_of
from fewword.training.loop import Budget
from fewword.words.data.new_words import allowed_words
from fewword.words.settings import TokenSettings

log = logging.getLogger(__name__)

FIRST_CONTEXTS = 6
SECOND_CONTEXTS = 16
MOST_CONTEXTS = 48  # A frequent word matters more, so one in three of its sentences is read, up to this many.
NOT_FOUND = f"{selection.LISTED_ANYWAY}: it is not in the corpus, so it keeps the meaning of its pieces"
SCHEMA: dict[str, Any] = {
    "word": pl.String,
    "count": pl.Int64,
    "added": pl.Boolean,
    "reason": pl.String,
    "means": pl.String,
    "neighbours": pl.List(pl.String),
    "tokens": pl.List(pl.String),
    "contexts_used": pl.Int64,
    "pieces_fit": pl.Float64,
    "topic_fit": pl.Float64,
    "token_fit": pl.Float64,
}

NO_READER = "none"
NAMED_WORDS = 5
SHOWN_WORDS = 30


@dataclass
class NewTokens:
    table: pl.DataFrame  # a row for each candidate
    spellings: list[str]  # A cased tokeniser needs a token for each spelling of a word.
    rows: Tensor  # (spellings, width)
    facts: dict[str, Any]


def _deciphered(uses: Sequence[WordUses], meanings: Mapping[str, str]) -> list[WordUses]:
    """The contexts with each unknown word replaced by its best substitute, so that the reader understands them."""

    def plain(text: str) -> str:
        return re.sub(r"\w+", lambda found: meanings.get(found[0].lower(), found[0]), text)

    return [WordUses(use.word, [[plain(part) for part in parts] for parts in use.contexts]) for use in uses]


@dataclass
class ContextScorer:
    corpus: WordCorpus
    encoder: PretrainedEncoder
    initializer: Initializer

    def of(self, uses: Sequence[WordUses]) -> pl.DataFrame:
        """A row for each word that has a context: the scores of `fits_of`, its neighbours and its initial `row`."""
        uses = [use for use in uses if use.contexts]
        guesses = self.initializer.guess(uses)
        return fits_of(uses, guesses.rows, self.initializer, self.encoder).with_columns(
            word=pl.Series([use.word for use in uses]),
            contexts_used=pl.Series([len(use.contexts) for use in uses]),
            neighbours=pl.Series(guesses.like),
            row=pl.Series(guesses.rows.numpy()),
        )

    def twice(self, uses: Sequence[WordUses], all_again: bool) -> pl.DataFrame:
        """Score every word on a few contexts, then rescore on more those that the encoder may not know."""
        first = self.of(uses)
        unknown = first.filter(selection.MAY_BE_UNKNOWN)
        again = (first if all_again else unknown)["word"].to_list()
        if not again:
            return first
        meanings = dict(zip(unknown["word"], unknown["neighbours"].list.first(), strict=True))
        wanted = (self.corpus.mentions(again) // 3).clip(SECOND_CONTEXTS, MOST_CONTEXTS)
        longer = [
            use.part(slice(most)) for use, most in zip(self.corpus.uses(again, MOST_CONTEXTS), wanted, strict=True)
        ]
        second = self.of(_deciphered(longer, meanings))
        return pl.concat([first.join(second, "word", how="anti"), second])


def _rows_of(added: pl.DataFrame, corpus: WordCorpus, encoder: PretrainedEncoder, settings: TokenSettings) -> Tensor:
    """A word with no context starts from the mean of its pieces, and keeps their meaning."""
    words = added["word"].to_list()
    length = encoder.table.norm(dim=1).median()
    spelt = [encoder.table[ids].sum(dim=0).cpu() for ids in pieces_of(words, encoder.tokeniser)]
    starts = [
        torch.nn.functional.normalize(pieces, dim=0) * length.cpu() if row is None else torch.tensor(row)
        for pieces, row in zip(spelt, added["row"].to_list(), strict=True)
    ]
    kept = added.select(pl.when(pl.col("row").is_null()).then(1.0).otherwise(selection.share_of_pieces()))
    uses = corpus.uses(words, FIRST_CONTEXTS)
    budget = Budget(settings.steps, settings.minutes)
    return fit_to_guesses(uses, torch.stack(starts), kept.to_series().to_numpy(), encoder, budget)


def _weighed(candidates: pl.DataFrame, reading: ContextScorer, listed: bool) -> pl.DataFrame:
    """The candidates with their scores, and the decision on each."""
    uses = reading.corpus.uses(candidates["word"].to_list(), FIRST_CONTEXTS)
    reason = NOT_FOUND if listed else selection.VAGUE
    unread = {"added": pl.lit(listed), "reason": pl.lit(reason), "contexts_used": pl.lit(0)}
    if not any(use.contexts for use in uses):
        missing = {name: pl.lit(None, kind) for name, kind in SCHEMA.items() if name not in candidates.columns}
        return candidates.with_columns(**missing | unread, row=pl.lit(None, pl.List(pl.Float32)))
    table = candidates.join(
        selection.decided(reading.twice(uses, listed), listed), "word", "left", maintain_order="left"
    )
    return table.with_columns(pl.col(name).fill_null(value) for name, value in unread.items())


def _explained(
    meanings: pl.DataFrame,
    corpus: WordCorpus,
    encoder: PretrainedEncoder,
    settings: TokenSettings,
    listed: Sequence[str] | None,
    tally: Tally,
) -> pl.DataFrame:
    """The glossary's words, with the decision on each. A listed one that it cannot add is left to the contexts."""
    table = selection.decided_by_glossary(explained_candidates(meanings, corpus, encoder.tokeniser))
    if listed is None:
        frequent = table.filter((pl.col("count") >= settings.min_count) | pl.col("decision").is_not_null())
        tally.dropped[f"terms seen fewer than {settings.min_count} times"] = len(table) - len(frequent)
        table = frequent
    else:
        table = table.filter("added", pl.col("word").is_in([" ".join(word.lower().split()) for word in listed]))
    limits = settings.model_copy(update={"max_words": settings.max_words or MOST_WORDS})
    return table.filter(allowed_words(table["word"].to_list(), limits, tally))


def _guessed(
    candidates: pl.DataFrame, corpus: WordCorpus, encoder: PretrainedEncoder, reader: ContextReader | None, listed: bool
) -> tuple[pl.DataFrame, dict[str, Any]]:
    with reader.in_bulk() if reader else nullcontext(), torch.no_grad():
        initializer, facts = choose_initializer(corpus, encoder, reader)
        return _weighed(candidates, ContextScorer(corpus, encoder, initializer), listed), facts


def find_tokens(
    corpus: WordCorpus,
    meanings: pl.DataFrame,
    encoder: PretrainedEncoder,
    reader: ContextReader | None,
    settings: TokenSettings,
    listed: Sequence[str] | None,
) -> NewTokens:
    """The words of the corpus that a token helps, or else all the `listed` words and phrases."""
    tally = Tally()
    explained = _explained(meanings, corpus, encoder, settings, listed, tally)
    if listed is None:
        rejected = meanings.filter(is_rejected)["term"].str.to_lowercase()
        candidates = candidates_in(corpus, encoder.tokeniser, settings, tally, pl.concat([explained["word"], rejected]))
        room = (settings.max_words or 2 * MOST_WORDS) - len(explained)
        tally.dropped["words beyond the limit"] += max(len(candidates) - room, 0)
        candidates = candidates.head(room)
    else:
        others = [word for word in listed if " ".join(word.lower().split()) not in explained["word"]]
        candidates = listed_candidates(others, corpus, encoder.tokeniser, settings, tally)
    guessed, facts = _guessed(candidates, corpus, encoder, reader, listed is not None)
    rows = [torch.zeros(0, encoder.table.shape[1])]
    if len(added := explained.filter("added")):
        uses = corpus.uses(added["word"].to_list(), SNIPPETS + 2)
        rows.append(fit_to_meanings(uses, added["means"].to_list(), encoder, Budget(settings.steps, settings.minutes)))
    if len(added := guessed.filter("added")):
        rows.append(_rows_of(added, corpus, encoder, settings))
    table = pl.concat([pl.DataFrame(schema=SCHEMA), explained, guessed.drop("row")], how="diagonal_relaxed")
    table = (
        table.select(list(SCHEMA)).cast(pl.Schema(SCHEMA)).with_columns(pl.col("neighbours", "tokens").fill_null([]))
    )
    tokens = table.filter("added")["tokens"]
    tally.kept["new words"] = len(tokens)
    for reason, count in table.filter(~pl.col("added"))["reason"].value_counts().iter_rows():
        tally.dropped[f"words ({reason})"] = count
    log.info("New tokens: %s.", str(tally) or "the corpus has no word that the encoder reads in pieces")
    owners = np.repeat(np.arange(len(tokens)), tokens.list.len())
    spellings = [spelling for own in tokens.to_list() for spelling in own]
    facts |= {"tally": tally.as_dict(), "explained": int(explained["added"].sum())}
    return NewTokens(table, spellings, torch.cat(rows)[owners], facts)


def _own_meanings(text: GlossaryText, reader: ContextReader | None) -> pl.DataFrame:
    """Variants need the default masked language model."""
    try:
        return meanings_in(text) if reader else abbreviations_in(text)
    except InputError as error:
        log.warning("%s Until then, slang and misspellings get no meaning.", error)
        return abbreviations_in(text)


def _reader_for(encoder: PretrainedEncoder, encoder_name: str, name: str | None, default: str) -> ContextReader | None:
    """The one that is named; or the encoder itself, if it is a masked language model; or else the default one."""
    if name == NO_READER:
        return None
    if name:
        reader = ContextReader.load(name)
        if not reader.guesses_words:
            raise InputError(f"{name}: not a masked language model, so it cannot be the reader. Try {default}.")
        return reader
    if not encoder.is_static and can_guess_words(encoder.folder):
        reader = ContextReader.load(encoder_name)
        if reader.guesses_words:
            return reader
    try:
        return ContextReader.load(default)
    except InputError as error:
        log.warning("%s Until then, meanings come from the mean of the contexts, which is rougher.", error)
        return None


def _warn_of_doubts(table: pl.DataFrame) -> None:
    doubtful = table.filter(pl.col("reason").str.starts_with(LISTED_ANYWAY))
    for (reason,), group in doubtful.group_by("reason", maintain_order=True):
        others = f" and {len(group) - NAMED_WORDS:,} others" if len(group) > NAMED_WORDS else ""
        log.warning("Added %s%s as %s.", ", ".join(group["word"].head(NAMED_WORDS)), others, reason)


def extend_into(
    folder: Path,
    text: GlossaryText,
    settings: TokenSettings,
    listed: Sequence[str] | None = None,
    given: pl.DataFrame | None = None,
) -> None:
    """Fill an empty folder with the encoder and its new tokens. `given` has the meanings of the user's glossary."""
    language = text.language
    defaults = defaults_for(language)
    name = settings.encoder or defaults.encoder
    encoder = open_encoder(pretrained_folder(name))
    reader = _reader_for(encoder, name, settings.reader, defaults.reader)
    corpus = WordCorpus(text.sentences["text"], settings.seed, language)
    meanings = _own_meanings(text, reader) if given is None else given
    new = find_tokens(corpus, meanings, encoder, reader, settings, listed)
    origins = {"encoder": origin_of(name, encoder.folder), "reader": reader.origin if reader else None}
    new.facts |= origins | {"added": int(new.table["added"].sum()), "weighed": len(new.table), "curve": []}
    new.facts |= {"language": language, "card_prompts": card_prompts(encoder.folder)}
    names = {role: origin and origin["name"] for role, origin in origins.items()}
    write_folder(encoder, new, settings.model_dump() | names, folder)
    _warn_of_doubts(new.table)
    log.info("%s", verdict(new.facts))


def extend_encoder(
    corpus: Corpus,
    out: Path,
    words: Path | None,
    reading: IngestSettings,
    settings: TokenSettings,
    glossary: GlossaryOption = None,
) -> pl.DataFrame:
    """Write the folder `out`, and return its table of words."""
    paths = corpus_paths(corpus)
    listed = read_word_list(words, reading.encoding) if words else None
    ExtendedEncoder.check_target(
        out, [*paths, words, pretrained_folder(settings.encoder) if settings.encoder else None]
    )
    given = given_meanings(glossary)
    text = GlossaryText.read(text_files(paths, [words]), reading)
    with atomic_folder(out) as draft:
        extend_into(draft, text, settings, listed, given)
        ExtendedEncoder.check_target(out)  # A file may have been put there meanwhile.
    log.info("Wrote %s. Its %s gives the reason for each word.", out, TABLE)
    return pl.read_parquet(out / TABLE)


def _card(facts: dict[str, Any], words: list[str]) -> str:
    lines = [
        f"# {facts['encoder']['name']}, with new tokens",
        "",
        "Load it as you load the original, with the same library. It keeps the original's licence.",
        "A text with no new word gets the same vector as before.",
        "",
        f"- Language: {language_name(facts['language'])}.",
        f"- {verdict(facts)}",
        f"- `{TABLE}` says of each word whether it was added, and why.",
    ]
    for role in ("encoder", "reader"):
        if (origin := facts[role]) and origin["revision"]:
            lines.append(f"- The {role} was {origin['name']} at revision {origin['revision']}.")
    if words:
        lines.append(f"- The most frequent new words: {', '.join(f'`{word}`' for word in words[:SHOWN_WORDS])}.")
    return "\n".join([*lines, ""])


def write_folder(encoder: PretrainedEncoder, new: NewTokens, settings: dict[str, Any], folder: Path) -> None:
    """Fill an empty folder. If the encoder is such a folder itself, its manifest, table and card are replaced."""
    write_with_tokens(encoder, new.spellings, new.rows, folder)
    (folder / MANIFEST).unlink(missing_ok=True)
    (folder / TABLE).unlink(missing_ok=True)
    space_id = folder_digest(folder)[:16]
    new.table.write_parquet(folder / TABLE)
    manifest = {"space_id": space_id, "settings": settings, "facts": new.facts}
    words = new.table.filter("added").sort("count", descending=True, maintain_order=True)["word"].to_list()
    write_manifest(folder, KIND, manifest, _card(new.facts, words))
