"""The trained encoder on the suite, with and without vocabulary expansion, beside every baseline."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from sentence_transformers import SentenceTransformer

from benchmarks.common import markdown
from fewword.formats.atomic_output import write_json
from fewword.loading import load
from fewword.report.tables import lead_table, suite_table
from fewword.sentences.evaluate import baselines
from fewword.sentences.evaluate.senteval import run_suite
from fewword.sentences.skip_thought.fit import untrained
from fewword.sentences.skip_thought.pairs import Pairs
from fewword.text.token_store import TokenStore
from fewword.vectors.word_vectors import Vectors
from fewword.words.lookup import Lookup
from fewword.workspace.layout import Workspace
from fewword.workspace.params import load_params

REFERENCE = "sentence-transformers/all-MiniLM-L6-v2"


def _methods(workspace: Workspace, store: TokenStore, pairs: Pairs) -> Iterator[tuple[str, baselines.Features]]:
    reference = SentenceTransformer(REFERENCE)

    def pretrained(texts: Sequence[str]) -> np.ndarray:
        distinct, which = np.unique(np.array(texts, object), return_inverse=True)
        return np.asarray(reference.encode(distinct.tolist()))[which]

    lookup = Lookup(Vectors.load(workspace.output("vectors")))
    yield REFERENCE.partition("/")[2], pretrained
    yield baselines.TF_IDF, baselines.tf_idf
    yield baselines.MEAN_VECTORS, baselines.mean_vectors(lookup)
    yield baselines.UNTRAINED, untrained(store, pairs, lookup, load_params(workspace).train_sentences).encode
    model = load(workspace.model("sentences")).predictor
    yield baselines.OURS, model.encode
    model.reader.lookup = Lookup.of(None, workspace.output("train-words") / "model") or lookup
    yield "fewword, with a words model", model.encode
    model.reader.lookup = lookup
    for encoder in model.encoders:
        encoder.expansion.zero_()
    yield "fewword, no expansion", model.encode


def run(workspace: Workspace, out: Path) -> None:
    store = TokenStore.open(workspace.output("corpus"))
    suite = run_suite(workspace.data / "benchmarks", _methods(workspace, store, Pairs.of(store, "the corpus")))
    retrieval = load(workspace.model("sentences")).predictor.facts["held_out"]
    write_json(out / "results.json", suite)
    (out / "tables.md").write_text(f"{markdown(suite_table(suite))}\n\n{markdown(lead_table(retrieval))}\n", "utf-8")
