"""Training data: the target words, their train, dev, gate and test splits, and the held-out words' fixed episodes."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from pydantic import Field, model_validator

from fewword.errors import InputError
from fewword.formats.atomic_output import read_json, write_json
from fewword.settings import Settings
from fewword.text.arrays import text_hashes, uniform_hash
from fewword.text.token_store import Occurrences, TokenStore, find_occurrences
from fewword.vectors.lexicon import UNKNOWN
from fewword.vectors.phrases import join_phrases
from fewword.vectors.word_vectors import Vectors
from fewword.words.data.contexts import Episodes, Text

log = logging.getLogger(__name__)

HELD_OUT = ("dev", "gate", "test")
SHOTS = (1, 2, 4, 6, 10)
FEW_TARGETS = 2_000  # with fewer targets than this, rarer words become targets too
FEW_HELD_OUT = 30  # scores on fewer words than this decide nothing
LOWEST_COUNT = 4


class EpisodeSettings(Settings):
    min_count: int = Field(default=16, ge=2)
    max_occurrences: int = Field(default=1_000, ge=100)
    dev_share: float = Field(default=0.06, gt=0)
    gate_share: float = Field(default=0.06, gt=0)
    test_share: float = Field(default=0.12, gt=0)

    @model_validator(mode="after")
    def _leave_words_to_train_on(self) -> Self:
        if self.dev_share + self.gate_share + self.test_share > 0.9:
            raise ValueError("the dev, gate and test shares must add up to 0.9 or less")
        return self


class ContextSettings(Settings):
    seed: int = Field(default=0, ge=0, lt=2**32)


def splits_of(stems: Sequence[str], settings: EpisodeSettings) -> np.ndarray:
    """A stem's split depends on nothing but the stem, so it is the same in every corpus."""
    edges = np.cumsum([settings.dev_share, settings.gate_share, settings.test_share])
    return np.array([*HELD_OUT, "train"])[np.searchsorted(edges, uniform_hash(text_hashes(stems)), side="right")]


@dataclass
class Targets:
    """`table` has word, row, stem, split and count; `fresh` marks each of `occurrences.positions`."""

    table: pl.DataFrame
    occurrences: Occurrences
    fresh: np.ndarray
    settings: EpisodeSettings

    def numbers(self, split: str) -> np.ndarray:
        return np.flatnonzero((self.table["split"] == split).to_numpy())

    def save(self, folder: Path) -> None:
        write_json(folder / "settings.json", self.settings.model_dump())
        self.table.with_row_index("target").write_parquet(folder / "targets.parquet")
        index = {"target": self.occurrences.owners, "position": self.occurrences.positions, "fresh": self.fresh}
        pl.DataFrame(index).write_parquet(folder / "occurrences.parquet")

    @classmethod
    def load(cls, folder: Path) -> Self:
        table = pl.read_parquet(folder / "targets.parquet").drop("target")
        index = pl.read_parquet(folder / "occurrences.parquet")
        occurrences = Occurrences.grouped(index["target"].to_numpy(), index["position"].to_numpy(), len(table))
        settings = EpisodeSettings(**read_json(folder / "settings.json"))
        return cls(table, occurrences, index["fresh"].to_numpy(), settings)


def choose_targets(text: Text, fresh: np.ndarray, settings: EpisodeSettings, reserved: Iterable[str] = ()) -> Targets:
    """Frequent words that have a vector. No word that shares a stem with a `reserved` one is trained on."""
    lexicon = text.lexicon
    usable = (lexicon.rows != UNKNOWN) & np.count_nonzero(text.vectors.matrix, axis=1).astype(bool)[lexicon.rows]
    usable &= pl.Series(lexicon.forms).str.contains(r"\p{L}").to_numpy()
    by_count = np.sort(lexicon.counts[usable])[::-1]
    count_for_enough_targets = by_count[FEW_TARGETS] if len(by_count) > FEW_TARGETS else 0
    min_count = min(settings.min_count, max(count_for_enough_targets, LOWEST_COUNT))
    forms = np.flatnonzero(usable & (lexicon.counts >= min_count))
    forms = forms[np.argsort(lexicon.rows[forms])]
    words = [lexicon.forms[form] for form in forms]
    stems = text.vectors.rules.stems(words)
    table = pl.DataFrame(
        [words, lexicon.rows[forms], stems, splits_of(stems, settings).tolist(), lexicon.counts[forms]],
        schema={"word": pl.String, "row": pl.Int64, "stem": pl.String, "split": pl.String, "count": pl.Int64},
        orient="col",
    )
    is_reserved = pl.col("stem").is_in(pl.Series(text.vectors.rules.stems(reserved), dtype=pl.String).implode())
    withheld = is_reserved & (pl.col("split") == "train")
    table = table.with_columns(split=pl.when(withheld).then(pl.lit("benchmark")).otherwise("split"))
    owner = np.full(len(lexicon.forms), -1, np.int32)
    owner[forms] = np.arange(len(forms))
    occurrences = find_occurrences(text.store, owner[lexicon.form], len(forms), settings.max_occurrences)
    sentence = text.store.sentence_of(occurrences.positions)
    accompanied = np.diff(text.store.sentences)[sentence] > 1
    return Targets(table, occurrences.where(accompanied), fresh[sentence[accompanied]], settings)


def freeze_contexts(text: Text, targets: Targets, settings: ContextSettings) -> pl.DataFrame:
    """Ten fresh sentences for each held-out word that has as many, a row each. A K-shot episode takes the first K.

    Where that leaves too few words, as in a small corpus, six, four or two sentences do.
    """
    fresh = targets.occurrences.where(targets.fresh)
    available = fresh.counts[targets.numbers("dev")]
    depths = [k for k in SHOTS[1:] if (available >= k).sum() >= 1.5 * FEW_HELD_OUT]
    depth = max(depths, default=SHOTS[1])
    wanted = targets.table["split"].is_in(HELD_OUT).to_numpy() & (fresh.counts >= depth)
    drawn = fresh.where(wanted[fresh.owners]).at_most(depth, settings.seed)
    return targets.table[drawn.owners].with_columns(
        draw=np.arange(len(drawn.positions)) % depth,
        position=drawn.positions,
        text=pl.Series(text.store.text(text.store.sentence_of(drawn.positions)), dtype=pl.String),
    )


@dataclass
class HeldOut:
    """Frozen episodes: `table` has a row for each word, and `positions` is (words, depth)."""

    table: pl.DataFrame
    positions: np.ndarray
    text: Text

    @classmethod
    def of(cls, contexts: pl.DataFrame, splits: Sequence[str], text: Text) -> Self:
        rows = contexts.filter(pl.col("split").is_in(splits))
        table = rows.filter(pl.col("draw") == 0).select("word", "row", "stem", "count")
        return cls(table, rows["position"].to_numpy().reshape(len(table), len(rows) // max(len(table), 1)), text)

    @classmethod
    def drawn(
        cls, table: pl.DataFrame, occurrences: Occurrences, numbers: np.ndarray, k: int, seed: int, text: Text
    ) -> Self:
        """The words of `table` with these numbers, each with k of its occurrences at random. Each must have k."""
        chosen = np.isin(np.arange(len(table)), numbers)
        positions = occurrences.where(chosen[occurrences.owners]).at_most(k, seed).positions
        return cls(table.filter(chosen), positions.reshape(-1, k), text)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def rows(self) -> np.ndarray:
        return self.table["row"].to_numpy()

    @property
    def shots(self) -> list[int]:
        return [k for k in SHOTS if k <= self.positions.shape[1]]

    def at_most(self, words: int) -> Self:
        """Words at even steps through the table."""
        chosen = np.unique(np.linspace(0, len(self) - 1, words).astype(int))
        return type(self)(self.table[chosen], self.positions[chosen], self.text)

    def episodes(self, k: int, window: int) -> Episodes:
        positions = self.positions[:, :k]
        windows = self.text.windows(positions, window)
        return Episodes.even(self.table["word"].to_list(), windows, self.text.sentences(positions))


def read_through(store: TokenStore, vectors: Vectors, name: str) -> Text:
    """The text as the vectors see it. Says how much of it they cover, and refuses it if they cover none."""
    text = Text(join_phrases(store, vectors), vectors)
    if not text.lexicon.coverage:
        raise InputError(f"{name}: none of its words has a vector. Are the text and the vectors in the same language?")
    case = "cased" if vectors.cased else "lower-case"
    coverage = f"The {case} vectors cover {text.lexicon.coverage:.1%} of the {len(store.tokens):,} tokens"
    if vectors.joins_phrases:
        coverage += f", once {len(store.tokens) - len(text.store.tokens):,} are joined to their phrases"
    log.info("%s.", coverage)
    return text


class TrainingWords(NamedTuple):
    table: pl.DataFrame
    occurrences: Occurrences
    fresh: np.ndarray  # marks the occurrences in text that the base vectors never saw


@dataclass
class TrainingData:
    text: Text
    targets: Targets
    frozen: pl.DataFrame

    @classmethod
    def of(
        cls,
        text: Text,
        fresh: np.ndarray | None = None,
        seed: int = 0,
        reserved: Iterable[str] = (),
        settings: EpisodeSettings | None = None,
    ) -> Self:
        """Without `fresh`, the vectors are taken never to have seen the text."""
        fresh = np.ones(len(text.store.sentences) - 1, bool) if fresh is None else fresh
        targets = choose_targets(text, fresh, settings or EpisodeSettings(), reserved)
        return cls(text, targets, freeze_contexts(text, targets, ContextSettings(seed=seed)))

    @property
    def vectors(self) -> Vectors:
        return self.text.vectors

    def held_out(self, *splits: str) -> HeldOut:
        return HeldOut.of(self.frozen, splits, self.text)

    def training_words(self, min_count: int = 0) -> TrainingWords:
        """The training targets that have a context, and where they occur."""
        table = self.targets.table
        occurrences = self.targets.occurrences
        wanted = ((table["split"] == "train") & (table["count"] >= min_count)).to_numpy() & (occurrences.counts > 0)
        keep = wanted[occurrences.owners]
        offsets = np.append(0, np.cumsum(occurrences.counts[wanted]))
        kept = Occurrences(occurrences.positions[keep], offsets)
        return TrainingWords(table.filter(wanted), kept, self.targets.fresh[keep])
