"""The stages that train, judge and use the words model. Each fills the folder `out`."""

import logging
from pathlib import Path
from typing import Any

import polars as pl

from fewword.datasets.word_benchmarks import benchmark_words
from fewword.errors import InputError
from fewword.formats.output import read_json, write_json
from fewword.text.reading import read_corpus
from fewword.training.checkpoints import Progress
from fewword.training.loop import OnMetrics
from fewword.words.card import verdict
from fewword.words.evaluate import held_out as evaluation
from fewword.words.evaluate.public_sets import evaluate_public_sets
from fewword.words.extend import find_extension, write_extension
from fewword.words.fit.adapting import adapt_model
from fewword.words.fit.fitting import fit_model
from fewword.words.folder import open_model, save_model
from fewword.words.predictor import TUNED
from fewword.words.training import material_for
from fewword.workspace.layout import Workspace
from fewword.workspace.params import Params
from fewword.workspace.stages.data import open_training_data

log = logging.getLogger(__name__)

SHORT_NAMES = {evaluation.CONTEXTS_ALONE: "hice", evaluation.WITH_SPELLING: "hice_spelling", TUNED: "a_la_carte"}


def trained_model(workspace: Workspace) -> Path:
    return workspace.output("train-words") / "model"


def train_words(workspace: Workspace, params: Params, out: Path, on_metrics: OnMetrics | None = None) -> Progress:
    material = open_training_data(workspace)
    origin = read_json(workspace.output("vectors") / "origin.json")
    model, history = fit_model(material, params.train_words, origin, on_metrics)
    if not material.held_out("test"):
        raise InputError(
            f"{workspace.text}: too little text to evaluate a model: no test word has two sentences of fresh text. "
            "Add text, or use `fewword words train`, which falls back on a baseline."
        )
    (out / "model").mkdir()
    save_model(model, out / "model")
    pl.DataFrame(history.curve, schema={"step": pl.Int64, "loss": pl.Float64, "dev_mrr": pl.Float64}).write_csv(
        out / "curve.csv"
    )
    return history


def adapt_words(workspace: Workspace, params: Params, out: Path, on_metrics: OnMetrics | None = None) -> None:
    model, settings = open_model(trained_model(workspace)), params.adapt_words
    if workspace.domain and settings.steps:
        with read_corpus([workspace.domain], params.ingest) as (store, name):
            new = material_for(
                model, store, name, settings.seed, reserved=benchmark_words(workspace.data / "benchmarks")
            )
            model, outcome = adapt_model(model, new, open_training_data(workspace), settings, on_metrics)
    else:
        reason = "adapt-words.steps is 0" if workspace.domain else "data/domain/ is empty"
        outcome = {"skipped": True, "adapted": False, "verdict": f"Adaptation was skipped: {reason}."}
        log.info("%s", outcome["verdict"])
    (out / "model").mkdir()
    save_model(model, out / "model")
    write_json(out / "outcome.json", outcome)


def headline_metrics(results: dict[str, Any]) -> dict[str, Any]:
    """The few figures that `dvc metrics show` and MLflow's run table have room for."""
    metrics: dict[str, Any] = {"words": results["words"]}
    for row in results["held_out"]:
        if row["method"] in SHORT_NAMES:
            metrics.setdefault(f"mrr_{SHORT_NAMES[row['method']]}", {})[f"k{row['k']}"] = round(row["mrr"], 4)
    for row in results["public_sets"]:
        if row["set"] == "Chimera" and row["method"] in SHORT_NAMES:
            metrics.setdefault(f"chimera_{SHORT_NAMES[row['method']]}", {})[f"k{row['k']}"] = round(row["score"], 4)
    return metrics


def evaluate_words(workspace: Workspace, params: Params, out: Path) -> None:
    model, material = open_model(workspace.model("words")), open_training_data(workspace)
    held_out = material.held_out(params.evaluate_words.split)
    if not held_out:
        raise InputError(
            f"{workspace.text}: too little text; no {params.evaluate_words.split} word is in the fresh text."
        )
    baselines = evaluation.baseline_methods(model, material)
    methods = baselines | evaluation.model_methods(model)
    results, scores = evaluation.evaluate_held_out(model, held_out, methods)
    results |= {
        "public_sets": evaluate_public_sets(
            workspace.data / "benchmarks", methods, list(baselines), model.vectors, model.window
        ),
        "split": params.evaluate_words.split,
        "words": len(held_out),
        "vocabulary": len(model.vectors),
        "sample": workspace.uses_sample,
        "verdict": f"{verdict(model)} {read_json(workspace.output('adapt-words') / 'outcome.json')['verdict']}",
        "curve": model.facts["curve"],
    }
    scores.write_parquet(out / "scores.parquet")
    write_json(out / "results.json", results)
    write_json(out / "metrics.json", headline_metrics(results))
    mrr = pl.DataFrame(results["held_out"]).select("k", "mrr", pl.col("method").replace(SHORT_NAMES))
    mrr.pivot("method", index="k").write_csv(out / "mrr.csv")


def extend(workspace: Workspace, params: Params, out: Path) -> None:
    """From the domain text, or with none from the training text."""
    model, source = open_model(workspace.model("words")), workspace.vector_file
    with read_corpus([workspace.domain or workspace.text], params.ingest) as (store, name):
        extension = find_extension(model, store, model.vectors, params.extend, name)
    write_extension(extension, model.vectors, source, out / (source.name if source else "vectors.txt"), new_only=False)
