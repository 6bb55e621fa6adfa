"""One class to a row: accuracy beside logistic regression, rows of no class, the words, and the review page's order."""

import lzma
import time
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from benchmarks.speed.measuring import write_tables
from fewword.pretrained.load import FOR_ENGLISH
from fewword.sentences.pretrained import PretrainedPredictor
from fewword.tagger.classes.fit import fit_classes, refitted
from fewword.tagger.classes.kernel import NONE
from fewword.tagger.classes.predictor import ClassPredictor, Known, embedded
from fewword.tagger.data.rows import draws_of
from fewword.tagger.review.coverage import covering_order
from fewword.text.languages import ENGLISH, stop_words
from fewword.text.token_offsets import Tokenised
from fewword.text.tokeniser import Tokeniser
from fewword.workspace.layout import Workspace
from fewword.workspace.params import load_params

UNLABELLED = 5_000
REVIEWED = 200
ERASED = 400  # rows whose words are deleted
PENALTIES = (1, 10, 100, 1_000)
Row = dict[str, str]
encoder_of = cache(PretrainedPredictor.named)


def _read(*paths: Path) -> pl.DataFrame:
    return pl.concat(pl.read_ndjson(lzma.decompress(path.read_bytes())) for path in paths if path.exists())


@dataclass
class Task:
    name: str
    train: pl.DataFrame
    pool: pl.DataFrame  # the unlabelled rows. Their labels stand in for a person on the review page
    test: pl.DataFrame

    @cached_property
    def labels(self) -> list[str]:
        return self.train["label"].unique().sort().to_list()

    def classes(self, rows: pl.DataFrame) -> np.ndarray:
        return rows["label"].replace_strict(self.labels, range(len(self.labels)), default=NONE).to_numpy()

    @cached_property
    def test_vectors(self) -> np.ndarray:
        return embedded(encoder_of(FOR_ENGLISH.classes), self.test["text"].to_list())

    def trained(self, rows: pl.DataFrame, unlabelled: pl.DataFrame) -> ClassPredictor:
        texts, others = rows["text"].to_list(), unlabelled["text"].to_list()
        encoder = encoder_of(FOR_ENGLISH.classes)
        return fit_classes(dict.fromkeys(self.labels, ""), texts, self.classes(rows), others, encoder, Tokeniser.new())

    def accuracy(self, model: ClassPredictor, weights: np.ndarray | None = None) -> float:
        """On the rows that have a class. One that gets no label counts as wrong."""
        truth = self.classes(self.test)
        is_right = model.decide(self.test_vectors).classes == truth
        return float(np.average(is_right, weights=(truth != NONE) * (1 if weights is None else weights[truth])))


def _tasks(workspace: Workspace) -> list[Task]:
    folder = workspace.data / "benchmarks/intents"
    split = "valid" if load_params(workspace).evaluate_words.split == "dev" else "test"
    tasks = []
    for name in ("Banking77", "CLINC150"):
        files = folder / name.lower()
        train = _read(files / "train-5.jsonl.xz")
        pool = _read(files / "train.jsonl.xz").join(train, "text", "anti", maintain_order="left")
        test = _read(files / f"{split}.jsonl.xz", files / f"none-{split}.jsonl.xz")
        tasks.append(Task(name, train, pool.sample(UNLABELLED, shuffle=True, seed=0), test))
    real = _read(folder / "curekart/test.jsonl.xz")
    half = real[::2] if split == "valid" else real[1::2]
    return [*tasks, Task("Curekart", _read(folder / "curekart/train.jsonl.xz"), real.clear(), half)]


def _peer(task: Task, name: str) -> Row:
    """Its penalty and its threshold for none are each the best on the test rows themselves."""
    train, test = (embedded(encoder_of(name), rows["text"].to_list()) for rows in (task.train, task.test))
    truth = task.classes(task.test)
    fits = (LogisticRegression(C=each, max_iter=200).fit(train, task.classes(task.train)) for each in PENALTIES)
    chances = [fit.predict_proba(test) for fit in fits]
    accuracy = max((each.argmax(axis=1) == truth)[truth != NONE].mean() for each in chances)
    row = {
        "set": task.name,
        "method": f"logistic regression on {name.partition('/')[2]}",
        "accuracy": f"{accuracy:.3f}",
    }
    row |= {"best class right": f"{accuracy:.3f}"}
    row |= dict.fromkeys(["with none", "AUROC of none", "calibration error", "training"], "")
    if (truth == NONE).any():
        limited = (
            np.where(each.max(axis=1) > limit, each.argmax(axis=1), NONE)
            for each in chances
            for limit in np.arange(100) / 100
        )
        row["with none"] = f"{max((each == truth).mean() for each in limited):.3f}"
        row["AUROC of none"] = f"{max(roc_auc_score(truth != NONE, each.max(axis=1)) for each in chances):.3f}"
    return row


def _ours(task: Task, method: str, model: ClassPredictor, seconds: float) -> Row:
    truth = task.classes(task.test)
    decided = model.decide(task.test_vectors)
    gaps = (decided.confidence - (decided.chances.argmax(axis=1) == truth))[truth != NONE]
    bins = (decided.confidence[truth != NONE] * 10).astype(int)
    has_none = (truth == NONE).any()
    return {
        "set": task.name,
        "method": method,
        "accuracy": f"{task.accuracy(model):.3f}",
        "best class right": f"{(decided.chances.argmax(axis=1) == truth)[truth != NONE].mean():.3f}",
        "with none": f"{(decided.classes == truth).mean():.3f}" if has_none else "",
        "AUROC of none": f"{roc_auc_score(truth != NONE, decided.confidence):.3f}" if has_none else "",
        "calibration error": f"{np.abs(np.bincount(bins, gaps)).sum() / len(gaps):.3f}",
        "training": f"{seconds:.0f} s",
    }


def _erasing(task: Task, model: ClassPredictor) -> Row:
    """How far the label's score falls without its words, and without as many other content words."""
    rng = np.random.default_rng(0)
    texts = task.test.filter(pl.col("label") != "none")["text"].sample(ERASED, seed=0).to_list()
    stops = set(stop_words(ENGLISH))
    cases = []
    for result in model.tagged(Tokenised.of(texts, tokeniser=model.tokeniser), 0.5):
        words = np.array([token["text"] for token in result["tokens"]])
        marked = np.flatnonzero([max(token["scores"].values()) > 0.5 for token in result["tokens"]])
        others = np.setdiff1d(np.flatnonzero([word.isalnum() and word.lower() not in stops for word in words]), marked)
        if result["label"] and len(others) >= len(marked):
            erased = (marked, rng.choice(others, len(marked), replace=False))
            cases.append(
                (
                    model.labels.index(result["label"]),
                    result["confidence"],
                    *(" ".join(np.delete(words, each)) for each in erased),
                )
            )
    classes, before, *versions = map(list, zip(*cases, strict=True))
    after = (model.decide(embedded(model.encoder, each)).chances[np.arange(len(cases)), classes] for each in versions)
    own, other = (float(np.mean(before - each)) for each in after)
    return {"set": task.name, "rows": str(len(cases)), "its words": f"{own:.3f}", "other words": f"{other:.3f}"}


def _reviewing(task: Task, model: ClassPredictor, vectors: np.ndarray) -> Row:
    """From the names alone. The order is the page's first, with no retraining on the way."""
    texts = task.pool["text"]

    def accuracy_after(rows: np.ndarray) -> float:
        more = Known(vectors[rows], task.classes(task.pool[rows]), 0, draws_of(texts.gather(rows).to_list()))
        return task.accuracy(refitted(model, more, np.delete(vectors, rows, axis=0)))

    ordered = covering_order(model, vectors)[:REVIEWED]
    by_chance = [accuracy_after(np.random.default_rng(seed).permutation(len(vectors))[:REVIEWED]) for seed in (0, 1)]
    return {
        "set": task.name,
        "at random": f"{np.mean(by_chance):.3f}",
        "in the page's order": f"{accuracy_after(ordered):.3f}",
    }


def _skewed(task: Task, model: ClassPredictor, vectors: np.ndarray) -> Row:
    """The classes' sizes follow Zipf's law, in the unlabelled rows and in the score."""
    rng = np.random.default_rng(0)
    shares = (4 / (1 + rng.permutation(len(task.labels)))).clip(max=1)
    kept = vectors[rng.random(len(vectors)) < shares[task.classes(task.pool)]]
    better = refitted(model, Known(vectors[:0], np.zeros(0, int), 0, np.zeros(0)), kept)
    row = {"set": task.name, "five rows a class": f"{task.accuracy(model, shares):.3f}"}
    return row | {"and skewed unlabelled rows": f"{task.accuracy(better, shares):.3f}"}


def run(workspace: Workspace, out: Path) -> None:
    embedded(encoder_of(FOR_ENGLISH.classes), ["The encoder is converted before anything is timed."])
    scores, erasing, reviewing, skewed = [], [], [], []
    for task in _tasks(workspace):
        scores += [_peer(task, name) for name in (FOR_ENGLISH.encoder, FOR_ENGLISH.classes)]
        given = {"fewword": (task.train, task.pool.clear())}
        if len(task.pool):
            given["and 5,000 unlabelled rows"] = (task.train, task.pool)
            given["the names and those rows alone"] = (task.train.clear(), task.pool)
        models = []
        for method, inputs in given.items():
            started = time.perf_counter()
            models.append(task.trained(*inputs))
            scores.append(_ours(task, method, models[-1], time.perf_counter() - started))
        if len(task.pool):
            vectors = embedded(models[0].encoder, task.pool["text"].to_list())
            erasing.append(_erasing(task, models[0]))
            reviewing.append(_reviewing(task, models[-1], vectors))
            skewed.append(_skewed(task, models[0], vectors))
    write_tables(out, scores, skewed, erasing, reviewing)
