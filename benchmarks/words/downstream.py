"""Do the new vectors help a tagger? Only the vectors of unknown words differ between its runs."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from benchmarks.common import trained_model
from benchmarks.words import fasttext
from benchmarks.words.tagging import Split, TaggingTask
from fewword.errors import Tally
from fewword.formats.atomic_output import write_json
from fewword.formats.conll import read_conll
from fewword.formats.input_files import open_source
from fewword.metrics import bootstrap, f1_of_counts
from fewword.text.arrays import text_hashes
from fewword.text.token_store import TokenStore
from fewword.vectors.lexicon import own_row
from fewword.vectors.word_vectors import Vectors, unit
from fewword.words.data.contexts import Episodes
from fewword.words.data.new_words import listed_episodes
from fewword.words.folder import open_model
from fewword.words.predictor import TUNED
from fewword.words.settings import ExtendSettings
from fewword.workspace.layout import Workspace

SEEDS = (0, 1, 2)
OURS = "ours"
ADAPTED = "ours, adapted"
SETS = {  # the domain to adapt to, the folder, and the three splits
    "WNUT-17": ("tweets", "wnut17", "wnut17train.conll", "emerging.dev.conll", "emerging.test.annotated"),
    "JNLPBA, untyped spans": ("biomedical", "jnlpba", "untyped/train.tsv.gz", "devel.tsv", "Genia4EReval1.iob2"),
    "Twitter POS": ("tweets", "twitter-pos/ark", "oct27.train", "oct27.dev", "oct27.test"),
}


def read_task(name: str, folder: Path, files: Sequence[str]) -> TaggingTask:
    words: dict[str, int] = {}
    tags: dict[str, int] = {}
    splits = []
    for file in files:
        with open_source(folder / file) as source:
            sentences = list(read_conll(source, Tally()))
        splits.append(
            Split(
                [[words.setdefault(token, len(words)) for token in sentence.tokens] for sentence in sentences],
                [
                    [tags.setdefault(tag[0] if "untyped" in name else tag, len(tags)) for tag in sentence.tags]
                    for sentence in sentences
                ],
            )
        )
    return TaggingTask(list(words), list(tags), splits[0], splits[1], splits[2], spans="POS" not in name)


def _symbol(word: str) -> str | None:
    """Punctuation, numbers and web addresses are not words. Each kind has one random vector, the same in every run."""
    if re.match(r"https?://|www\.", word):
        return "address"
    return None if any(map(str.isalpha, word)) else re.sub(r"(.)\1+", r"\1", re.sub(r"\d", "0", word))


def features_of(
    words: Sequence[str], vectors: Vectors, new: dict[str, np.ndarray], unknown: np.ndarray
) -> torch.Tensor:
    """Each word's direction without the shared mean, whether it is unknown, and whether it has a capital."""
    matrix = np.zeros((len(words), vectors.dimensions), np.float32)
    mean = unit(vectors.mean_direction)
    for number, word in enumerate(words):
        if symbol := _symbol(word):
            matrix[number] = np.random.default_rng(text_hashes([symbol])).normal(size=vectors.dimensions)
        else:
            matrix[number] = new.get(word.lower(), 0) if unknown[number] else vectors.matrix[own_row(word, vectors)]
    directions = unit(matrix - np.outer(matrix @ mean, mean)) * 5
    return torch.tensor(
        np.column_stack([directions, unknown, [word[0].isupper() for word in words]]), dtype=torch.float32
    )


def _rows(name: str, counts: dict[str, np.ndarray]) -> list[dict[str, Any]]:
    """`counts` is (sentences, seeds, 2, 3). Scores are means over seeds, and intervals resample the test sentences."""

    def gap(means: np.ndarray) -> np.ndarray:
        scores = f1_of_counts(means.reshape(*means.shape[:-1], 2, len(SEEDS), 3)).mean(axis=-1)
        return scores[..., 0] - scores[..., 1]

    return [
        {
            "set": name,
            "method": method,
            "scope": scope,
            "score": float(f1_of_counts(own[:, :, part].sum(axis=0)).mean()),
            "against": {
                rival: bootstrap(np.stack([own, counts[rival]], axis=1)[:, :, :, part], gap) for rival in counts
            },
        }
        for method, own in counts.items()
        for part, scope in enumerate(("overall", "unknown words"))
    ]


def run(workspace: Workspace, out: Path) -> None:
    """An unknown word's contexts are the task's own sentences, from all three splits, without their tags."""
    model = open_model(trained_model(workspace))
    rows = []
    for name, (domain, folder, *files) in SETS.items():
        task = read_task(name, workspace.data / "benchmarks" / folder, files)
        unknown = np.array([not _symbol(word) and own_row(word, model.vectors) < 0 for word in task.words])
        wanted = sorted({word.lower() for word, new in zip(task.words, unknown, strict=True) if new})
        sentences = (
            " ".join(task.words[n] for n in words)
            for split in (task.train, task.dev, task.test)
            for words in split.words
        )
        store = TokenStore.of_texts(sentences)
        found = listed_episodes(store, {word: word for word in wanted}, model.vectors, model.window, ExtendSettings())
        episodes, _ = next(iter(found.batches))
        from_contexts: dict[str, Callable[[Episodes], np.ndarray]] = {
            TUNED: model.linear.predict,
            OURS: model.predict,
            ADAPTED: open_model(workspace.output("benchmarks/adaptation") / domain).predict,
        }
        new_vectors = {
            "no vector": {},
            "fastText": dict(
                zip(wanted, fasttext.predict(workspace.output("benchmarks/fasttext"), wanted), strict=True)
            ),
            **{
                method: dict(zip(episodes.words, predict(episodes), strict=True))
                for method, predict in from_contexts.items()
            },
        }
        counts = {}
        for method, new in tqdm(new_vectors.items(), desc=name):
            features = features_of(task.words, model.vectors, new, unknown)
            counts[method] = np.stack([task.train_and_count(features, unknown, seed) for seed in SEEDS], axis=1)
        rows += _rows(name, counts)
    write_json(out / "results.json", rows)
