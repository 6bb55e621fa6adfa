"""The eight search collections as they are: searching them must not get worse when the encoder is extended on them."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import markdown
from benchmarks.search.sets import JudgedSet, judged_sets
from benchmarks.tokens.common import extended
from fewword.metrics import paired_difference
from fewword.pretrained.load import defaults_for, pretrained_folder
from fewword.pretrained.text_encoder import TextEncoder
from fewword.workspace.layout import Workspace


def _before_and_after(texts: list[str], old: TextEncoder, new: TextEncoder) -> tuple[np.ndarray, np.ndarray]:
    """A text with no new token keeps its vector, so only the others are encoded again."""
    ids = ([text.ids for text in each.model.tokeniser.encode_batch_fast(texts)] for each in (old, new))
    changed = np.array([first != second for first, second in zip(*ids, strict=True)])
    before = np.zeros((len(texts), old.dimensions), np.float32)
    for rows in (np.flatnonzero(~changed), np.flatnonzero(changed)):  # Both encoders then use the same runtime.
        before[rows] = old.encode([texts[row] for row in rows]) if len(rows) else 0
    after = before.copy()
    after[changed] = new.encode([texts[row] for row in np.flatnonzero(changed)]) if changed.any() else 0
    return before, after


def _row(each: JudgedSet) -> dict[str, str]:
    old = TextEncoder(pretrained_folder(defaults_for(each.language).encoder))
    with tempfile.TemporaryDirectory() as scratch:
        model, added, _ = extended(each.documents, Path(scratch, "ours"))
        new = TextEncoder(model)
        queries, documents = (_before_and_after(texts, old, new) for texts in (each.queries, each.documents))
    before, after = (each.ndcg(asked @ found.T) for asked, found in zip(queries, documents, strict=True))
    row = {"set": each.name, "words added": str(len(added))}
    row |= {"nDCG@10 before": f"{before.mean():.3f}", "after": f"{after.mean():.3f}"}
    return row | {"difference": str(paired_difference(after, before))}


def run(workspace: Workspace, out: Path) -> None:
    (out / "tables.md").write_text(markdown(list(map(_row, judged_sets(workspace)))) + "\n", "utf-8")
