"""An open index: from a query and its filters to documents, each with its best passage."""

import logging
import re
from collections.abc import Callable
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fewword.errors import InputError
from fewword.search.aliases import Alias, aliases_in
from fewword.search.bm25 import KeywordIndex
from fewword.search.collection import DOCUMENTS, PASSAGES, mapped_table, with_titles
from fewword.search.dense import DenseIndex
from fewword.search.filters import Condition, TypedColumn, Where, conditions_of
from fewword.search.fusion import HEAD, Candidates, Query, Ranked, Wording, by_bm25, by_vectors
from fewword.search.index import AGAIN, FORMS, MANIFEST, MODEL, read_manifest, standing_index
from fewword.search.keywords import keys_of, phrase_pattern, query_keys
from fewword.search.mixture import Mixture
from fewword.sentences.api import SentenceEncoder
from fewword.storage.model_folder import reporting_damage
from fewword.text.characters import checked_text

log = logging.getLogger(__name__)

Ranking = Callable[[int], Ranked]  # It gives about that many passages or more, the best first.
KEPT_FILTERS = 16
LONGEST_QUERY = 10_000  # characters
LONGEST_PHRASE = 200

LENGTH = 220
CELL_LENGTH = 60
LONGEST_WORD = 25
SENTENCE_END = re.compile(r"(?<=[.!?।؟])\s+|(?<=[。！？])\s*")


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
        self._aliases_of = lru_cache(1)(self._aliases)
        self._owners = self.passages["document"].to_numpy()
        self._column = cache(lambda name: TypedColumn(pl.Series(self.documents[name])))
        self._meeting = lru_cache(KEPT_FILTERS)(self._passages_meeting)

    def _passages_meeting(self, condition: Condition) -> np.ndarray:
        return self._column(condition.column).rows_meeting(condition)[self._owners]

    def _allowed(self, where: Where) -> np.ndarray | None:
        masks = list(map(self._meeting, conditions_of(where, self.name, self.documents.column_names)))
        return np.logical_and.reduce(masks) if masks else None

    def texts(self, rows: np.ndarray | None = None) -> pl.Series:
        """These passages, or all, as they were embedded."""
        rows = np.arange(len(self._owners)) if rows is None else rows
        titles, texts = self.documents["title"].take(self._owners[rows]), self.passages["text"].take(rows)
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
        """The passages that have the other form, in this sense."""
        rows = self.keywords.with_all(self.keywords.keys_in(alias.other))
        rows = rows[self._matching(alias.pattern, rows)]
        for rival in alias.rivals:
            rows = rows[~np.isin(self._owners[rows], self._owners[rows[self._matching(rival, rows)]])]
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

    def candidates(self, query: str, where: Where | None = None) -> Callable[[int], Candidates]:
        check_length(query)
        allowed = self._allowed(where or [])
        typed = self._wording(query)
        asked = Query(typed, self.keywords.bm25(typed.keys), [])
        for alias, rows in self._aliases_of(query).items():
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
            firsts = np.sort(np.unique(self._owners[rows], return_index=True)[1])[:top]
            if len(firsts) == top or len(rows) < depth:
                return Ranked(rows[firsts], scores[firsts])
            depth *= 4  # A few long documents hold all these passages.

    def ids_of(self, rows: np.ndarray) -> list[str]:
        return [self.documents["id"][owner].as_py() for owner in self._owners[rows].tolist()]

    def _result(self, row: int, score: float) -> dict[str, Any]:
        (cells,) = self.documents.slice(int(self._owners[row]), 1).to_pylist()
        result = {"score": score, "id": cells.pop("id"), "text": self.passages["text"][row].as_py()}
        return result | {f"{name} (column)" if name in result else name: cell for name, cell in cells.items()}

    def search(self, query: str, top: int = 10, where: Where | None = None) -> list[dict[str, Any]]:
        """The best documents: `score`, `id`, the matching passage as `text`, `title`, and their other columns."""
        if not query.strip():
            raise InputError("The query is empty.")
        rows, scores = self.best_passages(self.ranking(query, where), top)
        results = list(map(self._result, rows.tolist(), scores.tolist()))
        if aliases := self._aliases_of(query):
            for row, result in zip(rows, results, strict=True):
                result["why"] = [str(alias) for alias, users in aliases.items() if row in users]
        return results


def _shortened(text: str, length: int) -> str:
    """It ends with a whole word, unless the script has no spaces near there."""
    if len(text) <= length:
        return text
    space = text.rfind(" ", length - LONGEST_WORD, length)
    return text[: space if space > 0 else length] + " …"


def _in_words(cell: Any) -> str:
    if isinstance(cell, list):
        return ", ".join(map(str, cell))
    return "" if cell is None else str(cell)


def _excerpt(passage: str, query: str, language: str) -> str:
    """It starts at the sentence that has most of the query's keys. Dots show where text is left out."""
    text = " ".join(passage.split())
    if len(text) <= LENGTH:
        return text
    sentences = SENTENCE_END.split(text)
    shared = keys_of(pl.Series(sentences), language).filter(pl.col("key").is_in(query_keys(query, language)))
    counts = shared.group_by("text").agg(pl.col("key").n_unique()).sort("key", "text", descending=[True, False])
    first = counts["text"][0] if len(counts) else 0
    shown = _shortened(" ".join(sentences[first:]), LENGTH)
    return "… " + shown if first else shown


def for_a_terminal(results: list[dict[str, Any]], query: str, language: str) -> list[dict[str, Any]]:
    """The columns that hold something, shortened, and the passage last."""
    names = dict.fromkeys(name for row in results for name, cell in row.items() if cell not in (None, "", []))
    filled = [name for name in names if name not in ("score", "id", "text")]
    return [
        {"score": row["score"], "id": row["id"]}
        | {name: _shortened(_in_words(row[name]), CELL_LENGTH) for name in filled}
        | {"text": _excerpt(row["text"], query, language)}
        for row in results
    ]
