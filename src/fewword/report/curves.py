"""Learning curves."""

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure


def curve_figure(curve: Sequence[Mapping[str, float]]) -> Figure:
    """A panel for each measure, by step."""
    names = [name for name in curve[0] if name != "step"]
    figure = Figure(figsize=(4.5 * len(names), 3), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
        axes.plot([point["step"] for point in curve], [point[name] for point in curve], marker=".")
        axes.set(title=name.replace("_", " "), xlabel="step")
    return figure
