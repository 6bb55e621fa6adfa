"""Limits on input that could only be a mistake or an attack: endless lines, and files that unpack without end."""

import io
import math
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from fewword.errors import InputError

LONGEST_LINE = 64_000_000  # bytes
MOST_EXPANSION = 200  # Text packs to between a third and a twentieth of its size.
ALWAYS_UNPACKED = 256_000_000  # bytes
LARGEST_DOCUMENT = 500_000_000  # bytes
LONGEST_MARKUP = 64_000_000  # bytes of HTML or Markdown, or of the XML in an Office file
MOST_PAGES = 10_000
MOST_LAYERS = 4  # of compression
MOST_CELLS = 200_000_000  # The Excel reader makes room for every cell from A1 to a sheet's last value.


def short_lines(name: str, chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, for a reader that holds a line at a time."""
    line = 1
    length = 0
    for chunk in chunks:
        line += chunk.count(b"\n")
        last_end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r"))
        length = length + len(chunk) if last_end < 0 else len(chunk) - last_end - 1
        if length > LONGEST_LINE:
            raise InputError(
                f"{name}, line {line}: longer than the limit of {LONGEST_LINE // 10**6} MB. Put a record on each line."
            )
        yield chunk


class Expansion:
    """Counts the bytes that come out of one file, through all its layers. A pipe has no size, and so no limit."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.limit = max(ALWAYS_UNPACKED, MOST_EXPANSION * path.stat().st_size) if path.is_file() else math.inf
        self.unpacked = 0

    def add(self, size: int) -> None:
        self.unpacked += size
        if self.unpacked > self.limit:
            raise InputError(
                f"{self.path}: unpacks to over {ALWAYS_UNPACKED // 10**6} MB and over {MOST_EXPANSION} times its size, "
                "which is the limit. If you trust it, unpack it yourself."
            )

    def limited(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """The same bytes, counted. A small file is unpacked at once, so that it is refused before any work on it."""
        held = []
        for chunk in chunks:
            self.add(len(chunk))
            held.append(chunk)
            if self.limit > ALWAYS_UNPACKED:
                yield held.pop()
        yield from held


def _area(cells: list[tuple[bytes, bytes]]) -> int:
    """The number of cells in the smallest block that starts at A1 and holds these (column, row) pairs."""
    from openpyxl.utils import column_index_from_string

    width = max((column_index_from_string(column.decode()) for column, _ in cells), default=0)
    return width * max((int(row) for _, row in cells), default=0)


def check_workbook(content: bytes, expansion: Expansion) -> None:
    with suppress(zipfile.BadZipFile, zlib.error), zipfile.ZipFile(io.BytesIO(content)) as parts:
        expansion.add(sum(part.file_size for part in parts.infolist()))
        for sheet in (name for name in parts.namelist() if "worksheets/" in name):
            claimed = re.findall(rb'<dimension ref="\w+:([A-Z]{1,3})(\d+)', parts.open(sheet).read(4_096))
            # Formatting alone can make a sheet claim a large area, so only the cells with values decide.
            if _area(claimed) > MOST_CELLS:
                with_values = re.findall(rb'<c r="([A-Z]{1,3})(\d+)"[^>/]*><[vif]', parts.read(sheet))
                if _area(with_values) > MOST_CELLS:
                    raise InputError(
                        f"{expansion.path}: a sheet spans over {MOST_CELLS:,} cells, which is the limit. "
                        "Delete the stray cells far from the table."
                    )
