"""The search index in a workspace: its stages, its gate and its news."""

import logging
import tempfile
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fewword.errors import InputError
from fewword.formats.atomic_output import write_json
from fewword.glossary.meanings import given_meanings
from fewword.kinds import manifest_of
from fewword.metrics import NDCG, search_scores
from fewword.pretrained.load import defaults_for
from fewword.report import tables
from fewword.report.pages import write_page
from fewword.search.collection import Collection, changes, with_titles
from fewword.search.evaluate import Judged, judged_queries
from fewword.search.folder import standing_index
from fewword.search.held_out import held_out_queries
from fewword.search.index import Embed, write_index
from fewword.search.query import Index
from fewword.sentences.api import SentenceEncoder
from fewword.sentences.topic_encoder import write_topic_encoder
from fewword.training.loop import OnMetrics
from fewword.workspace import stage_outputs
from fewword.workspace.documents import stored_documents
from fewword.workspace.kinds.base import Decision, GateResult, GateTest, Results, Summary
from fewword.workspace.layout import Workspace
from fewword.workspace.params import Params

log = logging.getLogger(__name__)

BM25 = "BM25"
ENCODER_ALONE = "its encoder alone"
DEPTH = 50  # of a ranking, before the documents that only one of two indexes has are taken out
FIRST_SHARE = 0.8  # A first index needs this share of its baseline's score. Held-out sentences flatter BM25.
JUDGEMENT_NAMES = ("qrel", "judg")
_held_out_scores: dict[str, dict[str, np.ndarray]] = {}  # The stage `evaluate` and the gate ask for the same ones.


def _earlier(workspace: Workspace, params: Params, space_id: str) -> Path:
    """Where most vectors can be taken from: the last build, or else the champion."""
    places = [workspace.model("index"), workspace.champions / params.name_of("index") / "model"]
    usable = (
        place for place in places if standing_index(place) == place and manifest_of(place)["space_id"] == space_id
    )
    return next(usable, places[0])


def train(
    workspace: Workspace,
    params: Params,
    out: Path,
    on_metrics: OnMetrics | None = None,
    spread: Callable[[SentenceEncoder], Embed] | None = None,
) -> None:
    """`spread` gives a way to embed on other machines."""
    if not (stored := stored_documents(workspace)):
        return stage_outputs.skip_training(out, "data/documents/ is empty.")
    documents, language = stored
    collection = Collection.of(documents)
    name = params.train_index.encoder
    with tempfile.TemporaryDirectory() as scratch:
        if workspace.is_sample("index") and not name:  # The sample must run with no network.
            name = str(Path(scratch, "sample-topics"))
            write_topic_encoder(with_titles(collection.passages), language, Path(name))
        encoder = SentenceEncoder.of_any(workspace.pretrained(name) if name else defaults_for(language).retriever)
        meanings = given_meanings(workspace.model("glossary"))
        earlier = _earlier(workspace, params, encoder.space_id)
        counts = write_index(
            collection, encoder, out / "model", language, meanings, earlier, spread and spread(encoder)
        )
    log.info("Embedded %s of the %s passages.", f"{counts['embedded']:,}", f"{counts['passages']:,}")
    return on_metrics(0, dict(counts)) if on_metrics else None


def _users_queries(workspace: Workspace, params: Params, index: Index) -> Judged | None:
    if not (files := workspace.files("queries")) or workspace.is_sample("index"):
        return None
    judgements = [file for file in files if any(name in file.name.lower() for name in JUDGEMENT_NAMES)]
    queries = [file for file in files if file not in judgements]
    if len(queries) != 1 or len(judgements) != 1:
        raise InputError(f"{workspace.data / 'queries'}: expected a file of queries, and one whose name has qrels.")
    return judged_queries(index, queries[0], judgements[0], params.documents.reading)


def _ndcg_by_method(index: Index, judged: Judged, counted: set[str] | None = None) -> dict[str, np.ndarray]:
    """Only the `counted` documents take up a rank."""
    scores = {}
    for name, method in {
        "fewword": index.ranking,
        BM25: index.bm25_ranking,
        ENCODER_ALONE: index.vector_ranking,
    }.items():
        ranked = (index.ids_of(index.best_passages(method(text), DEPTH).rows) for text, _ in judged.values())
        found = [[each for each in ids if counted is None or each in counted] for ids in ranked]
        scores[name] = search_scores(found, [grades for _, grades in judged.values()])[NDCG].to_numpy()
    return scores


class IndexTest(GateTest):
    """On the user's judged queries, or else on held-out titles and sentences.

    Nobody has judged a new document, so one that only some of the indexes have does not count against them.
    """

    baselines = (BM25,)

    def __init__(self, workspace: Workspace, params: Params, models: Sequence[Path], seen: np.ndarray) -> None:
        self._indexes = {folder: Index(folder) for folder in models}
        self._most_removed = params.register_index.most_removed
        self._scores: dict[Path, dict[str, np.ndarray]] = {}
        newest = self._indexes[models[0]]
        self._passages = None
        if judged := _users_queries(workspace, params, newest):
            self.measure = "nDCG@10 on the judged queries"
        else:
            self.measure = "nDCG@10 on held-out titles and sentences"
            self._passages, judged = held_out_queries(newest)
        self._judged = judged
        self.clusters = np.arange(len(judged))

    @cached_property
    def _counted(self) -> set[str]:
        shared = set.intersection(*(set(index.documents["id"].to_pylist()) for index in self._indexes.values()))
        return shared.union(*(grades for _, grades in self._judged.values()))

    def _on_held_out(self, index: Index, passages: pl.DataFrame) -> dict[str, np.ndarray]:
        """What is left of the passages is indexed with this index's encoder and mixture."""
        key = repr([index.encoder.space_id, index.language, index.mixture, self._judged, passages["text"].hash().sum()])
        if key not in _held_out_scores:
            with tempfile.TemporaryDirectory() as scratch:
                write_index(Collection.of(passages), index.encoder, Path(scratch, "index"), index.language)
                small = Index(Path(scratch, "index"))
                small.mixture = index.mixture
                _held_out_scores[key] = _ndcg_by_method(small, self._judged)
        return _held_out_scores[key]

    def scores(self, folder: Path, baseline: str | None = None) -> np.ndarray:
        index = self._indexes[folder]
        if folder not in self._scores and self._passages is None:
            self._scores[folder] = _ndcg_by_method(index, self._judged, self._counted)
        elif folder not in self._scores and self._passages is not None:
            self._scores[folder] = self._on_held_out(index, self._passages)
        return self._scores[folder][baseline or "fewword"]

    def _first_decision(self, folder: Path) -> tuple[Decision, GateResult]:
        result = self.against_baseline(folder, folder)
        if result.is_clear_loss and result.score < FIRST_SHARE * result.rival_score:
            return Decision("refused", f"It is far below its baseline: {result}."), result
        return Decision("promoted", f"There was none before it: {result}."), result

    def _later_decision(self, folder: Path, rival: Path, name: str) -> tuple[Decision, GateResult]:
        new, old = self._indexes[folder], self._indexes[rival]
        result = self.against_model(folder, rival, name)
        has_new_encoder = new.encoder.space_id != old.encoder.space_id
        if has_new_encoder and result.gain is not None and not result.is_clear_loss:  # Keywords can hide a bad one.
            ours, theirs = (self.scores(each, ENCODER_ALONE) for each in (folder, rival))
            alone = self.compared(ours, theirs, name, f"{self.measure}, by {ENCODER_ALONE},")
            result = alone if alone.is_clear_loss else result
        removed = _changes(folder, rival)["removed"]
        if removed > self._most_removed * len(old.documents) and not (has_new_encoder and result.is_clear_loss):
            return Decision("held", f"{removed:,} of the {len(old.documents):,} documents of {name} have gone."), result
        if result.is_clear_loss:
            return Decision("refused", f"It is clearly worse: {result}."), result
        if has_new_encoder and result.gain is None:
            return Decision("held", f"It has another encoder, and {result}."), result
        return Decision("promoted", f"It is fresher, and not clearly worse: {result}."), result

    def decide(self, folder: Path, rival: Path | None, name: str) -> tuple[Decision, dict[str, object]]:
        decision, result = self._later_decision(folder, rival, name) if rival else self._first_decision(folder)
        return decision, result.tags()


GATE_TEST = IndexTest


def _changes(folder: Path, earlier: Path) -> dict[str, int]:
    new = Collection.stored_in(folder)
    return changes(Collection.stored_in(earlier), new, pl.repeat(False, len(new.documents), eager=True))


def news(folder: Path, earlier: Path | None) -> dict[str, Any]:
    """How many documents were `added`, `changed` and `removed` since the `earlier` champion."""
    return (
        _changes(folder, earlier)
        if earlier
        else {"added": manifest_of(folder)["documents"], "changed": 0, "removed": 0}
    )


def evaluate(workspace: Workspace, params: Params, out: Path) -> None:
    folder = workspace.model("index")
    test = IndexTest(workspace, params, [folder], np.zeros(0))
    rows: list[dict[str, Any]] = []
    for method in ("fewword", BM25, ENCODER_ALONE) if len(test.clusters) else ():
        ours, theirs = test.scores(folder), test.scores(folder, method)
        rows.append(
            {
                "method": method,
                "queries": len(ours),
                "nDCG@10": float(theirs.mean()),
                "lead": list(test.gain(ours, theirs)),
            }
        )
    counts = {key: manifest_of(folder)[key] for key in ("documents", "passages")}
    verdict = f"It holds {counts['documents']:,} documents, in {counts['passages']:,} passages."
    results = {"split": "all", "sample": workspace.is_sample("index"), "verdict": verdict, "measure": test.measure}
    write_json(out / "results.json", results | {"methods": rows})
    ndcg = {row["method"].replace(" ", "_"): round(row["nDCG@10"], 4) for row in rows}
    write_json(out / "metrics.json", counts | {"ndcg": ndcg})


def summary(results: Results) -> Summary:
    return Summary(f"The index, by {results['measure']}", results["methods"], tables.lead_table(results["methods"]))


def report(results: Results, out: Path) -> None:
    caption = f"{results['measure']}, and fewword's lead with a 95% interval"
    write_page(
        "tables.html", out, title="The search index", results=results, tables=[(caption, summary(results).table)]
    )
