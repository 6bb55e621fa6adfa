"""An encoder with new tokens in a workspace: its stages, its gate test, and publishing its champion."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from mlflow.entities.model_registry import ModelVersion

from fewword.errors import InputError
from fewword.formats.atomic_output import atomic_write, folder_digest, write_json
from fewword.glossary.corpus import GlossaryText
from fewword.loading import load
from fewword.pretrained.load import pretrained_folder
from fewword.registry.tracking import DIGEST
from fewword.registry.versions import number_of, uri_of
from fewword.report import tables
from fewword.report.pages import write_page
from fewword.text.corpus import sentences_in
from fewword.tokens.api import ExtendedEncoder
from fewword.tokens.evaluate import ORIGINAL, OURS, SentenceSearch, score_tokens, split_of
from fewword.tokens.extend import extend_into
from fewword.training.loop import OnMetrics
from fewword.workspace.kinds.base import GateTest, Results, Summary
from fewword.workspace.layout import Workspace
from fewword.workspace.params import Params, publish_folder

SHOWN_WORDS = 200

FOLDER = "encoder"
RECORD = "encoder.json"


def sentences_of(workspace: Workspace, params: Params, split: str) -> tuple[pl.Series, str]:
    """The new words come from the domain text, or else from the training text. Also gives its language."""
    sentences, language = sentences_in([workspace.domain or workspace.text], params.ingest)
    return split_of(sentences, split), language


def original_encoder(workspace: Workspace, params: Params) -> Path:
    if params.train_tokens.encoder is None:
        raise InputError(f"{workspace.root / 'params.yaml'}: train-tokens.encoder must name the original encoder.")
    return pretrained_folder(workspace.pretrained(params.train_tokens.encoder))


def train(workspace: Workspace, params: Params, out: Path, on_metrics: OnMetrics | None = None) -> None:
    section = params.train_tokens
    names = {role: getattr(section, role) for role in ("encoder", "reader")}
    settings = section.model_copy(update={role: workspace.pretrained(name) for role, name in names.items() if name})
    (out / "model").mkdir()
    extend_into(out / "model", GlossaryText.of_texts(*sentences_of(workspace, params, "train")), settings)


def evaluate(workspace: Workspace, params: Params, out: Path) -> None:
    folder = workspace.model("tokens")
    model = ExtendedEncoder.open(folder)
    added = model.words.filter("added")
    search = SentenceSearch(*sentences_of(workspace, params, "test"), added["word"].to_list())
    rows = score_tokens(folder, original_encoder(workspace, params), search)
    shown = added.head(SHOWN_WORDS).select(
        "word", "count", pl.coalesce("means", pl.col("neighbours").list.join(", ")).alias("neighbours"), "reason"
    )
    results = {"split": "test", "sample": workspace.is_sample("tokens"), "verdict": model.verdict, "in_use": OURS}
    write_json(out / "results.json", results | {"search": rows, "added": len(added), "words": shown.to_dicts()})
    mrr = {row["method"].replace(" ", "_"): round(row["mrr"], 4) for row in rows}
    write_json(out / "metrics.json", {"added": len(added), "own_sentence_mrr": mrr})


def report(results: Results, out: Path) -> None:
    write_page("tokens.html", out, results=results, search=tables.lead_table(results["search"]))


def summary(results: Results) -> Summary:
    return Summary(
        "New words finding their held-out sentences", results["search"], tables.lead_table(results["search"])
    )


class TokensTest(GateTest):
    """The words are those that any of the models has added, so a model also answers for the words that it lost."""

    measure = "own-sentence MRR"
    baselines = (ORIGINAL,)

    def __init__(self, workspace: Workspace, params: Params, models: Sequence[Path], seen: np.ndarray) -> None:
        words = {word for folder in models for word in ExtendedEncoder.open(folder).words.filter("added")["word"]}
        self._original = original_encoder(workspace, params)
        self._search = SentenceSearch(*sentences_of(workspace, params, "gate"), sorted(words))
        self.clusters = np.arange(len(self._search.items))

    def scores(self, folder: Path, baseline: str | None = None) -> np.ndarray:
        return self._search.reciprocal_ranks(self._original if baseline else folder)


GATE_TEST = TokensTest


def publish(workspace: Workspace, params: Params, champion: ModelVersion) -> dict[str, Any]:
    """Copy the champion to a folder that keeps its name."""
    out = publish_folder(workspace, params) / FOLDER
    changed = not out.exists() or folder_digest(out) != champion.tags.get(DIGEST)
    message = f"{out} is up to date."
    if changed:
        message = f"Published {out} from version {champion.version}."
        if out.exists():
            message += " A text with a new word may now get another vector: encode those texts again."
        load(uri_of(champion)).save(out)
    record = {"model": champion.name, "version": number_of(champion), "space_id": champion.tags.get("space_id")}
    with atomic_write(out.with_name(RECORD)) as draft:
        write_json(draft, record)
    return record | {"folder": str(out), "changed": changed, "message": message}
