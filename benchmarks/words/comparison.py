"""Every method on the test words in fresh text, Chimera, the definitional nonce set and Contextual Rare Words."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.common import trained_model
from benchmarks.words import fasttext
from benchmarks.words.skipgram_updates import SkipGramUpdates
from fewword.formats.atomic_output import write_json
from fewword.vectors.skipgram import BaseVectors
from fewword.words import benchmarks, evaluate
from fewword.words.data.episodes import TrainingData
from fewword.words.evaluate import CONTEXTS_ALONE, WITH_SPELLING
from fewword.words.folder import open_model
from fewword.words.model.a_la_carte import fit_tuned_a_la_carte
from fewword.words.predictor import Method, WordsPredictor
from fewword.workspace.data_stages import open_training_data
from fewword.workspace.layout import Workspace

FIXED_WEIGHTS = "tuned à la carte, fixed weights"
RIVALS = (
    (CONTEXTS_ALONE, FIXED_WEIGHTS),
    (WITH_SPELLING, "fastText"),
    (WITH_SPELLING, CONTEXTS_ALONE),
)


def _older_methods(workspace: Workspace, model: WordsPredictor, data: TrainingData) -> dict[str, Method]:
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


def run(workspace: Workspace, out: Path) -> None:
    model = open_model(trained_model(workspace))
    data = open_training_data(workspace)
    folder = workspace.data / "benchmarks"
    test = data.held_out("test")
    baselines = _older_methods(workspace, model, data) | evaluate.baseline_methods(model, data)
    ours = evaluate.model_methods(model)
    methods = baselines | ours
    oracle: dict[str, Method] = {benchmarks.ORACLE: lambda episodes: model.vectors.matrix[test.rows]}
    results, scores = evaluate.evaluate_held_out(model, test, methods | oracle)
    results["rivals"] = [
        row | {"method": f"{first} against {second}"}
        for first, second in RIVALS
        for row in evaluate.summarise(scores.filter(scores["method"].is_in([first, second])), second)
        if row["method"] == first
    ]
    others = list(baselines)
    results["public_sets"] = [
        *benchmarks.chimera(folder, methods, others, model.vectors, model.window),
        *benchmarks.nonce(folder, methods, others, model.vectors, model.window),
        *benchmarks.rare_words(folder, methods, others, model.vectors, model.window),
    ]
    scores.write_parquet(out / "scores.parquet")
    write_json(out / "results.json", results | {"words": len(test), "vocabulary": len(model.vectors)})
