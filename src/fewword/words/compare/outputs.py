"""The files of `words compare`: a CSV and a plot."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib
import polars as pl
from matplotlib.figure import Figure

from fewword.errors import Tally
from fewword.formats.output import atomic_write
from fewword.formats.sheets import without_formulas

TEST_COLUMNS = ("distance", "by_chance", "excess", "low", "high", "p_value")
GROUP_COLUMNS = ("word", "kind", "group", "other_group", "count", "contexts_used")
COLUMNS = (*GROUP_COLUMNS, *TEST_COLUMNS, "neighbours", "typical_sentences", "vector")


def plot_path(out: Path) -> Path:
    return out.with_suffix(".png")


def _rows(result: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A row for each group, for each pair, and for all the groups together. Only their `COLUMNS` are written."""
    word = result["word"]
    for group in result["groups"]:
        neighbours = ["{word} {cosine:.3f} [{low:.3f}, {high:.3f}]".format(**near) for near in group["neighbours"]]
        yield group | {
            "word": word,
            "kind": "group",
            "neighbours": "; ".join(neighbours),
            "typical_sentences": " | ".join(group["typical_sentences"]),
            "vector": " ".join(f"{value:.6g}" for value in group["vector"]),
        }
    for pair in result["pairs"]:
        yield pair | {"word": word, "kind": "pair", "group": pair["groups"][0], "other_group": pair["groups"][1]}
    yield result | {"kind": "all groups"}


def _figure(results: list[dict[str, Any]]) -> Figure:
    pairs = [pair | {"word": result["word"]} for result in results for pair in result["pairs"]]
    labels = [f"{pair['word']}: {' and '.join(pair['groups'])} (p = {pair['p_value']:.3f})" for pair in pairs]
    lines = range(len(pairs))
    figure = Figure(figsize=(9, min(1.6 + 0.32 * len(pairs), 200)), layout="constrained")
    axes = figure.subplots()
    axes.hlines(lines, [pair["low"] for pair in pairs], [pair["high"] for pair in pairs])
    axes.plot([pair["excess"] for pair in pairs], lines, "o")
    axes.axvline(0, color="grey", linewidth=1)
    axes.set_yticks(lines, labels)
    axes.set_xlabel("cosine distance beyond that of shuffled groups, with its 95% interval")
    axes.set_ylim(len(pairs) - 0.5, -0.5)
    return figure


def write_comparison(results: list[dict[str, Any]], out: Path) -> None:
    table = pl.DataFrame([row for result in results for row in _rows(result)], COLUMNS, infer_schema_length=None)
    table = without_formulas(table.drop("vector"), Tally()).with_columns(table["vector"])
    text = table.write_csv(float_precision=4)
    with atomic_write(out) as csv, atomic_write(plot_path(out)) as plot:
        csv.write_bytes(text.encode("utf-8" if text.isascii() else "utf-8-sig"))  # Excel needs the mark for accents.
        with matplotlib.rc_context({"text.parse_math": False}):
            _figure(results).savefig(plot, dpi=130)
