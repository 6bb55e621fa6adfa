"""A file's name in an index is its path as it was typed. An addition may be typed in another folder, or another way."""

import os
from pathlib import Path

import polars as pl

from fewword.search.collection import Collection, files_of
from fewword.text.documents import FILE


def working_folder_from(index: Path) -> str:
    """Relative to the index, so that the two can be moved together."""
    return os.path.relpath(Path.cwd(), index.absolute())


def named_as_in(old: Collection, home: Path, documents: pl.DataFrame) -> pl.DataFrame:
    """A file that the index has keeps its name, and no other file takes it. The old names start from `home`."""
    typed_names = files_of(documents)
    if not typed_names.count():
        return documents
    here = Path.cwd()
    home = Path(os.path.normpath(here / home))
    old_names = set(files_of(old.documents).drop_nulls())
    by_path = {os.path.normpath(home / name): name for name in old_names}

    def name_of(typed: str) -> str:
        path = os.path.normpath(here / typed)
        if path in by_path:
            return by_path[path]
        has_moved = typed in old_names and not (home / typed).exists()
        return typed if has_moved or home == here else path

    names = typed_names.replace({name: name_of(name) for name in typed_names.drop_nulls().unique()})
    ids = names + documents["id"].str.strip_prefix(typed_names)
    return documents.with_columns(ids.fill_null(documents["id"]).alias("id"), names.fill_null(documents[FILE]))
