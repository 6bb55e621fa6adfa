import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit

from fewword.sentences.evaluate import baselines
from fewword.sentences.evaluate.senteval import run_suite
from fewword.training.linear_models import (
    PENALTIES,
    FeatureMatrix,
    as_targets,
    fit_many,
    folds_of,
    nested_cross_validation,
)
from fewword.words.lookup import Lookup


def problem(classes):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(240, 12)) @ rng.normal(size=(12, 12))
    return features, (features[:, :classes] + 3 * rng.normal(size=(240, classes))).argmax(axis=1)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_each_fit_is_scikit_learns(classes, is_sparse):
    features, truth = problem(classes)
    design = FeatureMatrix.of(sparse.csr_matrix(features * (features > 2) / 10) if is_sparse else features)
    rows = design.sparse_part if is_sparse else design.dense[:, :-1].numpy()
    used = np.arange(240)[:, None] % [2, 5] > 0
    chances = fit_many(design, as_targets(truth), used, np.array([0.3, 3.0]))
    for fit, penalty in enumerate((0.3, 3.0)):
        theirs = LogisticRegression(C=1 / penalty, tol=1e-8, max_iter=1000).fit(rows[used[:, fit]], truth[used[:, fit]])
        assert chances[:, fit] == pytest.approx(theirs.predict_proba(rows)[:, -chances.shape[2] :], abs=0.01)


def test_nested_cross_validation_is_scikit_learns():
    features, truth = problem(2)
    design = FeatureMatrix.of(features)
    fold = folds_of(truth, 4)
    rows = design.dense[:, :-1].numpy()
    expected = np.zeros_like(truth)
    grid = {"C": 1 / np.array(PENALTIES)}
    for inner in fold != np.arange(4)[:, None]:
        search = GridSearchCV(LogisticRegression(tol=1e-8), grid, cv=PredefinedSplit(fold[inner]))
        expected[~inner] = search.fit(rows[inner], truth[inner]).predict(rows[~inner])
    assert (nested_cross_validation(design, truth, fold) == expected).mean() > 0.98


def test_naive_bayes_ratios_never_see_the_scored_rows():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=1500)
    noise = sparse.csr_matrix(rng.random((1500, 5000)) < 0.005, dtype=np.float32)
    design = FeatureMatrix(FeatureMatrix.of(rng.normal(size=(1500, 2))).dense, noise, naive_bayes=True)
    assert (nested_cross_validation(design, truth, folds_of(truth, 3)) == truth).mean() < 0.55


def test_the_suite_reads_and_scores_each_shape_of_task(language, tmp_path):
    def write(name, lines):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("\n".join(lines))

    write("cr/custrev.neg", language.sentences(0, 30))
    write("cr/custrev.pos", ["", *language.sentences(1, 30)])
    for seed, (trec, sick) in enumerate((("train", "train"), ("test", "trial"), ("test", "test_annotated"))):
        write(
            f"trec/TREC.{trec}",
            (f"T{topic}:x {text}" for topic in range(3) for text in language.sentences(topic, 10, seed=seed)),
        )
        pairs = [
            (topic, other, language.sentences(topic, 2, seed=seed)[0])
            for topic in range(50)
            for other in (topic, topic + 1)
        ]
        rows = (
            f"1\t{text}\t{language.sentences(other, 1, seed=seed + 9)[0]}\t{4.6 if topic == other else 1.2}"
            for topic, other, text in pairs
        )
        write(f"sick/SICK_{sick}.txt", ["header", *rows])
    methods = {
        baselines.OURS: baselines.mean_vectors(Lookup(language.vectors)),
        "noise": lambda texts: np.random.default_rng(0).random((len(texts), 4)),
    }
    ours, noise = run_suite(tmp_path, methods.items())
    assert list(ours["scores"]) == ["SICK", "CR", "CR + naive Bayes", "TREC"]
    assert min(ours["scores"].values()) > 90
    assert noise["average"] == pytest.approx(np.mean(list(noise["scores"].values())))
    assert noise["average"] < 50
    assert list(run_suite(tmp_path, methods.items(), "dev")[0]["scores"]) == ["SICK", "TREC"]
