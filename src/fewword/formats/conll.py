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
_WRITTEN = BRACKETS | {'\\"': '"'}
_COMMENT = re.compile(r"-DOCSTART-|###MEDLINE|# \S+ = |# new(doc|par)")


@dataclass
class TaggedSentence:
    line: int
    tokens: list[str]
    tags: list[str]


def _columns(line: str) -> list[str]:
    return line.strip(" \n").split("\t") if "\t" in line else line.split()


def looks_like_conll(source: Source) -> bool:
    """Equal rows of single words, in blocks, whose last column repeats as tags do."""
    if source.suffix in SUFFIXES:
        return True
    lines = [line for line in source.preview().strip().split("\n")[:-1] if not _COMMENT.match(line)]
    rows = [_columns(line) for line in lines if line.strip()]
    if len(rows) == len(lines) or len({len(row) for row in rows}) != 1 or len(rows[0]) < 2:
        return False
    if names_the_text(rows[0]) and all(row[-1] != rows[0][-1] for row in rows[1:]) and source.suffix in DELIMITED:
        return False
    single_words = sum(" " in cell for row in rows for cell in row) <= len(rows) / 100
    return single_words and len({row[-1] for row in rows}) <= len(rows) / 2


def is_conll(source: Source) -> bool:
    return not is_parquet(source) and source.suffix not in EXCEL and looks_like_conll(source)


def _is_numbered(source: Source) -> bool:
    rows = [_columns(line) for line in source.preview().split("\n") if line.strip() and not line.startswith("#")]
    return bool(rows) and len(rows[0]) > 3 and all(re.fullmatch(r"\d[-.\d]*", row[0]) for row in rows)


def read_conll(source: Source, tally: Tally, tagged: bool = True) -> Iterator[TaggedSentence]:
    """The first column is the token and the last its tag (in CoNLL-U and CoNLL-X: the form and its part of speech)."""
    sentence, numbered = TaggedSentence(0, [], []), _is_numbered(source)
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
        token, tag = columns[0], columns[-1]
        if numbered and len(columns) > 3:
            if not token.isdigit():
                continue  # a multi-word token or an empty node; its words have lines of their own
            token, tag = columns[1], columns[3]
        sentence.line = sentence.line or number
        sentence.tokens.append(_WRITTEN.get(token, token))
        sentence.tags.append(tag.strip())
    if sentence.tokens:
        yield sentence
