"""CoNLL files: a token a line with its tags, and a blank line after each sentence."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from fewword.errors import InputError, Tally
from fewword.formats.delimited import DELIMITED, names_the_text
from fewword.formats.opening import EXCEL, Source
from fewword.formats.tables import is_parquet

SUFFIXES = (".conll", ".conllu", ".iob", ".iob2", ".bio")
BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_ESCAPES = BRACKETS | {'\\"': '"'}
_COMMENT = re.compile(r"-DOCSTART-|###MEDLINE|# \S+ = |# new(doc|par)")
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
    lines = [line for line in source.preview().strip().split("\n")[:-1] if not _COMMENT.match(line)]
    rows = [_columns(line) for line in lines if line.strip()]
    if len(rows) == len(lines) or len({len(row) for row in rows}) != 1 or len(rows[0]) < 2:
        return False
    has_header = names_the_text(rows[0]) and all(row[-1] != rows[0][-1] for row in rows[1:])
    if has_header and source.suffix in DELIMITED:
        return False
    if "\t" not in lines[0] and _is_prose(rows, blank_lines=len(lines) - len(rows)):
        return False
    single_words = sum(" " in cell for row in rows for cell in row) <= len(rows) / 100
    return single_words and len({row[-1] for row in rows}) <= len(rows) / 2


def _is_numbered(source: Source) -> bool:
    rows = [_columns(line) for line in source.preview().split("\n") if line.strip() and not line.startswith("#")]
    return bool(rows) and len(rows[0]) > 3 and all(re.fullmatch(r"\d[-.\d]*", row[0]) for row in rows)


def read_conll(source: Source, tally: Tally, tagged: bool = True) -> Iterator[TaggedSentence]:
    """The first column is the token and the last its tag (in CoNLL-U and CoNLL-X: the form and its part of speech)."""
    sentence = TaggedSentence(0, [], [])
    is_numbered = _is_numbered(source)
    for number, line in enumerate(source.text(tally), 1):
        if _COMMENT.match(line):
            continue
        if not line.strip():
            if sentence.tokens:
                yield sentence
            sentence = TaggedSentence(0, [], [])
            continue
        columns = _columns(line)
        if len(columns) < 2 and tagged:
            raise InputError(f"{source.name}, line {number}: expected a token and its tag, found {line.strip()!r}.")
        if is_numbered and len(columns) > 3:
            if not columns[0].isdigit():
                continue  # This is a multi-word token or an empty node. Its words have lines of their own.
            columns = columns[1:4]
        sentence.line = sentence.line or number
        sentence.tokens.append(_ESCAPES.get(columns[0], columns[0]))
        sentence.tags.append(columns[-1].strip())
    if sentence.tokens:
        yield sentence
