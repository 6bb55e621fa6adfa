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
from fewword.pretrained.add_tokens import write_with_tokens
from fewword.pretrained.encoder import PretrainedEncoder, open_encoder
from fewword.pretrained.load import card_prompts, defaults_for, origin_of, pretrained_folder
from fewword.pretrained.substitutes import ContextReader, can_guess_words
from fewword.pretrained.vocabulary import pieces_of
from fewword.storage.digests import MANIFEST
from fewword.storage.model_folder import write_manifest
from fewword.text.corpus import Corpus, corpus_paths, sentences_in
from fewword.text.languages import language_name
from fewword.text.sentence_splitting import IngestSettings
from fewword.tokens import selection
from fewword.tokens.api import KIND, TABLE, ExtendedEncoder, verdict
from fewword.tokens.candidates import WordCorpus, WordUses, candidates_in, listed_candidates
from fewword.tokens.fit import fit_rows
from fewword.tokens.initializers import Initializer, choose_initializer
from fewword.tokens.selection import LISTED_ANYWAY, fits_of
from fewword.training.loop import Budget
from fewword.words.extend import read_word_list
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
            stands_in=self.corpus.counts([like[0] for like in guesses.like]) == 0,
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
    return fit_rows(uses, torch.stack(starts), kept.to_series().to_numpy(), encoder, budget).cpu()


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


def find_tokens(
    corpus: WordCorpus,
    encoder: PretrainedEncoder,
    reader: ContextReader | None,
    settings: TokenSettings,
    listed: Sequence[str] | None,
) -> NewTokens:
    """The words of the corpus that a token helps, or else all the `listed` words and phrases."""
    tally = Tally()
    if listed is None:
        candidates = candidates_in(corpus, encoder.tokeniser, settings, tally)
    else:
        candidates = listed_candidates(listed, corpus, encoder.tokeniser, settings, tally)
    with reader.in_bulk() if reader else nullcontext(), torch.no_grad():
        initializer, facts = choose_initializer(corpus, encoder, reader)
        table = _weighed(candidates, ContextScorer(corpus, encoder, initializer), listed is not None)
    added = table.filter("added")
    rows = _rows_of(added, corpus, encoder, settings) if len(added) else torch.zeros(0, encoder.table.shape[1])
    owners = np.repeat(np.arange(len(added)), added["tokens"].list.len())
    tally.kept["new words"] = len(added)
    for reason, count in table.filter(~pl.col("added"))["reason"].value_counts().iter_rows():
        tally.dropped[f"words because {reason.replace('its ', 'their ').replace(' it ', ' them ')}"] = count
    log.info("New tokens: %s.", str(tally) or "the corpus has no word that the encoder reads in pieces")
    spellings = [spelling for own in added["tokens"].to_list() for spelling in own]
    return NewTokens(
        table.select(list(SCHEMA)).cast(pl.Schema(SCHEMA)), spellings, rows[owners], facts | {"tally": tally.as_dict()}
    )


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
    folder: Path, sentences: pl.Series, language: str, settings: TokenSettings, listed: Sequence[str] | None
) -> None:
    """Fill an empty folder with the encoder and its new tokens."""
    defaults = defaults_for(language)
    name = settings.encoder or defaults.encoder
    encoder = open_encoder(pretrained_folder(name))
    reader = _reader_for(encoder, name, settings.reader, defaults.reader)
    new = find_tokens(WordCorpus(sentences, settings.seed, language), encoder, reader, settings, listed)
    origins = {"encoder": origin_of(name, encoder.folder), "reader": reader.origin if reader else None}
    new.facts |= origins | {"added": int(new.table["added"].sum()), "weighed": len(new.table), "curve": []}
    new.facts |= {"language": language, "card_prompts": card_prompts(encoder.folder)}
    names = {role: origin and origin["name"] for role, origin in origins.items()}
    write_folder(encoder, new, settings.model_dump() | names, folder)
    _warn_of_doubts(new.table)
    log.info("%s", verdict(new.facts))


def extend_encoder(
    corpus: Corpus, out: Path, words: Path | None, reading: IngestSettings, settings: TokenSettings
) -> pl.DataFrame:
    """Write the folder `out`, and return its table of words."""
    paths = corpus_paths(corpus)
    listed = read_word_list(words, reading.encoding) if words else None
    ExtendedEncoder.check_target(
        out, [*paths, words, pretrained_folder(settings.encoder) if settings.encoder else None]
    )
    sentences, language = sentences_in(paths, reading, without=[words])
    with atomic_folder(out) as draft:
        extend_into(draft, sentences, language, settings, listed)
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
