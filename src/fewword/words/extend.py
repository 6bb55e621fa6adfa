"""Extend a vector file: the old records as they are, the new words after them, and a table of what was added."""

import logging
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from tqdm import tqdm

from fewword.devices import side_by_side
from fewword.errors import InputError, Tally
from fewword.formats.atomic_output import atomic_write, check_output
from fewword.glossary.meanings import Definitions, GlossaryOption, given_meanings, sure_meanings
from fewword.text.corpus import Corpus, corpus_paths, read_corpus, read_word_list
from fewword.text.sentence_splitting import IngestSettings
from fewword.text.token_store import TokenStore
from fewword.text.tokeniser import Tokeniser
from fewword.vectors.files import VectorFile, append_vectors, check_name, read_vector_file, write_vectors
from fewword.vectors.lexicon import UNKNOWN
from fewword.vectors.neighbours import nearest
from fewword.vectors.word_vectors import Vectors
from fewword.words.data.contexts import Episodes
from fewword.words.data.episodes import read_through
from fewword.words.data.new_words import NewWords, listed_episodes, listed_words, unknown_episodes
from fewword.words.model.placement import ANCHORS, Placed, spread
from fewword.words.predictor import Meanings, WordsPredictor
from fewword.words.settings import ExtendSettings

log = logging.getLogger(__name__)

MANY_WORDS = 2_000
NOT_FOUND = "not found in the corpus"
NO_CONTEXT = "no usable context: no word near it has a vector"
UNSEARCHABLE = "not searchable: tokens leave out such punctuation, so use `words infer`"
UNSURE = "below the minimum confidence"
TALLIED_AS = {NO_CONTEXT: "with no usable context", UNSEARCHABLE: "not searchable"}


@dataclass
class Extension:
    """`table` has a row for each word that was wanted; `vectors` holds those whose `error` is null."""

    table: pl.DataFrame
    vectors: Vectors
    tally: Tally
    left_out: Vectors | None = None  # These have a vector, but an error too.


def table_path(out: Path) -> Path:
    """`new.vec` and `new.vec.gz` both give `new.words.parquet`."""
    return out.with_name(re.sub(r"(\.(txt|vec|bin))?(\.(gz|bz2|xz))?$", "", out.name) + ".words.parquet")


def check_same_space(model: Vectors, given: Vectors, name: Path) -> None:
    """A file may hold more words than the model knows, as an earlier output does, or fewer; but the same vectors."""
    shared = [word for word in model.words if word in given]
    sample = shared[:: len(shared) // 1_000 + 1]
    comparable = shared and model.dimensions == given.dimensions
    if not comparable or not np.allclose([model[word] for word in sample], [given[word] for word in sample], atol=1e-3):
        raise InputError(
            f"{name}: these are not the vectors that the model was trained on, so its predictions would not fit "
            "among them. Leave out --model to fit one to these vectors."
        )


@dataclass
class ExtendInputs:
    store: TokenStore
    name: str  # of the corpus, for messages
    known: Vectors  # the vectors to extend
    file: VectorFile | None  # where they were read from
    listed: list[str] | None  # the only words and phrases to add, if the user named any
    given: pl.DataFrame | None  # the meanings in the user's glossary
    definitions: Definitions  # Without a glossary, those of the corpus stand in for it.

    def meanings_of(self, words: Sequence[str], language: str) -> dict[str, str]:
        found = self.definitions.meanings(words, language) if self.given is None else self.given
        return sure_meanings(found, language)


@contextmanager
def read_inputs(
    corpus: Corpus,
    out: Path | None,
    source: Path | None,
    words: Sequence[str] | Path | None,
    reading: IngestSettings,
    base: Vectors | None = None,
    as_written: bool = False,
    glossary: GlossaryOption = None,
) -> Iterator[ExtendInputs]:
    """Check the outputs, then read the inputs. `source` is the vector file, and `base` is a model's own vectors."""
    paths = corpus_paths(corpus)
    list_file = None
    if isinstance(words, Path):
        list_file = words
        words = read_word_list(list_file, reading.encoding)
    elif isinstance(words, str):
        words = [words]
    given = given_meanings(glossary)
    for written in [out, table_path(out)] if out else []:
        check_output(written, [*paths, source, list_file])
    known, file = read_vector_file(source) if source else (base, None)
    if out:
        check_name(out, file)
    assert known is not None
    if source and base:
        check_same_space(base, known, source)
    listed = list(words or [])
    tokeniser = base.tokeniser.with_listed(listed) if base else Tokeniser.new(known.words, listed)
    definitions = Definitions()
    watch = definitions.noted_in if given is None else iter
    with read_corpus(paths, reading, tokeniser, [source, list_file], as_written, watch) as (store, name):
        yield ExtendInputs(store, name, known, file, None if words is None else listed, given, definitions)


def _report_errors(table: pl.DataFrame, tally: Tally) -> None:
    for (error,), group in table.drop_nulls("error").group_by("error", maintain_order=True):
        tally.dropped[f"words {TALLIED_AS.get(error, error)}"] = len(group)
        others = " and others" if len(group) > 5 else ""
        log.warning("No vector for %s%s: %s.", ", ".join(group["word"].head(5)), others, error)


def _estimated(model: WordsPredictor, new: NewWords, meanings: Meanings) -> tuple[np.ndarray, np.ndarray, Placed]:
    """Each word's number of usable contexts, its confidence and its place. Without a context, it has neither."""
    from threadpoolctl import threadpool_limits  # A registered model is also loaded where this is not installed.

    total = len(new.words)
    contexts_used = np.zeros(total, np.int64)
    confidence = np.full(total, np.nan)
    matrix = np.zeros((total, model.vectors.dimensions), np.float32)
    anchors = np.zeros((total, min(ANCHORS, len(model.vectors) - 1) if model.placement else 0), np.int64)
    rough = total >= MANY_WORDS and model.placement is not None  # A placer moves a vector far more than rounding does.
    bar = tqdm(total=total, desc="new words", unit="word", delay=2)

    def estimate(batch: tuple[Episodes, np.ndarray]) -> None:
        episodes, numbers = batch
        with model.in_bulk():
            own_meanings = [meanings[number] for number in numbers]
            placed, confidence[numbers] = model.estimate(episodes, rough=rough, meanings=own_meanings)
        matrix[numbers], anchors[numbers] = placed
        contexts_used[numbers] = episodes.counts
        bar.update(len(episodes))

    batches = (batch for batch in new.batches if batch[0])
    with bar:
        if total < MANY_WORDS or model.reads_with_encoder:  # The encoder keeps every core busy by itself.
            for batch in batches:
                estimate(batch)
        else:
            with threadpool_limits(1, "blas"):  # numpy's idle threads would spin, and take cores from the batches.
                side_by_side(estimate, batches)
    return contexts_used, confidence, Placed(matrix, anchors)


def find_extension(model: WordsPredictor, inputs: ExtendInputs, settings: ExtendSettings) -> Extension:
    store, known, listed = inputs.store, inputs.known, inputs.listed
    tally = Tally()
    known.rules = model.vectors.rules
    text = read_through(store, model.vectors, inputs.name)
    if listed is None:
        new = unknown_episodes(text, known, model.window, settings, tally)
    else:
        new = listed_episodes(
            store, listed_words(listed, known, settings, tally), model.vectors, model.window, settings
        )

    sure = inputs.meanings_of(new.words, known.rules.language)
    meanings = [sure.get(word.lower()) for word in new.words]
    contexts_used, confidence, (matrix, anchors) = _estimated(model, new, meanings)

    failures = {  # a word's error is the first of these that holds
        UNSEARCHABLE: new.unsearchable,
        NOT_FOUND: new.counts == 0,
        NO_CONTEXT: contexts_used == 0,
        UNSURE: confidence < settings.min_confidence,
    }
    errors = np.select(list(failures.values()), list(range(len(failures))), default=len(failures))
    table = pl.DataFrame(
        {
            "word": pl.Series(new.words, dtype=pl.String),
            "count": pl.Series(new.counts, dtype=pl.Int64),
            "contexts_used": contexts_used,
            "confidence": pl.Series(confidence, nan_to_null=True),
            "neighbours": pl.Series([[]] * len(new.words), dtype=pl.List(pl.String)),
            "error": pl.Series([*failures, None]).gather(errors),
            "means": pl.Series(meanings, dtype=pl.String),
        }
    )
    _report_errors(table, tally)
    is_added = table["error"].is_null().to_numpy()
    is_left_out = ~is_added & (contexts_used > 0)
    added_words = table["word"].filter(is_added).to_list()
    tally.kept["new words"] = len(added_words)
    not_added = Vectors(table["word"].filter(is_left_out).to_list(), matrix[is_left_out])
    matrix = matrix[is_added]
    written = spread(matrix, added_words, anchors[is_added], model.vectors)
    return Extension(table, Vectors(added_words, written), tally, not_added)


def with_neighbours(extension: Extension, known: Vectors) -> pl.DataFrame:
    """The table, with each word's nearest among the old and the new words: what a search of the file would find."""
    new = extension.vectors
    others = extension.left_out or Vectors([], new.matrix[:0])
    everything = Vectors(known.words + new.words, np.concatenate([known.matrix, new.matrix]))
    own_rows = np.concatenate([len(known) + np.arange(len(new)), np.full(len(others), UNKNOWN)])
    rows = nearest(np.concatenate([new.matrix, others.matrix]), everything, own_rows)[0]
    found = pl.DataFrame({"word": pl.Series(new.words + others.words, dtype=pl.String)})
    if found.is_empty():
        return extension.table
    names = pl.Series(everything.words).gather(rows.ravel()).reshape(rows.shape).arr.to_list()
    return extension.table.update(found.with_columns(neighbours=names), on="word")


def write_extension(
    extension: Extension,
    known: Vectors,
    source: VectorFile | None,
    out: Path,
    new_only: bool,
    like: VectorFile | None = None,
) -> pl.DataFrame:
    """`source` is the file that `known` was read from, if any; without one, `like` may give the layout.

    Returns the table that is written beside `out`.
    """
    new = extension.vectors
    with atomic_write(out) as draft, atomic_write(table_path(out)) as table, ThreadPoolExecutor(1) as helper:
        searching = helper.submit(with_neighbours, extension, known)  # Writing leaves a core free.
        if new_only:
            write_vectors(draft, new, like=source)
        elif source and source.layout_for(out):
            append_vectors(source.path, draft, new)
        else:
            write_vectors(draft, known, new, like=like)
        words = searching.result()
        words.write_parquet(table)
    if source and not source.layout:
        log.info("%s is a file of word vectors in word2vec's format, not a model as %s is.", out.name, source.path)
    log.info("Wrote %s and %s: %s.", out.name, table_path(out).name, str(extension.tally) or "no new words")
    return words
