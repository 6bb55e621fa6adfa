"""Scores each method on held-out words in fresh text, against tuned à la carte with a paired interval."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fewword.metrics import bootstrap, f1_difference, paired_difference
from fewword.text import languages
from fewword.vectors.neighbours import (
    NEIGHBOURS,
    Findings,
    HiddenWords,
    cosines,
    nearest_words,
    ranks,
)
from fewword.words.benchmarks import evaluate_public_sets
from fewword.words.data.episodes import HeldOut, TrainingData
from fewword.words.model.a_la_carte import Additive, Weighting, fit_a_la_carte
from fewword.words.model.placement import Surroundings
from fewword.words.predictor import ADDITIVE, HICE, TUNED, Method, WordsPredictor

AS_WRITTEN = "as written by extend"
MEAN_ADDED = "the same guess, mean added"
BASELINE = f"{TUNED}, mean added"
FINDABILITY_SHOTS = (2, 4, 6)

CONTEXTS_ALONE = f"{HICE}, contexts alone"
WITH_SPELLING = f"{HICE}, with spelling"
WITH_ENCODER = "with the encoder"
EXAMPLES = 8


class FileWithout:
    """The base vectors with the held-out words removed, so that placement cannot see their true vectors."""

    def __init__(self, model: WordsPredictor, held_out: HeldOut) -> None:
        self._model = model
        self._held_out = held_out
        self._hidden = HiddenWords(held_out.rows, model.vectors)
        self._around = Surroundings.without(held_out.rows, model.vectors, model.linear.counts, self._hidden.reach)

    def findings(self, method: str, k: int) -> Findings:
        model = self._model
        episodes = self._held_out.episodes(k, model.window)
        if method == AS_WRITTEN:
            return self._hidden.findings(model.as_one_file(episodes, self._around))
        predicted = model.predict(episodes, method=TUNED if method == BASELINE else None, distinct=False)
        return self._hidden.findings(model.place(predicted))


def findability_rows(model: WordsPredictor, held_out: HeldOut) -> list[dict[str, Any]]:
    """A row for each K and placement method, with the difference of its pair F1 from the baseline's."""
    file = FileWithout(model, held_out)
    stems = held_out.table["stem"].to_numpy()
    rows = []
    for k in sorted(set(FINDABILITY_SHOTS) & set(held_out.shots)):
        by_method = {method: file.findings(method, k) for method in (AS_WRITTEN, MEAN_ADDED, BASELINE)}
        for method, findings in by_method.items():
            difference = f1_difference(findings.counts, by_method[BASELINE].counts, stems)
            rows.append({"method": method, "k": k, **findings.summary(), "difference": difference})
    return rows


def findability_of(model: WordsPredictor, held_out: HeldOut, method: str) -> Findings:
    """From six contexts, or from as many as there are."""
    k = min(FINDABILITY_SHOTS[-1], held_out.shots[-1])
    return FileWithout(model, held_out).findings(method, k)


def method_in_use(model: WordsPredictor) -> str:
    """Its name in the tables."""
    if model.reads_with_encoder:
        return WITH_ENCODER
    return WITH_SPELLING if model.method == HICE else model.method


def baseline_methods(model: WordsPredictor, data: TrainingData) -> dict[str, Method]:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    vectors = model.vectors
    counts = model.linear.counts
    mean = vectors.mean_direction
    rules = vectors.rules
    listed = ENGLISH_STOP_WORDS if rules.language == languages.ENGLISH else set(languages.stop_words(rules.language))
    stop_words = np.flatnonzero([rules.lower(word) in listed for word in vectors.words])
    return {
        "the vocabulary's mean": lambda episodes: np.tile(mean, (len(episodes), 1)),
        "additive": Additive(vectors, counts, Weighting()).predict,
        "additive, no stop words": Additive(vectors, counts, Weighting(), skipped=stop_words).predict,
        ADDITIVE: model.additive.predict,
        "à la carte": fit_a_la_carte(data).predict,
        TUNED: model.linear.predict,
    }


def model_methods(model: WordsPredictor) -> dict[str, Method]:
    methods: dict[str, Method] = {}
    if model.network is not None:
        methods[CONTEXTS_ALONE] = partial(model.predict, spelling=False, method=HICE)
        if model.settings.spelling:
            methods[WITH_SPELLING] = partial(model.predict, spelling=True, method=HICE)
    if model.evidence is not None:
        methods[WITH_ENCODER] = model.predict
    return methods | {AS_WRITTEN: lambda episodes: model.written(episodes).vectors}


def score_words(methods: Mapping[str, Method], held_out: HeldOut, window: int) -> pl.DataFrame:
    """A row for each method, K and word, with the true vector's rank and cosine."""
    vectors = held_out.text.vectors
    frames = []
    for k in held_out.shots:
        episodes = held_out.episodes(k, window)
        for name, method in methods.items():
            predicted = method(episodes)
            frames.append(
                held_out.table.drop("row").with_columns(
                    method=pl.lit(name),
                    k=pl.lit(k),
                    rank=ranks(predicted, held_out.rows, vectors),
                    cosine=cosines(predicted, held_out.rows, vectors),
                )
            )
    return pl.concat(frames)


def summarise(scores: pl.DataFrame, baseline: str = TUNED) -> list[dict[str, Any]]:
    """For each method and K: its means, and its MRR against the baseline's, with a cluster bootstrap over stems."""
    groups = scores.partition_by("method", "k", as_dict=True)
    rows = []
    for (method, k), group in groups.items():
        ours = 1 / group["rank"].to_numpy()
        theirs = 1 / groups[baseline, k]["rank"].to_numpy()
        stems = group["stem"].to_numpy()
        ratio = bootstrap(np.column_stack([ours, theirs]), lambda means: means[..., 0] / means[..., 1], stems)
        rows.append(
            {
                "method": method,
                "k": k,
                "mrr": float(ours.mean()),
                "median_rank": group["rank"].median(),
                "cosine": group["cosine"].mean(),
                "difference": paired_difference(ours, theirs, stems),
                "ratio": ratio,
            }
        )
    return rows


def confidence_fifths(k: int | str, confidence: np.ndarray, rank: np.ndarray) -> list[dict[str, Any]]:
    """Calibration by quintile of confidence, the least confident first."""
    return [
        {
            "k": k,
            "fifth": number,
            "confidence": float(confidence[fifth].mean()),
            "hit_rate": float((rank[fifth] <= NEIGHBOURS).mean()),
            "mrr": float((1 / rank[fifth]).mean()),
        }
        for number, fifth in enumerate(np.array_split(np.argsort(confidence), 5), 1)
        if len(fifth)
    ]


@dataclass
class ResultsAtK:
    """The model's predictions from K contexts, and some examples of them."""

    model: WordsPredictor
    held_out: HeldOut
    k: int

    def __post_init__(self) -> None:
        self.episodes = self.held_out.episodes(self.k, self.model.window)
        self.written = self.model.infer(self.episodes)
        self.ranks = ranks(self.model.predict(self.episodes), self.held_out.rows, self.model.vectors)
        self.baseline = self.model.linear.predict(self.episodes)

    def examples(self) -> list[dict[str, Any]]:
        """Words at even steps through the vocabulary, so neither the best nor the worst."""
        vectors = self.model.vectors
        rows = self.held_out.rows
        store = self.held_out.text.store
        chosen = np.unique(np.linspace(0, len(rows) - 1, EXAMPLES).astype(int))
        candidates = {"true": vectors.matrix[rows], "ours": self.written.vectors, "baseline": self.baseline}
        near = {name: nearest_words(matrix[chosen], vectors, rows[chosen]) for name, matrix in candidates.items()}
        sentences = store.text(store.sentence_of(self.held_out.positions[chosen, 0]))
        return [
            {
                "word": self.episodes.words[word],
                "k": self.k,
                "sentence": sentences[at],
                **{name: found[at][:5] for name, found in near.items()},
            }
            for at, word in enumerate(chosen)
        ]


def evaluate_held_out(
    model: WordsPredictor, held_out: HeldOut, methods: Mapping[str, Method]
) -> tuple[dict[str, Any], pl.DataFrame]:
    """The results as plain data, and the per-word scores behind them."""
    scores = score_words(methods, held_out, model.window)
    by_k = [ResultsAtK(model, held_out, k) for k in held_out.shots if k in (2, 4, 6)]
    fifths = [row for each in by_k for row in confidence_fifths(each.k, each.written.confidence, each.ranks)]
    all_confidences = np.concatenate([each.written.confidence for each in by_k])
    all_ranks = np.concatenate([each.ranks for each in by_k])
    fifths += confidence_fifths(", ".join(str(each.k) for each in by_k), all_confidences, all_ranks)
    results = {
        "held_out": summarise(scores),
        "findable": findability_rows(model, held_out),
        "confidence": fifths,
        "examples": by_k[len(by_k) // 2].examples(),
    }
    return results, scores


def evaluate_model(
    model: WordsPredictor, data: TrainingData, held_out: HeldOut, public_sets: Path
) -> tuple[dict[str, Any], pl.DataFrame]:
    """`evaluate_held_out` for the model and every baseline, with their scores on the sets in `public_sets`."""
    baselines = baseline_methods(model, data)
    methods = baselines | model_methods(model)
    results, scores = evaluate_held_out(model, held_out, methods)
    results["public_sets"] = evaluate_public_sets(public_sets, methods, list(baselines), model.vectors, model.window)
    return results | {"words": len(held_out), "vocabulary": len(model.vectors), "curve": model.facts["curve"]}, scores
