"""The trained encoder on the suite, with and without vocabulary expansion, beside every baseline."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from sentence_transformers import SentenceTransformer

from fewword.formats.output import write_json
from fewword.lookup import Lookup
from fewword.report.tables import lead_table, markdown, suite_table
from fewword.sentences.data.pairs import Pairs
from fewword.sentences.evaluate import baselines
from fewword.sentences.evaluate.suite import run_suite
from fewword.sentences.fit.fitting import untrained
from fewword.sentences.folder import open_model
from fewword.text.store import TokenStore
from fewword.vectors.word_vectors import Vectors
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
    model = open_model(workspace.model("sentences"))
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
    retrieval = open_model(workspace.model("sentences")).facts["held_out"]
    write_json(out / "results.json", suite)
    (out / "tables.md").write_text(f"{markdown(suite_table(suite))}\n\n{markdown(lead_table(retrieval))}\n", "utf-8")
