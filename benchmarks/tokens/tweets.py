"""W-NUT's tweets: how close the encoder brings a tweet to its normal form, before and after it is extended on them."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import markdown
from benchmarks.glossary.sets import tweets
from benchmarks.tokens.common import encode, extended, in_chosen_half, original
from fewword.metrics import paired_difference
from fewword.workspace.layout import Workspace


def run(workspace: Workspace, out: Path) -> None:
    marked = tweets(workspace.data / "benchmarks")
    texts, normal = np.array(marked.texts), np.array(marked.normal_texts)
    chosen = in_chosen_half(marked.texts, workspace) & (np.char.lower(texts) != np.char.lower(normal))
    with tempfile.TemporaryDirectory() as scratch:
        model, added, minutes = extended(marked.texts, Path(scratch, "ours"))
        before, after = (
            (encode(each, texts[chosen].tolist()) * encode(each, normal[chosen].tolist())).sum(axis=1)
            for each in (original(), model)
        )
    row = {"tweets": str(chosen.sum()), "words added": str(len(added)), "minutes": f"{minutes:.1f}"}
    row |= {"cosine before": f"{before.mean():.3f}", "after": f"{after.mean():.3f}"}
    (out / "tables.md").write_text(
        markdown([row | {"difference": str(paired_difference(after, before))}]) + "\n", "utf-8"
    )
