"""From a user's rows and names to a tagger of classes; and its scores on further rows."""

import logging
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np

from fewword.errors import InputError
from fewword.formats.label_columns import MOST_CLASSES, MOST_LABELS, label_key, listed
from fewword.metrics import f1
from fewword.pretrained.load import defaults_for, pretrained_folder
from fewword.sentences.pretrained import PretrainedPredictor
from fewword.tagger.classes.fit import fit_classes, name_texts
from fewword.tagger.classes.inputs import classes_among
from fewword.tagger.classes.kernel import NONE
from fewword.tagger.classes.predictor import ClassPredictor, embedded
from fewword.tagger.data.label_values import NO_LABEL
from fewword.tagger.data.rows import LabelledRows
from fewword.text.tokeniser import Tokeniser

log = logging.getLogger(__name__)

SHOWN_DOUBTS = 5


def _log_doubts(predictor: ClassPredictor, rows: LabelledRows, classes: np.ndarray) -> None:
    if doubts := predictor.facts["doubts"]:
        log.info("The labels of %s rows look wrong. `tagger review` shows them all. The clearest:", f"{len(doubts):,}")
    draws = rows.draws()
    names = [*predictor.labels, NO_LABEL]
    for draw, guess in doubts[:SHOWN_DOUBTS]:
        copies = np.flatnonzero(draws == draw)
        row = copies[classes[copies] != guess][0]
        rival = "a copy of it is labelled" if guess in classes[copies] else "looks like"
        log.info("  %r is labelled %s, but %s %s.", rows.text.texts[row][:80], names[classes[row]], rival, names[guess])


def lacks_encoder(rows: LabelledRows, encoder: str | None) -> bool:
    """Whether the default is out of reach, and the classes are few enough to be learned as yes-or-no labels instead."""
    if encoder or len(rows.labels) > MOST_LABELS:
        return False
    try:
        pretrained_folder(defaults_for(rows.text.rules.language).classes)
    except InputError as error:
        log.warning("Each label gets its own yes or no, since one class to a row needs an encoder. %s", error)
        return True
    return False


def train_classes(
    rows: LabelledRows | None,
    descriptions: Mapping[str, str],
    unlabelled: Sequence[str],
    encoder: str | None,
    tokeniser: Tokeniser,
) -> ClassPredictor:
    """The classes are those of the `descriptions`, and any others that the rows have."""
    described = set(map(label_key, descriptions))
    others = [label for label in (rows.labels if rows else []) if label_key(label) not in described]
    if descriptions and others:
        log.warning("The rows also have %s, which the list of names lacks.", listed(others))
    descriptions = {**descriptions, **dict.fromkeys(others, "")}
    if not 2 <= len(descriptions) <= MOST_CLASSES:
        raise InputError(f"There are {len(descriptions):,} classes; a tagger takes from 2 to {MOST_CLASSES:,}.")
    classes = classes_among(rows, list(descriptions)) if rows else np.zeros(0, np.int64)
    taught = {number for _, number in name_texts(descriptions)} | set(classes.tolist())
    if blank := [name for number, name in enumerate(descriptions) if number not in taught]:
        raise InputError(f"Nothing says what {listed(blank)} mean. Give each a labelled row, or NAME: description.")
    counts = np.bincount(classes[classes != NONE], minlength=len(descriptions))
    if (counts > 1).any() and (lone := list(compress(descriptions, counts == 1))):
        log.info("Only one row each is labelled %s. Check the spelling, or label a few more.", listed(lone))
    texts = rows.text.texts if rows else []
    language = tokeniser.take_language(None, [*texts, *unlabelled, *descriptions]).rules.language
    encoder = encoder or defaults_for(language).classes
    log.info("Each row gets one of %s classes, by the encoder %s; --encoder names another.", len(descriptions), encoder)
    predictor = fit_classes(descriptions, texts, classes, unlabelled, PretrainedPredictor.named(encoder), tokeniser)
    if rows:
        _log_doubts(predictor, rows, classes)
    return predictor


def class_scores(predictor: ClassPredictor, rows: LabelledRows) -> list[dict[str, Any]]:
    """A row for all classes together, and then one for each. A label that the model lacks counts as none."""
    known = set(map(label_key, predictor.labels))
    lacking = [label for label in rows.labels if label_key(label) not in known]
    if len(lacking) == len(rows.labels):
        raise InputError(
            f"{rows.name}: its labels are {listed(rows.labels)}, and the model's {listed(predictor.labels)}."
        )
    if lacking:
        log.warning("%s: the model lacks %s, so those rows should get no label.", rows.name, listed(lacking))
    truth = classes_among(rows, predictor.labels)
    guessed = predictor.decide(embedded(predictor.encoder, rows.text.texts)).classes
    names = dict(enumerate(predictor.labels)) | {NONE: NO_LABEL}
    each: list[dict[str, Any]] = [
        {"label": names[number], "rows": int((truth == number).sum()), "f1": f1(guessed == number, truth == number)}
        | {"accuracy": float((guessed[truth == number] == number).mean())}
        for number in np.unique(truth).tolist()
    ]
    overall = {"rows": len(rows), "f1": float(np.mean([row["f1"] for row in each]))}
    return [{"label": "all classes", **overall, "accuracy": float((guessed == truth).mean())}, *each]
