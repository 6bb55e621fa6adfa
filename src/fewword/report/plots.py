"""The plots in the reports."""

import io
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure


def _inline_svg(figure: Figure) -> Markup:
    """The same figure gives the same bytes, so that DVC sees no change."""
    drawing = io.StringIO()
    with matplotlib.rc_context({"svg.hashsalt": "fewword", "svg.fonttype": "none"}):
        figure.savefig(drawing, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    svg = drawing.getvalue()
    return Markup(svg[svg.index("<svg") :])


def _draw_curve(axes: Axes, curve: list[dict[str, float]], measure: str, title: str) -> None:
    axes.plot([point["step"] for point in curve], [point[measure] for point in curve], marker=".")
    axes.set(title=title, xlabel="step")


def learning_curves(curve: list[dict[str, float]]) -> Markup:
    """A panel for each measure, by step."""
    measures = [name for name in curve[0] if name != "step"]
    figure = Figure(figsize=(4.5 * len(measures), 3), layout="constrained")
    (panels,) = figure.subplots(1, len(measures), squeeze=False)
    for axes, measure in zip(panels, measures, strict=True):
        _draw_curve(axes, curve, measure, measure.replace("_", " "))
    return _inline_svg(figure)


def words_plots(results: dict[str, Any]) -> Markup:
    """The learning curves, and each method's MRR by the number of contexts."""
    figure = Figure(figsize=(12, 3.8), layout="constrained")
    loss, dev, methods = figure.subplots(1, 3, width_ratios=(1, 1, 1.5))
    _draw_curve(loss, results["curve"], "loss", "Training loss")
    _draw_curve(dev, results["curve"], "dev_mrr", "MRR of the dev words")
    for name in dict.fromkeys(row["method"] for row in results["held_out"]):
        rows = [row for row in results["held_out"] if row["method"] == name]
        shots = [row["k"] for row in rows]
        low = [row["mrr"] - row["difference"][0] + row["difference"][1] for row in rows]
        high = [row["mrr"] - row["difference"][0] + row["difference"][2] for row in rows]
        methods.plot(shots, [row["mrr"] for row in rows], marker=".", label=name)
        methods.fill_between(shots, low, high, alpha=0.12)
    methods.set(title=f"MRR of the {results['split']} words", xlabel="contexts (K)", xticks=shots)
    figure.legend(loc="outside right center", fontsize=8, frameon=False)
    return _inline_svg(figure)
