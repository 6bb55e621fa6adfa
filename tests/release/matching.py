"""Compares what this version answers with what the release answered. A later version may add fields anywhere."""

import json
import math
import re
from pathlib import Path

STORED = Path(__file__).with_name("stored")
TOLERANCE = 1e-4  # Another processor rounds differently.
DECIMAL = re.compile(r"(-?\d+\.\d+(?:e-\d+)?)")
PROSE = ("error", "message")  # These fields may be reworded.
# The neighbours in `extend`'s table were corrected: they now count the new words too, as a search of the file does.
CORRECTED = re.compile(r"(\.words\.parquet|\.extend|\.printed\[0\])\[\d+\]\.neighbours$")


def recorded(name):
    return json.loads((STORED / f"{name}.json").read_text(encoding="utf-8"))


def _has_type_of(old, new):
    if isinstance(old, float):
        return type(new) in (float, int)
    return type(new) is type(old)


def lost_fields(old, new, place="answer"):
    """A line for each field of `old` that `new` lacks or gives another type. The values may differ."""
    if old is None:
        return []
    if not _has_type_of(old, new):
        return [f"{place}: was {type(old).__name__}, is {type(new).__name__}"]
    lines = []
    if isinstance(old, dict):
        for key, value in old.items():
            lines += lost_fields(value, new[key], f"{place}.{key}") if key in new else [f"{place}.{key}: is gone"]
    elif isinstance(old, list):
        for item in old:  # Rows may come in any order, so the one that fits best stands for each old one.
            fits = [lost_fields(item, candidate, f"{place}[]") for candidate in new]
            lines += min(fits, key=len, default=[f"{place}: is empty"])
    return lines


def _with_numbers(text):
    """The pieces of a text, with each decimal fraction as a number, so that the tolerance holds for it too."""
    return [float(piece) if DECIMAL.fullmatch(piece) else piece for piece in DECIMAL.split(text)]


def changed_values(old, new, tolerance=TOLERANCE, place="answer"):
    """A line for each value of `old` that `new` lacks or gives differently."""
    if not _has_type_of(old, new):
        return [f"{place}: was {old!r}, is {new!r}"]
    lines = []
    if isinstance(old, dict):
        for key, value in old.items():
            if key not in new:
                lines.append(f"{place}.{key}: is gone")
            elif (key in PROSE and value) or ("count" in old and CORRECTED.search(f"{place}.{key}")):
                lines += lost_fields(value, new[key], f"{place}.{key}")
            else:
                lines += changed_values(value, new[key], tolerance, f"{place}.{key}")
    elif isinstance(old, list):
        if len(old) != len(new):
            return [f"{place}: had {len(old)} items, has {len(new)}"]
        for number, item in enumerate(old):
            lines += changed_values(item, new[number], tolerance, f"{place}[{number}]")
    elif isinstance(old, str) and DECIMAL.search(old):
        lines += changed_values(_with_numbers(old), _with_numbers(new), tolerance, place)
    else:
        is_same = math.isclose(old, new, abs_tol=tolerance) if isinstance(old, float) else old == new
        if not is_same:
            lines.append(f"{place}: was {old!r}, is {new!r}")
    return lines
