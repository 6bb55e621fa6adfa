"""Queries and judgements as BEIR and TREC keep them, and results as a TREC run."""

import html
import logging
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from urllib.parse import quote
from xml.etree import ElementTree

import polars as pl

from fewword.errors import InputError, Tally
from fewword.formats.cell_types import as_ids
from fewword.formats.csv_files import tabbed_header
from fewword.formats.input_files import EXCEL, Source, open_source
from fewword.formats.jsonl import looks_like_jsonl
from fewword.formats.tables import (
    find_column,
    find_text_column,
    has_header,
    is_parquet,
    is_table,
    numbered_table,
    plain_name,
    without_empty_columns,
)
from fewword.search.filters import Where
from fewword.search.query import Index
from fewword.text.documents import could_be_ids
from fewword.text.sentence_splitting import IngestSettings

log = logging.getLogger(__name__)

ID_NAME = re.compile(r"(q|query|topic|question)?(id|no|nr|num|number|key)|topic")
QUERY_NAMES = ("query", "queries", "querytext", "question", "questions", "text", "title", "search", "keywords")
JUDGED_NAMES = {
    "query": re.compile(r"(q|query|topic|question)(id|no|nr|num|number)?"),
    "document": re.compile(r"(d|p|doc|document|corpus|passage)(id|no|nr|num|number)?"),
    "grade": re.compile(r"score|rel|relevance|relevant|relevancy|grade|label|rating|judge?ment"),
}
GRADE = re.compile(r"-?\d+([.,]\d+)?([eE][+-]?\d+)?")
TOPIC = re.compile(r"(?is)<num>\s*(?:number:)?\s*([^<\s]+).*?<title>\s*(?:topic:)?([^<]*)")
SPACED_ID = re.compile(r"(?i)((?:q|query|topic)?[-_]?\d+)[.:)]?(?: +|(?<=:))([^\t]+)")
SPACED_FIELDS = re.compile(r"\s*(\S+( +\S+){2,3}|\S+[ \t]+Q?0[ \t]+\S+[ \t]+\S+) *(\n|\Z)")
Numbered = tuple[str, str, str]  # the place of a query in its file, its id and its text


def _is_usual_name(cell: str) -> bool:
    return plain_name(cell) in QUERY_NAMES or bool(ID_NAME.fullmatch(plain_name(cell)))


def _is_query_header(cells: list[str], below: list[list[str]], text_column: str | None) -> bool:
    """A query is as short as a column's name. So a header has a usual name, or no digit where the ids below have."""
    is_named = text_column is not None and plain_name(text_column) in map(plain_name, cells)
    are_ids_below = bool(below) and all(re.fullmatch(r"\S*\d\S*", row[0].strip()) for row in below)
    return is_named or any(map(_is_usual_name, cells)) or (are_ids_below and not re.search(r"\d", cells[0]))


def _id_column(table: pl.DataFrame, text: str | None) -> str | None:
    """One with a usual name, or else the only one beside the text, or else a first column of distinct words."""
    others = [column for column in table.columns if column != text]
    named = [column for column in others if ID_NAME.fullmatch(plain_name(column))]
    if table.width == 1 and not named:
        return None
    if named:
        return min(named, key=lambda column: plain_name(column) == "topic")  # A topic may be a mere subject.
    if len(others) == 1:
        return others[0]
    candidates = others if table.width == 2 else [column for column in table.columns[:1] if column != text]
    return next((column for column in candidates if could_be_ids(table[column])), None)


def _table_queries(source: Source, text_column: str | None) -> list[Numbered]:
    source.is_header = partial(_is_query_header, text_column=text_column)
    table, lines = numbered_table(source, Tally())
    table = without_empty_columns(table.fill_null(""))
    by_name = {plain_name(column): column for column in table.columns}
    usual = next((by_name[name] for name in QUERY_NAMES if name in by_name), None)
    text = find_column(source.name, table.columns, text_column) if text_column else usual
    ids = _id_column(table, text)
    if table.columns == [ids]:
        raise InputError(f"{source.name}: has ids in {ids!r}, but no column with the queries' text.")
    text = find_text_column(source.name, table.drop(ids or []), text)
    if ids is None and table.width > 1:
        log.warning("%s: no column of ids was found, so the queries are numbered from 1.", source.name)
    names = as_ids(table[ids]) if ids else map(str, range(1, len(table) + 1))
    return list(zip((f"line {line}" for line in lines), names, table[text], strict=True))


def _xml_topics(name: str, content: str) -> list[Numbered]:
    """TREC's later topics, whose id is an attribute."""
    try:
        topics = list(ElementTree.fromstring(content).iter("topic"))
    except ElementTree.ParseError as error:
        raise InputError(f"{name}: not valid XML ({error}).") from None
    found = []
    for number, topic in enumerate(topics, 1):
        ids = (topic.get(key) or topic.findtext(key) for key in ("number", "id", "num"))
        texts = (topic.findtext(key) for key in QUERY_NAMES)
        found.append((f"topic {number}", next(filter(None, ids), ""), next(filter(None, texts), topic.text or "")))
    if not found:
        raise InputError(f"{name}: XML without a <topic>. Give TREC topics, a table, or a query on each line.")
    return found


def _plain_queries(name: str, content: str) -> list[Numbered]:
    """TREC's topics by their titles, or a query on each line, after its id or else under its number."""
    if topics := TOPIC.findall(content):
        return [(f"topic {number}", topic, html.unescape(text)) for number, (topic, text) in enumerate(topics, 1)]
    if re.match(r"\s*<[?\w].*>\s*\Z", content, re.S):
        return _xml_topics(name, content.strip())
    lines = {number: line.strip(" ") for number, line in enumerate(content.split("\n"), 1) if line.strip()}
    header_line = min(lines, default=0)
    is_headed = len(lines) > 1 and all(map(_is_usual_name, lines[header_line].split()))
    if is_headed:
        del lines[header_line]
    spaced = {number: found for number, line in lines.items() if (found := SPACED_ID.fullmatch(line))}
    if len(spaced) == len(lines) == len({found[1] for found in spaced.values()}) > 1:
        log.warning("%s: the first word of each line is taken for its id.", name)
        return [(f"line {number}", found[1], found[2]) for number, found in spaced.items()]
    cells = [(number, *line.rpartition("\t")) for number, line in lines.items()]
    return [(f"line {number}", own or str(number - is_headed * header_line), text) for number, own, _, text in cells]


def read_queries(path: Path, reading: IngestSettings) -> dict[str, str]:
    with open_source(path, reading.encoding, reading.sheet) as source:
        if is_table(source, reading.text_column) or tabbed_header(source):
            found = _table_queries(source, reading.text_column)
        else:
            found = _plain_queries(source.name, source.text(Tally()).read())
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
    """Each row with its line, the header too. TREC's files have their fields between spaces."""
    is_stored_table = is_parquet(source) or source.suffix in EXCEL or looks_like_jsonl(source)
    if not is_stored_table and source.suffix != ".csv" and SPACED_FIELDS.match(source.preview):
        return [(number, line.split()) for number, line in enumerate(source.text(Tally()), 1) if line.strip()]
    source.is_header = lambda cells, _: not any(GRADE.fullmatch(cell.strip()) for cell in cells)
    table, numbers = numbered_table(source, Tally())
    table = without_empty_columns(table.fill_null(""))
    rows = map(list, table.select(map(as_ids, table)).rows())
    header = [(0, table.columns)] if has_header(table) else []
    return [*header, *zip(numbers, rows, strict=True)]


def _judged_columns(path: Path, header: list[str], rows: list[list[str]]) -> list[int]:
    """Where the query, the document and the grade are: by their names, or as BEIR or TREC orders them."""
    names = list(map(plain_name, header))
    named = [[at for at, name in enumerate(names) if usual.fullmatch(name)] for usual in JUDGED_NAMES.values()]
    if all(named):  # Of `query` and `query_id`, the longer name is the id's.
        return [max(places, key=lambda at: len(names[at])) for places in named]
    if len(rows[0]) == 3:
        return [0, 1, 2]
    # In TREC's four fields the second is unused, or is the round of judging; so it repeats where documents would not.
    whole = [row for row in rows if len(row) == 4]
    seconds = {row[1] for row in whole}
    thirds = {row[2] for row in whole}
    if len(rows[0]) == 4 and (seconds <= {"0", "Q0"} or len(seconds) < len(thirds) / 2):
        return [0, 2, 3]
    raise InputError(
        f"{path}: cannot tell which of its {len(rows[0])} columns are the query, the document and the grade. "
        "Give it a header with query-id, corpus-id and score."
    )


def read_judgements(path: Path, encoding: str | None) -> pl.DataFrame:
    """`query`, `document` and `grade`, for the pairs that are relevant. Of a pair's copies the last one counts."""
    with open_source(path, encoding) as source:
        rows = _judged_rows(source)
    is_headed = bool(rows) and not any(map(GRADE.fullmatch, rows[0][1]))
    header = rows.pop(0)[1] if is_headed else []
    if not rows:
        raise InputError(f"{path}: empty; it has no judgement.")
    places = _judged_columns(path, header, [cells for _, cells in rows])
    grades = {}
    for number, cells in rows:
        query, document, grade = (cells[at] for at in places) if len(cells) == len(rows[0][1]) else ("", "", "")
        grade = {"true": "1", "false": "0"}.get(grade.lower(), grade)
        if not (query and document and GRADE.fullmatch(grade)):
            raise InputError(
                f"{path}, line {number}: expected a query, a document and a grade, or TREC's four fields; "
                f"found {' '.join(cells)[:60]!r}."
            )
        grades[query, document] = float(grade.replace(",", "."))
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
