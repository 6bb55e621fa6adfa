"""Compares what this version answers with what a release answered. A later version may add fields anywhere."""

import math
import re

TOLERANCE = 1e-4  # Another processor rounds differently.
DECIMAL = re.compile(r"(-?\d+\.\d+(?:e-\d+)?)")


def _with_numbers(text):
    """The pieces of a text, with each decimal fraction as a number, so that the tolerance holds for it too."""
    return [float(piece) if DECIMAL.fullmatch(piece) else piece for piece in DECIMAL.split(text)]


def changed_values(old, new, tolerance=TOLERANCE, place="answer"):
    """A line for each value of `old` that `new` lacks or gives differently."""
    lines = []
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key not in new:
                lines.append(f"{place}.{key}: is gone")
            elif not (key == "error" and value and new[key]):  # An error may be reworded.
                lines += changed_values(value, new[key], tolerance, f"{place}.{key}")
    elif isinstance(old, list) and isinstance(new, list):
        if len(old) != len(new):
            return [f"{place}: had {len(old)} items, has {len(new)}"]
        for number, item in enumerate(old):
            lines += changed_values(item, new[number], tolerance, f"{place}[{number}]")
    elif isinstance(old, str) and isinstance(new, str) and DECIMAL.search(old):
        lines += changed_values(_with_numbers(old), _with_numbers(new), tolerance, place)
    else:
        are_numbers = isinstance(old, float) and isinstance(new, float | int)
        is_same = math.isclose(old, new, abs_tol=tolerance) if are_numbers else old == new
        if not is_same:
            lines.append(f"{place}: was {old!r}, is {new!r}")
    return lines
