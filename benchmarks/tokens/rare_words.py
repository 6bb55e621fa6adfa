"""Contextual Rare Words: whether a rare word's vector agrees with people's ratings of how like a common word it is."""

import tempfile
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from benchmarks.tokens.common import encode, extended, in_chosen_half, original, with_mean_rows
from fewword.datasets.word_benchmarks import read_crw_pairs, read_crw_sentences
from fewword.new_tokens.corpus import in_pieces
from fewword.pretrained.encoders import open_encoder
from fewword.report.tables import markdown
from fewword.training.statistics import RESAMPLES, Interval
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
    draws = np.vstack([np.arange(len(rare)), np.random.default_rng(0).integers(len(rare), size=(RESAMPLES, len(rare)))])
    rated = np.array(ratings)
    scores = {
        name: np.array([spearmanr(each[draw], rated[draw])[0] for draw in draws]) for name, each in cosines.items()
    }
    rows = []
    for name, score in scores.items():
        gap = score - scores[IN_PIECES]
        difference = "" if name == IN_PIECES else str(Interval(gap[0], *np.percentile(gap[1:], [2.5, 97.5])))
        rows.append({"the rare word is": name, "Spearman": f"{score[0]:.3f}", "against pieces": difference})
    (out / "tables.md").write_text(f"{len(rare)} pairs, with {len(words)} rare words.\n\n{markdown(rows)}\n", "utf-8")
