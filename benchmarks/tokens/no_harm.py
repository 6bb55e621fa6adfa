"""SciFact and Cranfield as they are: searching them must not get worse when the encoder is extended on them."""

import tempfile
from pathlib import Path

from benchmarks.common import Collection, markdown
from benchmarks.tokens.common import extended, original
from benchmarks.tokens.searching import ndcg, row_of
from fewword.workspace.layout import Workspace


def run(workspace: Workspace, out: Path) -> None:
    rows = []
    for name in ("cranfield", "scifact"):
        collection = Collection.read(workspace.data / "benchmarks" / name)
        documents = collection.documents["text"].to_list()
        before = ndcg(original(), collection, documents, workspace)
        with tempfile.TemporaryDirectory() as scratch:
            model, added, minutes = extended(documents, Path(scratch, name))
            after = ndcg(model, collection, documents, workspace)
        facts = {"set": name, "queries": str(len(before)), "minutes": f"{minutes:.1f}", "words added": str(len(added))}
        rows.append(facts | {"nDCG@10 before": f"{before.mean():.3f}"} | row_of(after, before))
    (out / "tables.md").write_text(markdown(rows) + "\n", "utf-8")
