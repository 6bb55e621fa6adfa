"""The shared opener: folders, archives, compression and encodings, so that a reader knows one format only."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

from fewword.errors import InputError, Tally

HEAD_BYTES = 1 << 16
CODECS: dict[str, tuple[re.Pattern[bytes], Callable[..., Any]]] = {
    ".gz": (re.compile(rb"\x1f\x8b\x08"), gzip.open),
    ".bz2": (re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P)"), bz2.open),
    ".xz": (re.compile(rb"\xfd7zXZ\x00"), lzma.open),
}
EXCEL = (".xlsx", ".xlsm", ".xls", ".ods")
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile, OSError, UnicodeDecodeError)
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_repairs: ContextVar[Tally] = ContextVar("repairs")


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    _repairs.get(Tally()).repaired["bytes read as Windows-1252"] += error.end - error.start
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("fewword-1252", _as_windows_1252)


class _Rejoined(io.RawIOBase):
    """A stream whose first bytes were already read: archive members and pipes cannot seek back."""

    def __init__(self, name: str, head: bytes, rest: IO[bytes]) -> None:
        self._name, self._head, self._rest = name, io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _reporting_damage(self._name):
            data = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


@dataclass
class Source:
    """One decompressed file, to be read once. `head` is its first bytes, which `stream` gives again."""

    name: str
    head: bytes
    stream: IO[bytes]

    @property
    def suffix(self) -> str:
        name = PurePosixPath(self.name.lower())
        return (name.with_suffix("") if name.suffix in CODECS else name).suffix

    @property
    def encoding(self) -> str:
        return "utf-16" if self.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"

    def preview(self) -> str:
        """The start of the file as text, for telling its format. Refuses a binary file."""
        text = self.head.decode(self.encoding, "replace")
        if "\x00" in text or len(_CONTROL.findall(text)) > len(text) / 100 + 2 or text.startswith("%PDF-"):
            raise InputError(f"{self.name}: this is a binary file, not text. Export it as UTF-8 text, or leave it out.")
        return text.replace("\r\n", "\n").replace("\r", "\n")

    def text(self, tally: Tally, newline: str | None = None) -> IO[str]:
        """UTF-8 or UTF-16 text. Bytes that are not UTF-8 are read as Windows-1252, and counted."""
        self.preview()
        _repairs.set(tally)
        errors = "replace" if self.encoding == "utf-16" else "fewword-1252"
        return io.TextIOWrapper(self.stream, self.encoding, errors, newline)


@contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or f"damaged or cut off ({error}); copy it again"
        raise InputError(f"{name}: cannot be read: {cause}.") from None


def _decompressed(name: str, stream: IO[bytes]) -> Source:
    with _reporting_damage(name):
        head = stream.read(HEAD_BYTES)
    whole = io.BufferedReader(_Rejoined(name, head, stream), 1 << 20)
    for magic, decompress in CODECS.values():
        if magic.match(head):
            return _decompressed(name, decompress(whole))
    return Source(name, head, whole)


@contextmanager
def open_source(path: Path) -> Iterator[Source]:
    """One file, decompressed."""
    if path.is_dir():
        raise InputError(f"{path}: this is a folder; name a file.")
    with _reporting_damage(str(path)):
        stream = path.open("rb")
    with stream:
        yield _decompressed(str(path), stream)


def _hidden(parts: Iterable[str]) -> bool:
    names = (part for part in parts if part not in (".", ".."))
    return any(name.startswith((".", "~$", "__MACOSX")) or name.endswith(".partial") for name in names)


def _files_below(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    """Links are followed, except back to a folder above."""
    if (real := folder.resolve()) not in above:
        for path in sorted(folder.iterdir()):
            if not _hidden([path.name]):
                yield from _files_below(path, above | {real}) if path.is_dir() else [path]


def list_files(paths: Iterable[Path]) -> list[Path]:
    """The files named, and those below the folders named, in a fixed order and without hidden ones."""
    files: list[Path] = []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder.")
        if path.is_dir():
            files += _files_below(path, frozenset())
        else:
            files.append(path)
    return list(dict.fromkeys(files))


def _members(path: Path, source: Source) -> Iterator[tuple[str, IO[bytes]]]:
    with _reporting_damage(source.name):
        if source.head.startswith(b"PK"):
            with zipfile.ZipFile(path) as archive:
                for info in archive.infolist():
                    if info.flag_bits & 1 or info.filename == "[Content_Types].xml":
                        raise InputError(f"{path}: an encrypted archive or an Office file. Export it as plain text.")
                    if info.compress_type not in _ZIP_METHODS:
                        raise InputError(
                            f"{path}: {info.filename} is packed by a method that Python lacks. Unzip it first."
                        )
                    if not info.is_dir():
                        yield info.filename, archive.open(info)
        else:
            with tarfile.open(fileobj=source.stream, mode="r|") as tar:
                for member in tar:
                    if member.isfile() and (stream := tar.extractfile(member)):
                        yield member.name, stream


def sources(paths: Iterable[Path]) -> Iterator[Source]:
    """Every file under `paths`. Members of tar and zip archives are streamed, never written to disk."""
    for path in list_files(paths):
        with open_source(path) as source:
            zipped = source.head.startswith(b"PK\x03\x04") and source.suffix not in EXCEL
            if zipped or source.head[257:262] == b"ustar":
                for name, stream in _members(path, source):
                    if not _hidden(PurePosixPath(name).parts):
                        yield _decompressed(f"{path}/{name}", stream)
            else:
                yield source
