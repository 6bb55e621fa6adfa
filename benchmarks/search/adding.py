"""Adding ten documents to an index of 100,000 comments and sentences, beside building it. Both are whole commands."""

import lzma
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.speed.measuring import fewword, measure, write_tables
from fewword.workspace.layout import Workspace

DOCUMENTS = 100_000
ADDED = 10


def run(workspace: Workspace, out: Path) -> None:
    files = [
        file for name in ("reddit", "biomedical") for file in sorted((workspace.data / "domain" / name).glob("*.xz"))
    ]
    lines = [line for file in files for line in lzma.decompress(file.read_bytes()).decode().split("\n") if line.strip()]
    table = pl.DataFrame({"text": lines[: DOCUMENTS + ADDED]}).with_row_index("id")
    with tempfile.TemporaryDirectory() as scratch:
        first, more, index = (Path(scratch, name) for name in ("first.csv", "more.csv", "index"))
        table.head(DOCUMENTS).write_csv(first)
        table.tail(ADDED).write_csv(more)
        building = measure(fewword("sentences", "index", first, "--out", index)).seconds
        adding = measure(fewword("sentences", "index", more, "--add", "--out", index)).seconds
    row = {
        "first build": f"{building:.0f} s",
        f"adding {ADDED}": f"{adding:.1f} s",
        "share": f"1/{building / adding:.0f}",
    }
    write_tables(out, [row])
