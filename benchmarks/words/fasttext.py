"""The fastText baseline: character n-grams trained without the words under test, mapped onto the base space."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from gensim.models import FastText
from gensim.models.fasttext import ft_ngram_hashes

from fewword.datasets.benchmarks import benchmark_words
from fewword.formats.atomic_output import read_json
from fewword.vectors.skipgram import lines_for_gensim, set_aside
from fewword.vectors.word_vectors import unit
from fewword.words.data.episodes import splits_of
from fewword.workspace.data_stages import open_training_data
from fewword.workspace.layout import Workspace

SHORTEST = 3
LONGEST = 6
BUCKETS = 1_000_000


def from_ngrams(words: Sequence[str], ngrams: np.ndarray) -> np.ndarray:
    hashes = (ft_ngram_hashes(word.lower(), SHORTEST, LONGEST, len(ngrams)) for word in words)
    return unit(np.array([ngrams[rows].sum(axis=0, dtype=np.float32) for rows in hashes]))


def run(workspace: Workspace, out: Path) -> None:
    """The skip-gram's own text and settings, with fastText's usual subsampling."""
    data = open_training_data(workspace)
    origin = read_json(workspace.output("vectors") / "origin.json")
    store = data.text.store
    vectors = data.vectors
    stems = vectors.rules.stems(store.words)
    reserved = set(vectors.rules.stems(benchmark_words(workspace.data / "benchmarks")))
    omit = (splits_of(stems, data.targets.settings) == "test") | np.array([stem in reserved for stem in stems])
    shared = {key: origin[key] for key in ("sg", "vector_size", "min_count", "epochs", "window", "negative", "seed")}
    with lines_for_gensim(store, set_aside(store, origin["fresh_share"])[0], omit) as path:
        options = {"sample": 1e-4, "alpha": 0.05, "min_n": SHORTEST, "max_n": LONGEST, "bucket": BUCKETS}
        ngrams = FastText(corpus_file=path, workers=os.cpu_count(), **options, **shared).wv.vectors_ngrams
    np.save(out / "ngrams.npy", ngrams.astype(np.float16))
    table = data.training_words()[0]
    mean = vectors.mean_direction
    spelt = np.column_stack([from_ngrams(table["word"].to_list(), ngrams), np.ones(len(table))])
    mapping = np.linalg.lstsq(spelt, vectors.directions[table["row"].to_numpy()] - mean, rcond=None)[0]
    np.save(out / "map.npy", mapping - np.outer(mapping @ unit(mean), unit(mean)))  # as for tuned à la carte


def predict(folder: Path, words: Sequence[str]) -> np.ndarray:
    mapping = np.load(folder / "map.npy")
    spelt = from_ngrams(words, np.load(folder / "ngrams.npy", mmap_mode="r"))
    return (spelt @ mapping[:-1] + mapping[-1]).astype(np.float32)
