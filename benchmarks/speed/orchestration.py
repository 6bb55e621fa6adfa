"""What DVC, Prefect, MLflow, the imports and the lesser stages add to the sample's training and evaluation."""

import re
import tempfile
from pathlib import Path

from benchmarks.speed.measuring import fewword, measure, write_tables
from fewword.workspace.layout import Workspace


def run(workspace: Workspace, out: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        measure(fewword("init", folder))
        whole, _, printed = measure(fewword("run"), folder=Path(folder))
    inside = sum(map(float, re.findall(r"The work of \S+ took (\S+) s", printed)))
    times = {"`fewword run` on the sample": whole, "training and evaluation": inside, "all else": whole - inside}
    write_tables(out, [{name: f"{seconds:.0f} s" for name, seconds in times.items()}])
