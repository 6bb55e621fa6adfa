"""The LSTM and its baselines on every set's test split, with three seeds. Each training has one thread."""

import logging
import multiprocessing
import os
import shutil
import time
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from benchmarks.tagger.sets import NAMES, read_set
from fewword.devices import choose_device
from fewword.formats.atomic_output import atomic_write, read_json, write_json
from fewword.metrics import average_precisions, f1, token_metrics
from fewword.tagger import baselines
from fewword.tagger.fit import fit
from fewword.tagger.predictor import THRESHOLD, Scores, TaggerPredictor
from fewword.tagger.settings import TaggerSettings
from fewword.text.token_offsets import Tokenised
from fewword.vectors.word_vectors import Vectors
from fewword.words.lookup import Lookup
from fewword.workspace.layout import Workspace

log = logging.getLogger("fewword.benchmarks")

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SEEDS = (0, 1, 2)
LSTM = "LSTM"
WITH_ENCODER = "LSTM on MiniLM"
WITH_WORDS = "words model"
NO_VECTORS = "no vectors"
THREE = "three members"
CHANGES: dict[str, dict[str, Any]] = {
    WITH_ENCODER: {"encoder": ENCODER, "head": "lstm"},
    THREE: {"members": 3},
}
COUNTED = (baselines.EVERY_TOKEN, baselines.FREQUENCY)
BY_ROWS = {
    None: (*COUNTED, baselines.GRADIENT, LSTM, baselines.CEILING),
    1_000: (baselines.FREQUENCY, NO_VECTORS, LSTM, WITH_WORDS, WITH_ENCODER),
    300: (baselines.FREQUENCY, NO_VECTORS, LSTM, WITH_WORDS, WITH_ENCODER),
}
ON_ALL_HEDGES = (WITH_WORDS, THREE)  # the set with the most unknown words, and the one that gains from averaging on dev


class Job(NamedTuple):
    set: str
    method: str
    rows: int | None
    seed: int


def _waiting(workspace: Workspace) -> Path:
    return workspace.state / "tagger-comparison"


def _score_with_states(model: TaggerPredictor, kept: Path, text: Tokenised) -> Scores:
    """The frozen encoder gives every model the same states, so it reads each test split once."""
    inputs = model.reader.read(text)
    if not kept.exists():
        inputs.keep_states(model.device)
        with atomic_write(kept) as draft:
            np.save(draft, np.asarray(inputs.states))
    inputs.states = torch.from_numpy(np.load(kept))
    return model.score(text, inputs)


def _trained(workspace: Workspace, job: Job) -> baselines.Method:
    splits = read_set(workspace.data / "benchmarks", job.set)
    rows = splits.dev if job.method == baselines.CEILING and splits.train.gold is None else splits.train
    chosen = np.random.default_rng(job.seed).permutation(len(rows))[: job.rows]
    train, unseen = rows.select(np.sort(chosen)).split()
    if job.method == baselines.EVERY_TOKEN:
        return baselines.every_token(1)
    if job.method == baselines.FREQUENCY:
        return baselines.relative_frequency(train)
    words = workspace.output("train-words") / "model"
    vectors = None if job.method == NO_VECTORS else Vectors.load(words)
    lookup = Lookup.of(vectors, words if job.method == WITH_WORDS else None)
    settings = TaggerSettings(seed=job.seed, **CHANGES.get(job.method, {}))
    if job.method == baselines.GRADIENT:
        return baselines.gradient(train, unseen.text, settings, lookup)
    if job.method == baselines.CEILING:
        return baselines.ceiling(train, unseen.text, settings, lookup)
    model = fit(train.text, train.targets, train.labels, unseen.text, settings, lookup).model
    if settings.encoder:
        return partial(_score_with_states, model, _waiting(workspace) / f"{job.set}.npy")
    return model.score


def _result(task: tuple[Workspace, Job, Path]) -> dict[str, Any]:
    workspace, job, kept = task
    if kept.exists():
        return read_json(kept)
    torch.set_num_threads(1)
    test = read_set(workspace.data / "benchmarks", job.set).test
    started = time.perf_counter()
    method = _trained(workspace, job)
    seconds = time.perf_counter() - started
    scores = method(test.text)
    assert test.gold is not None
    judged = (scores.tokens[:, 0], test.gold[:, 0], test.text.owners)
    result = job._asdict() | token_metrics(*judged)
    result |= {
        "sentence_f1": f1(scores.texts[:, 0] > THRESHOLD, test.targets[:, 0]),
        "average_precisions": average_precisions(*judged).round(4).tolist(),
        "seconds": seconds,
        "device": choose_device().type,
    }
    write_json(kept, result)
    return result


def run(workspace: Workspace, out: Path) -> None:
    """Finished trainings wait in .fewword/tagger-comparison until all are done, so a stopped run can go on."""
    jobs = [
        Job(name, method, rows, seed)
        for seed in SEEDS
        for rows, methods in BY_ROWS.items()
        for method in methods
        for name in NAMES
    ]
    jobs += [Job("hedges", method, None, seed) for method in ON_ALL_HEDGES for seed in SEEDS]
    waiting = _waiting(workspace)
    waiting.mkdir(parents=True, exist_ok=True)
    tasks = [(workspace, job, waiting / f"{'-'.join(map(str, job))}.json") for job in jobs]
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", POLARS_MAX_THREADS="1")
    results = []
    with multiprocessing.get_context("spawn").Pool() as pool:
        for result in pool.imap_unordered(_result, tasks):
            results.append(result)
            log.info("%d of %d: %s, %s", len(results), len(jobs), result["set"], result["method"])
    write_json(out / "results.json", sorted(results, key=lambda row: jobs.index(Job(*map(row.get, Job._fields)))))
    shutil.rmtree(waiting)
