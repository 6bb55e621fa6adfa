"""The ways to colour a map: for a column, its key and each text's step in it."""

from typing import Any

import numpy as np
import polars as pl

from fewword.formats.cell_types import as_text, inferred

MOST_CATEGORIES = 11
RANGES = 7


def _readable(value: Any) -> str:
    if isinstance(value, float):
        return (
            f"{value:,.0f}" if abs(value) >= 1_000 else np.format_float_positional(value, 4, fractional=False, trim="-")
        )
    if isinstance(value, int):
        return f"{value:,}" if abs(value) >= 10_000 else str(value)  # A year has no comma.
    return str(value).removesuffix(" 00:00:00")


def _ordered(values: pl.Series) -> tuple[list[str], np.ndarray]:
    """Each of a few values has a step. Many fall into ranges, and one that fills a range by itself keeps it."""
    filled = values.drop_nulls().sort()
    starts = filled.unique(maintain_order=True)
    if len(starts) > MOST_CATEGORIES:
        firsts = [0]
        while len(firsts) < RANGES:
            share = (len(filled) - firsts[-1]) // (RANGES - len(firsts) + 1)
            following = int(filled.search_sorted(filled[firsts[-1] + max(share - 1, 0) :][:1], "right")[0])
            if following == len(filled):
                break
            firsts.append(following)
        starts = filled.gather(firsts)
    ends = filled.gather([*(filled.search_sorted(starts)[1:] - 1), len(filled) - 1])
    key = [
        _readable(low) + (f" to {_readable(high)}" if high != low else "")
        for low, high in zip(starts, ends, strict=True)
    ]
    steps = starts.search_sorted(values.fill_null(starts[0]), "right").to_numpy().astype(int) - 1
    return key, np.where(values.is_null().to_numpy(), len(key), steps)


def colouring_of(column: pl.Series) -> dict[str, Any]:
    """A step beyond the key stands for the `other` texts: the blanks among numbers, or the rare names."""
    cells = as_text(column).fill_null("").str.strip_chars()
    values = inferred(cells)
    if values.count() and (values.dtype.is_numeric() or values.dtype == pl.Datetime):
        key, steps = _ordered(values.fill_nan(None) if values.dtype.is_float() else values)
        return {"name": column.name, "key": key, "other": "blank", "steps": steps.tolist(), "isOrdered": True}
    names = cells.alias("name").replace("", "(blank)")
    key = names.value_counts().sort("count", "name", descending=[True, False])["name"].head(MOST_CATEGORIES).to_list()
    steps = names.replace_strict(key, range(len(key)), default=len(key)).to_numpy()
    return {"name": column.name, "key": key, "other": "others", "steps": steps.tolist(), "isOrdered": False}


def colourings_of(columns: pl.DataFrame, chosen: str | None) -> list[dict[str, Any]]:
    """Of the chosen column, and of each other one whose key would tell the texts apart."""

    def is_telling(colouring: dict[str, Any]) -> bool:
        steps = np.array(colouring["steps"])
        is_repeated = colouring["isOrdered"] or len(colouring["key"]) < len(steps)
        return len(colouring["key"]) > 1 and is_repeated and (steps < len(colouring["key"])).mean() > 0.2

    return [each for each in map(colouring_of, columns) if each["name"] == chosen or is_telling(each)]
