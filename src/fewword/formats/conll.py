"""CoNLL files: a token a line with its tags, and a blank line after each sentence."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from fewword.errors import InputError, Tally
from fewword.formats.csv_files import DELIMITED, names_the_text
from fewword.formats.documents.reading import is_document
from fewword.formats.input_files import EXCEL, HEAD_BYTES, Source
from fewword.formats.tables import is_parquet

log = logging.getLogger(__name__)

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
    if is_parquet(source) or source.suffix in EXCEL or is_document(source):
        return False
    if source.suffix in SUFFIXES:
        return True
    lines = source.preview.strip().split("\n")[:-1]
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


def _is_header(cells: list[str]) -> bool:
    names = {cell.strip().lower() for cell in cells}
    return bool(names & {"token", "word", "form"} and names & {"tag", "label", "ner", "pos", "upos"})


def _is_index(column: Sequence[str]) -> bool:
    """Whether a column numbers the tokens or their sentences. A number may be missing here and there."""
    if not all(map(_INDEX.fullmatch, column)):
        return False
    numbers = [int(cell) for cell in column if cell.isdigit()]
    jumps = sum(after not in (before, before + 1, 0, 1) for before, after in pairwise(numbers))
    return jumps <= len(numbers) / 4


def _marks_entities(column: Sequence[str]) -> bool:
    """Tags such as `B-LOC`, of which some are not `O`. Those of noun phrases are grammar, and do not count."""
    tags = set(column)
    return all(map(_ENTITY_TAG.fullmatch, tags)) and tags != {"O"} and not tags & {"B-NP", "I-NP"}


def _token_and_tag_columns(columns: Sequence[Sequence[str]]) -> tuple[int, int]:
    """The token follows any indices. The tag is last, except in the dialects that are named below."""
    last = len(columns) - 1
    token = next((at for at in range(last) if not _is_index(columns[at])), last)
    entities = [at for at, column in enumerate(columns) if _marks_entities(column)]
    if last == 1 and entities == [0] and "O" in columns[0]:  # The tag comes first.
        return 1, 0
    if token == 0:
        if entities[-2:] == [last - 1, last] and last > 1:
            pairs = zip(columns[-2], columns[-1], strict=True)
            if all(outer != "O" or inner == "O" for outer, inner in pairs):  # The last are nested in the others.
                return token, last - 1
        return token, -1
    if after_token := [at for at in entities if at > token]:  # Universal NER and GermEval have further columns.
        return token, after_token[0]
    if last > token and set(columns[token + 1]) == {"O"}:
        return token, token + 1
    return token, 3 if token == 1 and last >= 3 else -1  # CoNLL-U and CoNLL-X have the part of speech there.


@dataclass
class ConllLayout:
    """Where a file has its tokens and its tags, as its first lines show."""

    token_column: int
    tag_column: int
    width: int
    known_tags: set[str]
    header: list[str] | None

    @classmethod
    def of(cls, source: Source) -> Self:
        lines = source.preview.split("\n")
        is_cut_off = len(source.head) >= HEAD_BYTES
        rows = _token_rows(lines[:-1] if is_cut_off else lines)
        header = rows[0] if rows and _is_header(rows[0]) else None
        rows = [row for row in rows if row != header]
        columns = list(zip(*rows, strict=False))
        token_column, tag_column = _token_and_tag_columns(columns) if columns else (0, -1)
        width = len(rows[0]) if rows else 2
        # Hashtags may have a tag of their own, which no other row shows.
        hashtags = [row for row in map(_columns, lines) if len(row) == width and re.match(r"#\S", row[0])]
        tags = {row[tag_column] for row in rows} | {row[-1] for row in hashtags if not row[-1].islower()}
        return cls(token_column, tag_column, width, tags, header)

    @property
    def has_index(self) -> bool:
        return self.token_column > 0 and self.tag_column != 0

    def is_comment(self, line: str) -> bool:
        """A token may start with # too, but then its line is like the others."""
        if _COMMENT.match(line) or (self.header and _columns(line) == self.header):
            return True
        if not line.startswith("#"):
            return False
        columns = _columns(line)
        if self.has_index or len(columns) != self.width:
            return True
        tag = columns[self.tag_column]
        is_tag = tag in self.known_tags or tag == "#" or _ENTITY_TAG.fullmatch(tag)
        is_hashtag = columns[0] != "#" and not tag.islower()
        return "\t" not in line and not is_tag and not is_hashtag


def read_conll(source: Source, tally: Tally, tagged: bool = True) -> Iterator[TaggedSentence]:
    layout = ConllLayout.of(source)
    needs_last_column = tagged and layout.tag_column == -1
    fewest_columns = max(layout.token_column + (2 if needs_last_column else 1), layout.tag_column + 1)
    if tagged and layout.width > 2:
        tag_column = layout.tag_column % layout.width
        log.info("%s: tokens are in column %d, and tags in %d.", source.name, layout.token_column + 1, tag_column + 1)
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
        if layout.has_index and not columns[0].isdigit():
            continue  # This is a multi-word token or an empty node. Its words have lines of their own.
        token = columns[layout.token_column]
        sentence.line = sentence.line or number
        sentence.tokens.append(_ESCAPES.get(token, token))
        sentence.tags.append(columns[layout.tag_column].strip())
    if sentence.tokens:
        yield sentence
