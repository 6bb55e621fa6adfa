"""`fewword fetch`: the catalogue of public data sets, and downloading or copying one with its digests checked.

`sets.tsv` describes each set, and `files.tsv` pins its files, with their addresses in the order to try them.
Each set keeps its makers' terms; none ships with fewword.
"""

import csv
import difflib
import hashlib
import logging
import shutil
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from importlib import resources
from pathlib import Path, PurePosixPath

import httpx
from tqdm import tqdm

from fewword.errors import InputError
from fewword.formats.atomic_output import atomic_write
from fewword.formats.input_files import CODECS, open_source

log = logging.getLogger(__name__)

ATTEMPTS = 3
HEADERS = {"User-Agent": "fewword", "Accept-Encoding": "identity"}  # one mirror refuses Python's own user agent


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


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    with open_source(path) as source:
        while chunk := source.stream.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def _is_intact(path: Path, file: DataFile) -> bool:
    return path.is_file() and _digest(path) == file.sha256


def _check(path: Path, file: DataFile, origin: str) -> None:
    found = _digest(path)
    if found != file.sha256:
        raise InputError(f"{origin}: wrong SHA-256 digest ({found}, expected {file.sha256}); nothing was added.")


def _continue_download(url: str, partial: Path) -> None:
    headers = dict(HEADERS)
    if partial.exists() and partial.stat().st_size:
        headers["Range"] = f"bytes={partial.stat().st_size}-"
    with httpx.stream("GET", url, headers=headers, follow_redirects=True, timeout=60) as response:
        if response.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # all of it is here already
        response.raise_for_status()
        resumed = response.status_code == httpx.codes.PARTIAL_CONTENT
        size = int(response.headers.get("Content-Length", 0))
        bar = tqdm(desc=url.rpartition("/")[2], total=size, unit="B", unit_scale=True, delay=2)
        with bar, partial.open("ab" if resumed else "wb") as out:
            for chunk in response.iter_bytes():
                bar.update(out.write(chunk))


def _download(file: DataFile, partial: Path) -> None:
    """Leave the checked file at `partial`. A broken connection is resumed, now or by the next call."""
    problem = ""
    for url in file.urls:
        for _ in range(ATTEMPTS):
            try:
                _continue_download(url, partial)
                _check(partial, file, url)
                return
            except httpx.HTTPStatusError as error:
                problem = f"{url}: the server answered {error.response.status_code}. Try later, or use --mirror."
                break
            except httpx.RequestError as error:
                problem = f"{url}: the download failed ({error}). Run the command again to resume, or use --mirror."
            except InputError as error:
                partial.unlink()
                problem = str(error)
                break
    raise InputError(problem)


def _place(checked: Path, target: Path) -> None:
    """A file published plain is compressed if its name here says so, so that both routes give the same names."""
    if target.suffix in CODECS:
        signature, open_compressed = CODECS[target.suffix]
        with open_source(checked) as source, checked.open("rb") as raw:
            if not signature.match(raw.read(16)):
                with open_compressed(target, "wb") as out:
                    shutil.copyfileobj(source.stream, out)
                return
    shutil.copyfile(checked, target)


def fetch_set(dataset: DataSet, data: Path, downloads: Path, mirror: Path | None = None) -> Path:
    """Add the set to `data`, whole or not at all. Unfinished downloads wait in `downloads`."""
    folder = data / dataset.folder / dataset.name
    missing = [file for file in dataset.files if not _is_intact(folder / file.name, file)]
    if not missing:
        log.info("%s is already in %s.", dataset.name, folder)
        return folder
    without_address = [file for file in missing if not file.urls]
    if mirror is None and without_address:
        raise InputError(
            f"{dataset.name}: no public address is known for {without_address[0].name}. "
            f"Give --mirror a folder that holds {without_address[0].mirrored}."
        )
    downloads.mkdir(parents=True, exist_ok=True)
    checked = {file: mirror / file.mirrored if mirror else downloads / file.sha256 for file in missing}
    for file, path in checked.items():
        if mirror:
            _check(path, file, str(path))
        else:
            _download(file, path)
    with atomic_write(folder) as draft:
        if folder.exists():
            shutil.copytree(folder, draft)
        for file, path in checked.items():
            (draft / file.name).parent.mkdir(parents=True, exist_ok=True)
            _place(path, draft / file.name)
    for file in missing:
        (downloads / file.sha256).unlink(missing_ok=True)
    log.info("Added %s to %s. Terms: %s.", dataset.name, folder, dataset.terms)
    return folder
