"""`words compare` on a table: find each word's uses, compare the groups, and describe each group."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from fewword.errors import InputError, Tally
from fewword.formats.prose import Paragraph
from fewword.formats.tables import find_column, find_text_column, read_table
from fewword.storage.model_folder import require_finite
from fewword.text.sentences import split_sentences
from fewword.text.store import TokenStore
from fewword.vectors.neighbours import nearest
from fewword.vectors.word_vectors import unit
from fewword.words.compare.statistics import (
    FEWEST_UNITS,
    CompareSettings,
    Comparison,
    Uses,
    compare_groups,
    interval_around,
)
from fewword.words.data.contexts import Episodes
from fewword.words.data.new_words import sentences_with
from fewword.words.data.queries import locate_in, own_rows_of
from fewword.words.predictor import Predictor

log = logging.getLogger(__name__)

TYPICAL_SENTENCES = 3
MOST_GROUPS = 40


@dataclass
class GroupedText:
    """A table's text, a sentence a row, with the columns `text`, `group` and `unit`."""

    name: str
    sentences: pl.DataFrame
    store: TokenStore

    @classmethod
    def read(
        cls, path: Path, by: str, cluster: str | None, text_column: str | None, encoding: str | None, sheet: str | None
    ) -> Self:
        tally = Tally()
        name = str(path)
        table = read_table(path, tally, encoding, sheet)
        group = find_column(name, table.columns, by)
        row_number = pl.int_range(pl.len()).cast(pl.String)
        unit_of = pl.col(find_column(name, table.columns, cluster)) if cluster else row_number
        text = find_text_column(name, table if text_column else table.drop(group), text_column)
        rows = table.select(text=text, group=group, unit=unit_of).select(pl.all().str.strip_chars().replace("", None))
        complete = rows.drop_nulls()
        tally.dropped["rows with an empty text, group or cluster"] = len(rows) - len(complete)
        if complete.is_empty():
            raise InputError(f"{name}: no row has both a text and a value in {group!r}.")
        if str(tally):
            log.warning("%s: %s.", name, tally)
        split = [split_sentences(Paragraph(" ".join(cell.split())), "en") for cell in complete["text"]]
        sentences = complete.with_columns(
            text=pl.Series(split),
            group=pl.col("group").first().over(pl.col("group").str.to_lowercase()),  # `Labour` and `labour` are one
            unit=pl.col("unit").rank("dense"),
        ).explode("text")
        store = TokenStore.of_texts(sentences["text"])
        store.documents = np.flatnonzero(np.diff(sentences["unit"].to_numpy().astype(np.int64), prepend=-1, append=-1))
        return cls(name, sentences, store)

    def uses_of(self, word: str, model: Predictor) -> tuple[pl.DataFrame, np.ndarray]:
        """The sentences that give the word a usable context, and its vector from each alone."""
        candidates = sentences_with(self.store, [word])[0]
        owners = np.zeros(len(candidates), np.int64)
        found = locate_in(self.store.select(candidates), owners, [word], model.vectors, model.window)
        windows = found.episodes.windows
        if not len(windows):
            raise InputError(f"{self.name}: no sentence holds {word!r} beside a word that has a vector.")
        vectors = model.predict(Episodes.even([word] * len(windows), windows[:, None]), spelling=False)
        require_finite(model.place(vectors))
        return self.sentences[candidates[found.store.sentence_of(found.positions)]], vectors


def _neighbours(word: str, group: int, result: Comparison, model: Predictor) -> list[dict[str, Any]]:
    """The nearest words to one group's vector, each with its cosine and a 95% interval."""
    vector = model.place(result.means[group])
    rows = nearest(vector[None], model.vectors, own_rows_of([word], model.vectors))[0][0]
    directions = model.vectors.directions[rows].T
    cosines = unit(vector) @ directions
    lows, highs = interval_around(cosines, unit(model.place(result.resampled[:, group])) @ directions)
    return [
        {"word": model.vectors.words[row], "cosine": float(cosine), "low": float(low), "high": float(high)}
        for row, cosine, low, high in zip(rows, cosines, lows, highs, strict=True)
    ]


def compare_word(word: str, text: GroupedText, model: Predictor, seed: int) -> dict[str, Any]:
    found, vectors = text.uses_of(word, model)
    enough = found.select(pl.col("unit").n_unique().over("group") >= FEWEST_UNITS).to_series().to_numpy()
    names = sorted(set(found.filter(enough)["group"]))
    counts = dict(found["group"].value_counts().iter_rows())
    left_out = {name: counts.get(name, 0) for name in sorted(set(text.sentences["group"]) - set(names))}
    if len(names) < 2:
        raise InputError(
            f"{text.name}: {word!r} is in {FEWEST_UNITS} rows or clusters of fewer than two groups, "
            "so there is nothing to compare."
        )
    if len(names) > MOST_GROUPS:
        raise InputError(
            f"{text.name}: {len(names)} groups use {word!r}; the limit is {MOST_GROUPS}. "
            "Merge some, such as years into decades."
        )
    if left_out:
        listing = ", ".join(f"{name} ({count})" for name, count in left_out.items())
        log.warning("%s: left out for using it in fewer than %s rows or clusters: %s.", word, FEWEST_UNITS, listing)
    found = found.filter(enough)
    group_numbers = found["group"].cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int64)
    uses = Uses(vectors[enough], group_numbers, found["unit"].to_numpy())
    result = compare_groups(uses, CompareSettings(seed=seed))

    groups = []
    for number, name in enumerate(names):
        own = np.flatnonzero(uses.groups == number)
        most_typical_first = own[np.argsort(-unit(uses.vectors[own]) @ result.means[number])]
        sentences = found["text"].gather(most_typical_first).str.strip_chars().unique(maintain_order=True)
        groups.append(
            {
                "group": name,
                "count": len(own),
                "contexts_used": result.drawn.shape[1],
                "neighbours": _neighbours(word, number, result, model),
                "typical_sentences": sentences.head(TYPICAL_SENTENCES).to_list(),
                "vector": model.place(result.means[number]).tolist(),
            }
        )
    pairs = [pair | {"groups": [names[number] for number in pair["groups"]]} for pair in result.pairs]
    return {"word": word, **result.overall, "groups": groups, "pairs": pairs, "left_out": left_out}
