"""Offline HTML pages, from templates that escape all text."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from fewword.formats.output import atomic_write

SAMPLE_NOTE = "This is the sample: it shows that the pipeline runs, and its scores mean little."


def render_page(template: str, **values: Any) -> str:
    templates = Environment(loader=PackageLoader("fewword.report"), autoescape=True, undefined=StrictUndefined)
    return templates.get_template(template).render(sample_note=SAMPLE_NOTE, **values)


def write_page(template: str, out: Path, **values: Any) -> None:
    with atomic_write(out) as draft:
        draft.write_text(render_page(template, **values), encoding="utf-8")
