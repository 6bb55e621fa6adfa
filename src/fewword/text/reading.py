"""Raw files straight to a scratch token store, for the commands that keep nothing but their result."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from fewword.errors import InputError, Tally
from fewword.formats.opening import list_files
from fewword.text.sentences import IngestSettings, read_sentences
from fewword.text.store import TokenStore

Corpus = str | PathLike[str] | Iterable[str | PathLike[str]]


def corpus_paths(corpus: Corpus) -> list[Path]:
    """One path or several, checked to exist."""
    paths = [Path(corpus)] if isinstance(corpus, str | PathLike) else [Path(path) for path in corpus]
    list_files(paths)
    return paths


@contextmanager
def read_corpus(
    paths: Sequence[Path], settings: IngestSettings, without: Iterable[Path | None] = ()
) -> Iterator[tuple[TokenStore, str]]:
    """Yields the store, and a name for it in messages. `without` is the command's other inputs, which are not text."""
    name = ", ".join(map(str, paths))
    other_inputs = {path.resolve() for path in without if path}
    files = list_files(paths)
    text_files = [file for file in files if file.resolve() not in other_inputs]
    if not text_files:
        raise InputError(f"{name}: empty; there is no text to read.")
    batches = read_sentences(text_files if len(text_files) < len(files) else paths, settings, Tally())
    with tempfile.TemporaryDirectory(prefix="fewword-", ignore_cleanup_errors=True) as folder:
        yield TokenStore.build(batches, Path(folder)), name
