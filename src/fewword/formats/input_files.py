"""Opens users' files: folders, archives, compression and text encodings. A reader then knows one format only."""

import bz2
import codecs
import gzip
import io
import logging
import lzma
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO, Any

from fewword.errors import InputError, Tally
from fewword.formats.limits import MOST_LAYERS, Expansion, short_lines

log = logging.getLogger(__name__)


# Each further candidate is one more way to misread a short file, so only encodings in wide use are guessed.
UNICODE = ("utf-8", "utf-8-sig", "utf-16")
LATIN = ("cp1252", "cp1250", "cp1254", "mac-roman")
OTHER_SCRIPTS = (
    "cp1251",
    "koi8-r",
    "cp1253",
    "cp1255",
    "cp1256",
    "cp874",
    "cp932",
    "euc-jp",
    "iso2022_jp_2",
    "gbk",
    "big5",
    "cp949",
)

# A few accents fit many code pages about equally well, and a lone one can pass for a word of another script.
# Such close calls go to the Latin code pages, and among them to Windows-1252, which is by far the commonest.
HEAD_START = dict.fromkeys(LATIN, 0.05) | {"cp1252": 0.1}

HEAD_BYTES = 1 << 16
# For each suffix: how such a file begins, and the function that opens it.
CODECS: dict[str, tuple[re.Pattern[bytes], Callable[..., Any]]] = {
    ".gz": (re.compile(rb"\x1f\x8b\x08"), gzip.open),
    ".bz2": (re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P)"), bz2.open),
    ".xz": (re.compile(rb"\xfd7zXZ\x00"), lzma.open),
}
EXCEL = (".xlsx", ".xlsm", ".xls", ".ods")
WORD = (".docx", ".docm", ".dotx")
SLIDES = (".pptx", ".pptm")
OTHER_OFFICE = (".odt", ".odp", ".pages", ".epub", ".rtf")  # These are refused, with advice.
LFS_POINTER = b"version https://git-lfs"
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile, OSError, UnicodeDecodeError)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")


def is_plain(sample: bytes) -> bool:
    """ASCII, without the escape by which ISO-2022-JP turns to Japanese."""
    return sample.isascii() and b"\x1b$B" not in sample


def _is_mostly_utf8(sample: bytes) -> bool:
    """A stray byte must not turn a whole file into a code page. It is refused at its line instead."""
    text = sample.decode("utf-8", "replace")
    invalid = text.count("\ufffd")
    return 0 < 2 * invalid < len(re.findall(r"[^\x00-\x7f\ufffd]", text))


def detect_encoding(sample: bytes) -> str:
    """Python's name for the likeliest encoding. ASCII and binary data count as UTF-8."""
    if is_plain(sample) or _is_mostly_utf8(sample):
        return "utf-8"
    import chardet

    has_foreign_word = re.search(rb"[\x80-\xff]{2}|\x1b\$B", sample)  # A word of another script is several such bytes.
    candidates = UNICODE + LATIN + OTHER_SCRIPTS if has_foreign_word else UNICODE + LATIN
    guesses = chardet.detect_all(sample, ignore_threshold=True, compat_names=False, include_encodings=candidates)
    best = max(guesses, key=lambda guess: guess["confidence"] + HEAD_START.get(guess["encoding"] or "", 0))
    return codecs.lookup(best["encoding"] or "utf-8").name


class _ChunkReader(io.RawIOBase):
    """Makes a file of an iterator of bytes."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._unread = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        unread = self._unread or memoryview(next(self._chunks, b""))
        size = min(len(unread), len(buffer))
        buffer[:size] = unread[:size]
        self._unread = unread[size:]
        return size


def _stream_of(chunks: Iterator[bytes]) -> io.BufferedReader:
    return io.BufferedReader(_ChunkReader(chunks), HEAD_BYTES)


def _chunks_of(name: str, stream: IO[bytes]) -> Iterator[bytes]:
    with _reporting_damage(name):
        yield from iter(lambda: stream.read(HEAD_BYTES), b"")


@contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or f"damaged or cut off ({error}); copy it again"
        raise InputError(f"{name}: cannot be read: {cause}.") from None


@dataclass
class Source:
    """One decompressed file, to be read once. `head` is its first bytes, which `stream` gives again."""

    name: str
    head: bytes
    stream: IO[bytes]
    expansion: Expansion
    given_encoding: str | None = None
    sheet: str | None = None  # This is the one to read, if the file is a workbook.
    on_disk: IO[bytes] | None = None  # The open file itself, unless it is compressed, archived or a pipe.
    separator: str | None = None  # This is set when the file is read as CSV or TSV.
    is_header: Callable[[list[str], list[list[str]]], bool] | None = (
        None  # A reader that knows the usual names sets it.
    )
    string_columns: set[str] = field(default_factory=set)  # Parquet and JSON say which columns hold strings.
    kept_types: list[Any] | None = None  # If it is a list, a Parquet file adds its times and decimals as they are.
    is_named: bool = True  # It is false for a file that was only met in a folder or an archive.
    is_left_out: bool = False

    @property
    def suffix(self) -> str:
        name = PurePosixPath(self.name.lower())
        return (name.with_suffix("") if name.suffix in CODECS else name).suffix

    @cached_property
    def encoding(self) -> str:
        """The encoding given, or else the one detected. After an ASCII head, reading the text may still change it."""
        return self.given_encoding or detect_encoding(self.head)

    @property
    def is_archive(self) -> bool:
        is_zip = self.head.startswith(b"PK\x03\x04") and self.suffix not in EXCEL + WORD + SLIDES + OTHER_OFFICE
        return is_zip or self.head[257:262] == b"ustar"

    @cached_property
    def _head_text(self) -> str:
        return self.head.decode(self.encoding, "replace").removeprefix("\ufeff")

    @property
    def is_binary(self) -> bool:
        text = self._head_text
        return "\x00" in text or len(_CONTROL.findall(text)) > len(text) / 100 + 2 or text.startswith("%PDF-")

    @cached_property
    def preview(self) -> str:
        """The start of the file as text, for telling its format. Refuses a binary file."""
        if self.is_binary:
            raise InputError(f"{self.name}: this is a binary file, not text. Leave it out, or name its --encoding.")
        return self._head_text.replace("\r\n", "\n").replace("\r", "\n")

    def is_within(self, limit: int) -> bool:
        """Whether it has at most so many bytes. No more than that is read to find out."""
        if self.on_disk:
            return Path(self.name).stat().st_size <= limit
        start = self.stream.read(limit + 1)
        self.stream = io.BytesIO(start)
        return len(start) <= limit

    @cached_property
    def content(self) -> bytes:
        """The whole file. A workbook's is kept, because its tagged copy is made from it."""
        return self.stream.read()

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """The file for a reader that jumps about in it. A pipe or a compressed file goes through a scratch copy."""
        if self.on_disk:
            self.on_disk.seek(0)
            yield self.on_disk
            return
        with tempfile.NamedTemporaryFile() as copy:
            shutil.copyfileobj(self.stream, copy)
            copy.seek(0)
            yield copy

    def lines(self) -> IO[bytes]:
        """The rest of `stream`, under the limit on the length of a line."""
        return _stream_of(short_lines(self.name, _chunks_of(self.name, self.stream)))

    def text(self, tally: Tally, newline: str | None = None, long_lines: bool = False) -> IO[str]:
        """The file as text. Bytes that do not fit its encoding are refused."""
        _ = self.preview  # It refuses a binary file.
        stream = self.stream if long_lines else self.lines()
        return io.TextIOWrapper(_stream_of(self._as_utf8(stream, tally)), "utf-8-sig", newline=newline)

    def _as_utf8(self, stream: IO[bytes], tally: Tally) -> Iterator[bytes]:
        """ASCII is the same in every encoding that is guessed, so the guess waits for the first other byte."""
        decoder = codecs.getincrementaldecoder(self.encoding)()
        must_guess = not self.given_encoding
        line = 1
        try:
            # Reading on to the end of a line keeps a word whole for the detector.
            while chunk := stream.read(HEAD_BYTES) + stream.readline(HEAD_BYTES):
                if must_guess and not is_plain(chunk):
                    must_guess = False
                    self.encoding = detect_encoding(chunk)
                    decoder = codecs.getincrementaldecoder(self.encoding)()
                    if self.encoding not in UNICODE:
                        log.warning(
                            "%s: read as %s, which is a guess; --encoding overrides it.", self.name, self.encoding
                        )
                        tally.kept[f"files read as {self.encoding}"] += 1
                text = decoder.decode(chunk)
                line += text.count("\n") or text.count("\r")
                yield text.encode()
            decoder.decode(b"", final=True)
        except UnicodeError as error:
            before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
            line += before.count(b"\n") or before.count(b"\r")
            raise InputError(
                f"{self.name}, line {line}: not valid {self.encoding}. Name the right --encoding, or mend the line."
            ) from None


def refuse_pointer(name: str | Path, head: bytes) -> None:
    """Without Git LFS, a clone has a few lines of text in place of each large file."""
    if head.startswith(LFS_POINTER):
        raise InputError(f"{name}: a Git LFS pointer, not the file itself. Run `git lfs pull` in its repository.")


def _decompressed(
    name: str, packed: IO[bytes], expansion: Expansion, encoding: str | None, sheet: str | None
) -> Source:
    """Take off each layer of compression. Its first bytes tell which it is, whatever the file is called."""
    stream = _stream_of(_chunks_of(name, packed))
    for layers in range(MOST_LAYERS + 1):
        head = stream.peek(HEAD_BYTES)
        unpack = next((opener for start, opener in CODECS.values() if start.match(head)), None)
        if unpack is None:
            refuse_pointer(name, head)
            is_plain_file = not layers and isinstance(packed, io.BufferedReader) and Path(name).is_file()
            return Source(name, head, stream, expansion, encoding, sheet, packed if is_plain_file else None)
        stream = _stream_of(expansion.limited(_chunks_of(name, unpack(stream))))
    raise InputError(f"{name}: compressed over {MOST_LAYERS} times, which is the limit. Unpack it yourself.")


@contextmanager
def open_source(path: Path, encoding: str | None = None, sheet: str | None = None) -> Iterator[Source]:
    """One file, decompressed. Without `encoding`, that of its text is detected."""
    if path.is_dir():
        raise InputError(f"{path}: this is a folder; name a file.")
    try:
        "".encode(encoding or "utf-8")
    except (LookupError, ValueError):
        raise InputError(f"{path}: --encoding {encoding} is not known. Give a name such as utf-8 or cp1252.") from None
    with _reporting_damage(str(path)):
        file = path.open("rb")
    with file:
        yield _decompressed(str(path), file, Expansion(path), encoding, sheet)


def _is_hidden(name: str) -> bool:
    return name != ".." and (name.startswith((".", "~$", "__MACOSX")) or name.endswith((".partial", "desktop.ini")))


def _files_in(path: Path, above: frozenset[Path]) -> Iterator[Path]:
    """A file itself, or the files below a folder. Links are followed, except back to a folder above."""
    if not path.is_dir():
        yield path
    elif path.resolve() not in above:
        for child in sorted(path.iterdir()):
            if not _is_hidden(child.name):
                yield from _files_in(child, above | {path.resolve()})


def list_files(paths: Iterable[Path]) -> list[Path]:
    """The files named, and those below the folders named, in a fixed order and without hidden ones."""
    files: list[Path] = []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder.")
        files += _files_in(path, frozenset())
    return list(dict.fromkeys(files))


def _zip_members(path: Path, source: Source) -> Iterator[tuple[str, IO[bytes]]]:
    with _reporting_damage(source.name), source.seekable() as file, zipfile.ZipFile(file) as archive:
        if "[Content_Types].xml" in archive.namelist():
            raise InputError(f"{path}: an Office file. Give its name the ending .docx, .pptx or .xlsx.")
        source.expansion.add(sum(member.file_size for member in archive.infolist()))
        try:
            yield from ((member.filename, archive.open(member)) for member in archive.infolist() if not member.is_dir())
        except RuntimeError:
            raise InputError(f"{path}: encrypted, or packed by a method that Python lacks. Unzip it first.") from None


def _tar_members(source: Source) -> Iterator[tuple[str, IO[bytes]]]:
    with _reporting_damage(source.name), tarfile.open(fileobj=source.stream, mode="r|") as archive:
        for member in archive:
            if member.issparse():  # Its holes take no room in the archive, so they have not been counted yet.
                source.expansion.add(member.size)
            if member.isfile() and (stream := archive.extractfile(member)):
                yield member.name, stream


def sources(paths: Iterable[Path], encoding: str | None = None, sheet: str | None = None) -> Iterator[Source]:
    """Every file under `paths`. Members of tar and zip archives are streamed, never written to disk."""
    for path in list_files(paths):
        with open_source(path, encoding, sheet) as source:
            if not source.is_archive:
                yield source
                continue
            members = _zip_members(path, source) if source.head.startswith(b"PK") else _tar_members(source)
            for name, stream in members:
                if not any(map(_is_hidden, PurePosixPath(name).parts)):
                    yield _decompressed(f"{path}/{name}", stream, source.expansion, encoding, sheet)
