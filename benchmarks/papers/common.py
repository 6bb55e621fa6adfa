"""What the papers' benchmarks share."""

from collections.abc import Mapping
from pathlib import Path

from benchmarks.common import markdown
from fewword.errors import InputError
from fewword.report.tables import Table
from fewword.vectors.files import read_vectors
from fewword.vectors.word_vectors import Vectors
from fewword.workspace.layout import Workspace


def large_vectors(workspace: Workspace) -> Vectors:
    """They stand in for the authors' GloVe and word2vec."""
    folder = workspace.data / "large-vectors"
    if not folder.exists():
        raise InputError(f"{folder}: missing. Copy the folder of spaCy's en_core_web_lg there.")
    return read_vectors(folder)


def write_tables(out: Path, tables: Mapping[str, Table]) -> None:
    text = "\n\n".join(f"### {title}\n\n{markdown(table)}" for title, table in tables.items())
    (out / "tables.md").write_text(text + "\n", encoding="utf-8")
