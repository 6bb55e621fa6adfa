"""Limits on input that could only be a mistake or an attack: endless lines, and files that unpack without end."""

import io
import re
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from fewword.errors import InputError

LONGEST_LINE = 64_000_000  # bytes
MOST_EXPANSION, ALWAYS_UNPACKED = 200, 256_000_000  # text packs to between a third and a twentieth
MOST_CELLS = 200_000_000  # from A1 to a sheet's last value: its reader makes room for them all


def short_lines(name: str, chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, for a reader that holds a line at a time."""
    line, length = 1, 0
    for chunk in chunks:
        end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r"))
        line, length = line + chunk.count(b"\n"), len(chunk) + (length if end < 0 else -end - 1)
        if length > LONGEST_LINE:
            raise InputError(
                f"{name}, line {line}: longer than the limit of {LONGEST_LINE // 10**6} MB. Put a record on each line."
            )
        yield chunk


@dataclass
class Expansion:
    """How much of one file has been read, and how much has come out of it, through all its layers."""

    name: str
    packed: int = 0
    unpacked: int = 0

    @property
    def _suspect(self) -> bool:
        return self.unpacked > MOST_EXPANSION * self.packed

    def add(self, unpacked: int) -> None:
        self.unpacked += unpacked
        if self._suspect and self.unpacked > ALWAYS_UNPACKED:
            raise InputError(
                f"{self.name}: unpacks to over {ALWAYS_UNPACKED // 10**6} MB and over {MOST_EXPANSION} times its size, "
                "which is the limit. If you trust it, unpack it yourself."
            )

    def reading(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            yield chunk
            self.packed += len(chunk)

    def unpacking(
        self, chunks: Iterable[bytes], unpack: Callable[[Iterator[bytes]], Iterable[bytes]]
    ) -> Iterator[bytes]:
        """Until a layer's ratio is seen to be fine, this reads ahead: unpacking alone reaches the limit in a second."""
        layer, ahead = Expansion(self.name), deque[bytes]()
        for chunk in unpack(layer.reading(chunks)):
            self.add(len(chunk))
            layer.unpacked += len(chunk)
            ahead.append(chunk)
            while ahead and not (self.unpacked <= ALWAYS_UNPACKED and (self._suspect or layer._suspect)):
                yield ahead.popleft()
        yield from ahead


def _area(places: list[tuple[bytes, bytes]]) -> int:
    letters = max((column for column, _ in places), key=lambda column: (len(column), column), default=b"")
    width = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
    return width * max((int(row) for _, row in places), default=0)


def check_workbook(content: bytes, expansion: Expansion) -> None:
    with suppress(zipfile.BadZipFile, zlib.error), zipfile.ZipFile(io.BytesIO(content)) as parts:
        expansion.add(sum(part.file_size for part in parts.infolist()))
        for name in (name for name in parts.namelist() if "worksheets/" in name):
            claimed = re.findall(rb'<dimension ref="\w+:([A-Z]+)(\d+)', parts.open(name).read(4_096))
            if _area(claimed) > MOST_CELLS:  # mere formatting can make such a claim
                places = re.findall(rb'<c r="([A-Z]+)(\d+)"[^>/]*><[vif]', parts.read(name))
                if _area(places) > MOST_CELLS:
                    raise InputError(
                        f"{expansion.name}: a sheet spans over {MOST_CELLS:,} cells, which is the limit. "
                        "Delete the stray cells far from the table."
                    )
