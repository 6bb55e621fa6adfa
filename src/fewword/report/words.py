"""The words model's report: learning curves, the model against its baselines, and examples."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from fewword.report.pages import inline_svg, write_page
from fewword.report.tables import SAMPLE_NOTE, word_tables


def _figure(results: dict[str, Any]) -> Figure:
    figure = Figure(figsize=(12, 3.8), layout="constrained")
    loss, dev, methods = figure.subplots(1, 3, width_ratios=(1, 1, 1.5))
    steps = [point["step"] for point in results["curve"]]
    for axes, key, title in ((loss, "loss", "Training loss"), (dev, "dev_mrr", "MRR of the dev words")):
        axes.plot(steps, [point[key] for point in results["curve"]], marker=".")
        axes.set(title=title, xlabel="step")
    for name in dict.fromkeys(row["method"] for row in results["held_out"]):
        rows = [row for row in results["held_out"] if row["method"] == name]
        shots = [row["k"] for row in rows]
        methods.plot(shots, [row["mrr"] for row in rows], marker=".", label=name)
        low, high = ([row["mrr"] - row["difference"][0] + row["difference"][end] for row in rows] for end in (1, 2))
        methods.fill_between(shots, low, high, alpha=0.12)
    methods.set(title=f"MRR of the {results['split']} words", xlabel="contexts (K)", xticks=shots)
    figure.legend(loc="outside right center", fontsize=8, frameon=False)
    return figure


def write_report(results: dict[str, Any], out: Path) -> None:
    note = SAMPLE_NOTE if results["sample"] else ""
    write_page(
        "words.html", out, results=results, note=note, figure=inline_svg(_figure(results)), tables=word_tables(results)
    )
