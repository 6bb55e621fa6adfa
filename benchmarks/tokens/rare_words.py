"""Contextual Rare Words: whether a rare word's vector agrees with people's ratings of how like a common word it is."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import markdown
from benchmarks.tokens.common import encode, extended, in_chosen_half, original, with_mean_rows
from fewword.datasets.benchmarks import read_crw_pairs, read_crw_sentences
from fewword.metrics import resampled, resampled_spearman, spearman
from fewword.pretrained.encoder import open_encoder
from fewword.tokens.candidates import in_pieces
from fewword.workspace.layout import Workspace

IN_PIECES = "left in pieces"
SENTENCES = 128  # Every word has this many.


def run(workspace: Workspace, out: Path) -> None:
    folder = workspace.data / "benchmarks"
    pairs = read_crw_pairs(folder)
    rare = [word for _, word, _ in pairs]
    usable = in_pieces(rare, open_encoder(original()).tokeniser) & in_chosen_half(rare, workspace)
    common, rare, ratings = map(list, zip(*(pairs[number] for number in np.flatnonzero(usable)), strict=True))
    words = sorted(set(rare))
    sentences = [sentence for word in words for sentence in read_crw_sentences(folder, word)[:SENTENCES]]
    with tempfile.TemporaryDirectory() as scratch:
        models = {
            "new tokens": extended(sentences, Path(scratch, "listed"), words)[0],
            IN_PIECES: original(),
            "the mean of its pieces": with_mean_rows(words, Path(scratch, "pieces"), of_pieces=True),
        }
        cosines = {name: (encode(model, common) * encode(model, rare)).sum(axis=1) for name, model in models.items()}
    scores = {name: partial(resampled_spearman, each, np.array(ratings)) for name, each in cosines.items()}
    rows = []
    for name, score in scores.items():
        lead = resampled(lambda drawn, score=score: score(drawn) - scores[IN_PIECES](drawn), len(rare))  # type: ignore[misc]
        row = {"the rare word is": name, "Spearman": f"{spearman(cosines[name], np.array(ratings)):.3f}"}
        rows.append(row | {"against pieces": "" if name == IN_PIECES else str(lead)})
    (out / "tables.md").write_text(f"{len(rare)} pairs, with {len(words)} rare words.\n\n{markdown(rows)}\n", "utf-8")
