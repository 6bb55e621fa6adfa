"""CoNLL files: a token a line with its tags, and a blank line after each sentence."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from fewword.errors import InputError, Tally
from fewword.formats.delimited import DELIMITED, names_the_text
from fewword.formats.opening import EXCEL, HEAD_BYTES, Source
from fewword.formats.tables import is_parquet

SUFFIXES = (".conll", ".conllu", ".iob", ".iob2", ".bio")
BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_ESCAPES = BRACKETS | {'\\"': '"'}
_COMMENT = re.compile(r"-DOCSTART-|###MEDLINE|# \S+ = |# new(doc|par)")
_INDEX = re.compile(r"\d[-.\d]*")
_ENTITY_TAG = re.compile(r"[OBI]|[BIESLU]-.+")
_LINE_END = re.compile(r"""[^A-Z\d]{3,}|.*[.!?,;:…。]['"”’)]*""")


@dataclass
class TaggedSentence:
    line: int
    tokens: list[str]
    tags: list[str]


def _columns(line: str) -> list[str]:
    return line.strip(" \n").split("\t") if "\t" in line else line.split()


def _is_prose(rows: list[list[str]], blank_lines: int) -> bool:
    """Lines of running text may be equally long too. They stand alone, or end in a word or a full stop, not a tag."""
    line_ends = sum(bool(_LINE_END.fullmatch(row[-1])) for row in rows)
    return len(rows[0]) > 2 and (blank_lines >= len(rows) - 1 or line_ends > len(rows) / 2)


def is_conll(source: Source) -> bool:
    """CoNLL has blocks of equally wide rows of single words, and a last column that repeats as tags do."""
    if is_parquet(source) or source.suffix in EXCEL:
        return False
    if source.suffix in SUFFIXES:
        return True
    lines = source.preview().strip().split("\n")[:-1]
    blank_lines = sum(not line.strip() for line in lines)
    rows = _token_rows(lines)
    if not blank_lines or len({len(row) for row in rows}) != 1 or len(rows[0]) < 2:
        return False
    has_header = names_the_text(rows[0]) and all(row[-1] != rows[0][-1] for row in rows[1:])
    if has_header and source.suffix in DELIMITED:
        return False
    if not any("\t" in line for line in lines) and _is_prose(rows, blank_lines):
        return False
    single_words = sum(" " in cell for row in rows for cell in row) <= len(rows) / 100
    return single_words and len({row[-1] for row in rows}) <= len(rows) / 2


def _token_rows(lines: list[str]) -> list[list[str]]:
    """The rows that surely hold a token. One that starts with # may be a comment."""
    return [_columns(line) for line in lines if line.strip() and not line.startswith("#") and not _COMMENT.match(line)]


def _has_index(rows: list[list[str]]) -> bool:
    """Whether the first column numbers the tokens."""
    if not rows or len(rows[0]) < 2 or not all(_INDEX.fullmatch(row[0]) for row in rows):
        return False
    numbers = [int(row[0]) for row in rows if row[0].isdigit()]
    return len(rows[0]) > 3 or all(after in (before + 1, 0, 1) for before, after in pairwise(numbers))


def _tag_column(rows: list[list[str]], token_column: int) -> int:
    """The last column of entity tags, unless it only marks entities inside those of the one before it.

    Without any, it is the part of speech in CoNLL-U and CoNLL-X, and otherwise the last column.
    """
    columns = dict(enumerate(zip(*rows, strict=False)))
    entities = [
        at
        for at, tags in columns.items()
        if at > token_column and all(map(_ENTITY_TAG.fullmatch, tags)) and "B-NP" not in tags
    ]
    while len(entities) > 1:
        outer, inner = (columns[at] for at in entities[-2:])
        if any(outer_tag == "O" != inner_tag for outer_tag, inner_tag in zip(outer, inner, strict=True)):
            break
        entities.pop()
    if entities and entities[-1] < len(columns) - 1:
        return entities[-1]
    return 3 if token_column and len(columns) > 3 and not entities else -1


@dataclass
class Layout:
    """Where a file has its tokens and its tags, as its first lines show."""

    token_column: int
    tag_column: int
    width: int
    known_tags: set[str]

    @classmethod
    def of(cls, source: Source) -> Self:
        lines = source.preview().split("\n")
        is_cut_off = len(source.head) >= HEAD_BYTES
        rows = _token_rows(lines[:-1] if is_cut_off else lines)
        token_column = int(_has_index(rows))
        tag_column = _tag_column([row for row in rows if not token_column or row[0].isdigit()], token_column)
        return cls(token_column, tag_column, len(rows[0]) if rows else 2, {row[tag_column] for row in rows})

    def is_comment(self, line: str) -> bool:
        """A token may start with # too, but then its line is like the others."""
        if _COMMENT.match(line):
            return True
        if not line.startswith("#"):
            return False
        columns = _columns(line)
        if self.token_column or len(columns) != self.width:
            return True
        tag = columns[self.tag_column]
        is_tag = tag in self.known_tags or tag == "#" or _ENTITY_TAG.fullmatch(tag)
        return columns[0] == "#" and "\t" not in line and not is_tag


def read_conll(source: Source, tally: Tally, tagged: bool = True) -> Iterator[TaggedSentence]:
    layout = Layout.of(source)
    fewest_columns = max(layout.token_column + (2 if tagged else 1), layout.tag_column + 1)
    sentence = TaggedSentence(0, [], [])
    for number, line in enumerate(source.text(tally), 1):
        if layout.is_comment(line):
            tally.dropped["comment lines"] += 1
            continue
        if not line.strip():
            if sentence.tokens:
                yield sentence
            sentence = TaggedSentence(0, [], [])
            continue
        columns = _columns(line)
        if len(columns) < fewest_columns:
            raise InputError(f"{source.name}, line {number}: expected a token and its tag, found {line.strip()!r}.")
        if layout.token_column and not columns[0].isdigit():
            continue  # This is a multi-word token or an empty node. Its words have lines of their own.
        token = columns[layout.token_column]
        sentence.line = sentence.line or number
        sentence.tokens.append(_ESCAPES.get(token, token))
        sentence.tags.append(columns[layout.tag_column].strip())
    if sentence.tokens:
        yield sentence
