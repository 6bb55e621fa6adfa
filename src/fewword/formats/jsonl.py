"""JSON Lines, and JSON files that hold a list of objects."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from fewword.errors import InputError, Tally
from fewword.formats.delimited import names_the_text
from fewword.formats.opening import Source

SUFFIXES = (".jsonl", ".ndjson", ".json")


def looks_like_jsonl(source: Source) -> bool:
    return source.suffix in SUFFIXES or source.preview().lstrip().startswith('{"')


def json_line(value: Any) -> str:
    """Readable JSON, but without the characters at which some readers would break the line."""
    line = json.dumps(value, ensure_ascii=False)
    return line.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085")


def _parsed(text: str, name: str, line: int) -> Any:
    try:
        value = json.loads(text)
        if "\\ud" in text or "\\uD" in text:  # half an emoji, as cut-off posts have, is no valid text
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
    """A list; pandas's object of columns; the longest list of objects in an object; or else the one object."""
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
    records: Iterator[tuple[int, Any]]
    may_be_whole = re.match(r"\[\s*\{" + r"|\{ *\n|\{.*\Z" * (source.suffix == ".json"), source.preview().strip())
    lines: Iterable[str] = source.text(tally, long_lines=bool(may_be_whole))
    if may_be_whole and (len(lines := list(lines)) == 1 or not re.match(r"\s*\{.*\}\s*\Z", lines[0])):
        unit, records = "item", enumerate(_items(_parsed("".join(lines), source.name, 1), tally), 1)
    else:
        numbered = ((number, line.strip()) for number, line in enumerate(lines, 1))
        unit, records = "line", ((number, _parsed(line, source.name, number)) for number, line in numbered if line)
    for number, record in records:
        if not isinstance(record, dict):
            raise InputError(f"{source.name}, {unit} {number}: expected a JSON object, found {json_line(record)[:40]}.")
        yield number, record
