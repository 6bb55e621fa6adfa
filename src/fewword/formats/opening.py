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
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import IO, Any

from fewword.errors import InputError, Tally
from fewword.formats.limits import Expansion, short_lines

HEAD_BYTES = 1 << 16
MOST_LAYERS = 4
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


class _Joined(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = chunks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(rest), len(buffer))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size


def _stream_of(chunks: Iterator[bytes]) -> IO[bytes]:
    return io.BufferedReader(_Joined(chunks), HEAD_BYTES)


def _chunks_of(name: str, stream: IO[bytes]) -> Iterator[bytes]:
    with _reporting_damage(name):
        yield from iter(lambda: stream.read(HEAD_BYTES), b"")


@dataclass
class Source:
    """One decompressed file, to be read once. `head` is its first bytes, which `stream` gives again."""

    name: str
    head: bytes
    stream: IO[bytes]
    expansion: Expansion

    @property
    def suffix(self) -> str:
        name = PurePosixPath(self.name.lower())
        return (name.with_suffix("") if name.suffix in CODECS else name).suffix

    @property
    def encoding(self) -> str:
        return "utf-16" if self.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"

    @property
    def _is_windows_1252(self) -> bool:
        """Throughout, so that `ß“` is not taken for the one UTF-8 character that it happens to spell."""
        if self.head.isascii() or self.encoding == "utf-16" or self.head.startswith(codecs.BOM_UTF8):
            return False
        valid = re.sub(r"[\0-\x7f]", "", text := self.head.decode("utf-8", "ignore"))
        invalid, is_mixed = len(self.head) - len(text.encode()), bool(valid.encode("cp1252", "ignore"))
        return not is_mixed and invalid > len(valid) and (invalid >= 10 or len(self.head) < HEAD_BYTES)

    @property
    def is_archive(self) -> bool:
        return (self.head.startswith(b"PK\x03\x04") and self.suffix not in EXCEL) or self.head[257:262] == b"ustar"

    def preview(self) -> str:
        """The start of the file as text, for telling its format. Refuses a binary file."""
        text = self.head.decode(self.encoding, "replace")
        if "\x00" in text or len(_CONTROL.findall(text)) > len(text) / 100 + 2 or text.startswith("%PDF-"):
            raise InputError(f"{self.name}: this is a binary file, not text. Export it as UTF-8 text, or leave it out.")
        return text.replace("\r\n", "\n").replace("\r", "\n")

    def lines(self) -> IO[bytes]:
        """The rest of `stream`, under the limit on the length of a line."""
        return _stream_of(short_lines(self.name, _chunks_of(self.name, self.stream)))

    def text(self, tally: Tally, newline: str | None = None, long_lines: bool = False) -> IO[str]:
        """UTF-8 or UTF-16 text. Bytes that are not UTF-8 are read as Windows-1252, and counted."""
        self.preview()
        _repairs.set(tally)
        errors = "replace" if self.encoding == "utf-16" else "fewword-1252"
        encoding = "ascii" if self._is_windows_1252 else self.encoding
        return io.TextIOWrapper(self.stream if long_lines else self.lines(), encoding, errors, newline)


@contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or f"damaged or cut off ({error}); copy it again"
        raise InputError(f"{name}: cannot be read: {cause}.") from None


def _decompressed(name: str, chunks: Iterator[bytes], expansion: Expansion, layers: int = 0) -> Source:
    head = next(chunks, b"")
    whole = chain([head], chunks)  # archive members and pipes cannot seek back
    decompress = next((decompress for magic, decompress in CODECS.values() if magic.match(head)), None)
    if decompress is None:
        return Source(name, head, _stream_of(whole), expansion)
    if layers == MOST_LAYERS:
        raise InputError(f"{name}: compressed over {MOST_LAYERS} times, which is the limit. Unpack it yourself.")
    unpacked = expansion.unpacking(whole, lambda packed: _chunks_of(name, decompress(_stream_of(packed))))
    return _decompressed(name, unpacked, expansion, layers + 1)


@contextmanager
def open_source(path: Path, encoding: str | None = None) -> Iterator[Source]:
    """One file, decompressed."""
    if path.is_dir():
        raise InputError(f"{path}: this is a folder; name a file.")
    with _reporting_damage(str(path)):
        stream = path.open("rb")
    with stream:
        expansion = Expansion(str(path))
        yield _decompressed(str(path), expansion.reading(_chunks_of(str(path), stream)), expansion)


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
                source.expansion.packed = path.stat().st_size
                source.expansion.add(sum(info.file_size for info in archive.infolist()))  # zipfile reads no more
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
                        source.expansion.add(member.size * member.issparse())
                        yield member.name, stream


def sources(paths: Iterable[Path], encoding: str | None = None) -> Iterator[Source]:
    """Every file under `paths`. Members of tar and zip archives are streamed, never written to disk."""
    for path in list_files(paths):
        with open_source(path) as source:
            if source.is_archive:
                for name, stream in _members(path, source):
                    if not _hidden(PurePosixPath(name).parts):
                        yield _decompressed(f"{path}/{name}", _chunks_of(f"{path}/{name}", stream), source.expansion)
            else:
                yield source
