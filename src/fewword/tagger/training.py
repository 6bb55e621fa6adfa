"""Training a tagger on a user's labelled rows, with its held-out score."""

import logging
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from fewword.lookup import Lookup
from fewword.tagger.api import Tagger
from fewword.tagger.data.labelled import read_labelled
from fewword.tagger.data.rows import LabelledRows
from fewword.tagger.evaluate.scoring import sentence_rows, top_words
from fewword.tagger.fit.fitting import fit
from fewword.tagger.settings import Columns, TaggerSettings
from fewword.training.loop import OnMetrics
from fewword.vectors.files import read_vectors

log = logging.getLogger(__name__)

ROWS_FOR_TOP_WORDS = 3_000


def train_on_rows(
    data: LabelledRows, settings: TaggerSettings, lookup: Lookup | None, on_metrics: OnMetrics | None = None
) -> Tagger:
    train, held_out = data.split_for_training()
    if lookup:
        words, counts = data.text.words.filter(data.text.words.str.contains(r"[\p{L}\p{N}]")).value_counts()
        lookup.report_coverage(words.to_list(), counts.to_numpy())
    model = fit(train.text, train.lessons(), train.labels, held_out.text, settings, lookup, on_metrics)
    sample = train.text.select(np.sort(np.argsort(train.draws(), kind="stable")[:ROWS_FOR_TOP_WORDS]))
    majority = train.positive_share > 0.5
    encoder = settings.encoder
    model.facts |= {
        "encoder": Path(encoder).name if encoder and Path(encoder).is_dir() else encoder,
        "held_out": sentence_rows(held_out, model.score(held_out.text).texts, majority) if len(held_out) else [],
        "top_words": top_words(sample, model.score(sample).tokens, model.labels),
    }
    tagger = Tagger(model)
    log.info("%s", tagger.verdict)
    return tagger


def train(
    table: str | PathLike[str],
    out: str | PathLike[str],
    *,
    text_column: str | None = None,
    label_column: str | Sequence[str] = (),
    positive: str | Sequence[str] = (),
    encoding: str | None = None,
    sheet: str | None = None,
    vectors: str | PathLike[str] | None = None,
    words_model: str | PathLike[str] | None = None,
    encoder: str | PathLike[str] | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
) -> Tagger:
    """Train a tagger on a table or CoNLL file of labelled sentences, save it in the folder `out`, and return it.

    `words_model` is a model folder. `encoder` is a Hugging Face name or a folder.
    """
    reading = {
        "text_column": text_column,
        "label_columns": label_column,
        "positive": positive,
        "encoding": encoding,
        "sheet": sheet,
    }
    columns = Columns.parse(reading, "train")
    options = {"encoder": str(encoder) if encoder else None, "steps": steps, "minutes": minutes, "seed": seed}
    settings = TaggerSettings.parse(options, "train")
    vector_file = Path(vectors) if vectors else None
    words_folder = Path(words_model) if words_model else None
    encoder_folder = Path(encoder) if encoder and Path(encoder).is_dir() else None
    Tagger.check_target(out, [Path(table), vector_file, words_folder, encoder_folder])
    data = read_labelled(Path(table), columns)
    lookup = Lookup.of(read_vectors(vector_file) if vector_file else None, words_folder)
    tagger = train_on_rows(data, settings, lookup)
    tagger.save(out)
    return tagger
