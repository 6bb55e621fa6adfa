"""JSON Lines."""

import json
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


def read_records(source: Source, tally: Tally) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object with its line number."""
    for number, line in enumerate(source.text(tally), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
            if "\\ud" in line or "\\uD" in line:  # half an emoji, as cut-off posts have, is no valid text
                record = json.loads(json.dumps(record, ensure_ascii=False).encode("utf-8", "replace"))
        except json.JSONDecodeError as error:
            raise InputError(
                f"{source.name}, line {number}: not valid JSON ({error.msg}). Each line must hold one whole object."
            ) from None
        if not isinstance(record, dict):
            raise InputError(f"{source.name}, line {number}: expected a JSON object, found {line.strip()[:40]}.")
        yield number, record
