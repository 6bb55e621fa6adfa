"""The eight collections that search is judged on."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from benchmarks.common import Collection
from fewword.metrics import NDCG, search_scores
from fewword.search.evaluate import Grades
from fewword.workspace.layout import Workspace

# By name: the folder, and the language.
SETS = {
    "SciFact": ("scifact", "en"),
    "Cranfield": ("cranfield", "en"),
    "CACM": ("cacm", "en"),
    "NPL": ("npl", "en"),
    "CoSQA": ("cosqa", "en"),
    "COVID FAQ": ("covid-en", "en"),
    "XQuAD German": ("xquad-de", "de"),
    "JSQuAD": ("jsquad", "ja"),
}


@dataclass
class JudgedSet:
    name: str
    folder: Path
    language: str

    @cached_property
    def collection(self) -> Collection:
        return Collection.read(self.folder)

    @property
    def corpus(self) -> Path:
        return self.folder / "corpus.jsonl.xz"

    @property
    def documents(self) -> list[str]:
        return self.collection.documents["text"].to_list()

    @property
    def queries(self) -> list[str]:
        return self.collection.queries["text"].to_list()

    @cached_property
    def judged(self) -> dict[str, tuple[str, Grades]]:
        """The gains are binary."""
        relevant = dict(self.collection.relevant.group_by("query").agg("document").rows())
        queries = self.collection.queries["id", "text"].rows()
        return {name: (text, dict.fromkeys(relevant[name], 1.0)) for name, text in queries}

    def ndcg(self, scores: np.ndarray) -> np.ndarray:
        """Each query's nDCG@10. `scores` has a row for each query and a column for each document."""
        ids = self.collection.documents["id"].to_numpy()
        found = ids[np.argsort(-scores, axis=1, kind="stable")[:, :10]].tolist()
        return search_scores(found, [grades for _, grades in self.judged.values()])[NDCG].to_numpy()


def judged_sets(workspace: Workspace) -> list[JudgedSet]:
    folder = workspace.data / "benchmarks"
    return [JudgedSet(name, folder / place, language) for name, (place, language) in SETS.items()]
