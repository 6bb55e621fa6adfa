"""A file's name in an index is its path as it was typed. An addition may be typed in another folder, or another way."""

import os
from pathlib import Path

import polars as pl

from fewword.search.collection import Collection, own_files
from fewword.text.documents import FILE


def working_folder_from(index: Path) -> str:
    """Relative to the index, so that the two can be moved together."""
    return os.path.relpath(Path.cwd(), index.absolute())


def named_as_in(old: Collection, home: Path, documents: pl.DataFrame) -> pl.DataFrame:
    """A file that the index has keeps its name, and no other file takes it. The old names start from `home`."""
    home = Path(os.path.normpath(home.absolute()))
    old_names = set(own_files(old.documents).drop_nulls())
    by_path = {os.path.normpath(home / name): name for name in old_names}

    def name_of(typed: str) -> str:
        path = os.path.normpath(Path.cwd() / typed)
        if path in by_path:
            return by_path[path]
        has_moved = typed in old_names and not (home / typed).exists()
        return typed if has_moved or home == Path.cwd() else path

    typed = own_files(documents)
    if not typed.count():
        return documents
    names = typed.replace({name: name_of(name) for name in typed.drop_nulls().unique()})
    ids = names + documents["id"].str.strip_prefix(typed)
    return documents.with_columns(ids.fill_null(documents["id"]).alias("id"), names.fill_null(documents[FILE]))
