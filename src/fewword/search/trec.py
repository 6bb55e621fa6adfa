"""Queries and judgements as BEIR and TREC keep them, and results as a TREC run."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

import polars as pl

from fewword.errors import InputError, Tally
from fewword.formats.input_files import EXCEL, Source, open_source
from fewword.formats.tables import is_table, numbered_table, plain_name, text_column_first
from fewword.search.query import Index, Where
from fewword.text.sentence_splitting import IngestSettings

log = logging.getLogger(__name__)

ID_NAMES = ("id", "qid", "queryid", "topicid", "topic", "num", "number")
TOPIC = re.compile(r"(?is)<num>\s*(?:number:)?\s*([^<\s]+).*?<title>\s*(?:topic:)?([^<]*)")
JUDGED_COLUMNS = (("queryid", "qid", "query"), ("corpusid", "docid", "documentid", "docno"), ("score", "relevance"))
HEADED = re.compile(r"(?i)\b(query.?id|qid)\b")
Numbered = tuple[str, str, str]  # the place of a query in its file, its id and its text


def _table_queries(source: Source, text_column: str | None) -> list[Numbered]:
    table, lines = numbered_table(source, Tally())
    ids = next((column for name in ID_NAMES for column in table.columns if plain_name(column) == name), None)
    text = text_column_first(source.name, table.drop(ids) if ids and table.width > 1 else table, text_column)
    ids = ids or (table.drop(text).columns[0] if table.width == 2 else None)
    names = table[ids].fill_null("") if ids else map(str, range(1, len(table) + 1))
    return list(zip((f"line {line}" for line in lines), names, table[text].fill_null(""), strict=True))


def _plain_queries(content: str) -> list[Numbered]:
    """TREC's topics by their titles, or a query on each line, after its id and a tab or else under its number."""
    if topics := TOPIC.findall(content):
        return [(f"topic {number}", name, text) for number, (name, text) in enumerate(topics, 1)]
    lines = [(number, line) for number, line in enumerate(content.split("\n"), 1) if line.strip()]
    cells = [(number, *line.rpartition("\t")) for number, line in lines]
    return [(f"line {number}", name or str(number), text) for number, name, _, text in cells]


def _is_bare_pairs(source: Source) -> bool:
    """Whether it starts with an id, a tab and a text. Such short rows would pass for a header."""
    return source.suffix == ".tsv" and bool(re.match(r"\S*\d\S*\t[^\t\n]+(\n|$)", source.preview))


def read_queries(path: Path, reading: IngestSettings) -> dict[str, str]:
    with open_source(path, reading.encoding, reading.sheet) as source:
        if is_table(source, reading.text_column) and (reading.text_column or not _is_bare_pairs(source)):
            found = _table_queries(source, reading.text_column)
        else:
            found = _plain_queries(source.text(Tally()).read())
    queries: dict[str, str] = {}
    for place, name, text in found:
        if not name.strip() or name.strip() in queries:
            raise InputError(f"{path}, {place}: its id, {name!r}, is blank or is that of an earlier query.")
        queries[name.strip()] = " ".join(text.split())
    if blank := sum(not text for text in queries.values()):
        log.warning("%s: %d queries have no text, and are left out.", path, blank)
    if blank == len(queries):
        raise InputError(f"{path}: empty; it has no query.")
    return {name: text for name, text in queries.items() if text}


def _judged_rows(source: Source) -> list[tuple[int, list[str]]]:
    """TREC's files are fields between spaces, with no header. All others are tables."""
    is_sheet = source.suffix in (".csv", ".parquet", ".jsonl", ".json", *EXCEL)
    if not is_sheet and not (source.suffix == ".tsv" and HEADED.search(source.preview)):
        lines = [(number, line.strip()) for number, line in enumerate(source.text(Tally()), 1) if line.strip()]
        return [(number, line.split("\t" if line.count("\t") >= 2 else None)) for number, line in lines]
    table, numbers = numbered_table(source, Tally())
    named = [column for names in JUDGED_COLUMNS for column in table.columns if plain_name(column) in names]
    rows = table.select(named if len(named) == 3 else table.columns).fill_null("").rows()
    return list(zip(numbers, map(list, rows), strict=True))


def read_judgements(path: Path, encoding: str | None) -> pl.DataFrame:
    """`query`, `document` and `grade`, for the pairs that are relevant. Of a pair's copies the last one counts."""
    with open_source(path, encoding) as source:
        rows = _judged_rows(source)
    grades = {}
    for position, (number, cells) in enumerate(rows):
        has_grade = re.fullmatch(r"-?\d+(\.\d+)?([eE][+-]?\d+)?", cells[-1].strip())
        if position == 0 and len(cells) in (3, 4) and not has_grade:  # This is the header.
            continue
        if len(cells) not in (3, 4) or not has_grade:
            raise InputError(
                f"{path}, line {number}: expected a query, a document and a grade, or TREC's four fields; "
                f"found {' '.join(cells)[:60]!r}."
            )
        grades[cells[0].strip(), cells[-2].strip()] = float(cells[-1])
    relevant = [(*pair, grade) for pair, grade in grades.items() if grade > 0]
    if not relevant:
        raise InputError(f"{path}: it calls no document relevant.")
    return pl.DataFrame(relevant, ["query", "document", "grade"], orient="row")


def _field(name: str) -> str:
    return re.sub(r"\s", lambda space: quote(space[0]), name)


def run_lines(index: Index, queries: dict[str, str], top: int, where: Where) -> Iterator[str]:
    """Fields are parted by spaces, so white space inside an id is written as in a web address."""
    for name, query in queries.items():
        rows, scores = index.best_passages(index.ranking(query, where), top)
        for rank, (document, score) in enumerate(zip(index.ids_of(rows), scores, strict=True), 1):
            yield f"{_field(name)} Q0 {_field(document)} {rank} {score:.6f} fewword"
