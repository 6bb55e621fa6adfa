"""The files of `words compare`: a CSV and a plot."""

from pathlib import Path
from typing import Any

import matplotlib
import polars as pl
from matplotlib.figure import Figure

from fewword.formats.output import atomic_write

TEST_COLUMNS = ("distance", "by_chance", "excess", "low", "high", "p_value")


def plot_path(out: Path) -> Path:
    return out.with_suffix(".png")


def _rows(result: dict[str, Any]) -> list[dict[str, Any]]:
    word = result["word"]
    groups = [
        {
            "word": word,
            "kind": "group",
            "group": group["group"],
            "count": group["count"],
            "contexts_used": group["contexts_used"],
            "neighbours": "; ".join(
                "{word} {cosine:.3f} [{low:.3f}, {high:.3f}]".format(**near) for near in group["neighbours"]
            ),
            "typical_sentences": " | ".join(group["typical_sentences"]),
            "vector": " ".join(f"{value:.6g}" for value in group["vector"]),
        }
        for group in result["groups"]
    ]
    pairs = [
        {"word": word, "kind": "pair", "group": pair["groups"][0], "other_group": pair["groups"][1]}
        | {key: pair[key] for key in TEST_COLUMNS}
        for pair in result["pairs"]
    ]
    return [*groups, *pairs, {"word": word, "kind": "all groups"} | {key: result[key] for key in TEST_COLUMNS}]


def _figure(results: list[dict[str, Any]]) -> Figure:
    pairs = [(result["word"], pair) for result in results for pair in result["pairs"]]
    figure = Figure(figsize=(9, min(1.6 + 0.32 * len(pairs), 200)), layout="constrained")
    axes, lines = figure.subplots(), range(len(pairs))
    excess, low, high = ([pair[key] for _, pair in pairs] for key in ("excess", "low", "high"))
    axes.hlines(lines, low, high)
    axes.plot(excess, lines, "o")
    axes.axvline(0, color="grey", linewidth=1)
    axes.set_yticks(
        lines, [f"{word}: {' and '.join(pair['groups'])} (p = {pair['p_value']:.3f})" for word, pair in pairs]
    )
    axes.set(
        xlabel="cosine distance beyond that of shuffled groups, with its 95% interval", ylim=(len(pairs) - 0.5, -0.5)
    )
    return figure


def write_comparison(results: list[dict[str, Any]], out: Path) -> None:
    table = pl.DataFrame([row for result in results for row in _rows(result)], infer_schema_length=None)
    table = table.select(
        "word",
        "kind",
        "group",
        "other_group",
        "count",
        "contexts_used",
        *TEST_COLUMNS,
        "neighbours",
        "typical_sentences",
        "vector",
    )
    as_text = (
        pl.col(pl.String).exclude("vector").str.replace(r"^[=+\-@]", "'$0")
    )  # or a spreadsheet would run it as a formula
    with (
        atomic_write(out) as csv,
        atomic_write(plot_path(out)) as plot,
        matplotlib.rc_context({"text.parse_math": False}),
    ):
        table.with_columns(as_text).write_csv(csv, float_precision=4)
        _figure(results).savefig(plot, dpi=130)
