"""Stores each collection's default index, and the seconds that it took."""

import time
from pathlib import Path

from benchmarks.search.sets import judged_sets
from fewword.search.index import IndexSettings, build_index
from fewword.text.sentence_splitting import IngestSettings
from fewword.workspace.layout import Workspace


def run(workspace: Workspace, out: Path) -> None:
    for each in judged_sets(workspace):
        started = time.perf_counter()
        build_index([each.corpus], out / each.folder.name, None, IngestSettings(), IndexSettings())
        (out / f"{each.folder.name}.seconds").write_text(str(time.perf_counter() - started))
