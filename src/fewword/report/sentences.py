"""The sentence encoder's report: its learning curves, its scores beside the baselines', and examples."""

from pathlib import Path
from typing import Any

from fewword.report.curves import curve_figure
from fewword.report.pages import inline_svg, write_page
from fewword.report.tables import SAMPLE_NOTE, lead_table, suite_table


def write_report(results: dict[str, Any], out: Path) -> None:
    note, figure = SAMPLE_NOTE if results["sample"] else "", inline_svg(curve_figure(results["curve"]))
    tables = {"retrieval": lead_table(results["retrieval"]), "suite": suite_table(results["suite"])}
    write_page("sentences.html", out, results=results, note=note, figure=figure, **tables)
