"""What `fewword run` prints at the end, for each model."""

import shlex
from typing import Any

from fewword.cli.printing import print_json, print_table
from fewword.formats.output import read_json
from fewword.kinds import KINDS
from fewword.report.pages import SAMPLE_NOTE
from fewword.workspace.layout import Workspace
from fewword.workspace.models import MODELS

TITLES = {"report": "Report:", "extended_vectors": "Extended vectors:", "model_uri": "Model:"}


def _facts(workspace: Workspace, kind: str) -> dict[str, Any]:
    if reason := workspace.skipped(kind):
        return {"skipped": reason}
    results = workspace.results(kind)
    standing = read_json(workspace.standing(kind))
    facts = {"held_out": MODELS[kind].summary(results).scores, "sample": results["sample"]}
    facts["report"] = str(workspace.report(kind))
    if KINDS[kind].is_published:
        facts["extended_vectors"] = str(workspace.output("extend"))
    if "model_uri" in standing:
        facts["model_uri"] = standing["model_uri"]
    return facts | {"registry": standing, "tracking_uri": workspace.tracking_uri}


def print_summary(workspace: Workspace, kinds: list[str], as_json: bool) -> None:
    facts_by_kind = {kind: _facts(workspace, kind) for kind in kinds}
    if as_json:
        print_json(facts_by_kind)
        return
    for kind, facts in facts_by_kind.items():
        if "skipped" in facts:
            print(f"No {kind} model: {facts['skipped']}\n")
            continue
        results = workspace.results(kind)
        summary = MODELS[kind].summary(results)
        print(f"{summary.caption}:")
        print_table(summary.table)
        print(f"{results['verdict']} {SAMPLE_NOTE}" if results["sample"] else results["verdict"])
        print(facts["registry"]["message"])
        for name, title in TITLES.items():
            if name in facts:
                print(f"{title:18}{facts[name]}")
        print()
    print(f"MLFLOW_TRACKING_URI={shlex.quote(workspace.tracking_uri)}")
