"""Training a tagger on a user's labelled rows, with its held-out score."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np

from fewword.devices import on_device
from fewword.errors import InputError
from fewword.pretrained.load import defaults_for, origin_of, pretrained_folder
from fewword.tagger.api import ClassTagger, Tagger
from fewword.tagger.classes.inputs import (
    has_one_class_a_row,
    latest_rows,
    read_corrected_classes,
    read_names,
    read_unlabelled,
    suits_classes,
)
from fewword.tagger.classes.training import lacks_encoder, train_classes
from fewword.tagger.data.corrections import read_corrections
from fewword.tagger.data.labelled import read_labelled
from fewword.tagger.data.rows import LabelledRows
from fewword.tagger.evaluate import sentence_rows, top_words
from fewword.tagger.fit import fit
from fewword.tagger.fit_corrections import corrected
from fewword.tagger.model.inputs import TaggerInputs
from fewword.tagger.predictor import TaggerPredictor
from fewword.tagger.settings import NO_ENCODER, Columns, TaggerSettings
from fewword.text.sentence_splitting import IngestSettings
from fewword.text.tokeniser import Tokeniser
from fewword.training.loop import OnMetrics
from fewword.vectors.files import read_vectors
from fewword.words.lookup import Lookup

log = logging.getLogger(__name__)

ROWS_FOR_TOP_WORDS = 3_000
Paths = str | PathLike[str] | Sequence[str | PathLike[str]]


def _origin(encoder: str) -> str:
    origin = origin_of(encoder, pretrained_folder(encoder))
    return f"{origin['name']} at revision {origin['revision']}" if origin["revision"] else str(origin["name"])


def _top_words(model: TaggerPredictor, train: LabelledRows, inputs: TaggerInputs | None) -> dict[str, list[str]]:
    """Linear heads score all the rows at once from their kept states. The other models read a sample."""
    if inputs is not None and model.settings.is_linear:
        return top_words(train.text, model.score(train.text, inputs).tokens, model.labels)
    most = ROWS_FOR_TOP_WORDS // 3 if model.settings.encoder else ROWS_FOR_TOP_WORDS
    sample = train.text.select(np.sort(np.argsort(train.draws(), kind="stable")[:most]))
    return top_words(sample, model.score_roughly(sample).tokens, model.labels)


def train_on_rows(
    data: LabelledRows,
    settings: TaggerSettings,
    lookup: Lookup | None,
    on_metrics: OnMetrics | None = None,
    corrections: Callable[[list[str]], LabelledRows | None] = lambda labels: None,
) -> Tagger:
    """`corrections` reads them under the labels that are learned."""
    train, held_out = data.split_for_training()
    marked = corrections(train.labels)
    if lookup:
        lookup.read_by(data.text.rules)
        words, counts = data.text.words.filter(data.text.words.str.contains(r"[\p{L}\p{N}]")).value_counts()
        lookup.report_coverage(words.to_list(), counts.to_numpy())
    model, inputs = fit(train.text, train.training_targets(), train.labels, held_out.text, settings, lookup, on_metrics)
    if marked is not None:
        model = corrected(model, marked)
        if (is_marked := np.isin(held_out.draws(), marked.draws())).any():
            log.info("%d held-out rows are among the corrections, and so are not scored.", is_marked.sum())
        held_out = held_out.select(~is_marked)
    majority = train.positive_share > 0.5
    model.facts |= {
        "encoder": _origin(settings.encoder) if settings.encoder else None,
        "held_out": sentence_rows(held_out, model.score(held_out.text).texts, majority) if len(held_out) else [],
        "top_words": _top_words(model, train, inputs),
    }
    tagger = Tagger(model)
    log.info("%s", tagger.verdict)
    return tagger


def _chosen_encoder(asked: str | None, has_vectors: bool, language: str) -> str | None:
    """The default is an encoder, unless vectors were given or the hub is out of reach."""
    if asked == NO_ENCODER:
        log.info("With no encoder, as asked: the tagger learns its own LSTM.")
        return None
    if asked or has_vectors:
        return asked
    default = defaults_for(language).tagging
    try:
        pretrained_folder(default)
    except InputError as error:
        log.warning("With no encoder: the tagger learns its own LSTM, which finds fewer words. %s", error)
        return None
    log.info("Starting from the encoder %s; --encoder names another, or none.", default)
    return default


def _paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | PathLike) else list(map(Path, paths))


def train(
    table: str | PathLike[str] | None = None,
    out: str | PathLike[str] | None = None,
    *,
    labels: str | PathLike[str] | None = None,
    unlabelled: Paths = (),
    text_column: str | None = None,
    label_column: str | Sequence[str] = (),
    positive: str | Sequence[str] = (),
    encoding: str | None = None,
    sheet: str | None = None,
    language: str | None = None,
    vectors: str | PathLike[str] | None = None,
    words_model: str | PathLike[str] | None = None,
    encoder: str | PathLike[str] | None = None,
    tune_encoder: bool = False,
    corrections: Paths = (),
    steps: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
    preset: str | None = None,
    device: str | None = None,
) -> Tagger:
    """Train a tagger on a table or CoNLL file of labelled sentences, save it in the folder `out`, and return it.

    `words_model` is a model folder. `encoder` is a Hugging Face name, a folder or `"none"`. `corrections` are files of
    rows with marked words. `language` is a code such as `de`; by default it is detected. `preset="paper"` trains
    the authors' own network. For one class to a row, `labels` is a file of names and descriptions, which can stand
    in for the table, and `unlabelled` are files of further texts.
    """
    if out is None or not (table or labels):
        raise InputError("Give a TABLE or --labels, and --out.")
    reading = IngestSettings.of(text_column, encoding, sheet, language)
    columns = Columns.parse(dict(reading) | {"label_columns": label_column, "positive": positive}, "train")
    options = {"tune_encoder": tune_encoder, "steps": steps, "minutes": minutes, "seed": seed}
    named = str(encoder) if encoder else None
    settings = TaggerSettings.parse(options | {"preset": preset, "encoder": named}, "train").with_preset()
    vector_file = Path(vectors) if vectors else None
    words_folder = Path(words_model) if words_model else None
    encoder_folder = Path(encoder) if encoder and Path(encoder).is_dir() else None
    marked_files, further_files = _paths(corrections), _paths(unlabelled)
    given = [*_paths(table or ()), *_paths(labels or ()), *further_files, *marked_files]
    Tagger.check_target(out, [*given, vector_file, words_folder, encoder_folder])
    lookup = Lookup.of(read_vectors(vector_file) if vector_file else None, words_folder)
    tokeniser = (lookup.new_tokeniser() if lookup else Tokeniser.new()).take_language(language)
    asks_classes = bool(labels or further_files)
    data = read_labelled(Path(table), columns, tokeniser, need_positive=not asks_classes) if table else None
    descriptions = read_names(Path(labels), encoding, data.labels if data else ()) if labels else {}
    highlights = bool(columns.positive or lookup or preset or tune_encoder or named == NO_ENCODER)
    if asks_classes and (highlights or (data and not has_one_class_a_row(data))):
        raise InputError(
            "--labels and --unlabelled are for one class to a row, on a sentence encoder. They cannot go with several "
            "labels in a row, marked words, --positive, vectors, --preset, --tune-encoder or --encoder none."
        )
    if data is None or asks_classes or (not highlights and suits_classes(data) and not lacks_encoder(data, named)):
        corrected_rows = read_corrected_classes(marked_files, tokeniser, encoding)
        if asks_classes or all(map(has_one_class_a_row, corrected_rows)):
            if steps or minutes:
                log.warning("One class to a row is fitted in one go, so --steps and --minutes change nothing.")
            rows = latest_rows([*([data] if data else []), *corrected_rows])
            own_rows = [Path(table)] if table and (Path(table).is_file() or Path(table).is_dir()) else []
            texts = read_unlabelled([*own_rows, *further_files], reading, tokeniser)
            with on_device(device):
                tagger: Tagger = ClassTagger(train_classes(rows, descriptions, texts, named, tokeniser))
            log.info("%s", tagger.verdict)
            tagger.save(out)
            return tagger
    assert data is not None
    chosen = None if preset else _chosen_encoder(named, lookup is not None, tokeniser.rules.language)
    if tune_encoder and not chosen:
        raise InputError("--tune-encoder: there is no encoder to tune. Name one with --encoder.")
    settings = settings.model_copy(update={"encoder": chosen})
    marked = partial(read_corrections, marked_files, tokeniser=tokeniser, encoding=encoding)
    with on_device(device):
        tagger = train_on_rows(data, settings, lookup, corrections=marked)
    tagger.save(out)
    return tagger
