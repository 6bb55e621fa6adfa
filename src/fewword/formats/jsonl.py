"""JSON Lines, and JSON files that hold a list of objects."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from fewword.errors import InputError, Tally
from fewword.formats.csv_files import names_the_text
from fewword.formats.input_files import Source

SUFFIXES = (".jsonl", ".ndjson", ".json")
_LIST = re.compile(r"\[\s*\{")
_OBJECT = re.compile(r"\{(.*[^}\s])? *\n|\{.*\Z")  # An object on several lines, or on the file's only line.
_WHOLE_OBJECT = re.compile(r"\s*\{.*\}\s*\Z")


def looks_like_jsonl(source: Source) -> bool:
    return source.suffix in SUFFIXES or source.preview.lstrip().startswith('{"')


def json_line(value: Any) -> str:
    """Readable JSON, but without the characters at which some readers would break the line."""
    line = json.dumps(value, ensure_ascii=False)
    return line.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085")


def _parsed(text: str, name: str, line: int) -> Any:
    try:
        value = json.loads(text)
        if "\\ud" in text or "\\uD" in text:  # A post that was cut off may end in half an emoji, which is not text.
            return json.loads(json.dumps(value, ensure_ascii=False).encode("utf-8", "replace"))
        return value
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, line {line + error.lineno - 1}: not valid JSON ({error.msg}). "
            "Give one whole object on each line, or one list of objects."
        ) from None
    except (RecursionError, ValueError):
        raise InputError(f"{name}, line {line}: nested too deeply, or a number is too long.") from None


def _items(whole: Any, tally: Tally) -> list[Any]:
    """The records of a JSON document: a list, pandas's columns, an object's longest list, or the object itself."""
    if isinstance(whole, list):
        return whole
    if whole and all(isinstance(column, dict) and "".join(column).isdigit() for column in whole.values()):
        return [{name: column.get(row) for name, column in whole.items()} for row in next(iter(whole.values()))]
    lists = [each for each in whole.values() if isinstance(each, list) and each and isinstance(each[0], dict)]
    if not lists or names_the_text(name for name, value in whole.items() if isinstance(value, str)):
        return [whole]
    tally.dropped["shorter lists"] += len(lists) - 1
    return max(lists, key=len)


def read_records(source: Source, tally: Tally) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object with its line number, or its place in the list."""
    start = source.preview.strip()
    may_be_document = bool(_LIST.match(start) or (source.suffix == ".json" and _OBJECT.match(start)))
    stream = source.text(tally, long_lines=may_be_document)
    lines = stream.readlines() if may_be_document else []
    records: Iterable[tuple[int, Any]]
    if may_be_document and (len(lines) == 1 or not _WHOLE_OBJECT.match(lines[0])):
        unit = "item"
        records = enumerate(_items(_parsed("".join(lines), source.name, 1), tally), 1)
    else:
        unit = "line"
        numbered = enumerate(map(str.strip, lines or stream), 1)
        records = ((number, _parsed(line, source.name, number)) for number, line in numbered if line)
    for number, record in records:
        if not isinstance(record, dict):
            raise InputError(f"{source.name}, {unit} {number}: expected a JSON object, found {json_line(record)[:40]}.")
        yield number, record
