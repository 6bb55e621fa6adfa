"""Scores on the public sets: Chimera, the definitional nonce set and Contextual Rare Words.

Items that the base vectors cannot judge, for want of a word, are left out for all methods alike, and counted.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fewword.datasets import benchmarks
from fewword.metrics import resampled, resampled_spearman, spearman
from fewword.vectors.lexicon import own_row
from fewword.vectors.neighbours import cosines, ranks
from fewword.vectors.word_vectors import Vectors
from fewword.words.data.mentions import locate, own_rows_of
from fewword.words.predictor import Method

ORACLE = "oracle"
FEWEST_ITEMS = 10
Score = Callable[[np.ndarray], np.ndarray]  # A method's score on each bootstrap sample.
CRW_SHOTS = (1, 2, 4, 8, 16, 32, 64, 128)


def _mean_of(values: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """An item whose value is NaN is left out."""
    return drawn @ np.nan_to_num(values) / (drawn @ ~np.isnan(values)).clip(1)


def _difference(ours: Score, theirs: Score, drawn: np.ndarray) -> np.ndarray:
    return ours(drawn) - theirs(drawn)


def _rows(
    name: str, k: int, items: int, of: int, scores: Mapping[str, Score], baselines: Sequence[str]
) -> list[dict[str, Any]]:
    """A row for each method, with its difference from the best baseline."""
    intervals = {method: resampled(score, items) for method, score in scores.items()}
    best = max(baselines, key=lambda method: intervals[method].value)
    shared = {"set": name, "k": k, "items": items, "of": of, "best_baseline": best}
    rows = []
    for method, (value, low, high) in intervals.items():
        difference = resampled(partial(_difference, scores[method], scores[best]), items)
        rows.append(shared | {"method": method, "score": value, "interval": [low, high], "difference": difference})
    return rows


def chimera(
    folder: Path, methods: Mapping[str, Method], baselines: Sequence[str], vectors: Vectors, window: int
) -> list[dict[str, Any]]:
    """Mean Spearman over the trials that have three known probes. The spelling is the nonce's, never the pivot's."""
    rows = []
    for k in benchmarks.CHIMERA_SHOTS:
        everything = benchmarks.read_chimera(folder, k)
        trials = [trial for trial in everything if (own_rows_of(trial.probes, vectors) >= 0).sum() >= 3]
        found = locate([(trial.name, trial.sentences) for trial in trials], vectors, window)
        trials = [trials[number] for number in found.numbers]
        if len(trials) < FEWEST_ITEMS:
            continue
        shape = len(trials), max(len(trial.probes) for trial in trials)  # a few trials have fewer probes
        probes = np.full(shape, -1)
        ratings = np.full(shape, np.nan)
        for number, trial in enumerate(trials):
            probes[number, : len(trial.probes)] = own_rows_of(trial.probes, vectors)
            ratings[number, : len(trial.probes)] = trial.ratings
        ratings[probes < 0] = np.nan
        predicted = {name: method(found.episodes) for name, method in methods.items()}
        pivots = own_rows_of([trial.pivot for trial in trials], vectors)
        predicted[ORACLE] = vectors.matrix[pivots]
        scores = {}
        for name, matrix in predicted.items():
            by_trial = spearman(np.where(probes >= 0, cosines(matrix[:, None], probes, vectors), np.nan), ratings)
            if name == ORACLE:
                by_trial[pivots < 0] = np.nan
            scores[name] = partial(_mean_of, by_trial)
        rows += _rows("Chimera", k, len(trials), len(everything), scores, baselines)
    return rows


def nonce(
    folder: Path, methods: Mapping[str, Method], baselines: Sequence[str], vectors: Vectors, window: int
) -> list[dict[str, Any]]:
    """MRR of the true vector, from a word's definition."""
    definitions = benchmarks.read_nonce(folder)
    queries = [(word, [text]) for word, text in definitions.items() if own_row(word, vectors) >= 0]
    episodes = locate(queries, vectors, window).episodes
    if len(episodes) < FEWEST_ITEMS:
        return []
    truth = own_rows_of(episodes.words, vectors)
    scores = {name: partial(_mean_of, 1 / ranks(method(episodes), truth, vectors)) for name, method in methods.items()}
    return _rows("Definitional nonce", 1, len(episodes), len(definitions), scores, baselines)


def rare_words(
    folder: Path, methods: Mapping[str, Method], baselines: Sequence[str], vectors: Vectors, window: int
) -> list[dict[str, Any]]:
    """Spearman over pairs of a known word and a rare one, whose vector comes from K of its sentences."""
    pairs = benchmarks.read_crw_pairs(folder)
    rng = np.random.default_rng(0)
    queries = []
    for word in sorted({rare for _, rare, _ in pairs}):
        sentences = rng.permutation(np.array(benchmarks.read_crw_sentences(folder, word), object))
        queries.append((word, sentences[: 2 * CRW_SHOTS[-1]].tolist()))
    episodes = locate(queries, vectors, window).episodes
    number = {word: at for at, word in enumerate(episodes.words)}
    usable = [(word, rare, rating) for word, rare, rating in pairs if own_row(word, vectors) >= 0 and rare in number]
    if len(usable) < FEWEST_ITEMS:
        return []
    known_rows = own_rows_of([word for word, _, _ in usable], vectors)
    rare_numbers = [number[rare] for _, rare, _ in usable]
    ratings = np.array([rating for _, _, rating in usable])
    rows = []
    for k in CRW_SHOTS:
        first = episodes.first(k)
        cosine = {name: cosines(method(first)[rare_numbers], known_rows, vectors) for name, method in methods.items()}
        scores = {name: partial(resampled_spearman, values, ratings) for name, values in cosine.items()}
        rows += _rows("Contextual Rare Words", k, len(usable), len(pairs), scores, baselines)
    return rows


def evaluate_public_sets(
    folder: Path, methods: Mapping[str, Method], baselines: Sequence[str], vectors: Vectors, window: int
) -> list[dict[str, Any]]:
    """Every set that has been fetched into `folder`."""
    sets = {"chimera": chimera, "nonce": nonce, "crw-dev": rare_words}
    fetched = [score for name, score in sets.items() if (folder / name).is_dir()]
    return [row for score in fetched for row in score(folder, methods, baselines, vectors, window)]
