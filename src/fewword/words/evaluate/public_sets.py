"""Scores on the public sets: Chimera, the definitional nonce set and Contextual Rare Words.

Items that the base vectors cannot judge, for want of a word, are left out for all methods alike, and counted.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import rankdata

from fewword.datasets import word_benchmarks
from fewword.training.statistics import RESAMPLES, Interval
from fewword.vectors.lexicon import own_row
from fewword.vectors.neighbours import cosines, ranks
from fewword.vectors.word_vectors import Vectors, unit
from fewword.words.data.queries import locate
from fewword.words.evaluate.held_out import Method

ORACLE = "oracle"
FEWEST_ITEMS = 10
CRW_SHOTS = (1, 2, 4, 8, 16, 32, 64, 128)


def _spearman(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Along the last axis, leaving out NaN. Zero where either side is constant."""
    ranked = [
        rankdata(side, axis=-1, nan_policy="omit" if np.isnan(side).any() else "propagate") for side in (first, second)
    ]
    left, right = (unit(np.nan_to_num(side - np.nanmean(side, axis=-1, keepdims=True))) for side in ranked)
    return (left * right).sum(axis=-1)


def _draws(items: int) -> np.ndarray:
    """The items as they are, then resamples of them: (1 + RESAMPLES, items)."""
    return np.vstack([np.arange(items), np.random.default_rng(0).integers(items, size=(RESAMPLES, items))])


def _rows(facts: dict[str, Any], scores: dict[str, np.ndarray], baselines: Sequence[str]) -> list[dict[str, Any]]:
    """`scores` holds each method's score on each of `_draws`. Differences are from the best baseline."""
    best = max(baselines, key=lambda name: scores[name][0])
    rows = []
    for name, score in scores.items():
        gap = score - scores[best]
        difference = Interval(float(gap[0]), *np.percentile(gap[1:], [2.5, 97.5]).tolist())
        rows.append(
            {**facts, "method": name, "score": float(score[0]), "best_baseline": best, "difference": difference}
        )
    return rows


def _lookup(words: Sequence[str], vectors: Vectors) -> np.ndarray:
    return np.array([own_row(word, vectors) for word in words], np.int64)


def chimera(
    folder: Path, methods: Mapping[str, Method], baselines: Sequence[str], vectors: Vectors, window: int
) -> list[dict[str, Any]]:
    """Mean Spearman over the trials that have three known probes. The spelling is the nonce's, never the pivot's."""
    rows = []
    for k in word_benchmarks.CHIMERA_SHOTS:
        everything = word_benchmarks.read_chimera(folder, k)
        trials = [trial for trial in everything if (_lookup(trial.probes, vectors) >= 0).sum() >= 3]
        located = locate([(trial.name, trial.sentences) for trial in trials], vectors, window)
        trials = [trials[number] for number in located.numbers]
        if len(trials) < FEWEST_ITEMS:
            continue
        shape = len(trials), max(len(trial.probes) for trial in trials)  # a few trials have fewer probes
        probes, ratings = np.full(shape, -1), np.full(shape, np.nan)
        for number, trial in enumerate(trials):
            probes[number, : len(trial.probes)] = _lookup(trial.probes, vectors)
            ratings[number, : len(trial.probes)] = trial.ratings
        ratings[probes < 0] = np.nan
        predicted = {name: method(located.episodes) for name, method in methods.items()}
        pivots = _lookup([trial.pivot for trial in trials], vectors)
        predicted[ORACLE] = vectors.matrix[pivots]
        scores = {}
        for name, matrix in predicted.items():
            by_trial = _spearman(np.where(probes >= 0, cosines(matrix[:, None], probes, vectors), np.nan), ratings)
            counted = pivots >= 0 if name == ORACLE else np.ones(len(trials), bool)  # the oracle needs the pivot
            draws = _draws(len(trials))
            scores[name] = (by_trial * counted)[draws].sum(axis=1) / counted[draws].sum(axis=1).clip(1)
        rows += _rows({"set": "Chimera", "k": k, "items": len(trials), "of": len(everything)}, scores, baselines)
    return rows


def nonce(
    folder: Path, methods: Mapping[str, Method], baselines: Sequence[str], vectors: Vectors, window: int
) -> list[dict[str, Any]]:
    """MRR of the true vector, from a word's definition."""
    definitions = word_benchmarks.read_nonce(folder)
    queries = [(word, [text]) for word, text in definitions.items() if own_row(word, vectors) >= 0]
    episodes = locate(queries, vectors, window).episodes
    if len(episodes) < FEWEST_ITEMS:
        return []
    truth, draws = _lookup(episodes.words, vectors), _draws(len(episodes))
    scores = {
        name: (1 / ranks(method(episodes), truth, vectors))[draws].mean(axis=1) for name, method in methods.items()
    }
    return _rows(
        {"set": "Definitional nonce", "k": 1, "items": len(episodes), "of": len(definitions)}, scores, baselines
    )


def rare_words(
    folder: Path, methods: Mapping[str, Method], baselines: Sequence[str], vectors: Vectors, window: int
) -> list[dict[str, Any]]:
    """Spearman over pairs of a known word and a rare one, whose vector comes from K of its sentences."""
    pairs, rng = word_benchmarks.read_crw_pairs(folder), np.random.default_rng(0)
    words = sorted({rare for _, rare, _ in pairs})
    drawn = [
        rng.permutation(np.array(word_benchmarks.read_crw_sentences(folder, word), object))[: 2 * CRW_SHOTS[-1]]
        for word in words
    ]
    episodes = locate(
        [(word, sentences.tolist()) for word, sentences in zip(words, drawn, strict=True)], vectors, window
    ).episodes
    number = {word: at for at, word in enumerate(episodes.words)}
    usable = [
        (row, number[rare], score)
        for word, rare, score in pairs
        if (row := own_row(word, vectors)) >= 0 and rare in number
    ]
    if len(usable) < FEWEST_ITEMS:
        return []
    known, rare, ratings = map(np.array, zip(*usable, strict=True))
    rows, draws = [], _draws(len(usable))
    for k in CRW_SHOTS:
        first = episodes.first(k)
        similarity = {name: cosines(method(first)[rare], known, vectors) for name, method in methods.items()}
        scores = {name: _spearman(values[draws], ratings[draws]) for name, values in similarity.items()}
        rows += _rows(
            {"set": "Contextual Rare Words", "k": k, "items": len(usable), "of": len(pairs)}, scores, baselines
        )
    return rows


def evaluate_public_sets(
    folder: Path, methods: Mapping[str, Method], baselines: Sequence[str], vectors: Vectors, window: int
) -> list[dict[str, Any]]:
    """Every set that has been fetched into `folder`."""
    sets = {"chimera": chimera, "nonce": nonce, "crw-dev": rare_words}
    return [
        row
        for name, score in sets.items()
        if (folder / name).is_dir()
        for row in score(folder, methods, baselines, vectors, window)
    ]
