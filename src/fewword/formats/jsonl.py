"""JSON Lines, and JSON files that hold a list of objects."""

import json
import re
from collections.abc import Iterator
from typing import Any

from fewword.errors import InputError, Tally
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


def _items(source: Source, tally: Tally) -> list[Any]:
    """The file's list; or of the lists in its object, the longest."""
    whole = _parsed(source.text(tally, long_lines=True).read(), source.name, 1)
    if isinstance(whole, list):
        return whole
    lists = [each for each in whole.values() if isinstance(each, list) and each and isinstance(each[0], dict)]
    tally.dropped["shorter lists"] += len(lists[1:])
    return max(lists, key=len, default=[whole])


def read_records(source: Source, tally: Tally) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object with its line number, or its place in the list."""
    records: Iterator[tuple[int, Any]]
    if source.suffix == ".json" and re.match(r"\s*(\[|\{ *\n)", source.preview()):
        unit, records = "item", enumerate(_items(source, tally), 1)
    else:
        lines = ((number, line.strip()) for number, line in enumerate(source.text(tally), 1))
        unit, records = "line", ((number, _parsed(line, source.name, number)) for number, line in lines if line)
    for number, record in records:
        if not isinstance(record, dict):
            raise InputError(f"{source.name}, {unit} {number}: expected a JSON object, found {json_line(record)[:40]}.")
        yield number, record
