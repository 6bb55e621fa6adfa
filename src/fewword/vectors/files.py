"""word2vec (text and binary), GloVe and fastText `.vec` files, compressed or not."""

import codecs
import io
import logging
import re
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress, takewhile
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import polars as pl

from fewword.errors import InputError, Tally
from fewword.formats.input_files import CODECS, Source, open_source
from fewword.formats.limits import LONGEST_LINE
from fewword.vectors.fasttext_spacy import FASTTEXT_START, read_fasttext, read_spacy, spacy_vocabulary
from fewword.vectors.word_vectors import Vectors

log = logging.getLogger(__name__)

CHUNK_BYTES = 1 << 23
ROWS_A_WRITE = 4_000
_HEADER = re.compile(rb"[ \t]*(\d+)[ \t]+(\d+)[ \t]*\r?\n")
_NUMBER = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|[-+]?(nan|inf)", re.I)
_CONVERT = (
    "import sys, gensim; model = gensim.models.KeyedVectors.load(sys.argv[1]); "
    "getattr(model, 'wv', model).save_word2vec_format('vectors.txt')"
)
# A name with one of these endings promises another format than those that are written here.
OTHER_SUFFIXES = (
    *(".kv", ".model", ".wordvectors", ".pkl", ".pickle", ".ftz", ".magnitude", ".npy", ".npz", ".pt", ".safetensors"),
    *(".h5", ".parquet", ".json", ".jsonl", ".csv", ".tsv", ".xlsx", ".zip", ".tar", ".tgz", ".zst", ".7z"),
)


@dataclass(frozen=True)
class VectorLayout:
    """How a vector file is written. `count` is None where it has no header, as in GloVe."""

    dimensions: int
    count: int | None = None
    binary: bool = False
    line_end: bytes = b"\n"


def _refuse_other_formats(source: Source) -> None:
    name = source.name
    head = source.head
    if head.startswith((b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")):
        command = f'python -c "{_CONVERT}" {shlex.quote(name)}'
        raise InputError(f"{name}: a pickle, which can run code. If you trust it, convert it: {command}")
    if head.startswith(np.lib.format.MAGIC_PREFIX):
        raise InputError(f"{name}: a numpy array, which has no words. Name the model or the vector file it is from.")
    if source.is_archive:
        raise InputError(f"{name}: an archive. Unpack it, and name one vector file.")
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{name}: UTF-16 text, which gensim cannot load either. Save it as UTF-8.")
    if not head.removeprefix(codecs.BOM_UTF8).strip():
        raise InputError(f"{name}: the file is empty.")
    if re.match(rb"[^\r\n]*\r[^\r\n]", head) and b"\n" not in head:
        raise InputError(f"{name}: lines end in a bare carriage return, which gensim cannot load either. Use LF.")


def _read_layout(source: Source) -> VectorLayout:
    """Tell the layout, and leave the stream at the first record."""
    _refuse_other_formats(source)
    records = source.head.removeprefix(codecs.BOM_UTF8)
    header = _HEADER.match(records)
    if header:
        records = records[header.end() :]
    first_line = records.lstrip(b"\r\n").partition(b"\n")[0]
    line_end = b"\r\n" if first_line.endswith(b"\r") else b"\n"
    after_word = first_line.split()[0 if first_line[:1].isspace() else 1 :]  # The word may be a space, or hold some.
    numbers = list(takewhile(_NUMBER.fullmatch, reversed(after_word)))
    source.stream.read(len(source.head) - len(records))
    dimensions = int(header[2]) if header else len(numbers)
    if dimensions < (1 if header else 2):
        raise InputError(
            f"{source.name}, line 1: not a vector file. "
            "Expected a word and its numbers (word2vec, GloVe or fastText .vec)."
        )
    if not header:
        return VectorLayout(dimensions, line_end=line_end)
    # A first line with too few numbers is damaged text if it is printable, and otherwise a binary record.
    values = records.partition(b" ")[2][: 4 * dimensions]
    if numbers:
        values = values.partition(b"\n")[0] or values
    binary = len(numbers) < dimensions and not re.fullmatch(rb"[\t\r\n -~]*", values)
    return VectorLayout(dimensions, int(header[1]), binary, b"\n" if binary else line_end)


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
    broken = np.flatnonzero(~np.isfinite(matrix).all(axis=1))
    if broken.size:
        raise InputError(f"{name}, line {lines[broken[0]]}: a value is not a finite number. Export the file again.")
    return matrix


def _split_irregular(line: bytes, dimensions: int, place: str) -> tuple[bytes, bytes]:
    """The word and the numbers of a line with tabs or doubled spaces, or whose word is or holds a space."""
    if line[:1].isspace() and len(line.split()) == dimensions and all(map(_NUMBER.fullmatch, line.split())):
        return line[: len(line) - len(line.lstrip()) - 1], b" ".join(line.split())  # The word is white space.
    word, *fields = line.rsplit(None, dimensions)
    rest_of_word = word.split()[1:]
    too_many = rest_of_word and all(b"." in part and _NUMBER.fullmatch(part) for part in rest_of_word)
    if len(fields) < dimensions or too_many:
        raise InputError(
            f"{place}: {len(fields) + len(rest_of_word)} numbers, where the file has {dimensions} a word. "
            "It may be cut off; copy or export it again."
        )
    return word, b" ".join(fields)


def _text_records(source: Source, layout: VectorLayout) -> Iterator[tuple[list[bytes], np.ndarray]]:
    line_number = 0 if layout.count is None else 1
    stream = source.lines()
    while chunk := stream.readlines(CHUNK_BYTES):
        words = []
        numbers = []
        lines = []
        if not chunk[-1].endswith(b"\n"):
            log.warning("%s: the last line has no end. If the file is cut off, its last number is wrong.", source.name)
        for line in map(bytes.rstrip, chunk):
            line_number += 1
            if not line:
                continue
            word, _, rest = line.partition(b" ")
            if rest.count(b" ") != layout.dimensions - 1 or b"\t" in rest:
                word, rest = _split_irregular(line, layout.dimensions, f"{source.name}, line {line_number}")
            words.append(word)
            numbers.append(rest)
            lines.append(line_number)
        if words:
            yield words, _parse_numbers(source.name, numbers, lines, layout.dimensions)


def _binary_records(source: Source, layout: VectorLayout) -> Iterator[tuple[list[bytes], np.ndarray]]:
    vector_bytes = 4 * layout.dimensions
    data = b""
    done = 0
    while chunk := source.stream.read(CHUNK_BYTES):
        data += chunk
        start = 0
        words = []
        numbers = []
        space = data.find(b" ")
        while 0 <= space < len(data) - vector_bytes:
            words.append(data[start:space].lstrip(b"\n"))
            start = space + 1 + vector_bytes
            numbers.append(data[space + 1 : start])
            space = data.find(b" ", start)
        for previous_record, word in enumerate(words, done):
            if not word:
                raise InputError(
                    f"{source.name}, record {previous_record + 1}: its word is white space, "
                    "which the binary format cannot hold. Export the vectors as text."
                )
            if previous_record and re.search(rb"[\0\n]", word):  # this "word" holds the end of the vector before it
                raise InputError(
                    f"{source.name}, record {previous_record}: damaged, or its word has a space, "
                    "which the binary format cannot hold. Export the vectors as text."
                )
        matrix = np.frombuffer(b"".join(numbers), "<f4").reshape(-1, layout.dimensions)
        broken = np.flatnonzero(~np.isfinite(matrix).all(axis=1))
        if broken.size:
            raise InputError(f"{source.name}, record {done + broken[0] + 1}: a value is not a finite number.")
        data = data[start:]
        done += len(words)
        if len(data) > LONGEST_LINE:
            raise InputError(f"{source.name}, record {done + 1}: longer than the limit; the file is damaged.")
        yield words, matrix
    if data.strip():
        raise InputError(f"{source.name}, record {done + 1}: the file is cut off; copy or export it again.")


class VectorFile(NamedTuple):
    path: Path
    layout: VectorLayout | None  # None for a fastText model or a spaCy pipeline, whose layout cannot be copied.

    @classmethod
    def at(cls, path: Path | None) -> "VectorFile | None":
        """Only its first lines are read."""
        if path is None or spacy_vocabulary(path):
            return None
        with open_source(path) as source:
            return cls(path, None if source.head.startswith(FASTTEXT_START) else _read_layout(source))

    def layout_for(self, out: Path) -> VectorLayout | None:
        """Its own layout, unless the name of `out` says binary for text, or text for binary."""
        if self.layout is None or _format_suffix(out) == _format_suffix(self.path):
            return self.layout
        return None if _format_suffix(out) in ((".txt", ".vec") if self.layout.binary else (".bin",)) else self.layout


def _format_suffix(path: Path) -> str:
    return (path.with_suffix("") if path.suffix in CODECS else path).suffix.lower()


def extended_name(source: VectorFile | None) -> str:
    """The name for an extended copy of these vectors."""
    return source.path.name if source and source.layout else "vectors.txt"


def check_name(out: Path, source: VectorFile | None) -> None:
    suffix = _format_suffix(out)
    is_as_the_input = source and source.layout and suffix == _format_suffix(source.path)
    if suffix in OTHER_SUFFIXES and not is_as_the_input:
        raise InputError(f"{out}: vectors are written in word2vec's format, not as {suffix}. End it in .txt or .bin.")


def read_vector_file(path: Path) -> tuple[Vectors, VectorFile]:
    """Every record of the file. Of a repeated word the first counts, as in gensim."""
    if vocabulary := spacy_vocabulary(path):
        return read_spacy(vocabulary), VectorFile(path, None)
    tally = Tally()
    with open_source(path) as source:
        if source.head.startswith(FASTTEXT_START):
            return read_fasttext(source), VectorFile(path, None)
        layout = _read_layout(source)
        read_records = _binary_records if layout.binary else _text_records
        chunks = list(read_records(source, layout))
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
    vectors = Vectors(words, matrix) if first.all() else Vectors(list(compress(words, first)), matrix[first])
    return vectors, VectorFile(path, layout)


def read_vectors(path: Path) -> Vectors:
    return read_vector_file(path)[0]


def _create(path: Path) -> IO[bytes]:
    """The name decides the compression, as it does when gensim reads the file."""
    return CODECS[path.suffix][1](path, "wb") if path.suffix in CODECS else path.open("wb")


def _write_records(out: IO[bytes], vectors: Vectors, layout: VectorLayout) -> None:
    for start in range(0, len(vectors), ROWS_A_WRITE):
        words = vectors.words[start : start + ROWS_A_WRITE]
        block = np.asarray(vectors.matrix[start : start + ROWS_A_WRITE], "<f4")
        if layout.binary:
            out.writelines(word.encode() + b" " + row.tobytes() + b"\n" for word, row in zip(words, block, strict=True))
        else:
            frame = pl.DataFrame(block, orient="row").insert_column(0, pl.Series("word", words))
            end = layout.line_end.decode()
            text = io.BytesIO()
            frame.write_csv(text, include_header=False, separator=" ", quote_style="never", line_terminator=end)
            out.write(text.getbuffer())


def write_vectors(path: Path, *parts: Vectors, like: VectorFile | None = None) -> None:
    """Write in the layout of the file `like`. Without one: word2vec text, or binary for a `.bin` name."""
    count = sum(map(len, parts))
    dimensions = parts[0].dimensions
    layout = (like and like.layout_for(path)) or VectorLayout(dimensions, count, binary=".bin" in path.suffixes)
    if layout.binary and (spaced := [word for part in parts for word in part.words if " " in word or not word]):
        raise InputError(f"{path.name}: the binary format cannot hold the word {spaced[0]!r}. Write a .txt file.")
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
            shutil.copyfileobj(source.stream, out, CHUNK_BYTES)
        else:  # gensim stumbles over a blank line, and the last line may lack its end
            for line in filter(bytes.strip, source.stream):
                out.write(line if line.endswith(b"\n") else line + layout.line_end)
        _write_records(out, new, layout)
