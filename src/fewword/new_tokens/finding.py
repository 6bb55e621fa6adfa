"""From a corpus to new tokens: the candidates, two readings of their contexts, the decision, and the rows."""

import logging
import re
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor

from fewword.errors import Tally
from fewword.new_tokens import deciding
from fewword.new_tokens.candidates import candidates_in, listed_candidates
from fewword.new_tokens.corpus import Use, WordCorpus
from fewword.new_tokens.episodes import choose_guesser
from fewword.new_tokens.fitting import fit_rows
from fewword.new_tokens.guessing import Guesser
from fewword.new_tokens.judging import fits_of
from fewword.new_tokens.settings import TokenSettings
from fewword.pretrained.encoders import Encoder
from fewword.pretrained.reader import Reader
from fewword.pretrained.vocabulary import pieces_of
from fewword.training.loop import Budget

log = logging.getLogger(__name__)

FIRST_CONTEXTS = 6
SECOND_CONTEXTS = 16
MOST_CONTEXTS = 48  # A frequent word matters more, so one in three of its sentences is read, up to this many.
NOT_FOUND = f"{deciding.LISTED_ANYWAY}: it is not in the corpus, so it keeps the meaning of its pieces"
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


@dataclass
class NewTokens:
    table: pl.DataFrame  # It has a row for each word that was weighed.
    spellings: list[str]  # A cased tokeniser needs a token for each spelling of a word.
    rows: Tensor  # (spellings, width)
    facts: dict[str, Any]


def _deciphered(uses: Sequence[Use], meanings: Mapping[str, str]) -> list[Use]:
    """The contexts with each unknown word replaced by its best substitute, so that they are easier to read."""

    def plain(text: str) -> str:
        return re.sub(r"\w+", lambda found: meanings.get(found[0].lower(), found[0]), text)

    return [Use(use.word, [[plain(part) for part in parts] for parts in use.contexts]) for use in uses]


@dataclass
class Reading:
    corpus: WordCorpus
    encoder: Encoder
    guesser: Guesser

    def of(self, uses: Sequence[Use]) -> pl.DataFrame:
        """A row for each word that has a context: its fits, its neighbours and its guessed `row`."""
        uses = [use for use in uses if use.contexts]
        guesses = self.guesser.guess(uses)
        return fits_of(uses, guesses.rows, self.guesser, self.encoder).with_columns(
            word=pl.Series([use.word for use in uses]),
            contexts_used=pl.Series([len(use.contexts) for use in uses]),
            neighbours=pl.Series(guesses.like),
            stands_in=self.corpus.counts([like[0] for like in guesses.like]) == 0,
            row=pl.Series(guesses.rows.numpy()),
        )

    def twice(self, uses: Sequence[Use], all_again: bool) -> pl.DataFrame:
        """A quick reading of every word, and then a longer one of those that the encoder may not know."""
        first = self.of(uses)
        unknown = first.filter(deciding.MAY_BE_UNKNOWN)
        again = (first if all_again else unknown)["word"].to_list()
        if not again:
            return first
        meanings = dict(zip(unknown["word"], unknown["neighbours"].list.first(), strict=True))
        wanted = (self.corpus.counts(again) // 3).clip(SECOND_CONTEXTS, MOST_CONTEXTS)
        longer = [
            use.part(slice(most)) for use, most in zip(self.corpus.uses(again, MOST_CONTEXTS), wanted, strict=True)
        ]
        second = self.of(_deciphered(longer, meanings))
        return pl.concat([first.join(second, "word", how="anti"), second])


def _rows_of(added: pl.DataFrame, corpus: WordCorpus, encoder: Encoder, settings: TokenSettings) -> Tensor:
    """A word with no context starts from the mean of its pieces, and keeps their meaning."""
    words = added["word"].to_list()
    length = encoder.table.norm(dim=1).median()
    spelt = [encoder.table[ids].sum(dim=0).cpu() for ids in pieces_of(words, encoder.tokeniser)]
    starts = [
        torch.nn.functional.normalize(pieces, dim=0) * length.cpu() if row is None else torch.tensor(row)
        for pieces, row in zip(spelt, added["row"].to_list(), strict=True)
    ]
    kept = added.select(pl.when(pl.col("row").is_null()).then(1.0).otherwise(deciding.share_of_pieces()))
    uses = corpus.uses(words, FIRST_CONTEXTS)
    budget = Budget(settings.steps, settings.minutes)
    return fit_rows(uses, torch.stack(starts), kept.to_series().to_numpy(), encoder, budget).cpu()


def _weighed(candidates: pl.DataFrame, reading: Reading, listed: bool) -> pl.DataFrame:
    """The candidates with their readings, and the decision on each."""
    uses = reading.corpus.uses(candidates["word"].to_list(), FIRST_CONTEXTS)
    reason = NOT_FOUND if listed else deciding.VAGUE
    unread = {"added": pl.lit(listed), "reason": pl.lit(reason), "contexts_used": pl.lit(0)}
    if not any(use.contexts for use in uses):
        missing = {name: pl.lit(None, kind) for name, kind in SCHEMA.items() if name not in candidates.columns}
        return candidates.with_columns(**missing | unread, row=pl.lit(None, pl.List(pl.Float32)))
    table = candidates.join(
        deciding.decided(reading.twice(uses, listed), listed), "word", "left", maintain_order="left"
    )
    return table.with_columns(pl.col(name).fill_null(value) for name, value in unread.items())


def find_tokens(
    corpus: WordCorpus, encoder: Encoder, reader: Reader | None, settings: TokenSettings, listed: Sequence[str] | None
) -> NewTokens:
    """The words of the corpus that a token helps, or else all the `listed` words and phrases."""
    tally = Tally()
    if listed is None:
        candidates = candidates_in(corpus, encoder.tokeniser, settings, tally)
    else:
        candidates = listed_candidates(listed, corpus, encoder.tokeniser, settings, tally)
    with reader.in_bulk() if reader else nullcontext(), torch.no_grad():
        guesser, facts = choose_guesser(corpus, encoder, reader)
        table = _weighed(candidates, Reading(corpus, encoder, guesser), listed is not None)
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
