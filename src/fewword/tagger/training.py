"""Training a tagger on a user's labelled rows, with its held-out score."""

import logging
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from fewword.errors import InputError
from fewword.formats.labels import listed
from fewword.formats.output import atomic_folder, check_output
from fewword.lookup import Lookup
from fewword.tagger.api import Tagger
from fewword.tagger.card import verdict
from fewword.tagger.data.labelled import Labelled, read_labelled
from fewword.tagger.evaluate.scoring import sentence_rows, top_words
from fewword.tagger.fit.fitting import fit
from fewword.tagger.folder import FILES, OPTIONAL, save_model
from fewword.tagger.predictor import Predictor
from fewword.tagger.settings import Columns, TaggerSettings
from fewword.training.loop import OnMetrics
from fewword.vectors.files import read_vectors

log = logging.getLogger(__name__)

FEWEST = 2  # training rows with a label, and without it
ROWS_FOR_TOP_WORDS = 3_000


def learnable(data: Labelled) -> tuple[Labelled, Labelled]:
    """The training and held-out rows, under the labels that can be learned from them."""
    train, held_out = data.split()
    positives = train.targets.sum(axis=0)
    enough = np.minimum(positives, len(train) - positives) >= FEWEST
    if not enough.any():
        counts = ", ".join(f"{count} have {label!r}" for label, count in zip(data.labels, positives, strict=True))
        raise InputError(
            f"{data.name}: of {len(train)} training rows, {counts or 'none has a label'}. "
            f"The tagger learns from the contrast: it needs {FEWEST} rows with a label and {FEWEST} without, at least."
        )
    labels = np.array(data.labels)
    if not enough.all():
        log.warning("Left out %s: too few rows have, or lack, the label.", listed(labels[~enough].tolist()))
    return train.with_labels(labels[enough].tolist()), held_out.with_labels(labels[enough].tolist())


def fit_to_rows(
    data: Labelled, settings: TaggerSettings, lookup: Lookup | None, on_metrics: OnMetrics | None = None
) -> Predictor:
    train, held_out = learnable(data)
    if lookup:
        words, counts = data.text.words.filter(data.text.words.str.contains(r"[\p{L}\p{N}]")).value_counts()
        lookup.report_coverage(words.to_list(), counts.to_numpy())
    model = fit(train.text, train.targets, train.labels, held_out.text, settings, lookup, on_metrics)
    shown = train.text.select(np.sort(np.argsort(train.draws(), kind="stable")[:ROWS_FOR_TOP_WORDS]))
    commoner = train.targets.mean(axis=0) > 0.5
    model.facts |= {
        "encoder": settings.encoder
        and (Path(settings.encoder).name if Path(settings.encoder).is_dir() else settings.encoder),
        "held_out": sentence_rows(held_out, model.score(held_out.text).texts, commoner) if len(held_out) else [],
        "top_words": top_words(shown, model.score(shown).tokens, model.labels),
    }
    log.info("%s", verdict(model))
    return model


def train_to_folder(
    table: Path, out: Path, columns: Columns, settings: TaggerSettings, vectors: Path | None, words_model: Path | None
) -> Predictor:
    encoder = Path(settings.encoder) if settings.encoder and Path(settings.encoder).is_dir() else None
    check_output(out, [table, vectors, words_model, encoder], folder_of=FILES, optional=OPTIONAL)
    data = read_labelled(table, columns)
    model = fit_to_rows(data, settings, Lookup.of(read_vectors(vectors) if vectors else None, words_model))
    with atomic_folder(out) as draft:
        save_model(model, draft)
    return model


def train(
    table: str | PathLike[str],
    out: str | PathLike[str],
    *,
    text_column: str | None = None,
    label_column: str | Sequence[str] = (),
    positive: str | Sequence[str] = (),
    vectors: str | PathLike[str] | None = None,
    words_model: str | PathLike[str] | None = None,
    encoder: str | PathLike[str] | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
) -> Tagger:
    """Train a tagger on a table or CoNLL file of labelled sentences, save it in the folder `out`, and return it.

    `words_model` is a model folder. `encoder` is a Hugging Face name or a folder, and needs the `encoder` extra.
    """
    columns = Columns.parse({"text_column": text_column, "label_columns": label_column, "positive": positive}, "train")
    options = {"encoder": str(encoder) if encoder else None, "steps": steps, "minutes": minutes, "seed": seed}
    source, words = (Path(path) if path else None for path in (vectors, words_model))
    return Tagger(
        train_to_folder(Path(table), Path(out), columns, TaggerSettings.parse(options, "train"), source, words)
    )
