"""word2vec (text and binary), GloVe and fastText `.vec` files, compressed or not."""

import codecs
import io
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from fewword.errors import InputError, Tally
from fewword.formats.limits import LONGEST_LINE
from fewword.formats.opening import CODECS, Source, open_source
from fewword.vectors.word_vectors import Vectors

log = logging.getLogger(__name__)

CHUNK_BYTES, ROWS_A_WRITE = 1 << 23, 4_000
_HEADER = re.compile(rb"[ \t]*(\d+)[ \t]+(\d+)[ \t]*\r?\n")
_NUMBER = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|[-+]?(nan|inf)", re.I)
_CONVERT = (
    "python -c \"from gensim.models import KeyedVectors, fasttext; {}('{}').save_word2vec_format('vectors.txt')\""
)


@dataclass(frozen=True)
class Layout:
    """How a vector file is written. `count` is None where it has no header, as in GloVe."""

    dimensions: int
    count: int | None = None
    binary: bool = False
    line_end: bytes = b"\n"


def _read_layout(source: Source) -> Layout:
    """Tell the layout, and leave the stream at the first record."""
    name, head = source.name, source.head
    if head.startswith(b"\xba\x16\x4f\x2f"):
        command = _CONVERT.format("fasttext.load_facebook_vectors", name)
        raise InputError(f"{name}: a fastText model, not a vector file. Convert it: {command}")
    if head.startswith((b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")):
        command = _CONVERT.format("KeyedVectors.load", name)
        raise InputError(f"{name}: a pickle, which can run code. If you trust it, convert it: {command}")
    if source.is_archive:
        raise InputError(f"{name}: an archive. Unpack it, and name one vector file.")
    if source.encoding == "utf-16":
        raise InputError(f"{name}: UTF-16 text, which gensim cannot load either. Save it as UTF-8.")
    if head.startswith(codecs.BOM_UTF8):
        head = head[len(source.stream.read(3)) :]
    if not head.strip():
        raise InputError(f"{name}: the file is empty.")
    if re.match(rb"[^\r\n]*\r[^\r\n]", head) and b"\n" not in head:
        raise InputError(f"{name}: lines end in a bare carriage return, which gensim cannot load either. Use LF.")
    header = _HEADER.match(head)
    first = head[header.end() if header else 0 :].lstrip(b"\r\n").partition(b"\n")[0]
    fields = first.split()
    numbers = next((at for at, field in enumerate(reversed(fields[1:])) if not _NUMBER.fullmatch(field)), None)
    numbers = len(fields) - 1 if numbers is None else numbers
    line_end = b"\r\n" if first.endswith(b"\r") else b"\n"
    if header and int(header[2]) > 0:
        source.stream.read(header.end())
        record = head[header.end() :].partition(b" ")[2][: 4 * int(header[2])]
        binary = numbers < int(header[2]) and not re.fullmatch(
            rb"[\t\r\n -~]*", record.partition(b"\n")[0] * (numbers > 0) or record
        )
        return Layout(int(header[2]), int(header[1]), binary, b"\n" if binary else line_end)
    if numbers < 2:
        raise InputError(
            f"{name}, line 1: not a vector file. Expected a word and its numbers (word2vec, GloVe or fastText .vec)."
        )
    return Layout(numbers, line_end=line_end)


def _parse_numbers(name: str, numbers: list[bytes], lines: list[int], dimensions: int) -> np.ndarray:
    schema = {str(column): pl.Float32 for column in range(dimensions)}
    frame = pl.read_csv(
        io.BytesIO(b"\n".join(numbers)),
        has_header=False,
        separator=" ",
        quote_char=None,
        schema=schema,
        ignore_errors=True,
        encoding="utf8-lossy",
    )
    matrix = frame.to_numpy(order="c")
    if (broken := np.flatnonzero(~np.isfinite(matrix).all(axis=1))).size:
        raise InputError(f"{name}, line {lines[broken[0]]}: a value is not a finite number. Export the file again.")
    return matrix


def _text_records(source: Source, layout: Layout) -> Iterator[tuple[list[bytes], np.ndarray]]:
    line_number, stream = int(layout.count is not None), source.lines()
    while chunk := stream.readlines(CHUNK_BYTES):
        words, numbers, lines = [], [], []
        if not chunk[-1].endswith(b"\n"):
            log.warning("%s: the last line has no end. If the file is cut off, its last number is wrong.", source.name)
        for line in chunk:
            line_number += 1
            if not (line := line.rstrip()):
                continue
            word, _, rest = line.partition(b" ")
            if rest.count(b" ") != layout.dimensions - 1 or b"\t" in rest:  # doubled spaces, or a token with a space
                word, *fields = line.rsplit(None, layout.dimensions)
                spilled = word.split()[1:]
                if len(fields) < layout.dimensions or (
                    spilled and all(b"." in f and _NUMBER.fullmatch(f) for f in spilled)
                ):
                    raise InputError(
                        f"{source.name}, line {line_number}: {len(fields) + len(spilled)} numbers, where the file has "
                        f"{layout.dimensions} a word. It may be cut off; copy or export it again."
                    )
                rest = b" ".join(fields)
            words.append(word)
            numbers.append(rest)
            lines.append(line_number)
        if words:
            yield words, _parse_numbers(source.name, numbers, lines, layout.dimensions)


def _binary_records(source: Source, layout: Layout) -> Iterator[tuple[list[bytes], np.ndarray]]:
    size, data, done = 4 * layout.dimensions, b"", 0
    while chunk := source.stream.read(CHUNK_BYTES):
        data, at = data + chunk, 0
        words, numbers = [], []
        while 0 <= (space := data.find(b" ", at)) < len(data) - size:
            words.append(data[at:space].lstrip(b"\n"))
            at = space + 1 + size
            numbers.append(data[space + 1 : at])
        if broken_word := next((at for at, word in enumerate(words) if re.search(rb"[\0\n]", word)), 0):
            raise InputError(
                f"{source.name}, record {done + broken_word}: damaged, or its word has a space, "
                "which the binary format cannot hold. Export the vectors as text."
            )
        matrix = np.frombuffer(b"".join(numbers), "<f4").reshape(-1, layout.dimensions)
        if (broken := np.flatnonzero(~np.isfinite(matrix).all(axis=1))).size:
            raise InputError(f"{source.name}, record {done + broken[0] + 1}: a value is not a finite number.")
        data, done = data[at:], done + len(words)
        if len(data) > LONGEST_LINE:
            raise InputError(f"{source.name}, record {done + 1}: longer than the limit; the file is damaged.")
        yield words, matrix
    if data.strip():
        raise InputError(f"{source.name}, record {done + 1}: the file is cut off; copy or export it again.")


def read_vectors(path: Path) -> Vectors:
    """Every record of the file. Of a repeated word the first counts, as in gensim."""
    tally = Tally()
    with open_source(path) as source:
        layout = _read_layout(source)
        chunks = list((_binary_records if layout.binary else _text_records)(source, layout))
    words = [word.decode("utf-8", "replace") for chunk, _ in chunks for word in chunk]
    if not words:
        raise InputError(f"{path}: the file holds no vectors.")
    if layout.count not in (None, len(words)):
        raise InputError(
            f"{path}, line 1: the header promises {layout.count:,} words, but the file holds {len(words):,}. "
            "It may be cut off; copy or export it again."
        )
    matrix = np.concatenate([numbers for _, numbers in chunks])
    first = pl.Series(words).is_first_distinct().to_numpy()
    tally.repaired["words with broken UTF-8"] = sum("\ufffd" in word for word in words)
    tally.dropped["repeats of a word"] = int((~first).sum())
    if str(tally):
        log.warning("%s: %s", path, tally)
    if first.all():
        return Vectors(words, matrix)
    return Vectors([word for word, keep in zip(words, first, strict=True) if keep], matrix[first])


def _create(path: Path) -> IO[bytes]:
    """The name decides the compression, as it does when gensim reads the file."""
    return CODECS[path.suffix][1](path, "wb") if path.suffix in CODECS else path.open("wb")


def _write_records(out: IO[bytes], vectors: Vectors, layout: Layout) -> None:
    for start in range(0, len(vectors), ROWS_A_WRITE):
        words = vectors.words[start : start + ROWS_A_WRITE]
        block = np.asarray(vectors.matrix[start : start + ROWS_A_WRITE], "<f4")
        if layout.binary:
            out.writelines(word.encode() + b" " + row.tobytes() + b"\n" for word, row in zip(words, block, strict=True))
        else:
            frame = pl.DataFrame(block, orient="row").insert_column(0, pl.Series("word", words))
            end, text = layout.line_end.decode(), io.BytesIO()
            frame.write_csv(text, include_header=False, separator=" ", quote_style="never", line_terminator=end)
            out.write(text.getbuffer())


def write_vectors(path: Path, *parts: Vectors, like: Path | None = None) -> None:
    """Write in the layout of the file `like`. Without one: word2vec text, or binary for a `.bin` name."""
    count, dimensions = sum(map(len, parts)), parts[0].dimensions
    layout = Layout(dimensions, count, binary=".bin" in path.suffixes)
    if like:
        with open_source(like) as source:
            layout = _read_layout(source)
    with _create(path) as out:
        if layout.count is not None:
            out.write(b"%d %d" % (count, dimensions) + layout.line_end)
        for vectors in parts:
            _write_records(out, vectors, layout)


def append_vectors(original: Path, path: Path, new: Vectors) -> None:
    """Copy the records of `original` byte for byte, and add `new` after them in the same layout."""
    with open_source(original) as source, _create(path) as out:
        layout = _read_layout(source)
        if layout.count is not None:
            out.write(b"%d %d" % (layout.count + len(new), layout.dimensions) + layout.line_end)
        if layout.binary:
            while chunk := source.stream.read(CHUNK_BYTES):
                out.write(chunk)
        else:  # gensim stumbles over a blank line, and the last line may lack its end
            out.writelines(
                line if line.endswith(b"\n") else line + layout.line_end for line in source.stream if line.strip()
            )
        _write_records(out, new, layout)
