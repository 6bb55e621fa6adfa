"""The comparison as Markdown tables, for benchmarks/results/."""

from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import markdown
from benchmarks.tagger.comparison import LSTM
from fewword.formats.atomic_output import read_json
from fewword.metrics import paired_difference
from fewword.workspace.layout import Workspace

MEASURES = {"sentence_f1": "sentence F1", "precision": "precision", "recall": "recall", "f1": "F1", "map": "MAP"}


def _line(runs: pl.DataFrame, lstm: pl.DataFrame) -> dict[str, str]:
    line = {title: f"{np.mean(runs[key].to_numpy()):.3f}" for key, title in MEASURES.items()}
    line["F1"] += f" ±{np.std(runs['f1'].to_numpy(), ddof=1):.3f}"
    ours = np.mean(runs["average_precisions"].to_list(), axis=0)
    theirs = np.mean(lstm["average_precisions"].to_list(), axis=0)
    line["MAP less the LSTM's"] = "" if runs["method"][0] == LSTM else str(paired_difference(ours, theirs))
    return line


def run(workspace: Workspace, out: Path) -> None:
    results = pl.DataFrame(
        read_json(workspace.output("benchmarks/tagger-comparison") / "results.json"), infer_schema_length=None
    )
    text = []
    for (rows,), sized in results.group_by("rows", maintain_order=True):
        table = [
            {"set": name, "method": method, **_line(runs, sized.filter(set=name, method=LSTM))}
            for (name,), of_set in sized.group_by("set", maintain_order=True)
            for (method,), runs in of_set.group_by("method", maintain_order=True)
        ]
        text.append(f"### {'All' if rows is None else f'{rows:,}'} training rows\n\n{markdown(table)}")
    slowest = (
        results.filter(pl.col("rows").is_null())
        .group_by("method", "device", maintain_order=True)
        .agg(pl.col("seconds").max())
    )
    times = [
        {"method": method, "device": device, "longest training": f"{seconds:.0f} s"}
        for method, device, seconds in slowest.rows()
    ]
    text.append(markdown(times))
    (out / "tables.md").write_text("\n\n".join(text) + "\n", encoding="utf-8")
