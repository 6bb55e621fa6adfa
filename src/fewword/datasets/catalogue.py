"""The public data sets that `fewword fetch` knows. Each keeps its makers' terms; none ships with fewword.

`sets.tsv` describes each set, and `files.tsv` pins its files, with their addresses in the order to try them.
"""

import csv
import difflib
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from importlib import resources
from pathlib import PurePosixPath

from fewword.errors import InputError


@dataclass(frozen=True)
class DataFile:
    name: str  # inside the set's folder
    mirrored: str  # inside a mirror folder
    size: int
    sha256: str  # of the bytes under any gzip or xz layer
    urls: tuple[str, ...] = ()


@dataclass(frozen=True)
class DataSet:
    name: str
    folder: str  # under data/
    about: str  # what it is, and who made it
    terms: str
    files: tuple[DataFile, ...]

    def summary(self) -> dict[str, str]:
        """No address has been tested by downloading from it; the digests guard what arrives."""
        return {
            "name": self.name,
            "size": f"{sum(file.size for file in self.files) / 1e6:.1f} MB",
            "folder": f"data/{self.folder}",
            "from": "untested address" if all(file.urls for file in self.files) else "--mirror only",
            "terms": self.terms,
            "about": self.about,
        }


def _rows(table: str) -> csv.DictReader:
    listing = resources.files(__package__).joinpath(table).read_text("utf-8")
    return csv.DictReader(listing.splitlines(), delimiter="\t")


@cache
def catalogue() -> dict[str, DataSet]:
    files = defaultdict(list)
    for row in _rows("files.tsv"):
        name = "/".join(PurePosixPath(row["file"]).parts[2:])  # the first two folders are the mirror's own
        urls = tuple(row["urls"].split())
        files[row["set"]].append(DataFile(name, row["file"], int(row["bytes"]), row["sha256"], urls))
    return {row["name"]: DataSet(**row, files=tuple(files[row["name"]])) for row in _rows("sets.tsv")}


def find_set(name: str) -> DataSet:
    if name not in catalogue():
        close = difflib.get_close_matches(name, list(catalogue()), n=1)
        hint = f"Did you mean {close[0]}? " if close else ""
        raise InputError(f"No data set is called {name!r}. {hint}`fewword fetch --list` shows them all.")
    return catalogue()[name]
