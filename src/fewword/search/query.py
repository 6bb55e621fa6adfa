"""An open index: from a query and its filters to documents, each with its best passage."""

import logging
from collections.abc import Callable
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path
from string import punctuation
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import xxhash

from fewword.errors import InputError
from fewword.formats.scripts import has_unspaced, joined_lines
from fewword.search.aliases import Alias, aliases_in
from fewword.search.bm25 import KeywordIndex
from fewword.search.chance import closeness_by_chance
from fewword.search.collection import DOCUMENTS, PASSAGES, PLACES, mapped_table, with_titles
from fewword.search.dense import DenseIndex, floats
from fewword.search.filters import Condition, TypedColumn, Where, conditions_of
from fewword.search.folder import AGAIN, FORMS, MANIFEST, MODEL, read_manifest, standing_index
from fewword.search.fusion import HEAD, Candidates, Query, Ranked, Wording, by_bm25, by_vectors
from fewword.search.keywords import form_pattern, phrase_pattern
from fewword.search.mixture import Mixture
from fewword.search.phrases import broken_by_page, has_phrase
from fewword.search.syntax import PROSE_WORDS, Parsed, parsed
from fewword.search.typos import Speller, corrected
from fewword.sentences.api import SentenceEncoder
from fewword.storage.model_folder import reporting_damage
from fewword.text.characters import checked_text
from fewword.vectors.word_vectors import unit

log = logging.getLogger(__name__)

Ranking = Callable[[int], Ranked]  # It gives about that many passages or more, the best first.
KEPT_FILTERS = 16
LONGEST_QUERY = 10_000  # characters
LONGEST_PHRASE = 200
MOST_KEYS = 0.5  # A passage with this share of a query's keys fits it, whatever the encoder says.
ENOUGH_KEYS = 3  # So does one with this many of a long query's keys.
PROSE_NOTE = f"In a query of over {PROSE_WORDS} other words, quotes and a minus are only punctuation."
NOTHING_FITS = "No document matches."


class Results(list[dict[str, Any]]):
    """The rows that a search found. `notes` says how the query was read, or that nothing fits it."""

    notes: list[str]


class Reading(NamedTuple):
    """How a query is understood."""

    syntax: Parsed
    words: str  # with its typos mended
    corrections: dict[str, str]
    aliases: dict[Alias, np.ndarray]  # each with the passages that it finds

    @property
    def notes(self) -> list[str]:
        notes = [f"No document has {typed!r}, so {tried!r} was tried." for typed, tried in self.corrections.items()]
        return notes + [PROSE_NOTE] * self.syntax.is_prose


def check_length(query: str) -> None:
    if len(query) > LONGEST_QUERY:
        raise InputError(f"The query {query[:30]!a}… has {len(query):,} characters; the limit is {LONGEST_QUERY:,}.")


class Index:
    def __init__(self, folder: Path) -> None:
        if not (standing := standing_index(folder)):
            raise InputError(f"{folder}: not an index; it has no {MANIFEST}. `sentences index` makes one.")
        self.name = str(folder)
        self.folder = standing
        manifest = read_manifest(standing)
        self.language = manifest["language"]
        self.stamp = xxhash.xxh3_64_hexdigest(repr(manifest).encode())  # It changes with any of the files.
        self.encoder = SentenceEncoder.open(standing / MODEL)
        if self.encoder.space_id != manifest["space_id"]:
            log.warning("%s: its encoder is now run with other prompts or routes. %s", folder, AGAIN)
        with reporting_damage(folder):
            self.documents = mapped_table(standing / DOCUMENTS)
            self.passages = mapped_table(standing / PASSAGES)
            self.dense = DenseIndex.open(standing)
            self.keywords = KeywordIndex(standing, self.language, manifest["has_only_stems"])
            self.mixture = Mixture(**manifest["mixture"])
            self.forms = pl.read_ipc(standing / FORMS) if manifest["glossary"] else pl.DataFrame()
            self._speller = Speller(standing, self.keywords) if manifest["has_counts"] else None
        self.reading = lru_cache(1)(self._reading)
        self.owners = self.passages["document"].to_numpy()
        self.column = cache(lambda name: TypedColumn(pl.Series(self.documents[name])))
        self._meeting = lru_cache(KEPT_FILTERS)(self._passages_meeting)

    def _passages_meeting(self, condition: Condition) -> np.ndarray:
        return self.column(condition.column).rows_meeting(condition)[self.owners]

    def allowed(self, where: Where) -> np.ndarray | None:
        masks = list(map(self._meeting, conditions_of(where, self.name, self.documents.column_names)))
        return np.logical_and.reduce(masks) if masks else None

    def texts(self, rows: np.ndarray | None = None) -> pl.Series:
        """These passages, or all, as they were embedded."""
        rows = np.arange(len(self.owners)) if rows is None else rows
        titles, texts = self.documents["title"].take(self.owners[rows]), self.passages["text"].take(rows)
        return with_titles(pl.DataFrame({"title": pl.Series(titles), "text": pl.Series(texts)}))

    def query_vector(self, query: str) -> np.ndarray:
        return self.encoder.predictor.encode([checked_text(query)], "query")[0]

    def _matching(self, pattern: str, rows: np.ndarray) -> np.ndarray:
        return self.texts(rows).str.normalize("NFKC").str.contains(pattern).to_numpy()

    def _has_phrase(self, query: str, rows: np.ndarray) -> np.ndarray:
        if not len(rows) or len(query) > LONGEST_PHRASE:
            return np.zeros(len(rows), bool)
        return self._matching(phrase_pattern(checked_text(query), self.language), rows)

    def _wording(self, query: str) -> Wording:
        return Wording(self.query_vector(query), self.keywords.keys_in(query), partial(self._has_phrase, query))

    def _users_of(self, alias: Alias) -> np.ndarray:
        """The passages that have the other form, in this sense, and would not be found by the query's own."""
        rows = self.keywords.with_all(self.keywords.keys_in(alias.other))
        rows = rows[self._matching(alias.pattern, rows)]
        both = np.intersect1d(rows, self.keywords.with_all(self.keywords.keys_in(alias.asked)))
        rows = np.setdiff1d(rows, both[self._matching(form_pattern(alias.asked, keeps_case=False), both)])
        for rival in alias.rivals:
            rows = rows[~np.isin(self.owners[rows], self.owners[rows[self._matching(rival, rows)]])]
        return rows

    def _bm25_gains(self, alias: Alias, rows: np.ndarray) -> np.ndarray:
        """A passage with the other form scores as if it had the one that was asked for, as often."""
        asked, other = (self.keywords.keys_in(form) for form in (alias.asked, alias.other))
        scale = self.keywords.rarity(asked, len(rows)) / self.keywords.rarity(other, 1)
        gains = scale * self.keywords.bm25(other)[rows] - self.keywords.bm25(asked)[rows]
        return alias.confidence * gains.clip(min=0)

    def _aliases(self, query: str) -> dict[Alias, np.ndarray]:
        """Each with the passages that it finds."""
        found = {alias: self._users_of(alias) for alias in aliases_in(checked_text(query), self.forms, self.language)}
        return {alias: rows for alias, rows in found.items() if len(rows)}

    def _reading(self, query: str) -> Reading:
        check_length(query)
        syntax = parsed(checked_text(query))
        corrections = self._speller.corrections(syntax.words, syntax.phrases) if self._speller else {}
        if corrections:  # A word that the glossary explains is no typo.
            explained = {alias.asked.lower() for alias in self._aliases(syntax.words)}
            corrections = {typed: tried for typed, tried in corrections.items() if typed.lower() not in explained}
        words = corrected(syntax.words, corrections)
        return Reading(syntax, words, corrections, self._aliases(words))

    def _holding(self, phrase: str) -> np.ndarray:
        """The passages whose text or title has it, or in which it starts before a page ends."""
        rows = self.keywords.may_hold(phrase)
        in_text = has_phrase(pl.Series(self.passages["text"].take(rows)), phrase)
        in_title = has_phrase(pl.Series(self.documents["title"].take(self.owners[rows])), phrase)
        return np.union1d(rows[in_text | in_title], self._running_over(phrase))

    def _running_over(self, phrase: str) -> np.ndarray:
        if "page" not in self.passages.column_names:
            return np.zeros(0, np.int64)
        opening = phrase[0] if has_unspaced(phrase[0]) else phrase.split()[0]
        return broken_by_page(self.passages, self.keywords.may_hold(opening), phrase)

    def _using(self, word: str) -> np.ndarray:
        """The passages that have it in any form. The parts of a compound must stand together."""
        keys = self.keywords.keys_in(word)
        rows = self.keywords.with_all(keys)
        return rows if len(keys) < 2 else rows[self._matching(form_pattern(word, keeps_case=False), rows)]

    def _obeying(self, syntax: Parsed, allowed: np.ndarray | None) -> np.ndarray | None:
        """A document must have every phrase, and nothing that is unwanted. It is shown by a passage with a phrase."""
        wanted = list(map(self._holding, syntax.phrases))
        unwanted = [*map(self._holding, syntax.without_phrases), *map(self._using, syntax.without_words)]
        masks = [np.isin(self.owners, self.owners[rows]) for rows in wanted]
        masks += [~np.isin(self.owners, self.owners[rows]) for rows in unwanted]
        masks += [np.isin(np.arange(len(self.owners)), np.concatenate(wanted))] if wanted else []
        masks += [] if allowed is None else [allowed]
        return np.logical_and.reduce(masks) if masks else None

    @cached_property
    def _chance(self) -> float:
        return closeness_by_chance(self.dense, partial(self.encoder.predictor.encode, role="query"))

    def _anything_fits(self, reading: Reading) -> bool:
        """In the whole collection, by its keywords or by its meaning."""
        keys = self.keywords.keys_in(reading.words)
        is_prose = len(keys) > PROSE_WORDS  # It has many aspects, and a document may fit just one.
        if is_prose or reading.syntax.phrases or reading.aliases:
            return True
        if not len(keys) and not reading.words.strip(punctuation + " "):  # An encoder finds a meaning in anything.
            return False
        enough = min(MOST_KEYS, ENOUGH_KEYS / max(len(keys), 1))
        if (self.keywords.coverage(keys, by_bm25(self.keywords.bm25(keys), HEAD).rows) >= enough).any():
            return True
        return self.vector_ranking(reading.words)(1).scores[0] > self._chance

    def candidates(self, query: str, where: Where | None = None) -> Callable[[int], Candidates]:
        reading = self.reading(query)
        allowed = self._obeying(reading.syntax, self.allowed(where or []))
        typed = self._wording(reading.words)
        asked = Query(typed, self.keywords.bm25(typed.keys), [])
        for alias, rows in reading.aliases.items():
            asked.bm25[rows] += self._bm25_gains(alias, rows)
            asked.reworded.append((self._wording(alias.query), rows))
        return partial(Candidates.of, self.dense, self.keywords, asked, allowed)

    def ranking(self, query: str, where: Where | None = None) -> Ranking:
        candidates = self.candidates(query, where)
        return lambda depth: candidates(depth).ranked(self.mixture)

    def bm25_ranking(self, query: str) -> Ranking:
        return partial(by_bm25, self.keywords.bm25(self.keywords.keys_in(query)))

    def vector_ranking(self, query: str) -> Ranking:
        return partial(by_vectors, self.dense, self.query_vector(query))

    def best_passages(self, ranking: Ranking, top: int) -> Ranked:
        """The best passage of each of the best documents."""
        depth = max(top, HEAD)
        while True:
            rows, scores = ranking(depth)
            firsts = np.sort(np.unique(self.owners[rows], return_index=True)[1])[:top]
            if len(firsts) == top or len(rows) < depth:
                return Ranked(rows[firsts], scores[firsts])
            depth *= 4  # A few long documents hold all these passages.

    def ids_of(self, rows: np.ndarray) -> list[str]:
        return [self.documents["id"][owner].as_py() for owner in self.owners[rows].tolist()]

    def cells_of(self, document: int) -> dict[str, Any]:
        return self.documents.slice(document, 1).to_pylist()[0]

    def _result(self, row: int, score: float) -> dict[str, Any]:
        cells = self.cells_of(int(self.owners[row]))
        (passage,) = self.passages.slice(row, 1).to_pylist()
        result = {"score": score, "id": cells.pop("id"), "text": passage["text"]}
        result |= {name: passage[name] for name in PLACES if name in passage}
        return result | {f"{name} (column)" if name in result else name: cell for name, cell in cells.items()}

    def _results(self, ranked: Ranked, notes: list[str]) -> Results:
        results = Results(map(self._result, ranked.rows.tolist(), ranked.scores.tolist()))
        results.notes = notes if results else [*notes, NOTHING_FITS]
        return results

    def search(self, query: str, top: int = 10, where: Where | None = None) -> Results:
        """The best documents: `score`, `id`, the matching passage as `text`, `title`, and their other columns."""
        if not query.strip():
            raise InputError("The query is empty.")
        ranked = self.best_passages(self.ranking(query, where), top)
        reading = self.reading(query)
        if not self._anything_fits(reading):
            ranked = Ranked(ranked.rows[:0], ranked.scores[:0])
        results = self._results(ranked, reading.notes)
        running_over = {row for phrase in reading.syntax.phrases for row in self._running_over(phrase).tolist()}
        for row, result in zip(ranked.rows.tolist(), results, strict=True):
            if row in running_over:
                result["text"] = joined_lines([result["text"], self.passages["text"][row + 1].as_py()])
        if reading.aliases or reading.corrections:
            tried = [f"{typed} was read as {word}" for typed, word in reading.corrections.items()]
            for row, result in zip(ranked.rows, results, strict=True):
                if "why" in result:
                    result["why (column)"] = result["why"]
                result["why"] = tried + [str(alias) for alias, users in reading.aliases.items() if row in users]
        return results

    def passages_of(self, document_id: str) -> np.ndarray:
        number = pl.Series(self.documents["id"]).index_of(checked_text(document_id))
        if number is None:
            raise InputError(f"The index has no document with the id {document_id!r}.")
        return np.flatnonzero(self.owners == number)

    def similar(self, document_id: str, top: int = 10, where: Where | None = None) -> Results:
        """The other documents that are nearest to this one's mean vector."""
        own = self.passages_of(document_id)
        vector = unit(floats(self.dense.vectors[own]).mean(axis=0))
        allowed = self.allowed(where or [])
        others = np.ones(len(self.owners), bool) if allowed is None else allowed.copy()
        others[own] = False
        return self._results(self.best_passages(partial(by_vectors, self.dense, vector, allowed=others), top), [])

    def first(self, top: int = 10, where: Where | None = None) -> Results:
        """The documents that meet the conditions, in their own order."""
        allowed = self.allowed(where or [])
        opens = np.diff(self.owners.astype(np.int64), prepend=-1) > 0
        rows = np.flatnonzero(opens if allowed is None else opens & allowed)[:top]
        return self._results(Ranked(rows, np.zeros(len(rows))), [])
