"""The code-name test: some words get meaningless names in Cranfield's documents, but not in its queries."""

import re
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.common import Collection, markdown
from benchmarks.tokens.common import extended, original, with_mean_rows
from benchmarks.tokens.searching import ndcg, row_of
from fewword.metrics import bootstrap
from fewword.pretrained.encoder import open_encoder
from fewword.workspace.layout import Workspace

WORD = re.compile(r"[a-z]+")
COMMON_IDS = 2_500
LEAST_COUNT = 8
SEED = 2  # How much comes back depends on which words are drawn. The rules were tuned on other draws.


def _code_names(collection: Collection) -> dict[str, str]:
    """A name for half of the queries' words that are whole tokens, are not very common, and occur often enough."""
    vocabulary = open_encoder(original()).tokeniser.get_vocab()
    counts = Counter(word for text in collection.documents["text"] for word in WORD.findall(text))
    asked = {word for text in collection.queries["text"] for word in WORD.findall(text)}
    words = sorted(word for word in asked if vocabulary.get(word, 0) > COMMON_IDS and counts[word] >= LEAST_COUNT)
    rng = np.random.default_rng(SEED)
    syllables = [first + vowel + last for first in "bdgkptvz" for vowel in "aeiou" for last in "flmnrx"]
    names = rng.choice([first + second for first in syllables for second in syllables], len(words) // 2, replace=False)
    return dict(zip(rng.permutation(words).tolist(), names.tolist(), strict=False))


def run(workspace: Workspace, out: Path) -> None:
    collection = Collection.read(workspace.data / "benchmarks/cranfield")
    names = _code_names(collection)
    written = collection.documents["text"].to_list()
    whole = ndcg(original(), collection, written, workspace)
    coded = [WORD.sub(lambda found: names.get(found[0], found[0]), text) for text in written]
    lost = ndcg(original(), collection, coded, workspace)
    with tempfile.TemporaryDirectory() as scratch:
        model, added, minutes = extended(coded, Path(scratch, "ours"))
        ours = ndcg(model, collection, coded, workspace)
        mean_rows = with_mean_rows(list(names.values()), Path(scratch, "mean"), of_pieces=False)
        at_the_mean = ndcg(mean_rows, collection, coded, workspace)
    scores = {"as written": whole, "code names": lost, "and rows at the mean": at_the_mean, "and new tokens": ours}
    rows = [{"documents": name, **row_of(each, lost)} for name, each in scores.items()]
    back = bootstrap(np.column_stack([ours - lost, whole - lost]), lambda means: means[..., 0] / means[..., 1])
    others = set(added) - set(names.values())
    text = [
        f"{len(whole)} queries and {len(names)} code names. `extend` took {minutes:.1f} minutes, and added "
        f"{len(added) - len(others)} of the names and {len(others)} other words.",
        markdown(rows),
        f"New tokens bring back {back.value:.0%} [{back.low:.0%}, {back.high:.0%}] of what was lost.",
    ]
    (out / "tables.md").write_text("\n\n".join(text) + "\n", "utf-8")
