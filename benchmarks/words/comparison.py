"""Every method on the test words in fresh text, Chimera, the definitional nonce set and Contextual Rare Words."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.words import fasttext
from benchmarks.words.skipgram_updates import SkipGramUpdates
from fewword.datasets.word_benchmarks import read_chimera
from fewword.formats.output import write_json
from fewword.text.store import TokenStore
from fewword.vectors.base_vectors import BaseVectors
from fewword.words.data.contexts import Episodes
from fewword.words.data.training_data import TrainingData
from fewword.words.evaluate import held_out as evaluation
from fewword.words.evaluate import public_sets
from fewword.words.evaluate.held_out import CONTEXTS_ALONE, WITH_SPELLING
from fewword.words.fit.adapting import adapted_network, training_data_for
from fewword.words.folder import open_model
from fewword.words.model.linear import fit_tuned_a_la_carte
from fewword.words.predictor import HICE, Method, Predictor
from fewword.words.settings import AdaptSettings
from fewword.workspace.layout import Workspace
from fewword.workspace.stages.data import open_training_data
from fewword.workspace.stages.words import trained_model

PAPER = "paper-size HiCE"
FIXED_WEIGHTS = "tuned à la carte, fixed weights"
PAPER_ADAPTATION = AdaptSettings(steps=48, batch_size=32, learning_rate=2e-4)  # about the default's time
RIVALS = (
    (CONTEXTS_ALONE, FIXED_WEIGHTS),
    (CONTEXTS_ALONE, PAPER),
    (WITH_SPELLING, f"{PAPER}, spelling"),
    (WITH_SPELLING, "fastText"),
    (WITH_SPELLING, CONTEXTS_ALONE),
)


def _older_methods(workspace: Workspace, model: Predictor, data: TrainingData) -> dict[str, Method]:
    base = BaseVectors.load(workspace.output("vectors"))
    dev = data.held_out("dev")
    word2vec = SkipGramUpdates(np.array(base.vectors.matrix), np.array(base.output_matrix), model.linear.counts)
    nonce2vec = replace(word2vec, window=12, epochs=1, negative=3, decay=70)
    return {
        "word2vec": word2vec.tuned(dev, (0.003, 0.01, 0.025, 0.1, 0.3)).predict,
        "nonce2vec": nonce2vec.tuned(dev, (0.1, 0.3, 1.0, 3.0, 10.0)).predict,
        FIXED_WEIGHTS: fit_tuned_a_la_carte(data, search=False).predict,
        "fastText": lambda episodes: fasttext.predict(workspace.output("benchmarks/fasttext"), episodes.words),
    }


def _paper_methods(paper: Predictor) -> dict[str, Method]:
    """Without spelling and with it. The slow pass over the contexts is shared."""
    last: list[tuple[Episodes, np.ndarray]] = []
    paper = replace(paper, method=HICE)

    def alone(episodes: Episodes) -> np.ndarray:
        if not last or last[0][0] is not episodes:
            last[:] = [(episodes, paper.predict(episodes, spelling=False))]
        return last[0][1]

    return {PAPER: alone, f"{PAPER}, spelling": lambda episodes: paper.with_spelling(alone(episodes), episodes)}


def _adapted_to_chimera(folder: Path, paper: Predictor, data: TrainingData) -> dict[str, Method]:
    """As in the paper, the new corpus is Chimera's own sentences, without their ratings."""
    sentences = dict.fromkeys(sentence for trial in read_chimera(folder, 6) for sentence in trial.sentences)
    new = training_data_for(paper, TokenStore.of_texts(sentences), "Chimera", seed=0)
    methods = dict[str, Method]()
    for method, name in (("fine-tune", "fine-tuned"), ("maml", "MAML")):
        network = adapted_network(paper, new, data, PAPER_ADAPTATION.model_copy(update={"method": method}))
        methods[f"{PAPER}, spelling, {name}"] = partial(replace(paper, network=network).predict, method=HICE)
    return methods


def run(workspace: Workspace, out: Path) -> None:
    model = open_model(trained_model(workspace))
    data = open_training_data(workspace)
    folder = workspace.data / "benchmarks"
    paper = open_model(workspace.output("benchmarks/paper") / "model")
    test = data.held_out("test")
    baselines = _older_methods(workspace, model, data) | evaluation.baseline_methods(model, data)
    published = _paper_methods(paper)
    adapted = _adapted_to_chimera(folder, paper, data)
    ours = evaluation.model_methods(model)
    methods = baselines | published | ours
    oracle: dict[str, Method] = {public_sets.ORACLE: lambda episodes: model.vectors.matrix[test.rows]}
    results, scores = evaluation.evaluate_held_out(model, test, methods | oracle)
    results["rivals"] = [
        row | {"method": f"{first} against {second}"}
        for first, second in RIVALS
        for row in evaluation.summarise(scores.filter(scores["method"].is_in([first, second])), second)
        if row["method"] == first
    ]
    others = [*baselines, *published]
    results["public_sets"] = [
        *public_sets.chimera(
            folder, baselines | published | adapted | ours, [*others, *adapted], model.vectors, model.window
        ),
        *public_sets.nonce(folder, methods, others, model.vectors, model.window),
        *public_sets.rare_words(folder, methods, others, model.vectors, model.window),
    ]
    scores.write_parquet(out / "scores.parquet")
    write_json(out / "results.json", results | {"words": len(test), "vocabulary": len(model.vectors)})
