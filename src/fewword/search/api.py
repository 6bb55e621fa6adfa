"""`SearchIndex`, which `fewword.load` returns for an index; and `fewword.sentences.index`, which makes one."""

import shutil
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Self

import polars as pl

from fewword.errors import InputError
from fewword.formats.atomic_output import atomic_write
from fewword.search.filters import Where
from fewword.search.folder import check_target
from fewword.search.index import IndexSettings, build_index
from fewword.search.query import Index, Results
from fewword.sentences.api import SentenceEncoder
from fewword.storage.model_folder import TEXT_REQUIREMENTS
from fewword.text.corpus import Corpus, corpus_paths
from fewword.text.sentence_splitting import IngestSettings


class SearchIndex:
    """Finds documents. `engine` is for fewword's own code, and may change."""

    kind = "index"
    version: str | None = None  # in the registry, if it came from there
    counts: dict[str, int] | None = None  # what `fewword.sentences.index` added, changed and removed

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.turn = threading.RLock()  # Threads cannot share an encoder's tokeniser.

    @cached_property
    def engine(self) -> Index:
        return Index(self._folder)

    @classmethod
    def open(cls, folder: Path) -> Self:
        """At once, so that any damage shows now."""
        opened = cls(folder)
        _ = opened.engine
        return opened

    def __len__(self) -> int:
        return len(self.engine.documents)

    @property
    def space_id(self) -> str:
        return self.engine.encoder.space_id

    @property
    def requirements(self) -> list[str]:
        return [*self.engine.encoder.requirements, *TEXT_REQUIREMENTS, "backports.zstd"]

    def search(self, query: str, *, where: Where | None = None, top: int = 10) -> Results:
        """The best documents, each as a dict: `score`, `id`, its best passage as `text`, and its other columns.

        `where` is one condition such as "year>=2020", a list of them, or a dict of the values that columns may have.
        """
        if not isinstance(query, str):
            raise InputError(f"query: expected a string, found {type(query).__name__}.")
        with self.turn:
            return self.engine.search(query, _checked_top(top), where)

    def similar(self, document_id: str | int, *, where: Where | None = None, top: int = 10) -> Results:
        """The documents that are most like this one."""
        return self.engine.similar(str(document_id), _checked_top(top), where)

    def save(self, folder: str | PathLike[str]) -> None:
        check_target(Path(folder), [self.engine.folder])
        with atomic_write(Path(folder)) as draft:
            shutil.copytree(self.engine.folder, draft)


def _checked_top(top: int) -> int:
    if not hasattr(top, "__index__") or top < 1:
        raise InputError(f"top: expected a whole number from 1 up, found {top!r}.")
    return top


@contextmanager
def _as_files(documents: Any) -> Iterator[list[Path]]:
    """A DataFrame goes through Parquet, so that it is read just as a table on disk would be."""
    if not hasattr(documents, "columns"):
        yield corpus_paths(documents)
        return
    with tempfile.TemporaryDirectory(prefix="fewword-") as scratch:
        path = Path(scratch, "table.parquet")
        try:
            if isinstance(documents, pl.DataFrame):
                documents.write_parquet(path)
            else:
                named_index = any(documents.index.names)
                documents.reset_index(drop=not named_index).rename(columns=str).to_parquet(path, index=False)
        except (ValueError, TypeError, pl.exceptions.PolarsError) as error:
            raise InputError(f"The DataFrame has a column of mixed or unknown types: {error}.") from None
        try:
            yield [path]
        except InputError as error:
            raise InputError(str(error).replace(str(path), "The DataFrame")) from None


def index(
    documents: Corpus | Any,
    out: str | PathLike[str],
    *,
    model: SentenceEncoder | str | PathLike[str] | None = None,
    id_column: str | None = None,
    text_column: str | Sequence[str] | None = None,
    glossary: str | PathLike[str] | None = None,
    add: bool = False,
    allow_removed: bool = False,
    encoding: str | None = None,
    sheet: str | None = None,
    language: str | None = None,
) -> SearchIndex:
    """Index files, folders, or a pandas or polars DataFrame. The keywords are the options of `sentences index`."""
    columns = [text_column] if isinstance(text_column, str) else list(text_column or [])
    options = {"id_column": id_column, "text_columns": columns, "add": add, "allow_removed": allow_removed}
    settings = IndexSettings.parse(options | {"glossary": glossary and fspath(glossary)}, "index")
    reading = IngestSettings.of(None, encoding, sheet, language)
    encoder = model if model is None or isinstance(model, SentenceEncoder) else SentenceEncoder.of_any(model)
    with _as_files(documents) as paths:
        counts = build_index(paths, Path(out), encoder, reading, settings)
    opened = SearchIndex(Path(out).absolute())
    opened.counts = counts
    return opened
