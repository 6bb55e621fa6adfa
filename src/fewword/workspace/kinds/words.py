"""The words model in a workspace: its stages, its gate test, and publishing the extended vector file."""

import json
import logging
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import mlflow
import numpy as np
import polars as pl
from mlflow.entities.model_registry import ModelVersion

from fewword.datasets.benchmarks import benchmark_words
from fewword.errors import InputError, Tally
from fewword.formats.atomic_output import atomic_write, read_json, write_json
from fewword.loading import load
from fewword.metrics import Interval, f1_difference, f1_of_counts
from fewword.registry.tracking import DIGEST, PUBLISHING, run_link
from fewword.registry.versions import Versions, number_of, uri_of
from fewword.report import plots, tables
from fewword.report.pages import write_page
from fewword.storage.digests import MANIFEST
from fewword.text.corpus import read_corpus
from fewword.text.sentence_splitting import IngestSettings
from fewword.text.token_store import TokenStore
from fewword.training.loop import OnMetrics
from fewword.vectors.files import VectorFile, extended_name, read_vectors
from fewword.vectors.pinned import in_common
from fewword.vectors.word_vectors import Vectors
from fewword.words.api import WordModel
from fewword.words.data.contexts import Text
from fewword.words.data.episodes import HeldOut, freeze_contexts, splits_of
from fewword.words.evaluate import (
    AS_WRITTEN,
    BASELINE,
    CONTEXTS_ALONE,
    WITH_ENCODER,
    WITH_SPELLING,
    evaluate_model,
    findability_of,
    method_in_use,
)
from fewword.words.extend import Extension, find_extension, read_inputs, table_path, write_extension
from fewword.words.fit.adaptation import adapt_model, training_data_for
from fewword.words.fit.fit_model import fit_model
from fewword.words.folder import open_model
from fewword.words.predictor import ADDITIVE, TUNED, WordsPredictor
from fewword.words.settings import ExtendSettings
from fewword.workspace.data_stages import open_training_data, require_test_words
from fewword.workspace.kinds.base import GateTest, Results, Summary
from fewword.workspace.layout import Workspace
from fewword.workspace.mlflow_runs import provenance, workspace_run
from fewword.workspace.params import Params, publish_folder

log = logging.getLogger(__name__)

SHORT_NAMES = {CONTEXTS_ALONE: "hice", WITH_SPELLING: "hice_spelling", WITH_ENCODER: "encoder", TUNED: "a_la_carte"}

RECORD = "published.json"


def train(workspace: Workspace, params: Params, out: Path, on_metrics: OnMetrics | None = None) -> None:
    data = open_training_data(workspace)
    origin = read_json(workspace.output("vectors") / "origin.json")
    require_test_words(workspace, data)
    settings = params.train_words.with_preset()
    if settings.encoder:
        settings = settings.model_copy(update={"encoder": workspace.pretrained(settings.encoder)})
    model, progress = fit_model(data, settings, origin, on_metrics)
    WordModel(model).save(out / "model")
    curve = pl.DataFrame(progress.curve, schema={"step": pl.Int64, "loss": pl.Float64, "dev_mrr": pl.Float64})
    curve.write_csv(out / "curve.csv")
    if on_metrics and progress.steps:
        speed = {
            "training_seconds": progress.seconds,
            "episodes_per_second": progress.steps * settings.batch_size / progress.seconds,
            "batch_building_share": progress.batch_seconds / progress.seconds,
        }
        on_metrics(progress.steps, speed)


def adapt(workspace: Workspace, params: Params, out: Path, on_metrics: OnMetrics | None = None) -> None:
    model = open_model(workspace.output("train-words") / "model")
    settings = params.adapt_words
    if workspace.domain and settings.steps:
        reserved = benchmark_words(workspace.data / "benchmarks")
        with read_corpus([workspace.domain], params.ingest, model.vectors.tokeniser) as (store, name):
            new = training_data_for(model, store, name, settings.seed, reserved=reserved)
            model, outcome = adapt_model(model, new, open_training_data(workspace), settings, on_metrics)
    else:
        reason = "adapt-words.steps is 0" if workspace.domain else "data/domain/ is empty"
        outcome = {"skipped": True, "adapted": False, "verdict": f"Adaptation was skipped: {reason}."}
        log.info("%s", outcome["verdict"])
    WordModel(model).save(out / "model")
    write_json(out / "outcome.json", outcome)


def headline_metrics(results: dict[str, Any]) -> dict[str, Any]:
    """The few figures that `dvc metrics show` and MLflow's run table have room for."""
    metrics: dict[str, Any] = {"words": results["words"]}
    for row in results["held_out"]:
        if row["method"] in SHORT_NAMES:
            metrics.setdefault(f"mrr_{SHORT_NAMES[row['method']]}", {})[f"k{row['k']}"] = round(row["mrr"], 4)
    for row in results["findable"]:
        if row["method"] == AS_WRITTEN:
            metrics.setdefault("pair_f1", {})[f"k{row['k']}"] = round(row["f1"], 4)
    for row in results["public_sets"]:
        if row["set"] == "Chimera" and row["method"] in SHORT_NAMES:
            metrics.setdefault(f"chimera_{SHORT_NAMES[row['method']]}", {})[f"k{row['k']}"] = round(row["score"], 4)
    return metrics


def evaluate(workspace: Workspace, params: Params, out: Path) -> None:
    model = WordModel.open(workspace.model("words"))
    data = open_training_data(workspace)
    split = params.evaluate_words.split
    held_out = data.held_out(split)
    if not held_out:
        raise InputError(f"{workspace.text}: too little text; no {split} word is in the fresh text.")
    with model.predictor.in_bulk():
        results, scores = evaluate_model(model.predictor, data, held_out, workspace.data / "benchmarks")
    adaptation = read_json(workspace.output("adapt-words") / "outcome.json")
    results |= {"split": split, "sample": workspace.uses_sample, "verdict": f"{model.verdict} {adaptation['verdict']}"}
    results["in_use"] = method_in_use(model.predictor)
    scores.write_parquet(out / "scores.parquet")
    write_json(out / "results.json", results)
    write_json(out / "metrics.json", headline_metrics(results))
    mrr = pl.DataFrame(results["held_out"]).select("k", "mrr", pl.col("method").replace(SHORT_NAMES))
    mrr.pivot("method", index="k").write_csv(out / "mrr.csv")


def _new_words(
    model: WordModel, texts: list[Path], reading: IngestSettings, known: Vectors, settings: ExtendSettings
) -> Extension:
    as_written = model.predictor.reads_with_encoder
    with read_inputs(texts, None, None, None, reading, model.vectors, as_written) as inputs:
        return find_extension(model.predictor, replace(inputs, known=known), settings)


def extend(workspace: Workspace, params: Params, out: Path) -> None:
    """Write the extended vector file. The new words come from the domain text, or else from the training text."""
    model = WordModel.open(workspace.model("words"))
    text = workspace.domain or workspace.text
    extension = _new_words(model, [text], params.ingest, model.vectors, params.extend)
    source = VectorFile.at(workspace.vector_file)
    write_extension(extension, model.vectors, source, out / extended_name(source), new_only=False)


def report(results: Results, out: Path) -> None:
    figure = plots.words_plots(results)
    write_page("words.html", out, results=results, figure=figure, tables=tables.word_tables(results))


def summary(results: Results) -> Summary:
    caption = f"MRR of {results['words']:,} held-out words in fresh text, among {results['vocabulary']:,}"
    return Summary(caption, results["held_out"], tables.mrr_table(results["held_out"]))


class RankTest(GateTest):
    """Models with different base vectors are compared by rank among the words that both have."""

    measure = "MRR"
    baselines = (TUNED, ADDITIVE)

    def __init__(self, workspace: Workspace, params: Params, models: Sequence[Path], seen: np.ndarray) -> None:
        data = open_training_data(workspace)
        self._models = {folder: open_model(folder) for folder in models}
        opened = self._models.values()
        self._store = data.text.store
        targets = data.targets
        self._shared = in_common(*(model.vectors for model in opened))[0]
        hashes = TokenStore.open(workspace.output("corpus")).sentence_hashes()
        unseen = ~np.isin(hashes, seen)[self._store.sentence_of(targets.occurrences.positions)]
        frozen = freeze_contexts(data.text, replace(targets, fresh=targets.fresh & unseen), params.contexts)
        usable = frozen["word"].is_in(pl.Series(self._shared.words, dtype=pl.String).implode()).to_numpy()
        for model in opened:
            splits = splits_of(model.vectors.rules.stems(frozen["word"]), model.episode_settings)
            usable = usable & np.isin(splits, ("gate", "test"))
        self._words = HeldOut.of(frozen.filter(usable), ["gate"], data.text)
        self.clusters = self._words.table["stem"].to_numpy()

    def opened(self, folder: Path) -> tuple[WordsPredictor, HeldOut]:
        """The model, and the gate words as its own vectors read them."""
        model = self._models.get(folder) or open_model(folder)
        rows = [model.vectors.index[word] for word in self._words.table["word"]]
        table = self._words.table.with_columns(row=pl.Series(rows, dtype=pl.Int64))
        return model, replace(self._words, table=table, text=Text(self._store, model.vectors))

    def scores(self, folder: Path, baseline: str | None = None) -> np.ndarray:
        model, words = self.opened(folder)
        _, shared = in_common(self._shared, model.vectors)
        with model.in_bulk():
            return model.reciprocal_ranks(words, baseline, spelling=True, among=shared)


class WordsTest(GateTest):
    """Consumers get placed vectors, so those decide: which known words list each gate word among their ten nearest."""

    measure = "pair F1 of the placed vectors"
    baselines = (BASELINE,)
    others_only_veto = True

    def __init__(self, workspace: Workspace, params: Params, models: Sequence[Path], seen: np.ndarray) -> None:
        self._ranks = RankTest(workspace, params, models, seen)
        self.others = (self._ranks,)
        self.clusters = self._ranks.clusters

    @classmethod
    def of(cls, workspace: Workspace, params: Params, models: Sequence[Path], seen: np.ndarray) -> GateTest:
        """Each space has its own true pairs, so models of two spaces are compared by rank alone."""
        spaces = {read_json(folder / MANIFEST)["space_id"] for folder in models}
        return (cls if len(spaces) == 1 else RankTest)(workspace, params, models, seen)

    @staticmethod
    def seen(workspace: Workspace) -> np.ndarray:
        hashes = TokenStore.open(workspace.output("corpus")).sentence_hashes()
        return np.unique(hashes[~np.load(workspace.output("vectors") / "fresh.npy")])

    def scores(self, folder: Path, baseline: str | None = None) -> np.ndarray:
        """(words, 3): the pairs that are right, that are written, and that are true."""
        model, words = self._ranks.opened(folder)
        with model.in_bulk():
            return findability_of(model, words, baseline or AS_WRITTEN).counts

    def overall(self, scores: np.ndarray) -> float:
        return float(f1_of_counts(scores.sum(axis=0)))

    def gain(self, ours: np.ndarray, theirs: np.ndarray) -> Interval:
        return f1_difference(ours, theirs, self.clusters)


GATE_TEST = WordsTest


def _published_before(file: Path, base: Vectors) -> Extension | None:
    """The new words in an earlier publication, if there is one in this space."""
    if not (file.exists() and table_path(file).exists()):
        return None
    vectors = read_vectors(file)
    if Vectors(vectors.words[: len(base)], vectors.matrix[: len(base)]).space_id != base.space_id:
        return None
    words = pl.Series("word", vectors.words[len(base) :], pl.String)
    table = words.to_frame().join(pl.read_parquet(table_path(file)), "word", maintain_order="left")
    rows = [vectors.index[word] for word in table["word"]]
    return Extension(table, Vectors(table["word"].to_list(), vectors.matrix[rows]), Tally())


def _joined(first: Vectors, second: Vectors) -> Vectors:
    return Vectors(first.words + second.words, np.concatenate([first.matrix, second.matrix]))


def _write_publication(
    workspace: Workspace, params: Params, model: WordModel, old: Path, out: Path, withdrawn: list[int]
) -> dict[str, int]:
    """Keep the words of `old`, except those made by a `withdrawn` version, and add the new ones. Returns the counts."""
    base = model.vectors
    before = _published_before(old, base)
    tables = []
    kept = Vectors([], base.matrix[:0])
    if before and params.retrain.keep_published:
        stays = ~before.table["version"].is_in(withdrawn)
        tables.append(before.table.filter(stays))
        kept = Vectors(tables[0]["word"].to_list(), before.vectors.matrix[stays.to_numpy()])
    new = kept
    room = None if params.extend.max_words is None else params.extend.max_words - len(kept)
    if room is None or room > 0:
        settings = params.extend.model_copy(update={"max_words": room})
        texts = [workspace.text, *filter(None, [workspace.domain])]
        found = _new_words(model, texts, params.ingest, _joined(base, kept), settings)
        tables.append(found.table.with_columns(version=pl.lit(model.version).cast(pl.Int64)))
        new = _joined(kept, found.vectors)
    same_space = Vectors.load(workspace.output("vectors")).space_id == base.space_id
    file = VectorFile.at(workspace.vector_file)
    tally = Tally()
    tally.kept["new words"] = len(new)
    table = pl.concat(tables, how="diagonal")  # An earlier publication may lack a column.
    write_extension(Extension(table, new, tally), base, file if same_space else None, out, False, like=file)
    earlier = before.vectors.words if before else []
    return {
        "words": len(base) + len(new),
        "new_words": len(new),
        "added": len(set(new.words) - set(earlier)),
        "made_again": sum(word in new and word not in kept for word in earlier),
        "withdrawn": sum(word not in new for word in earlier),
    }


def publish(workspace: Workspace, params: Params, champion: ModelVersion) -> dict[str, Any]:
    """Write the extended vector file with the champion. A word that was published before keeps its vector.

    The record is swapped in last, so a run that is killed publishes again.
    """
    if workspace.uses_sample and champion.tags.get("sample") != "true" and not workspace.files("domain"):
        return {"message": "Nothing was published: data/ has no text but the sample."}
    folder = publish_folder(workspace, params)
    out = folder / extended_name(VectorFile.at(workspace.vector_file))
    tags = provenance(workspace, "words")
    withdrawn = sorted(Versions(champion.name).rolled_back().values())
    values = params.model_dump(include={"ingest", "extend"}) | {"keep_published": params.retrain.keep_published}
    made_from = json.dumps([champion.tags.get(DIGEST), tags["data_hash"], withdrawn, values])
    last = read_json(folder / RECORD) if (folder / RECORD).exists() else {}
    if last.get("made_from") == made_from and out.exists():
        return last | {"file": str(out), "changed": False, "message": f"{out} is up to date."}

    for draft in folder.glob(".*.partial"):
        shutil.rmtree(draft, ignore_errors=True)
    model = load(uri_of(champion))
    model.version = str(champion.version)
    record = {"model": champion.name, "version": number_of(champion), "space_id": model.space_id}
    tags |= {key: str(value) for key, value in record.items()}
    with atomic_write(folder / RECORD) as record_draft, atomic_write(out) as draft:
        with workspace_run(workspace, PUBLISHING, tags, values) as run:
            counts = _write_publication(workspace, params, model, folder / last.get("file", out.name), draft, withdrawn)
            mlflow.log_metrics(dict(counts))
            mlflow.log_artifact(str(draft))
            mlflow.log_artifact(str(table_path(draft)))
        record |= {"file": out.name, **counts, "run": run_link(run.id), "made_from": made_from}
        write_json(record_draft, record)
        table_path(draft).replace(table_path(out))

    changes = "{added:,} words added, {made_again:,} words made again, {withdrawn:,} words withdrawn".format(**counts)
    message = f"Published {out} from version {champion.version}, in space {model.space_id}: {changes}."
    if last.get("space_id", model.space_id) != model.space_id:
        message += f" The space was {last['space_id']}, so every vector has moved: index them again."
    return record | {"file": str(out), "changed": True, "message": message}
