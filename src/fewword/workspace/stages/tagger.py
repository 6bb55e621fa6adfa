"""The stages that train and judge the tagger. Each fills the folder `out`."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fewword.datasets.sample import RULE
from fewword.errors import InputError
from fewword.formats.output import write_json
from fewword.tagger import exports
from fewword.tagger.api import tag_tokenised
from fewword.tagger.card import verdict
from fewword.tagger.data.labelled import Labelled, read_labelled
from fewword.tagger.evaluate import baselines
from fewword.tagger.evaluate.scoring import method_rows, sentence_leads
from fewword.tagger.folder import open_model, save_model
from fewword.tagger.settings import Columns, TaggerSettings
from fewword.tagger.training import fit_to_rows, learnable
from fewword.training.loop import OnMetrics
from fewword.workspace.layout import Workspace
from fewword.workspace.params import Params
from fewword.workspace.stages import common as shared_stages

EXAMPLES = 12


def labelled_rows(workspace: Workspace, params: Params) -> Labelled:
    assert workspace.labelled is not None
    return read_labelled(
        workspace.labelled, Columns() if workspace.is_sample("tagger") else params.train_tagger.columns
    )


def train_tagger(workspace: Workspace, params: Params, out: Path, on_metrics: OnMetrics | None = None) -> None:
    if workspace.labelled is None:
        return shared_stages.skip_training(out, "data/labelled/ is empty.")
    given, sample = params.train_tagger, workspace.is_sample("tagger")
    real_vectors = bool(workspace.vector_file) or not workspace.uses_sample
    lookup = shared_stages.lookup_for(workspace, given.words_model, "train-tagger", base=sample or real_vectors)
    settings = TaggerSettings(**given.model_dump(exclude={"columns", "words_model"}))
    model = fit_to_rows(labelled_rows(workspace, params), settings, lookup, on_metrics)
    (out / "model").mkdir()
    save_model(model, out / "model")
    return shared_stages.write_curve(out, model.facts["curve"])


def _headline(rows: list[dict[str, Any]]) -> dict[str, Any]:
    """Means over the labels: few enough figures for `dvc metrics show`, under names that MLflow accepts."""
    measures = pl.col(name for name in ("sentence_f1", "sentence_ap", "f1", "map") if name in rows[0])
    means = pl.DataFrame(rows).group_by("method", maintain_order=True).agg(measures.mean().round(4))
    return {row.pop("method").replace(" ", "_"): row for row in means.to_dicts()}


def evaluate_tagger(workspace: Workspace, params: Params, out: Path) -> None:
    if reason := workspace.skipped("tagger"):
        return shared_stages.skip_evaluation(out, reason)
    model = open_model(workspace.model("tagger"))
    train, held_out = learnable(labelled_rows(workspace, params))
    if not len(held_out):
        raise InputError(f"{workspace.labelled}: too few rows to hold any out and judge the tagger. Label more.")
    methods = {
        baselines.OURS: model.score,
        baselines.EVERY_TOKEN: baselines.every_token(len(model.labels)),
        baselines.FREQUENCY: baselines.relative_frequency(train),
    }
    if train.gold is not None and params.evaluate_tagger.trained_baselines:
        settings = model.settings.model_copy(update={"encoder": params.train_tagger.encoder})
        for name, baseline in ((baselines.GRADIENT, baselines.gradient), (baselines.CEILING, baselines.ceiling)):
            methods[name] = baseline(train, held_out.text, settings, model.reader.lookup)
    scores = {name: method(held_out.text) for name, method in methods.items()}
    rows = method_rows(held_out, scores)
    shown = held_out.text.select(np.argsort(~held_out.targets.any(axis=1), kind="stable")[:EXAMPLES])
    results = {
        "split": "held out",
        "rows": len(held_out),
        "methods": rows,
        "sentence_leads": sentence_leads(held_out, scores),
        "sample": workspace.is_sample("tagger"),
        "verdict": verdict(model) + (f" The sample is {RULE}" if workspace.is_sample("tagger") else ""),
        "top_words": model.facts["top_words"],
        "curve": model.facts["curve"],
        "colours": exports.colours(model.labels),
        "examples": [exports.heat_row(result) for result in tag_tokenised(model, shown)],
    }
    write_json(out / "results.json", results)
    return write_json(out / "metrics.json", _headline(rows))
