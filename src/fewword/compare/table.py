"""The table that `words compare` reads, a sentence a row, and a word's uses in it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from fewword.compare.regression import in_order
from fewword.compare.significance import FEWEST_UNITS
from fewword.errors import InputError, Tally
from fewword.formats.cell_types import as_numbers
from fewword.formats.paragraphs import Paragraph
from fewword.formats.tables import find_column, find_text_column, read_table
from fewword.storage.model_folder import require_finite
from fewword.text.languages import chosen_language
from fewword.text.sentence_splitting import IngestSettings, split_sentences
from fewword.text.token_store import TokenStore
from fewword.text.tokeniser import Tokeniser
from fewword.words.data.contexts import Episodes
from fewword.words.data.mentions import locate_in
from fewword.words.data.new_words import sentences_with
from fewword.words.predictor import WordsPredictor

log = logging.getLogger(__name__)

LARGE_GROUP = 100  # sentences
# What R, pandas, SQL, Stata, spreadsheets and people write for a missing number.
MISSING = r"(?i)^(<?na>?|n[./]a\.?|n\.?d\.?|nan|nat|null|\\n|nil|none|missing|unknown|#[a-z/0]+[!?]?|[-–—.?]+)$"


@dataclass(frozen=True)
class Question:
    """The columns that a comparison is about."""

    by: str
    cluster: str | None = None
    covariates: Sequence[str] = ()
    ordered: bool = False


def _in_one_case(column: str) -> pl.Expr:
    """`Labour` and `labour` are one value, and so are `2` and `2.0`."""
    return pl.col(column).first().over(pl.col(column).str.to_lowercase().str.replace(r"^(-?\d+)\.0+$", "$1"))


def _without_missing(cells: pl.Series) -> pl.Series:
    """Among numbers, `NA` and its like are blanks. Among names they are names: NA may be North America."""
    is_missing = cells.str.contains(MISSING).fill_null(False)
    others = cells.filter(~is_missing).drop_nulls()
    is_numeric = len(others) > 0 and as_numbers(others) is not None
    return cells.set(is_missing, None) if is_numeric else cells


@dataclass
class GroupedText:
    name: str
    by: str
    sentences: pl.DataFrame  # It has the columns `text`, `group` and `unit`, and one for each covariate.
    store: TokenStore
    covariates: dict[str, str]  # For each covariate, this has its column in `sentences`.
    order: list[str] | None  # These are the groups from first to last, if they are ordered.
    set_aside: list[str] = field(default_factory=list)  # No sentences are drawn from these groups.

    @classmethod
    def read(cls, path: Path, question: Question, reading: IngestSettings, tokeniser: Tokeniser) -> Self:
        tally = Tally()
        name = str(path)
        table = read_table(path, tally, reading.encoding, reading.sheet)
        group = find_column(name, table.columns, question.by)
        held_fixed = dict.fromkeys(find_column(name, table.columns, column) for column in question.covariates)
        covariates = {column: f"covariate {number}" for number, column in enumerate(held_fixed)}
        row_number = pl.int_range(pl.len()).cast(pl.String)
        unit_of = table[find_column(name, table.columns, question.cluster)] if question.cluster else row_number
        candidates = table if reading.text_column else table.drop({group, *covariates})
        text = find_text_column(name, candidates, reading.text_column)
        others = [table[column].alias(alias) for column, alias in covariates.items()]
        rows = table.select(*others, text=table[text], group=table[group], unit=unit_of)
        rows = rows.select(pl.all().str.strip_chars().replace("", None))
        complete = rows.with_columns(map(_without_missing, rows.drop("text"))).drop_nulls()
        needed = "text, group, cluster or covariate" if covariates else "text, group or cluster"
        tally.dropped[f"rows with an empty {needed}"] = len(rows) - len(complete)
        if complete.is_empty():
            columns = " and ".join(map(repr, [group, *covariates]))
            raise InputError(f"{name}: no row has both a text and a value in {columns}.")
        if str(tally):
            log.warning("%s: %s.", name, tally)
        cells = complete["text"].to_list()
        language = chosen_language(reading.for_tokeniser(tokeniser).language, cells)
        split = [split_sentences(Paragraph(" ".join(cell.split())), language) for cell in cells]
        sentences = complete.with_columns(
            *map(_in_one_case, ["group", *covariates.values()]),
            text=pl.Series(split),
            unit=pl.col("unit").rank("dense"),
        ).explode("text")
        store = TokenStore.of_texts(sentences["text"], tokeniser.take_language(language))
        store.documents = np.flatnonzero(np.diff(sentences["unit"].to_numpy().astype(np.int64), prepend=-1, append=-1))
        order = in_order(sentences["group"], f"{name}, column {group!r}") if question.ordered else None
        return cls(name, group, sentences, store, covariates, order)

    def uses_of(self, word: str, model: WordsPredictor) -> tuple[pl.DataFrame, np.ndarray]:
        """The sentences that give the word a usable context, and its vector from each alone."""
        candidates = sentences_with(self.store, [word])[0]
        owners = np.zeros(len(candidates), np.int64)
        found = locate_in(self.store.select(candidates), owners, [word], model.vectors, model.window)
        if not found.episodes:
            raise InputError(f"{self.name}: no sentence holds {word!r} beside a word that has a vector.")
        vectors = model.predict(found.episodes.singly(), spelling=False, distinct=False)
        require_finite(model.place(vectors))
        return self.sentences[candidates[found.store.sentence_of(found.positions)]], vectors

    @cached_property
    def large_groups(self) -> list[str]:
        """Those whose frequent words are counted. One small group would leave none."""
        sizes = self.sentences.group_by("group").agg(pl.col("unit").n_unique(), pl.len())
        usable = sizes.filter(pl.col("unit") >= FEWEST_UNITS)
        large = usable.filter(pl.col("len") >= LARGE_GROUP)
        return sorted(large["group"] if len(large) > 1 else usable["group"]) or sorted(sizes["group"])

    def word_counts(self) -> pl.DataFrame:
        """Each `word` in lower case, with the `count` of its sentences in the large group that has the fewest."""
        store = self.store
        sentences = store.sentence_of(np.arange(len(store.tokens)))
        words = store.rules.lower_all(pl.Series(store.words, dtype=pl.String)).gather(store.tokens)
        uses = pl.DataFrame({"word": words, "sentence": sentences}).unique()
        uses = uses.with_columns(self.sentences["group"].gather(uses["sentence"]))
        counts = uses.filter(pl.col("group").is_in(self.large_groups)).group_by("word", "group").len()
        counts = counts.filter(pl.len().over("word") == len(self.large_groups))
        return counts.group_by("word").agg(count=pl.min("len")).sort("count", "word", descending=[True, False])

    def even_draws(
        self, words: Sequence[str], most: int, model: WordsPredictor, seed: int
    ) -> tuple[list[tuple[str, pl.DataFrame]], Episodes]:
        """For each word that two groups use often enough, as many sentences from each; and the contexts in those.

        A sentence's `fewest` is its word's count in the group that has it least.
        """
        candidates = sentences_with(self.store, words)
        numbers = np.concatenate(candidates)
        owners = np.repeat(np.arange(len(words)), list(map(len, candidates)))
        found = locate_in(self.store.select(numbers), owners, words, model.vectors, model.window)
        uses = self.sentences.select("group", "unit")[numbers[found.store.sentence_of(found.positions)]]
        uses = uses.with_columns(owner=found.episodes.owners).with_row_index("context")
        uses = uses.filter(~pl.col("group").is_in(self.set_aside))
        uses = uses.filter(pl.col("unit").n_unique().over("owner", "group") >= FEWEST_UNITS)
        uses = uses.filter(pl.col("group").n_unique().over("owner") > 1)
        uses = uses.with_columns(size=pl.len().over("owner", "group")).with_columns(fewest=pl.min("size").over("owner"))
        turn = pl.int_range(pl.len()).shuffle(seed).over("owner", "group")
        drawn = uses.filter(turn < pl.col("fewest").clip(upper_bound=most))
        by_word = [(found.episodes.words[own["owner"][0]], own) for own in drawn.partition_by("owner")]
        return by_word, found.episodes.singly(drawn["context"].to_numpy())

    def even_samples(
        self, words: Sequence[str], most: int, model: WordsPredictor, seed: int
    ) -> list[tuple[str, pl.DataFrame, np.ndarray]]:
        """The same sentences, with the word's vector from each alone."""
        by_word, episodes = self.even_draws(words, most, model, seed)
        if not by_word:
            return []
        vectors = model.predict(episodes, spelling=False, distinct=False)
        require_finite(vectors)
        parts = np.split(vectors, np.cumsum([len(own) for _, own in by_word])[:-1])
        return [(word, own, part) for (word, own), part in zip(by_word, parts, strict=True)]
