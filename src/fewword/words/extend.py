"""Extend a vector file: the old records as they are, the new words after them, and a table of what was added."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from tqdm import tqdm

from fewword.errors import InputError, Tally
from fewword.formats.opening import open_source
from fewword.formats.output import atomic_write, check_output
from fewword.text.ingest import IngestSettings
from fewword.text.reading import Corpus, corpus_paths, read_corpus
from fewword.text.store import TokenStore
from fewword.vectors.files import append_vectors, read_vectors, write_vectors
from fewword.vectors.lexicon import UNKNOWN, own_row
from fewword.vectors.neighbours import NEIGHBOURS
from fewword.vectors.word_vectors import Vectors
from fewword.words.data.new_words import listed_episodes, listed_words, unknown_words, word_episodes
from fewword.words.data.queries import phrase_tokens
from fewword.words.data.training_data import read_through
from fewword.words.predictor import Predictor
from fewword.words.settings import ExtendSettings

log = logging.getLogger(__name__)

NOT_FOUND = "not found in the corpus"
NO_CONTEXT = "no usable context: no word near it has a vector"
UNSEARCHABLE = "not searchable: tokens leave out such punctuation, so use `words infer`"
UNSURE = "below the minimum confidence"


@dataclass
class Extension:
    """`table` has a row for each word that was wanted; `vectors` holds those whose `error` is null."""

    table: pl.DataFrame
    vectors: Vectors
    tally: Tally


def table_path(out: Path) -> Path:
    """`new.vec` and `new.vec.gz` both give `new.words.parquet`."""
    return out.with_name(re.sub(r"(\.(txt|vec|bin))?(\.(gz|bz2|xz))?$", "", out.name) + ".words.parquet")


def read_word_list(path: Path) -> list[str]:
    with open_source(path) as source:
        words = [line.strip() for line in source.text(Tally()) if line.strip()]
    if not words:
        raise InputError(f"{path}: empty; expected a word or phrase on each line.")
    return words


def check_same_space(model: Vectors, given: Vectors, name: Path) -> None:
    """A file may hold more words than the model knows, as an earlier output does, or fewer; but the same vectors."""
    shared = [word for word in model.words if word in given]
    shared = shared[:: len(shared) // 1_000 + 1]
    same = shared and model.dimensions == given.dimensions
    if not same or not np.allclose([model[word] for word in shared], [given[word] for word in shared], atol=1e-3):
        raise InputError(
            f"{name}: these are not the vectors that the model was trained on, so its predictions would not fit "
            "among them. Leave out --model to fit one to these vectors."
        )


def find_extension(
    model: Predictor,
    store: TokenStore,
    known: Vectors,
    settings: ExtendSettings,
    name: str,
    listed: Sequence[str] | None = None,
) -> Extension:
    """Vectors for the words of `store` that `known` lacks, or else for the `listed` words and phrases."""
    tally, text = Tally(), read_through(store, model.vectors, name)
    if listed is None:
        wanted = unknown_words(text, known, settings, tally)
        words, counts, batches = wanted.words, wanted.counts, word_episodes(text, wanted, model.window)
        unsearchable = np.zeros(len(words), bool)
    else:
        entries = listed_words(listed, known, settings, tally)
        episodes, numbers, counts = listed_episodes(
            store, list(entries.values()), model.vectors, model.window, settings
        )
        words, batches = list(entries), iter([(episodes, numbers)])
        unsearchable = np.array([not tokens for tokens in phrase_tokens(list(entries.values()))], bool)
    matrix, used = np.zeros((len(words), known.dimensions), np.float32), np.zeros(len(words), np.int64)
    certainty, neighbours = np.full(len(words), np.nan), np.full((len(words), NEIGHBOURS), UNKNOWN, np.int32)
    added = 0  # `matrix` is filled from the top, so that leaving words out needs no copy of it
    with tqdm(total=len(words), desc="new words", unit="word", delay=2) as bar:
        for episodes, numbers in batches:
            if len(episodes):
                found = model.infer(episodes, np.array([own_row(word, model.vectors) for word in episodes.words]))
                used[numbers], certainty[numbers] = episodes.counts, found.confidence
                neighbours[numbers, : found.neighbours.shape[1]] = found.neighbours
                sure = found.vectors[~((found.confidence < settings.min_confidence) | unsearchable[numbers])]
                matrix[added : added + len(sure)], added = sure, added + len(sure)
                bar.update(len(episodes))
    errors = np.select([unsearchable, counts == 0, used == 0, certainty < settings.min_confidence], [1, 2, 3, 4], 0)
    names = pl.Series("neighbours", [*model.vectors.words, None]).gather(neighbours.ravel())
    table = pl.DataFrame(
        [
            pl.Series("word", words, pl.String),
            pl.Series("count", counts, pl.Int64),
            pl.Series("contexts_used", used),
            pl.Series("confidence", certainty, nan_to_null=True),
            names.reshape(neighbours.shape).arr.to_list().list.drop_nulls(),
            pl.Series("error", [None, UNSEARCHABLE, NOT_FOUND, NO_CONTEXT, UNSURE]).gather(errors),
        ]
    )
    for error, group in table.drop_nulls("error").group_by("error", maintain_order=True):
        tally.dropped[f"words {error[0].partition(':')[0].replace('no usable', 'with no usable')}"] = len(group)
        log.warning(
            "No vector for %s%s: %s.", ", ".join(group["word"].head(5)), " and others" * (len(group) > 5), error[0]
        )
    tally.kept["new words"] = added
    return Extension(table, Vectors(table["word"].filter(errors == 0).to_list(), matrix[:added]), tally)


def write_extension(
    extension: Extension, known: Vectors, source: Path | None, out: Path, new_only: bool, like: Path | None = None
) -> None:
    """`source` is the file that `known` was read from, if any; without one, `like` may give the layout."""
    new = extension.vectors
    with atomic_write(out) as draft, atomic_write(table_path(out)) as table:
        if new_only:
            write_vectors(draft, new, like=source)
        elif source:
            append_vectors(source, draft, new)
        else:
            write_vectors(draft, known, new, like=like)
        extension.table.write_parquet(table)
    log.info("Wrote %s and %s: %s.", out.name, table_path(out).name, str(extension.tally) or "no new words")


def extend_files(
    model: Predictor | Callable[[TokenStore, str, Vectors], Predictor],
    corpus: Corpus,
    source: Path | None,
    out: Path,
    settings: ExtendSettings,
    *,
    listed: Path | Sequence[str] | None,
    new_only: bool,
    text_column: str | None,
) -> pl.DataFrame:
    """The whole job. `model` is a fitted one, or a function that fits one to the corpus and the vectors in `source`."""
    paths, list_file = corpus_paths(corpus), listed if isinstance(listed, Path) else None
    entries = read_word_list(listed) if isinstance(listed, Path) else listed
    for path in (out, table_path(out)):
        check_output(path, [*paths, source, list_file])
    if source:
        known = read_vectors(source)
        if isinstance(model, Predictor):
            check_same_space(model.vectors, known, source)
    else:
        assert isinstance(model, Predictor)
        known = model.vectors
    with read_corpus(paths, IngestSettings(text_column=text_column), without=[source, list_file]) as (store, name):
        fitted = model if isinstance(model, Predictor) else model(store, name, known)
        extension = find_extension(fitted, store, known, settings, name, entries)
    write_extension(extension, known, source, out, new_only)
    return extension.table
