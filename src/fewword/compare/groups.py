"""`words compare` for one word: describe each group, tell the groups apart, and regress on the other columns."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from fewword.compare import regression as terms
from fewword.compare.ranking import judged_words
from fewword.compare.regression import regress
from fewword.compare.significance import FEWEST_UNITS, CompareSettings, Uses, compare_groups, interval_around
from fewword.compare.table import GroupedText
from fewword.errors import InputError
from fewword.vectors.neighbours import NEIGHBOURS, nearest
from fewword.vectors.word_vectors import unit
from fewword.words.data.mentions import own_rows_of
from fewword.words.predictor import WordsPredictor

log = logging.getLogger(__name__)

TYPICAL_SENTENCES = 3
MOST_GROUPS = 40
CANDIDATES = 50  # A word can separate two vectors only if it is among this many nearest to one of them.
TEST_FIELDS = ("distance", "by_chance", "excess", "low", "high", "p_value")

Words = list[dict[str, Any]]


@dataclass
class Meaning:
    """One vector of a word, with its resamples and its nearest words."""

    vector: np.ndarray
    resampled: np.ndarray  # (resamples, dimensions), at length one
    rows: np.ndarray


@dataclass
class WordInText:
    word: str
    text: GroupedText
    model: WordsPredictor
    settings: CompareSettings

    def _meaning(self, vector: np.ndarray, resampled: np.ndarray) -> Meaning:
        placed = self.model.place(vector)
        own_row = own_rows_of([self.word], self.model.vectors)
        rows = nearest(placed[None], self.model.vectors, own_row, CANDIDATES)[0][0]
        return Meaning(placed, unit(self.model.place(resampled)), rows)

    def _along(self, rows: np.ndarray, name: str, vector: np.ndarray, resampled: np.ndarray) -> Words:
        """The dot product of each of these words with the vector, with a 95% interval."""
        directions = self.model.vectors.directions[rows].T
        values = vector @ directions
        lows, highs = interval_around(values, resampled @ directions)
        return [
            {"word": self.model.vectors.words[row], name: float(value), "low": float(low), "high": float(high)}
            for row, value, low, high in zip(rows, values, lows, highs, strict=True)
        ]

    def _nearer_to(self, ours: Meaning, theirs: Meaning) -> Words:
        """The nearest words of `ours` whose cosine with it most exceeds their cosine with `theirs`."""
        gap = unit(ours.vector) - unit(theirs.vector)
        leads = self.model.vectors.directions[ours.rows] @ gap
        best = np.argsort(-leads)[:NEIGHBOURS]
        return self._along(ours.rows[best[leads[best] > 0]], "lead", gap, ours.resampled - theirs.resampled)

    def groups(self, found: pl.DataFrame, vectors: np.ndarray, names: list[str]) -> dict[str, Any]:
        numbers = found["group"].cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int64)
        result = compare_groups(Uses(vectors, numbers, found["unit"].to_numpy()), self.settings)
        meanings = [self._meaning(mean, result.resampled[:, number]) for number, mean in enumerate(result.means)]
        groups = []
        for number, meaning in enumerate(meanings):
            own = np.flatnonzero(numbers == number)
            most_typical_first = own[np.argsort(-unit(vectors[own]) @ result.means[number])]
            sentences = found["text"].gather(most_typical_first).str.strip_chars().unique(maintain_order=True)
            neighbours = self._along(meaning.rows[:NEIGHBOURS], "cosine", unit(meaning.vector), meaning.resampled)
            groups.append(
                {
                    "group": names[number],
                    "count": len(own),
                    "contexts_used": result.drawn.shape[1],
                    "neighbours": neighbours,
                    "typical_sentences": sentences.head(TYPICAL_SENTENCES).to_list(),
                    "vector": meaning.vector.tolist(),
                }
            )
        pairs = []
        for pair in result.pairs:
            first, second = (meanings[number] for number in pair["groups"])
            separating = [self._nearer_to(first, second), self._nearer_to(second, first)]
            pairs.append(pair | {"groups": [names[number] for number in pair["groups"]], "separating": separating})
        return {**result.overall, "groups": groups, "pairs": pairs}

    def regression(self, found: pl.DataFrame, vectors: np.ndarray) -> list[dict[str, Any]]:
        text = self.text
        if text.order:
            chosen = [terms.trend_term(found["group"], text.order)]
        else:
            chosen = terms.level_terms("group", text.by, found["group"])
        for column, alias in text.covariates.items():
            if found[alias].n_unique() == 1:
                log.warning("%s: %r has one value wherever it is used, so that column is left out.", self.word, column)
            chosen += terms.covariate_terms(column, found[alias])
        design = terms.as_design(chosen, found["unit"].n_unique(), f"{text.name}, for {self.word!r}")
        uses = Uses(vectors, np.zeros(len(found), np.int64), found["unit"].to_numpy())
        mean = unit(vectors.mean(axis=0))
        rows = []
        for term, coefficient in zip(chosen, regress(uses, design, self.settings), strict=True):
            ends = (0.5, -0.5) if term.values.min() < 0 else (1 - term.values.mean(), -term.values.mean())
            high, low = (
                self._meaning(mean + end * coefficient.vector, mean + end * coefficient.resampled) for end in ends
            )
            words = {"towards": self._nearer_to(high, low), "away_from": self._nearer_to(low, high)}
            rows.append({"kind": term.kind, "term": term.name, **coefficient.test, **words})
        return rows


def _why_no_groups(word: str, names: list[str]) -> str | None:
    if len(names) < 2:
        return (
            f"{word!r} is in {FEWEST_UNITS} rows or clusters of fewer than two groups, so there is nothing to compare"
        )
    if len(names) > MOST_GROUPS:
        return f"{len(names)} groups use {word!r}; the limit is {MOST_GROUPS}. Merge some, such as years into decades"
    return None


def _compare_word(word: str, text: GroupedText, model: WordsPredictor, seed: int) -> dict[str, Any]:
    """A trend reads every use of the word. All else leaves out the groups that seldom use it."""
    study = WordInText(word, text, model, CompareSettings(seed=seed))
    found, vectors = text.uses_of(word, model)
    enough = found.select(pl.col("unit").n_unique().over("group") >= FEWEST_UNITS).to_series().to_numpy()
    levels = text.order or sorted(set(text.sentences["group"]))
    large = set(found.filter(enough)["group"])
    names = [name for name in levels if name in large]
    counts = dict(found["group"].value_counts().iter_rows())
    left_out = {name: counts.get(name, 0) for name in levels if name not in large}
    result: dict[str, Any] = {"word": word, **dict.fromkeys(TEST_FIELDS), "groups": [], "pairs": [], "regression": []}
    if problem := _why_no_groups(word, names):
        if not text.order or len(counts) < 2:
            raise InputError(f"{text.name}: {problem}.")
        log.warning("%s: its groups are too small or too many to compare one by one, so only its trend is given.", word)
    else:
        if left_out:
            listing = ", ".join(f"{name} ({count})" for name, count in left_out.items())
            log.warning("%s: left out for using it in fewer than %s rows or clusters: %s.", word, FEWEST_UNITS, listing)
        result |= study.groups(found.filter(enough), vectors[enough], names)
    if text.order:
        result["regression"] = study.regression(found, vectors)
    elif text.covariates:
        result["regression"] = study.regression(found.filter(enough), vectors[enough])
    return result | {"left_out": left_out}


def compare_words(words: Sequence[str], text: GroupedText, model: WordsPredictor, seed: int) -> list[dict[str, Any]]:
    """A word that cannot be used is named and left out. A p-value of groups must also hold against control words."""
    results, problems = [], []
    for word in words:
        try:
            results.append(_compare_word(word, text, model, seed))
        except InputError as error:
            problems.append(str(error))
    if not results:
        raise InputError(" ".join(problems))
    for problem in problems:
        log.warning("%s", problem)
    compared = {result["word"]: result for result in results if result["groups"]}
    for judged in judged_words(list(compared), text, model, seed) if compared else []:
        result = compared[judged["word"]]
        if judged["has_controls"]:
            for test in (result, *result["pairs"]):
                test["p_value"] = max(test["p_value"], judged["p_value"])
    return results
