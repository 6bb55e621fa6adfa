"""Offline HTML pages, from templates that escape all text."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import escape

from fewword.formats.atomic_output import atomic_write

ROWS_A_PAGE = 500
SAMPLE_NOTE = "This is the sample: it shows that the pipeline runs, and its scores mean little."


def page_parts(template: str, **values: Any) -> Iterator[str]:
    """The page piece by piece, so that a long one is never in memory whole."""
    templates = Environment(loader=PackageLoader("fewword.report"), autoescape=True, undefined=StrictUndefined)
    return templates.get_template(template).generate(sample_note=SAMPLE_NOTE, **values)


def write_page(template: str, out: Path, **values: Any) -> None:
    with atomic_write(out) as draft:
        draft.write_text("".join(page_parts(template, **values)), encoding="utf-8")


def with_verdict(report: str, verdict: str, method: str) -> str:
    """A report with the gate's verdict under its heading, and with a mark on the method that is in use."""
    marked = report.replace(f"<td>{escape(method)}</td>", f"<td><b>{escape(method)} (in use)</b></td>")
    return marked.replace("</h1>", f'</h1>\n<p class="note"><b>The gate:</b> {escape(verdict)}</p>', 1)


def heat_map(
    name: str, rows: Iterator[dict[str, Any]], colours: dict[str, str], classes: Sequence[str] = ()
) -> Iterator[str]:
    """The rows can be searched, sorted and filtered. Many are shown a page at a time."""
    start = list(islice(rows, ROWS_A_PAGE + 1))
    paging = {"first_rows": start[:ROWS_A_PAGE], "is_long": len(start) > ROWS_A_PAGE, "all_rows": chain(start, rows)}
    return page_parts("heat-map.html", name=name, colours=colours, classes=classes, **paging)
