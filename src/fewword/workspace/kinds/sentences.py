"""The sentence encoder in a workspace: its stages and its gate test."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from fewword.formats.atomic_output import write_json
from fewword.report import plots, tables
from fewword.report.pages import write_page
from fewword.sentences.api import SentenceEncoder
from fewword.sentences.evaluate.baselines import OURS, UNTRAINED, with_baselines
from fewword.sentences.evaluate.next_sentence import SENTENCES_A_CLUSTER, retrieval_rows
from fewword.sentences.evaluate.senteval import run_suite
from fewword.sentences.settings import EncoderSettings
from fewword.sentences.skip_thought.fit import untrained
from fewword.sentences.skip_thought.pairs import Pairs, gate_pairs, reciprocal_ranks, too_few_pairs
from fewword.sentences.skip_thought.predictor import GRUPredictor
from fewword.sentences.training import adapt_to_sentences, train_on_store
from fewword.settings import TrainingBudget
from fewword.text.token_store import TokenStore
from fewword.training.loop import OnMetrics
from fewword.workspace.kinds.base import GateTest, Results, Summary
from fewword.workspace.layout import Workspace
from fewword.workspace.params import Params
from fewword.workspace.stage_outputs import lookup_for, skip_training, write_curve, written_sentences

EXAMPLES = 8


def _examples(encoder: SentenceEncoder, texts: list[str]) -> list[dict[str, str]]:
    """A few of the texts that are of a readable length, each with the nearest of the others."""
    texts = [text for text in dict.fromkeys(texts) if 30 < len(text) < 160]
    vectors = encoder.encode(texts)
    cosines = vectors @ vectors.T
    np.fill_diagonal(cosines, -np.inf)
    shown = range(0, len(texts), len(texts) // EXAMPLES + 1)
    return [{"sentence": texts[at], "nearest": texts[cosines[at].argmax()]} for at in shown]


def _training_sentences(workspace: Workspace, pairs: Pairs) -> pl.DataFrame:
    return written_sentences(workspace).select(pl.all().gather(np.union1d(pairs.train, pairs.train + 1))).collect()


def store_for(workspace: Workspace, params: Params) -> TokenStore:
    """A pretrained encoder reads the sentences as they were written."""
    store = TokenStore.open(workspace.output("corpus"))
    store.written = written_sentences(workspace) if params.train_sentences.encoder else None
    return store


def train(workspace: Workspace, params: Params, out: Path, on_metrics: OnMetrics | None = None) -> None:
    section = params.train_sentences
    if section.steps == 0:
        return skip_training(out, "train-sentences.steps is 0.")
    store = TokenStore.open(workspace.output("corpus"))
    if reason := too_few_pairs(store, "data/text/"):
        return skip_training(out, reason)
    pairs = Pairs.of(store, "data/text/")
    if section.encoder:
        adapting = TrainingBudget(steps=section.steps, minutes=section.minutes, seed=section.seed)
        sentences = _training_sentences(workspace, pairs)
        name = workspace.pretrained(section.encoder)
        encoder = adapt_to_sentences(sentences, store.rules.language, name, adapting, on_metrics)
    else:
        lookup = lookup_for(workspace, section.words_model, "train-sentences")
        assert lookup is not None
        settings = EncoderSettings(**section.model_dump(exclude={"words_model", "encoder"})).with_preset()
        encoder = train_on_store(store, pairs, lookup, settings, on_metrics)
    encoder.save(out / "model")
    return write_curve(out, encoder.predictor.facts["curve"])


def evaluate(workspace: Workspace, params: Params, out: Path) -> None:
    encoder = SentenceEncoder.open(workspace.model("sentences"))
    store = store_for(workspace, params)
    pairs = Pairs.of(store, "data/text/")
    model = encoder.predictor
    methods = with_baselines(model)
    if isinstance(model, GRUPredictor):
        methods[UNTRAINED] = untrained(store, pairs, model.reader.lookup, model.settings).encode
    results: Results = {
        "split": params.evaluate_sentences.split,
        "retrieval": retrieval_rows(store, pairs.held_out, methods),
        "suite": run_suite(workspace.data / "benchmarks", methods.items(), params.evaluate_sentences.split),
        "verdict": encoder.verdict,
        "curve": model.facts["curve"],
        "examples": _examples(encoder, store.as_written(pairs.held_out)),
        "sample": workspace.uses_sample,
    }
    write_json(out / "results.json", results)
    metrics = {
        "next_sentence_mrr": {row["method"].replace(" ", "_"): round(row["mrr"], 4) for row in results["retrieval"]},
        "suite_average": {row["method"].replace(" ", "_"): round(row["average"], 4) for row in results["suite"]},
    }
    write_json(out / "metrics.json", metrics)


def report(results: Results, out: Path) -> None:
    figure = plots.learning_curves(results["curve"]) if results["curve"] else ""
    retrieval = tables.lead_table(results["retrieval"])
    suite = tables.suite_table(results["suite"])
    write_page("sentences.html", out, results=results, figure=figure, retrieval=retrieval, suite=suite)


def summary(results: Results) -> Summary:
    return Summary("Finding the next sentence", results["retrieval"], tables.lead_table(results["retrieval"]))


class SentencesTest(GateTest):
    measure = "next-sentence MRR"

    def __init__(self, workspace: Workspace, params: Params, models: Sequence[Path], seen: np.ndarray) -> None:
        store = store_for(workspace, params)
        methods = with_baselines(SentenceEncoder.open(models[0]).predictor)
        self.baselines = tuple(name for name in methods if name != OURS)
        self._firsts = gate_pairs(store, np.concatenate([seen, self.seen(workspace)]))
        self._texts = store.as_written(np.concatenate([self._firsts, self._firsts + 1]))
        self.clusters = self._firsts // SENTENCES_A_CLUSTER

    @staticmethod
    def seen(workspace: Workspace) -> np.ndarray:
        store = TokenStore.open(workspace.output("corpus"))
        firsts = Pairs.of(store, "data/text/").train
        return np.unique(store.sentence_hashes()[np.concatenate([firsts, firsts + 1])])

    def scores(self, folder: Path, baseline: str | None = None) -> np.ndarray:
        encode = with_baselines(SentenceEncoder.open(folder).predictor)[baseline or OURS]
        vectors = encode(self._texts)
        pairs = len(self._firsts)
        return reciprocal_ranks(vectors[:pairs], vectors[pairs:], self._firsts)


GATE_TEST = SentencesTest
