"""What a retraining run found and did: as a page, as Markdown for Prefect, and as a few lines."""

import re
from datetime import UTC, datetime
from typing import Any

import mlflow

from fewword.kinds import KINDS
from fewword.registry.tracking import run_link
from fewword.report.pages import write_page
from fewword.workspace.documents import left_out_files
from fewword.workspace.layout import Workspace
from fewword.workspace.mlflow_runs import workspace_run

Summary = dict[str, dict[str, Any]]
SHOWN_TERMS = 8
SHOWN_FILES = 10


def _verdict(part: dict[str, Any]) -> str:
    if part.get("judged"):
        return part["outcome"]
    if part.get("outcome") == "held" and part["champion"] != part["version"]:
        return "still held"
    return "unchanged" if "version" in part else "none"


def _verdicts(workspace: Workspace, summary: Summary) -> list[dict[str, Any]]:
    rows = []
    for kind in (kind for kind in KINDS if kind in summary):
        part = summary[kind]
        has_report = "version" in part and workspace.judged_report(kind).exists()
        row = {
            "kind": kind,
            "verdict": _verdict(part),
            "version": part.get("version"),
            "champion": part.get("champion"),
        }
        rows.append(row | {"reason": part["message"], "report": workspace.judged_report(kind).name * has_report})
    return rows


def _named(terms: list[dict[str, Any]]) -> str:
    return ", ".join(term["term"] + (f" ({term['means']})" if term["means"] else "") for term in terms[:SHOWN_TERMS])


def with_news(workspace: Workspace, summary: Summary) -> Summary:
    """Its parts, with lines on the documents, on files that could not be read, and on the terms."""
    parts = dict(summary)
    if left_out := left_out_files(workspace):
        parts["left out"] = {"message": f"Files left out: {len(left_out):,}. {' '.join(left_out[:SHOWN_FILES])}"}
    if (news := summary.get("index", {}).get("news")) and any(news.values()):
        parts["documents"] = {
            "message": "Documents: {added:,} added, {changed:,} changed, {removed:,} removed.".format(**news)
        }
    news = summary.get("glossary", {}).get("news", {})
    said = [f"{news['new_terms']:,} new terms, such as {_named(news['new'])}."] if news.get("new") else []
    said += [f"Rising: {_named(news['rising'])}."] if news.get("rising") else []
    said += [f"Synonym rules gone: {news['lost_rules']:,}, such as {_named(news['lost'])}."] if news.get("lost") else []
    return parts | ({"terms": {"message": " ".join(said)}} if said else {})


def as_lines(summary: Summary) -> str:
    return "\n".join(part["message"] for part in summary.values())


def as_markdown(summary: Summary) -> str:
    """Terms and files' names are users' text, so their signs are escaped."""
    lines = ["# Retraining", ""]
    for name, part in summary.items():
        message = re.sub(r"[\\`*_<>\[\]|!&]", r"\\\g<0>", part["message"])
        line = f"- **{name}**: {message}"
        if run := part.get("run"):
            line += f" [MLflow run]({run})" if run.startswith("http") else f" MLflow run: `{run}`"
        lines.append(line)
    return "\n".join(lines)


def write_run_page(workspace: Workspace, summary: Summary) -> None:
    others = [part["message"] for name, part in summary.items() if name not in (*KINDS, "data", "terms", "failed")]
    when = f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
    write_page(
        "run.html",
        workspace.run_page,
        when=when,
        summary=summary,
        verdicts=_verdicts(workspace, summary),
        others=others,
    )


def log_run_page(workspace: Workspace, summary: Summary) -> str:
    """Beside the reports that it links to. Returns the link of the MLflow run."""
    reports = [workspace.run_page.with_name(row["report"]) for row in _verdicts(workspace, summary) if row["report"]]
    with workspace_run(workspace, "retraining", {"failed": str("failed" in summary).lower()}, {}) as run:
        for page in (workspace.run_page, *reports):
            mlflow.log_artifact(str(page))
    return run_link(run.id)
