"""The stage `documents`: data/documents/ as one table, which the glossary and the index both read."""

import logging
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from fewword.errors import Tally
from fewword.formats.atomic_output import read_json, write_json
from fewword.text.documents import FILE, document_tables, joined_documents, language_of
from fewword.workspace.layout import Workspace
from fewword.workspace.params import DocumentSettings

log = logging.getLogger(__name__)

TABLE = "documents.parquet"
RECORD = "tally.json"
Part = tuple[list[pl.DataFrame], Tally]  # what some of the files gave


def read_part(folder: Path, settings: DocumentSettings) -> Part:
    """A file is named from the folder down, so that its id is the same wherever it is read."""
    tally = Tally()
    tables = document_tables([folder], settings.reading, tally, settings.id_column, settings.text_columns)
    tally.left_out = Counter(message.removeprefix(f"{folder}/") for message in tally.left_out)
    shortened = pl.col("id", FILE).str.strip_prefix(f"{folder}/")
    return [table.with_columns(shortened) if {"id", FILE} <= set(table.columns) else table for table in tables], tally


def write_documents(folder: Path | None, parts: Iterable[Part], settings: DocumentSettings, out: Path) -> None:
    tally = Tally()
    tables = []
    for own, counted in parts:
        tables += own
        tally.add(counted)
    language = None
    if folder:
        documents = joined_documents(tables, str(folder), tally)
        log.info("Read the documents: %s.", tally)
        documents.write_parquet(out / TABLE)
        language = language_of(documents, settings.reading)
    write_json(out / RECORD, {"language": language, "documents": tally.as_dict(), "left_out": [*tally.left_out]})


def left_out_files(workspace: Workspace) -> list[str]:
    """The message about each file of data/documents/ that could not be read."""
    record = workspace.output("documents") / RECORD
    return read_json(record).get("left_out", []) if record.exists() else []


def stored_documents(workspace: Workspace) -> tuple[pl.DataFrame, str] | None:
    """With their language. The sample's go only with the sample's text."""
    folder = workspace.output("documents")
    if not (folder / TABLE).exists() or (workspace.is_sample("index") and not workspace.is_sample("glossary")):
        return None
    return pl.read_parquet(folder / TABLE, glob=False), read_json(folder / RECORD)["language"]
