"""All the results as Markdown tables, for benchmarks/results/."""

from pathlib import Path
from typing import Any

from benchmarks.common import markdown
from benchmarks.words.downstream import OURS
from fewword.formats.atomic_output import read_json
from fewword.metrics import Interval
from fewword.report.tables import Table, pivot, word_tables
from fewword.workspace.layout import Workspace


def _downstream(rows: list[dict[str, Any]]) -> Table:
    lines: dict[tuple[str, str], dict[str, str]] = {}
    for row in rows:
        line = lines.setdefault((row["set"], row["method"]), {"set": row["set"], "unknown words get": row["method"]})
        gap = "" if row["method"] == OURS else f" ({Interval(*row['against'][OURS])})"
        line[row["scope"]] = f"{row['score']:.3f}{gap}"
    return list(lines.values())


def run(workspace: Workspace, out: Path) -> None:
    comparison, downstream, groups = (
        read_json(workspace.output(f"benchmarks/{stage}") / "results.json")
        for stage in ("comparison", "downstream", "groups")
    )
    tables = [
        *word_tables(comparison),
        (
            "Differences in MRR between models",
            pivot(comparison["rivals"], lambda row: str(Interval(*row["difference"]))),
        ),
        ("Downstream: span F1 or accuracy, and the difference from ours", _downstream(downstream)),
    ]
    text = [
        "{words:,} test words, ranked among {vocabulary:,}.".format(**comparison),
        *(f"### {caption}\n\n{markdown(table)}" for caption, table in tables),
        "`compare` found a difference in {share:.1%} of {trials} trials with shuffled groups of {sizes}.".format(
            **groups
        ),
    ]
    (out / "tables.md").write_text("\n\n".join(text) + "\n", encoding="utf-8")
