"""The tagger's report: its learning curve, its scores beside the baselines', and examples."""

from pathlib import Path
from typing import Any

from fewword.report.curves import curve_figure
from fewword.report.pages import inline_svg, write_page
from fewword.report.tables import SAMPLE_NOTE, lead_table, tagger_table


def write_report(results: dict[str, Any], out: Path) -> None:
    note, figure = SAMPLE_NOTE if results["sample"] else "", inline_svg(curve_figure(results["curve"]))
    tables = {"table": tagger_table(results["methods"]), "leads": lead_table(results["sentence_leads"])}
    write_page("tagger.html", out, results=results, note=note, figure=figure, **tables)
