"""What `fewword run` prints at the end, for each model."""

import shlex
from typing import Any

from fewword.cli.printing import print_json, print_table
from fewword.formats.output import read_json
from fewword.report.tables import SAMPLE_NOTE, Table, lead_table, mrr_table, tagger_table
from fewword.workspace.layout import Workspace


def _scores(kind: str, results: dict[str, Any]) -> tuple[str, list[Any], Table]:
    """A caption, the scores as they are stored, and the same as a table."""
    if kind == "words":
        caption = f"MRR of {results['words']:,} held-out words in fresh text, among {results['vocabulary']:,}"
        return caption, results["held_out"], mrr_table(results["held_out"])
    if kind == "sentences":
        return "Finding the next sentence", results["retrieval"], lead_table(results["retrieval"])
    return f"The tagger on {results['rows']:,} held-out rows", results["methods"], tagger_table(results["methods"])


def print_summary(workspace: Workspace, kinds: list[str], as_json: bool) -> None:
    summary: dict[str, Any] = {}
    for kind in kinds:
        if reason := workspace.skipped(kind):
            summary[kind] = {"skipped": reason}
            if not as_json:
                print(f"No {kind} model: {reason}\n")
            continue
        results = read_json(workspace.output(f"evaluate-{kind}") / "results.json")
        caption, held_out, table = _scores(kind, results)
        places = {"report": str(workspace.output(f"report-{kind}") / "report.html")}
        places |= {"extended_vectors": str(workspace.output("extend"))} if kind == "words" else {}
        standing = read_json(workspace.standing(kind))
        places |= {"model_uri": standing["model_uri"]} if "model_uri" in standing else {}
        summary[kind] = {
            "held_out": held_out,
            "sample": results["sample"],
            **places,
            "registry": standing,
            "tracking_uri": workspace.tracking_uri,
        }
        if not as_json:
            print(f"{caption}:")
            print_table(table)
            print(results["verdict"] + (f" {SAMPLE_NOTE}" if results["sample"] else ""))
            print(standing["message"])
            for name, place in places.items():
                print(f"{name.removesuffix('_uri').replace('_', ' ').capitalize() + ':':18}{place}")
            print()
    if as_json:
        print_json(summary)
    else:
        print(f"MLFLOW_TRACKING_URI={shlex.quote(workspace.tracking_uri)}")
