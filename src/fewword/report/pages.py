"""Offline HTML pages: templates that escape all text, and figures drawn into the page."""

import io
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from fewword.formats.output import atomic_write

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def inline_svg(figure: "Figure") -> Markup:
    """The same bytes for the same figure, so that DVC sees no change."""
    import matplotlib

    drawing = io.StringIO()
    with matplotlib.rc_context({"svg.hashsalt": "fewword", "svg.fonttype": "none"}):
        figure.savefig(drawing, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return Markup(drawing.getvalue()[drawing.getvalue().index("<svg") :])


def render_page(template: str, **values: Any) -> str:
    templates = Environment(loader=PackageLoader("fewword.report"), autoescape=True, undefined=StrictUndefined)
    return templates.get_template(template).render(**values)


def write_page(template: str, out: Path, **values: Any) -> None:
    with atomic_write(out) as draft:
        draft.write_text(render_page(template, **values), encoding="utf-8")
