"""What DVC, Prefect, MLflow, the imports and the lesser stages add to the sample's training and evaluation."""

import tempfile
from pathlib import Path

from benchmarks.speed.measuring import fewword, job, measure, write_tables
from fewword.workspace.layout import Workspace


def run(workspace: Workspace, out: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        measure(fewword("init", folder))
        whole = measure(fewword("run"), folder=Path(folder)).seconds
        inside = float(measure(job("bare_stages"), folder=Path(folder)).printed)
    times = {"`fewword run` on the sample": whole, "training and evaluation": inside, "all else": whole - inside}
    write_tables(out, [{name: f"{seconds:.0f} s" for name, seconds in times.items()}])
