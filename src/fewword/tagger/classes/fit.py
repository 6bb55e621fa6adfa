"""Fits a tagger of classes to names, labelled rows and unlabelled ones, and scores it by cross-validation."""

import logging
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fewword.metrics import bootstrap
from fewword.sentences.pretrained import PretrainedPredictor
from fewword.tagger.classes.calibration import Calibration
from fewword.tagger.classes.kernel import NONE, Judgement, KernelModel, Regression
from fewword.tagger.classes.predictor import ClassPredictor, Known, embedded
from fewword.tagger.data.rows import draws_of
from fewword.tagger.evaluate import TOP_WORDS
from fewword.text.token_offsets import Tokenised
from fewword.text.tokeniser import Tokeniser
from fewword.vectors.word_vectors import unit

log = logging.getLogger(__name__)

FOLDS = 5
ENOUGH_HELD_OUT = 3_000  # Once this many rows have been held out, the remaining folds are skipped.
MOST_UNLABELLED = 6_000
ROWS_FOR_TOP_WORDS = 1_500
LOOKS_WRONG = 0.35  # A held-out row's label looks wrong if another class scores this much higher.
BASELINE = "logistic regression on the same encoder"
OnProgress = Callable[[float], None]


class Fitted(NamedTuple):
    model: KernelModel
    calibration: Calibration
    facts: dict[str, Any]
    is_right: np.ndarray  # for each labelled row, when it was held out; NaN if it never was


def name_texts(descriptions: Mapping[str, str]) -> list[tuple[str, int]]:
    """What stands for each class: its name in plain words, and its description. A mere code says nothing."""
    plain = [" ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|[_/.]", " ", name).lower().split()) for name in descriptions]
    letters = [re.sub(r"[\W\d]", "", name) for name in plain]
    texts = []
    for number, description in enumerate(descriptions.values()):
        is_code = not letters[number] or letters.count(letters[number]) > 2
        texts += [] if is_code else [(plain[number], number)]
        texts += [(description, number)] if description else []
    return texts


def _one_for_each_class(vectors: np.ndarray, classes: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """The classes, and the mean of each one's vectors. With two, a described class would take the others' rows."""
    distinct = np.unique(np.array(classes, np.int64))
    return distinct, unit((distinct[:, None] == classes).astype(np.float32) @ vectors)


def _folds(known: Known) -> np.ndarray:
    """Each class is spread evenly over the folds, and copies of a text share one."""
    _, firsts, copy_of = np.unique(known.draws, return_index=True, return_inverse=True)
    by_class = np.argsort(known.classes[known.names :][firsts], kind="stable")
    return (np.argsort(by_class) % FOLDS)[copy_of]


def _baseline(vectors: np.ndarray, classes: np.ndarray, is_held_out: np.ndarray) -> np.ndarray:
    from sklearn.linear_model import LogisticRegression

    if len(set(classes[~is_held_out])) < 2:
        return np.full(is_held_out.sum(), np.append(classes[~is_held_out], NONE)[0])
    with warnings.catch_warnings(action="ignore"):  # It says that few rows a class look like a regression.
        fitted = LogisticRegression(C=30, max_iter=50).fit(vectors[~is_held_out], classes[~is_held_out])
    return fitted.predict(vectors[is_held_out])


def fit_known(known: Known, unlabelled: np.ndarray, count: int, on_progress: OnProgress = lambda _: None) -> Fitted:
    """Its facts have the cross-validated `held_out` score, and the `doubts`: rows whose label looks wrong."""
    regression = Regression(known.vectors, known.classes, known.names, unlabelled, count)
    model = regression.model()
    classes = known.classes[known.names :]
    facts: dict[str, Any] = {"rows": len(classes), "unlabelled": len(unlabelled), "held_out": [], "doubts": []}
    is_right = np.full(len(classes), np.nan)
    if (classes != NONE).sum() < FOLDS:
        return Fitted(model, Calibration.of_unlabelled(model.judge(unlabelled)), facts, is_right)
    folds = _folds(known)
    held_out: list[np.ndarray] = []
    parts, rival = [], []
    for fold in np.unique(folds):
        if sum(map(len, held_out)) < ENOUGH_HELD_OUT:
            held_out.append(np.flatnonzero(folds == fold))
            parts.append(regression.held_out(known.names + held_out[-1]))
            rival.append(_baseline(known.vectors[known.names :], classes, folds == fold))
        on_progress((fold + 1) / FOLDS)
    rows = np.concatenate(held_out)
    judged = Judgement(*map(np.concatenate, zip(*parts, strict=True)))
    calibration = Calibration.of_held_out(judged, classes[rows])
    guesses = {"fewword": calibration.decide(judged).classes, BASELINE: np.concatenate(rival)}
    for method, guessed in guesses.items():
        accuracy = bootstrap((guessed == classes[rows]).astype(float))._asdict()
        facts["held_out"].append({"method": method, "rows": len(rows), "accuracy": accuracy.pop("value"), **accuracy})
    own = np.where(classes[rows] == NONE, 0, judged.scores[np.arange(len(rows)), classes[rows]])
    leads = (judged.scores.max(axis=1) - own) * (guesses["fewword"] != NONE)
    doubted = np.argsort(-leads, kind="stable")[: (leads > LOOKS_WRONG).sum()]
    facts["doubts"] = [[float(known.draws[rows[at]]), int(judged.scores[at].argmax())] for at in doubted]
    is_right[rows] = guesses["fewword"] == classes[rows]
    return Fitted(model, calibration, facts, is_right)


def _top_words(predictor: ClassPredictor, texts: Sequence[str], vectors: np.ndarray) -> dict[str, list[str]]:
    step = 1 + len(texts) // ROWS_FOR_TOP_WORDS
    text = Tokenised.of(texts[::step], tokeniser=predictor.tokeniser)
    classes = predictor.decide(vectors[::step]).classes
    scores = predictor.token_scores(text, vectors[::step], classes)
    uses = pl.DataFrame({"class": classes[text.owners], "word": text.lower, "score": scores}).filter(
        pl.col("score") > 0.5
    )
    ranked = uses.group_by("class", "word").agg(pl.sum("score")).sort("score", "word", descending=[True, False])
    by_class = dict(ranked.group_by("class").agg(pl.col("word").head(TOP_WORDS // 2)).rows())
    return {label: by_class.get(number, []) for number, label in enumerate(predictor.labels)}


def chosen_unlabelled(texts: Sequence[str], labelled: np.ndarray) -> np.ndarray:
    """The numbers of those that self-training reads: each once, none that is labelled, and a sample of very many."""
    draws, firsts = np.unique(draws_of(texts), return_index=True)
    usable = firsts[~np.isin(draws, labelled) & np.array([bool(texts[row].strip()) for row in firsts], bool)]
    if len(usable) > MOST_UNLABELLED:
        log.info("It learns from a sample of %s of the %s unlabelled rows.", f"{MOST_UNLABELLED:,}", f"{len(usable):,}")
    return np.sort(usable[:MOST_UNLABELLED])


def fit_classes(
    descriptions: Mapping[str, str],
    texts: Sequence[str],
    classes: np.ndarray,
    unlabelled: Sequence[str],
    encoder: PretrainedPredictor,
    tokeniser: Tokeniser,
) -> ClassPredictor:
    """`descriptions` has each class's name, in order, with its description or an empty string."""
    names = name_texts(descriptions)
    draws = draws_of(texts)
    others = [unlabelled[row] for row in chosen_unlabelled(unlabelled, draws)]
    every = [*(text for text, _ in names), *texts, *others]
    tokeniser.take_language(None, every)
    vectors = embedded(encoder, every)
    of_names, of_rows, of_others = np.split(vectors, [len(names), len(names) + len(texts)])
    named, anchors = _one_for_each_class(of_names, [number for _, number in names])
    known = Known(np.concatenate([anchors, of_rows]), np.append(named, classes), len(named), draws)
    model, calibration, facts, _ = fit_known(known, of_others, len(descriptions))
    predictor = ClassPredictor(encoder, tokeniser, list(descriptions), model, calibration, known, facts)
    facts["top_words"] = _top_words(predictor, every, vectors)
    return predictor


def refitted(
    predictor: ClassPredictor, more: Known, unlabelled: np.ndarray, on_progress: OnProgress = lambda _: None
) -> ClassPredictor:
    """A copy that has learned from `more` rows too. Each replaces any earlier row with the same words."""
    old = predictor.known
    stays = ~np.isin(old.draws, more.draws)
    kept = np.concatenate([np.ones(old.names, bool), stays])
    vectors = np.concatenate([old.vectors[kept], more.vectors])
    known = Known(
        vectors, np.append(old.classes[kept], more.classes), old.names, np.append(old.draws[stays], more.draws)
    )
    model, calibration, facts, is_right = fit_known(known, unlabelled, len(predictor.labels), on_progress)
    after = is_right[stays.sum() :]
    judged = ~np.isnan(after) & ~np.isin(more.draws, old.draws)
    before = predictor.decide(more.vectors).classes == more.classes
    facts["corrections"] = {"rows": len(after), "held_out": int(judged.sum())}
    facts["corrections"] |= {"before": float(before[judged].sum() / max(judged.sum(), 1))}
    facts["corrections"] |= {"after": float(after[judged].sum() / max(judged.sum(), 1))}
    return replace(predictor, model=model, calibration=calibration, known=known, facts=predictor.facts | facts)
