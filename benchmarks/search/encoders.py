"""The candidates for the default encoder, and the default after `sentences train`, on the smaller collections."""

import tempfile
import time
from pathlib import Path

import fewword
from benchmarks.search.sets import JudgedSet, judged_sets
from benchmarks.speed.measuring import write_tables
from fewword.metrics import NDCG
from fewword.pretrained.load import FOR_ENGLISH, MULTILINGUAL
from fewword.search.evaluate import by_query
from fewword.search.index import IndexSettings, build_index
from fewword.search.query import Index
from fewword.sentences.api import SentenceEncoder
from fewword.text.sentence_splitting import IngestSettings
from fewword.workspace.layout import Workspace

ADAPTED = "the default, adapted"
CANDIDATES = {
    ("Cranfield", "CACM", "COVID FAQ"): [
        FOR_ENGLISH.retriever,
        "ibm-granite/granite-embedding-small-english-r2",
        ADAPTED,
    ],
    ("XQuAD German", "JSQuAD"): [MULTILINGUAL.retriever, "ibm-granite/granite-embedding-97m-multilingual-r2"],
}


def _encoder(name: str, each: JudgedSet, scratch: Path) -> SentenceEncoder:
    if name == ADAPTED:
        return fewword.sentences.train(each.corpus, scratch / "model", encoder=FOR_ENGLISH.retriever)
    return SentenceEncoder.of_any(name)


def _row(name: str, collections: list[JudgedSet]) -> dict[str, str]:
    row = {"alone; in the search": name}
    seconds = 0.0
    for each in collections:
        with tempfile.TemporaryDirectory() as scratch:
            encoder = _encoder(name, each, Path(scratch))
            encoder.predictor.encode(["This converts it."], "query")
            started = time.perf_counter()
            build_index([each.corpus], Path(scratch, "index"), encoder, IngestSettings(), IndexSettings())
            seconds += time.perf_counter() - started
            index = Index(Path(scratch, "index"))
            scores = (
                by_query(index, method, each.judged, 10)[NDCG] for method in (index.vector_ranking, index.ranking)
            )
            row[each.name] = "; ".join(f"{each.to_numpy().mean():.3f}" for each in scores)
    return row | {"indexing": f"{seconds:.0f} s"}


def run(workspace: Workspace, out: Path) -> None:
    by_name = {each.name: each for each in judged_sets(workspace)}
    tables = [[_row(name, [by_name[each] for each in sets]) for name in names] for sets, names in CANDIDATES.items()]
    write_tables(out, *tables)
