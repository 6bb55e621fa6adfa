"""Copy a data set from a mirror folder or download it, checking every file against its pinned digest."""

import hashlib
import logging
import shutil
from pathlib import Path

import httpx
from tqdm import tqdm

from fewword.datasets.catalogue import DataFile, DataSet
from fewword.errors import InputError
from fewword.formats.opening import CODECS, open_source
from fewword.formats.output import atomic_write

log = logging.getLogger(__name__)

ATTEMPTS = 3
HEADERS = {"User-Agent": "fewword", "Accept-Encoding": "identity"}  # one mirror refuses Python's own user agent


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
