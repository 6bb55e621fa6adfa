"""The stages that write each model's page, from its evaluation alone."""

from functools import partial
from importlib import import_module
from pathlib import Path

from fewword.formats.output import read_json
from fewword.report.pages import write_page
from fewword.workspace.layout import Workspace
from fewword.workspace.params import Params


def report(kind: str, workspace: Workspace, params: Params, out: Path) -> None:
    if reason := workspace.skipped(kind):
        write_page("skipped.html", out / "report.html", reason=reason)
    else:
        results = read_json(workspace.output(f"evaluate-{kind}") / "results.json")
        import_module(f"fewword.report.{kind}").write_report(results, out / "report.html")


report_words, report_tagger, report_sentences = (partial(report, kind) for kind in ("words", "tagger", "sentences"))
