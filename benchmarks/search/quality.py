"""The default search and the adapted encoder, beside BM25, all-MiniLM-L6-v2 and their plain fusion."""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import fewword
from benchmarks.common import Collection, markdown
from benchmarks.tokens.common import in_chosen_half, original
from fewword.metrics import NDCG, Interval, resampled, search_scores
from fewword.pretrained.load import FOR_ENGLISH, sentence_transformer
from fewword.search import evaluate
from fewword.search.bm25 import KeywordIndex, write_keywords
from fewword.search.index import IndexSettings, build_index
from fewword.search.query import Index
from fewword.sentences.api import SentenceEncoder
from fewword.text.sentence_splitting import IngestSettings
from fewword.workspace.layout import Workspace

SETS = {"SciFact": "scifact", "Cranfield": "cranfield"}
BM25 = "stemmed BM25"
MINILM = "all-MiniLM-L6-v2 in sentence-transformers"
FUSION = "their standardised scores, added"
BETTER = "the better of BM25 and MiniLM on each set"
UNADAPTED = "MiniLM in fewword, alone"
ADAPTED = "adapted encoder, alone"
DEFAULT = "default search"
ADAPTED_SEARCH = "search with the adapted encoder"
LEADS = [(DEFAULT, BETTER), (DEFAULT, FUSION), (ADAPTED, MINILM), (ADAPTED, UNADAPTED), (ADAPTED_SEARCH, DEFAULT)]
Judged = dict[str, tuple[str, evaluate.Grades]]
Scores = dict[str, np.ndarray]  # For each method it has each query's nDCG@10.


def ndcg_of(scores: np.ndarray, ids: np.ndarray, judged: Judged) -> np.ndarray:
    """`scores` has a row for each query and a column for each document."""
    found = ids[np.argsort(-scores, axis=1, kind="stable")[:, :10]].tolist()
    return search_scores(found, [grades for _, grades in judged.values()])[NDCG].to_numpy()


def judged_half(collection: Collection, workspace: Workspace) -> Judged:
    queries = collection.queries.filter(in_chosen_half(collection.queries["id"].to_list(), workspace))
    relevant = dict(collection.relevant.group_by("query").agg("document").rows())
    return {name: (text, dict.fromkeys(relevant[name], 1.0)) for name, text in queries["id", "text"].rows()}


def _baselines(collection: Collection, judged: Judged, scratch: Path) -> Scores:
    """Both are given whole documents, as their users give them."""
    queries = [text for text, _ in judged.values()]
    write_keywords(collection.documents["text"], "en", scratch)
    keywords = KeywordIndex(scratch, "en")
    bm25 = np.stack([keywords.bm25(keywords.stems_in(query)) for query in queries])
    encode = partial(sentence_transformer(original()).encode, batch_size=4, normalize_embeddings=True)
    cosines = encode(queries) @ encode(collection.documents["text"].to_list()).T
    added = sum((each - each.mean(axis=1)[:, None]) / each.std(axis=1)[:, None] for each in (bm25, cosines))
    ids = collection.documents["id"].to_numpy()
    scores = {name: ndcg_of(each, ids, judged) for name, each in {BM25: bm25, MINILM: cosines, FUSION: added}.items()}
    return scores | {BETTER: max(scores[BM25], scores[MINILM], key=lambda each: each.mean())}


def _indexed(corpus: Path, encoder: SentenceEncoder, judged: Judged, out: Path) -> list[np.ndarray]:
    """The scores of the encoder alone, and of the search."""
    build_index([corpus], out, encoder, IngestSettings(), IndexSettings(allow_removed=True))
    index = Index(out)
    methods = (index.vector_ranking, index.ranking)
    return [evaluate.by_query(index, method, judged)[NDCG].to_numpy() for method in methods]


def _mean_lead(by_set: dict[str, Scores], ours: str, theirs: str) -> Interval:
    """Each set counts alike, whatever its number of queries."""
    leads = [scores[ours] - scores[theirs] for scores in by_set.values()]
    member = np.repeat(np.eye(len(leads)), [len(each) for each in leads], axis=0)  # (queries, sets)
    values = member * np.concatenate(leads)[:, None]
    return resampled(lambda drawn: (drawn @ values / (drawn @ member)).mean(axis=1), len(member))


def run(workspace: Workspace, out: Path) -> None:
    by_set: dict[str, Scores] = {}
    adaptations = []
    for name, folder in SETS.items():
        corpus = workspace.data / "benchmarks" / folder / "corpus.jsonl.xz"
        collection = Collection.read(corpus.parent)
        judged = judged_half(collection, workspace)
        with tempfile.TemporaryDirectory() as scratch:
            scores = by_set[name] = _baselines(collection, judged, Path(scratch))
            default = SentenceEncoder.of_any(None)
            scores[UNADAPTED], scores[DEFAULT] = _indexed(corpus, default, judged, Path(scratch, "default"))
            started = time.perf_counter()
            adapted = fewword.sentences.train(corpus, Path(scratch, "model"), encoder=FOR_ENGLISH.encoder)
            minutes = (time.perf_counter() - started) / 60
            scores[ADAPTED], scores[ADAPTED_SEARCH] = _indexed(corpus, adapted, judged, Path(scratch, "adapted"))
        adaptations.append(f"- {name}, {len(judged)} queries; adapted in {minutes:.1f} minutes. {adapted.verdict}")
    methods = (BM25, MINILM, FUSION, UNADAPTED, ADAPTED, DEFAULT, ADAPTED_SEARCH)
    table = [{"method": each} | {name: f"{by_set[name][each].mean():.3f}" for name in SETS} for each in methods]
    leads = [{"method": a, "against": b, "mean lead": str(_mean_lead(by_set, a, b))} for a, b in LEADS]
    parts = ["### nDCG@10", markdown(table), "\n".join(adaptations), "### Leads", markdown(leads)]
    (out / "tables.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")
