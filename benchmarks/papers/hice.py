"""The authors' HiCE beside the baselines and the default: on held-out words, on Chimera, and on a few words by eye."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import trained_model
from benchmarks.papers.common import write_tables
from fewword.metrics import Interval
from fewword.report.tables import Table, pivot
from fewword.vectors.neighbours import nearest_words
from fewword.words import evaluate
from fewword.words.benchmarks import chimera
from fewword.words.data.contexts import Episodes
from fewword.words.data.episodes import HeldOut
from fewword.words.folder import open_model
from fewword.words.predictor import ADDITIVE, HICE, TUNED, Method, WordsPredictor
from fewword.workspace.data_stages import open_training_data
from fewword.workspace.layout import Workspace

PAPER = "the paper's HiCE"
SHOTS = (2, 4, 6)
CASES = 8
CASE_SHOTS = 4
CASE_METHODS = ("additive", ADDITIVE, TUNED, f"{PAPER}, spelling", "default, spelling")
PUBLISHED = {  # on Chimera, from WikiText-103 and other base vectors
    "additive": (0.363, 0.370, 0.360),
    "à la carte": (0.363, 0.384, 0.394),
    "HiCE": (0.371, 0.387, 0.428),
    "HiCE, spelling": (0.380, 0.392, 0.425),
    "HiCE, spelling, MAML": (0.378, 0.405, 0.431),
    "oracle": (0.416, 0.438, 0.443),
}


def _paper_methods(paper: WordsPredictor) -> dict[str, Method]:
    """The slow pass over the contexts is shared."""
    raw = replace(paper, removes_mean=False)
    last: list[tuple[Episodes, np.ndarray]] = []

    def alone(episodes: Episodes) -> np.ndarray:
        if not last or last[0][0] is not episodes:
            last[:] = [(episodes, raw.predict(episodes, spelling=False))]
        return last[0][1]

    return {
        f"{PAPER}, mean left in": alone,
        f"{PAPER}, spelling, mean left in": lambda episodes: raw.with_spelling(alone(episodes), episodes),
        PAPER: lambda episodes: paper.without_mean(alone(episodes)),
        f"{PAPER}, spelling": lambda episodes: paper.with_spelling(alone(episodes), episodes),
    }


def chimera_table(scores: list[dict[str, Any]]) -> Table:
    return pivot(scores, lambda row: "{:.3f} [{:.3f}, {:.3f}]".format(row["score"], *row["interval"]))


def _case_study(methods: dict[str, Method], test: HeldOut, window: int) -> Table:
    """The words are drawn at random from the rarer half of the test words."""
    rarer = np.flatnonzero(test.table["count"].to_numpy() <= np.median(test.table["count"].to_numpy()))
    chosen = np.random.default_rng(0).choice(rarer, CASES, replace=False)
    words = HeldOut(test.table[chosen], test.positions[chosen], test.text)
    episodes = words.episodes(CASE_SHOTS, window)
    vectors = test.text.vectors
    guesses = {"true vector": vectors.matrix[words.rows]} | {name: methods[name](episodes) for name in CASE_METHODS}
    near = {name: nearest_words(matrix, vectors, words.rows) for name, matrix in guesses.items()}
    return [
        {"word": word} | {name: ", ".join(found[at][:4]) for name, found in near.items()}
        for at, word in enumerate(episodes.words)
    ]


def run(workspace: Workspace, out: Path) -> None:
    default = open_model(trained_model(workspace))
    paper = open_model(workspace.output("benchmarks/papers-hice_training") / "model")
    data = open_training_data(workspace)
    every = data.held_out("test")
    test = replace(every, positions=every.positions[:, : max(SHOTS)])
    baselines = evaluate.baseline_methods(default, data)
    methods = baselines | _paper_methods(paper)
    methods["default"] = lambda episodes: default.predict(episodes, spelling=False, method=HICE)
    methods["default, spelling"] = lambda episodes: default.predict(episodes, spelling=True, method=HICE)
    scores = evaluate.summarise(evaluate.score_words(methods, test, default.window), ADDITIVE)
    on_chimera = chimera(workspace.data / "benchmarks", methods, list(baselines), default.vectors, default.window)
    published = [
        {"method": name, "k": k, "score": score}
        for name, row in PUBLISHED.items()
        for k, score in zip(SHOTS, row, strict=True)
    ]
    curve = [{name: f"{value:.4g}" for name, value in point.items()} for point in paper.facts["curve"]]
    tables = {
        f"MRR of {len(test):,} test words, and its difference from the weighted mean's; the default has "
        f"{default.facts['steps']:,} steps": pivot(
            scores, lambda row: f"{row['mrr']:.3f} ({Interval(*row['difference'])})"
        ),
        "Cosine with the true vector": pivot(scores, lambda row: f"{row['cosine']:.3f}"),
        "Chimera: Spearman, with its 95% interval": chimera_table(on_chimera),
        "Chimera as published, from other data": pivot(published, lambda row: f"{row['score']:.3f}"),
        f"The nearest words of rare words, from {CASE_SHOTS} sentences": _case_study(methods, test, default.window),
        "The paper's model in training": curve,
    }
    write_tables(out, tables)
