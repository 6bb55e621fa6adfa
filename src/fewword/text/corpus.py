"""Raw files straight to a scratch token store, for the commands that keep nothing but their result."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import polars as pl

from fewword.errors import InputError, Tally
from fewword.formats.input_files import list_files, open_source
from fewword.text.sentence_splitting import Batches, IngestSettings, read_sentences, stored_sentences, write_sentences
from fewword.text.token_store import TokenStore
from fewword.text.tokeniser import Tokeniser

Corpus = str | PathLike[str] | Iterable[str | PathLike[str]]


def corpus_paths(corpus: Corpus) -> list[Path]:
    """One path or several, checked to exist."""
    paths = [Path(corpus)] if isinstance(corpus, str | PathLike) else [Path(path) for path in corpus]
    list_files(paths)
    return paths


def read_word_list(path: Path, encoding: str | None) -> list[str]:
    with open_source(path, encoding) as source:
        words = [line.strip() for line in source.text(Tally()) if line.strip()]
    if not words:
        raise InputError(f"{path}: empty; expected a word or phrase on each line.")
    return words


def text_files(paths: Sequence[Path], without: Iterable[Path | None]) -> Sequence[Path]:
    """What to read of a corpus. `without` is the command's other inputs, which may lie among its files."""
    other_inputs = {path.resolve() for path in without if path}
    files = list_files(paths)
    others = [file for file in files if file.resolve() not in other_inputs]
    if not others:
        raise InputError(f"{', '.join(map(str, paths))}: empty; there is no text to read.")
    return others if len(others) < len(files) else paths


def _batches(paths: Sequence[Path], settings: IngestSettings, without: Iterable[Path | None]) -> Batches:
    return read_sentences(text_files(paths, without), settings, Tally())


def sentences_in(
    paths: Sequence[Path], settings: IngestSettings, without: Iterable[Path | None] = ()
) -> tuple[pl.Series, str]:
    """All the sentences as they were written, in memory; and their language."""
    language, tables = _batches(paths, settings, without)
    return pl.concat(table["text"] for table in tables), language


@contextmanager
def read_corpus(
    paths: Sequence[Path],
    settings: IngestSettings,
    tokeniser: Tokeniser,
    without: Iterable[Path | None] = (),
    as_written: bool = False,
    watch: Callable[[Iterator[pl.DataFrame]], Iterator[pl.DataFrame]] = iter,
) -> Iterator[tuple[TokenStore, str]]:
    """Yields the store, and a name for it in messages. `without` is the command's other inputs, which are not text.

    With `as_written`, the store also keeps each sentence with its punctuation, for a pretrained model to read.
    The batches of sentences pass through `watch`.
    """
    name = ", ".join(map(str, paths))
    batches = _batches(paths, settings.for_tokeniser(tokeniser), without)
    batches = Batches(batches.language, watch(batches.tables))
    tokeniser.take_language(batches.language)
    with tempfile.TemporaryDirectory(prefix="fewword-", ignore_cleanup_errors=True) as folder:
        if not as_written:
            yield TokenStore.build(batches.tables, Path(folder), tokeniser), name
            return
        sentences = Path(folder) / "text.parquet"
        write_sentences(batches, sentences)
        store = TokenStore.build(stored_sentences(sentences).tables, Path(folder), tokeniser)
        store.written = pl.scan_parquet(sentences, glob=False)
        yield store, name
