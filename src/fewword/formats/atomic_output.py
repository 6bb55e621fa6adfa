"""Outputs that appear whole or not at all, and never on top of an input."""

import glob
import hashlib
import json
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from fewword.errors import InputError

REPLACED = ".replaced"
DRAFT = ".partial"


def _foreign_files(folder: Path, own: Collection[str]) -> Iterator[Path]:
    """The files below a folder that `own` does not name, either themselves or by a folder above them."""
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        is_own = any(each.as_posix() in own for each in (name, *name.parents))
        if not is_own and path.name != ".DS_Store" and (path.is_symlink() or not path.is_dir()):
            yield name


def check_output(out: Path, inputs: Iterable[Path | None] = (), *, replaceable: Collection[str] | None = None) -> None:
    """Refuse, before any work, an output that would destroy something or that cannot be written.

    With `replaceable`, the output is a folder. It may replace one that holds nothing but these relative paths.
    """
    target = out.resolve()
    for path in filter(None, inputs):
        same_file = out.exists() and path.exists() and out.samefile(path)
        if same_file or path.resolve().is_relative_to(target):
            raise InputError(f"{out}: writing here would overwrite the input {path}. Choose another name.")
        if target.is_relative_to(path.resolve()):
            raise InputError(f"{out}: this is inside the input folder {path}. Choose a place outside it.")
    if replaceable is None and out.is_dir():
        raise InputError(f"{out}: this is a folder; name a file to write.")
    if replaceable is not None and out.is_file():
        raise InputError(f"{out}: already holds a file. Name a folder to write.")
    if replaceable is not None and (foreign := next(_foreign_files(out, replaceable), None)):
        raise InputError(f"{out}: already holds {foreign}, which would be lost. Move it, or choose a new folder.")
    parent = next(folder for folder in target.parents if folder.exists())
    try:
        tempfile.TemporaryFile(dir=parent).close()
    except OSError as error:
        raise InputError(f"{out}: cannot write in {parent}: {error.strerror}.") from None


def replaced_copy(out: Path) -> Path:
    """Where a folder waits while a new one takes its place. It lies outside the scratch folder, which is deleted."""
    return out.absolute().with_name(f".{out.name}{REPLACED}")


def finish_replacing(out: Path) -> None:
    """Put the old folder back if the new one never arrived, and otherwise delete it."""
    old = replaced_copy(out)
    if old.exists() and not out.exists():
        old.rename(out)
    shutil.rmtree(old, ignore_errors=True)


def _lock_of(draft: Path) -> FileLock:
    """It is held for as long as the draft is being written, and a kill releases it."""
    return FileLock(f"{draft}.lock", blocking=False)


def _remove_abandoned_drafts(out: Path) -> None:
    for draft in out.parent.glob(glob.escape(f".{out.name}.") + f"*{DRAFT}/" + glob.escape(out.name)):
        with suppress(Timeout, OSError), _lock_of(draft):
            shutil.rmtree(draft.parent)


@contextmanager
def atomic_write(out: Path) -> Iterator[Path]:
    """Yield a scratch path with the same name. The file or folder made there replaces `out` on success."""
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    finish_replacing(out)  # An earlier process may have been killed at this.
    _remove_abandoned_drafts(out)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=f".{out.name}.", suffix=DRAFT) as scratch:
        draft = Path(scratch) / out.name
        with _lock_of(draft):
            yield draft
            if out.is_dir() and not draft.is_dir():
                raise InputError(f"{out}: this is a folder; name a file to write.")
            try:
                if out.is_dir():
                    out.rename(replaced_copy(out))
                draft.replace(out)
            finally:
                finish_replacing(out)


@contextmanager
def atomic_folder(out: Path) -> Iterator[Path]:
    with atomic_write(out) as draft:
        draft.mkdir()
        yield draft


def folder_digest(folder: Path) -> str:
    """A digest of the names and the bytes of a folder's files."""
    digest = hashlib.sha256()
    for path in sorted(filter(Path.is_file, [folder, *folder.rglob("*")])):
        with path.open("rb") as file:
            digest.update(path.relative_to(folder).as_posix().encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:32]


def write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except FileNotFoundError:
        raise InputError(f"{path}: no such file.") from None
    except ValueError as error:
        raise InputError(f"{path}: not valid JSON ({error}).") from None
