"""How much of a Chimera score is the base vectors'? The authors' HiCE again, in a space from far more text."""

from functools import partial
from pathlib import Path

from benchmarks.papers.common import large_vectors, write_tables
from benchmarks.papers.hice import PAPER, chimera_table
from fewword.datasets.benchmarks import benchmark_words
from fewword.text.token_store import TokenStore
from fewword.vectors.skipgram import BaseVectors
from fewword.words.benchmarks import chimera
from fewword.words.data.episodes import TrainingData, read_through
from fewword.words.evaluate import baseline_methods
from fewword.words.fit.fit_model import train_network
from fewword.words.model.a_la_carte import fit_tuned_a_la_carte
from fewword.words.predictor import WordsPredictor
from fewword.words.settings import TrainSettings
from fewword.workspace.layout import Workspace

MINUTES = 6.0


def run(workspace: Workspace, out: Path) -> None:
    sets = workspace.data / "benchmarks"
    store = TokenStore.open(workspace.output("corpus"))
    base = BaseVectors.given(large_vectors(workspace), store)
    text = read_through(store, base.vectors, "the corpus")
    data = TrainingData.of(text, reserved=benchmark_words(sets))
    settings = TrainSettings(preset="paper", minutes=MINUTES).with_preset()
    paper = WordsPredictor(settings, fit_tuned_a_la_carte(data), None, removes_mean=True)
    progress = train_network(paper, data, on_metrics=None)
    baselines = baseline_methods(paper, data)
    methods = baselines | {PAPER: partial(paper.predict, spelling=False)}
    scores = chimera(sets, methods, list(baselines), paper.vectors, paper.window)
    title = f"Chimera among spaCy's {len(paper.vectors):,} vectors, after {progress.steps:,} steps"
    write_tables(out, {title: chimera_table(scores)})
