"""The stages that train and judge the sentence encoder. Each fills the folder `out`."""

from pathlib import Path
from typing import Any

import numpy as np

from fewword.formats.output import write_json
from fewword.sentences.card import verdict
from fewword.sentences.data.pairs import FEWEST, Pairs, neighbours, too_few
from fewword.sentences.evaluate import baselines
from fewword.sentences.evaluate.next_sentence import retrieval_rows
from fewword.sentences.evaluate.suite import run_suite
from fewword.sentences.fit.fitting import untrained
from fewword.sentences.folder import open_model, save_model
from fewword.sentences.predictor import Predictor
from fewword.sentences.settings import EncoderSettings
from fewword.sentences.training import fit_to_store, simple_methods
from fewword.text.store import TokenStore
from fewword.training.loop import OnMetrics
from fewword.workspace.layout import Workspace
from fewword.workspace.params import Params
from fewword.workspace.stages import common as shared_stages

EXAMPLES = 8


def train_sentences(workspace: Workspace, params: Params, out: Path, on_metrics: OnMetrics | None = None) -> None:
    store, given = TokenStore.open(workspace.output("corpus")), params.train_sentences
    if given.steps == 0:
        return shared_stages.skip_training(out, "train-sentences.steps is 0.")
    if neighbours(store).sum() < FEWEST:
        return shared_stages.skip_training(out, too_few(store, "data/text/"))
    lookup = shared_stages.lookup_for(workspace, given.words_model, "train-sentences")
    assert lookup is not None
    settings = EncoderSettings(**given.model_dump(exclude={"words_model"}))
    model = fit_to_store(store, Pairs.of(store, "data/text/"), lookup, settings, on_metrics)
    (out / "model").mkdir()
    save_model(model, out / "model")
    return shared_stages.write_curve(out, model.facts["curve"])


def _examples(model: Predictor, store: TokenStore, held_out: np.ndarray) -> list[dict[str, str]]:
    texts = list(dict.fromkeys(text for text in store.text(held_out) if 30 < len(text) < 160))
    vectors = model.encode(texts)
    cosines = vectors @ vectors.T - 2 * np.eye(len(texts))
    shown = range(0, len(texts), len(texts) // EXAMPLES + 1)
    return [{"sentence": texts[at], "nearest": texts[cosines[at].argmax()]} for at in shown]


def evaluate_sentences(workspace: Workspace, params: Params, out: Path) -> None:
    if reason := workspace.skipped("sentences"):
        return shared_stages.skip_evaluation(out, reason)
    model, store = open_model(workspace.model("sentences")), TokenStore.open(workspace.output("corpus"))
    pairs, split = Pairs.of(store, "data/text/"), params.evaluate_sentences.split
    methods = simple_methods(model)
    methods[baselines.UNTRAINED] = untrained(store, pairs, model.reader.lookup, model.settings).encode
    results: dict[str, Any] = {
        "split": split,
        "retrieval": retrieval_rows(store, pairs.held_out, methods),
        "suite": run_suite(workspace.data / "benchmarks", methods.items(), split),
        "sample": workspace.uses_sample,
        "verdict": verdict(model),
        "curve": model.facts["curve"],
        "examples": _examples(model, store, pairs.held_out),
    }
    write_json(out / "results.json", results)
    headline = {
        name: {row["method"].replace(" ", "_"): round(row[key], 4) for row in results[part]}
        for name, part, key in (("next_sentence_mrr", "retrieval", "mrr"), ("suite_average", "suite", "average"))
    }
    return write_json(out / "metrics.json", headline)
