"""An index's documents and passages, and what changes from one build to the next."""

import logging
import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa

from fewword.errors import InputError
from fewword.formats.cell_types import as_text, stacked
from fewword.storage.model_folder import reporting_damage
from fewword.text.documents import FILE, LONGEST_PASSAGE, NO_IDS, NUMBERED, SECTIONS

log = logging.getLogger(__name__)

DOCUMENTS = "documents.arrow"
PASSAGES = "passages.arrow"
PLACES = ("page", "heading")  # of a passage in its document. An index of tables has neither column.
IS_NUMBERED = "is_numbered"  # a column of the passages: whether the id of their document was made up
PART = 1_200  # A long text is split into passages of about this many characters.
REACH = 300
# The places to cut at, from the best to the worst: after a paragraph, after a sentence, after a word.
BREAKS = [re.compile(pattern) for pattern in (r"[.!?:\"”]\s*\n\s*", r"[.!?][\"”)]?\s+|[。！？।]", r"\s+")]


def mapped_table(path: Path) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(str(path))).read_all()


def _cut_near(text: str, place: int) -> int:
    for pattern in BREAKS:
        if ends := [found.end() for found in pattern.finditer(text, place - REACH, place + REACH)]:
            return min(ends, key=lambda end: abs(end - place))
    return place


def _parts(text: str) -> list[str]:
    places = np.linspace(0, len(text), round(len(text) / PART) + 1).astype(int)[1:-1].tolist()
    cuts = [0, *(_cut_near(text, place) for place in places), len(text)]
    return [part for start, end in pairwise(cuts) if (part := text[start:end].strip())]


def passages_of(documents: pl.DataFrame) -> pl.DataFrame:
    """`document` (its row), `title` and `text`, in the documents' order. No word is left out."""
    rows = documents.select("title", "text").with_row_index("document")
    if SECTIONS in documents:
        section = pl.col(SECTIONS).struct
        rows = rows.with_columns(documents[SECTIONS]).explode(SECTIONS)
        rows = rows.select("document", "title", pl.coalesce(section.field("text"), "text"), section.field(*PLACES))
    rows = rows.with_row_index("section")
    is_long = pl.col("text").str.len_chars() > LONGEST_PASSAGE
    long = rows.filter(is_long)
    split = long.with_columns(pl.Series("text", map(_parts, long["text"]), pl.List(pl.String))).explode("text")
    return pl.concat([rows.filter(~is_long), split]).sort("section", maintain_order=True).drop("section")


def with_titles(passages: pl.DataFrame) -> pl.Series:
    """What is searched: each passage after its document's title."""
    return (passages["title"] + " " + passages["text"]).str.strip_chars()


def files_of(documents: pl.DataFrame) -> pl.Series:
    """The name of each document's file. A table's row has none, even if it has such a column."""
    if documents.schema.get(FILE) != pl.String:
        return pl.repeat(None, len(documents), dtype=pl.String, eager=True)
    is_own = pl.col("id").str.strip_prefix(pl.col(FILE)).str.contains(r"^(:\d+)?$")
    is_own &= pl.col("id").str.starts_with(pl.col(FILE))
    return documents.select(pl.when(is_own).then(FILE)).to_series()


@dataclass
class Collection:
    """What an index stores of the user's text."""

    documents: pl.DataFrame  # `id`, `title` and the other columns
    passages: pl.DataFrame  # `document` (its row), `title` and `text`, in the documents' order

    @classmethod
    def of(cls, documents: pl.DataFrame) -> "Collection":
        passages = passages_of(documents)
        if NUMBERED in documents:
            passages = passages.with_columns(documents[NUMBERED].gather(passages["document"]).alias(IS_NUMBERED))
        return cls(documents.drop("text", NUMBERED, SECTIONS, strict=False), passages)

    @classmethod
    def stored_in(cls, folder: Path) -> "Collection":
        with reporting_damage(folder):
            tables = [mapped_table(folder / name) for name in (DOCUMENTS, PASSAGES)]
            for table in tables:
                table.validate(full=True)  # A damaged index is read too, to count what a rebuild changes.
            documents, passages = map(pl.DataFrame, tables)
            return cls(
                documents, passages.drop("hash").insert_column(1, documents["title"].gather(passages["document"]))
            )

    def plus(self, new: "Collection") -> "Collection":
        """These documents and then the new ones, each of which replaces the one with its id or from its file."""
        stays = ~self.documents["id"].is_in(new.documents["id"].implode())
        stays &= ~files_of(self.documents).is_in(files_of(new.documents).drop_nulls().implode()).fill_null(False)
        new_rows = (stays.cum_sum().cast(pl.Int64) - 1).gather(self.passages["document"])
        staying = self.passages.with_columns(document=new_rows).filter(stays.gather(self.passages["document"]))
        arriving = new.passages.with_columns(pl.col("document").cast(pl.Int64) + stays.sum())
        passages = pl.concat([staying, arriving], how="diagonal").cast({"document": pl.UInt32})
        return Collection(stacked([self.documents.filter(stays), new.documents]), passages)

    def file_names(self) -> pl.Series:
        """For each passage: its file's name if it is that document's first, or else nothing."""
        names = files_of(self.documents).str.extract(r"([^/]*)$")
        owners = self.passages["document"]
        return names.gather(owners).set(~owners.is_first_distinct(), "").fill_null("")

    def fingerprints(self) -> pl.DataFrame:
        """For each document: its `id`, a hash of its `text`, and one of the `whole` with its other columns."""
        hashed = self.passages.select("document", text=with_titles(self.passages).hash())
        texts = hashed.group_by("document").agg(pl.col("text").bitwise_xor()).sort("document")["text"]
        cells = [
            name + "=" + as_text(self.documents[name]).replace("", None)
            for name in sorted(self.documents.columns)
            if name != "id"
        ]
        whole = pl.concat_str(texts, *cells, separator="\0", ignore_nulls=True).hash()
        return self.documents.select("id", text=texts, whole=whole)


def changes(old: Collection, new: Collection, numbered: pl.Series) -> dict[str, int]:
    """A document is known by its id. If that is only its row's number, or is new, it is known by its text."""
    before = old.fingerprints()
    after = new.fingerprints()
    same_id = after["id"].is_in(before["id"].implode()) & ~numbered
    unmatched = before.filter(~pl.col("id").is_in(after["id"].filter(same_id).implode()))
    is_known = same_id | after["text"].is_in(unmatched["text"].implode())
    is_changed = is_known & ~after["whole"].is_in(before["whole"].implode())
    is_removed = ~unmatched["text"].is_in(after["text"].filter(~same_id).implode())
    return {"added": int((~is_known).sum()), "changed": int(is_changed.sum()), "removed": int(is_removed.sum())}


def check_no_number_is_taken(old: Collection, documents: pl.DataFrame, name: str) -> None:
    """A table's own id 1 has nothing to do with the row that the index numbered so."""
    if IS_NUMBERED not in old.passages:
        return
    made_up = old.documents["id"].gather(old.passages.filter(IS_NUMBERED)["document"])
    taken = documents.filter(~pl.col(NUMBERED), pl.col("id").is_in(made_up.implode()))["id"]
    if len(taken):
        raise InputError(
            f"{name}: the id {taken[0]!r} would replace a row that had no id, and got this number from the index. "
            f"Give other ids, or --id-column {NO_IDS} to number these rows too."
        )


def numbered_after(old: Collection, documents: pl.DataFrame) -> pl.DataFrame:
    """Rows without ids go on from the index's highest number. Those whose text it has already are left out."""
    is_repeat = Collection.of(documents).fingerprints()["whole"].is_in(old.fingerprints()["whole"].implode())
    is_repeat &= documents[NUMBERED]
    if is_repeat.any():
        log.info("%s rows without an id are in the index already.", f"{is_repeat.sum():,}")
    taken = pl.concat([old.documents["id"], documents["id"].filter(~documents[NUMBERED])])
    highest = taken.str.to_integer(strict=False).max() or 0
    number = (pl.col(NUMBERED).cum_sum().cast(pl.Int64) + highest).cast(pl.String)
    return documents.filter(~is_repeat).with_columns(id=pl.when(NUMBERED).then(number).otherwise("id"))
