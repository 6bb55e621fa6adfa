"""The default search with one typo in each query, and how often it says that nothing fits."""

from pathlib import Path

import numpy as np

from benchmarks.search.sets import JudgedSet, judged_sets
from benchmarks.speed.measuring import write_tables
from fewword.metrics import NDCG, search_scores
from fewword.search.evaluate import Judged
from fewword.search.query import Index, Reading
from fewword.search.syntax import Parsed
from fewword.text.languages import ENGLISH, stop_words
from fewword.workspace.layout import Workspace

LETTERS = list("abcdefghijklmnopqrstuvwxyz")
STRANGERS = 20  # queries of each of the other collections


class LiteralIndex(Index):
    """It takes a query as it stands, and always answers."""

    def _reading(self, query: str) -> Reading:
        return Reading(Parsed(query, [], [], []), query, {}, self._aliases(query))

    @property
    def _chance(self) -> float:
        return -1.0


def with_typo(query: str, rng: np.random.Generator) -> str:
    """In a content word, a letter is left out, added, changed, or swapped with the next."""
    words = query.split()
    places = [
        at
        for at, word in enumerate(words)
        if word.isalpha() and len(word) > 3 and word.lower() not in stop_words(ENGLISH)
    ]
    if not places:
        return query
    place = rng.choice(places)
    word = words[place]
    at = rng.integers(len(word) - 1)
    letter = rng.choice(LETTERS).upper() if word.isupper() else rng.choice(LETTERS)
    middle = rng.choice([word[at + 1], word[at] + letter + word[at + 1], word[at] + letter, word[at + 1] + word[at]])
    words[place] = word[:at] + middle + word[at + 2 :]
    return " ".join(words)


def _ndcg(index: Index, judged: Judged) -> float:
    """Of what `search` shows, so a query that is given no answer scores zero."""
    found = [[row["id"] for row in index.search(text)] for text, _ in judged.values()]
    return float(search_scores(found, [grades for _, grades in judged.values()])[NDCG].to_numpy().mean())


def _figures(each: JudgedSet, folder: Path, strangers: list[str]) -> dict[str, float]:
    rng = np.random.default_rng(0)
    mistyped = {name: (with_typo(text, rng), grades) for name, (text, grades) in each.judged.items()}
    literal, index = LiteralIndex(folder), Index(folder)
    return {
        "clean, taken literally": _ndcg(literal, each.judged),
        "clean": _ndcg(index, each.judged),
        "a typo, taken literally": _ndcg(literal, mistyped),
        "a typo": _ndcg(index, mistyped),
        "other sets' queries with no answer": float(np.mean([not index.search(query) for query in strangers])),
    }


def run(workspace: Workspace, out: Path) -> None:
    sets = [each for each in judged_sets(workspace) if each.language == ENGLISH]
    by_set = {}
    for each in sets:
        strangers = [query for other in sets if other is not each for query in other.queries[:STRANGERS]]
        by_set[each.name] = _figures(each, workspace.output("benchmarks/search-indexes") / each.folder.name, strangers)
    names = list(by_set[sets[0].name])
    by_set["mean"] = {name: float(np.mean([figures[name] for figures in by_set.values()])) for name in names}
    rows = [{"nDCG@10": name} | {key: f"{value:.3f}" for key, value in row.items()} for name, row in by_set.items()]
    write_tables(out, rows)
