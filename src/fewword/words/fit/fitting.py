"""Fit a words model: the baseline, the network, the choice between them, and the calibration."""

import logging
from typing import Any

import numpy as np

from fewword.training.checkpoints import Progress
from fewword.training.devices import choose_device
from fewword.training.loop import Budget, OnMetrics, run_training
from fewword.training.optimisers import make_optimisers
from fewword.vectors.neighbours import Neighbourhoods, ranks
from fewword.words.card import verdict
from fewword.words.data.episodes import FEW_HELD_OUT, HeldOut
from fewword.words.data.training_data import TrainingData
from fewword.words.fit.batches import EpisodeSampler
from fewword.words.fit.losses import EpisodeLoss
from fewword.words.model.confidence import SIGNALS, Calibration
from fewword.words.model.linear import WEIGHTED, Additive, fit_tuned_a_la_carte
from fewword.words.model.network import build_network
from fewword.words.predictor import ADDITIVE, HICE, TUNED, Predictor
from fewword.words.settings import TrainSettings

log = logging.getLogger(__name__)

FEW_TRAINING_WORDS = 50
STEPS = (150, 4_500)  # the range of the automatic budget
OCCURRENCES_A_STEP = 1_000
FORECAST_WORDS, FORECAST_CELLS = 8_000, 400_000_000  # at each K; fewer words in a very large vocabulary
TRUSTS = (0.0, 0.25, 0.5, 0.75, 1.0)
MEAN_SHARES = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0)


def reciprocal_ranks(
    model: Predictor, held_out: HeldOut, method: str, shots: tuple[int, ...] = (2, 4, 6), spelling: bool = False
) -> np.ndarray:
    """For each word, the mean over K."""
    predictions = (
        model.predict(held_out.episodes(k, model.window), spelling, method) for k in shots if k in held_out.shots
    )
    return np.mean([1 / ranks(predicted, held_out.rows, model.vectors) for predicted in predictions], axis=0)


def train_network(model: Predictor, material: TrainingData, on_metrics: OnMetrics | None) -> Progress:
    """Train `model.network`, and leave it at its best check on the dev words."""
    settings, dev = model.settings, material.held_out("dev")
    sampler = EpisodeSampler(material, settings)
    model.network = network = build_network(settings, model.vectors, model.linear.counts)
    loss = EpisodeLoss(network, model.vectors, settings).to(choose_device())

    def validate() -> dict[str, float]:
        return {"dev_mrr": float(reciprocal_ranks(model, dev, HICE, shots=(min(4, dev.shots[-1]),)).mean())}

    steps = settings.steps or int(np.clip(sampler.occurrences // OCCURRENCES_A_STEP, *STEPS))
    return run_training(
        network,
        make_optimisers(network.matrices(), network.parameters(), settings.learning_rate, settings.weight_decay),
        sampler.draw,
        loss,
        Budget(steps, settings.minutes),
        label="HiCE",
        validate=validate,
        keep_best="dev_mrr",
        on_metrics=on_metrics,
    )


def calibrate(model: Predictor, material: TrainingData, held_out: HeldOut) -> None:
    """Fit the confidence: its forecast on training words in fresh text, and its scale on `held_out`."""
    vectors, rng = model.vectors, np.random.default_rng(0)
    calibration = model.calibration = Calibration.blank(vectors.dimensions)
    table, occurrences, fresh = material.training_words()
    occurrences, most = occurrences.where(fresh), min(FORECAST_WORDS, FORECAST_CELLS // len(vectors))
    eligible = np.flatnonzero(occurrences.counts >= held_out.positions.shape[1])
    features, found = [], []
    for k in held_out.shots if len(eligible) else ():
        chosen = np.isin(np.arange(len(table)), rng.permutation(eligible)[:most])
        positions = occurrences.where(chosen[occurrences.owners]).at_most(k, seed=k).positions
        words = HeldOut(table.filter(chosen), positions.reshape(-1, k), material.text)
        alone, signals = model.signals(words.episodes(k, model.window), words.rows)
        features.append(signals)
        found.append(ranks(alone, words.rows, vectors))
    if features:
        calibration.fit_forecast(np.concatenate(features), np.concatenate(found))

    features, both = [np.zeros((0, SIGNALS + vectors.dimensions))], [np.zeros((2, 0))]
    for k in held_out.shots:
        episodes = held_out.episodes(k, model.window)
        alone, signals = model.signals(episodes, held_out.rows)
        features.append(signals)
        both.append(np.stack([ranks(each, held_out.rows, vectors) for each in (alone, model.spelt(alone, episodes))]))
    for spelling, rank in zip((False, True), np.hstack(both), strict=True):
        calibration.fit_chance(np.concatenate(features), rank, spelling)


def choose_trust_in_spelling(model: Predictor, dev: HeldOut) -> None:
    """The character CNN has seen its training words many times, so it earns its weight on the dev words."""
    if model.network is not None and (spelling := model.network.spelling) is not None:

        def mrr(trust: float) -> float:
            spelling.trust.fill_(trust)
            return float(reciprocal_ranks(model, dev, HICE, shots=(2, 6), spelling=True).mean())

        spelling.trust.fill_(max(TRUSTS, key=mrr))


def choose_mean_share(model: Predictor, dev: HeldOut) -> None:
    """The mean brings a vector nearer to its neighbours, but lowers its rank. Take the share that is best for the
    neighbours of the dev words, among those that still rank them clearly better than tuned à la carte does.
    """
    episodes, truth = dev.episodes(4, model.window), Neighbourhoods(dev.rows, model.vectors)
    predicted = model.predict(episodes)
    placed = {share: model.place(predicted, share) for share in MEAN_SHARES}

    def mrr(vectors: np.ndarray) -> float:
        return float((1 / ranks(vectors, dev.rows, model.vectors)).mean())

    floor = min(1.1 * mrr(model.linear.predict(episodes)), 0.9 * mrr(predicted))
    allowed = [share for share, vectors in placed.items() if mrr(vectors) >= floor]
    model.mean_share = max(
        allowed, key=lambda share: (truth.overlap(placed[share]) + truth.found(placed[share])).mean()
    )


def fit_model(
    material: TrainingData, settings: TrainSettings, origin: dict[str, Any], on_metrics: OnMetrics | None = None
) -> tuple[Predictor, Progress]:
    """HiCE, unless the dev words prefer a baseline or the corpus is too small to tell."""
    vectors, dev, targets = material.vectors, material.held_out("dev"), len(material.training_words()[0])
    history, scores = Progress(), {}
    if targets < FEW_TRAINING_WORDS or len(dev) < FEW_HELD_OUT:
        mean_only = Additive(vectors, material.text.row_counts, WEIGHTED, np.eye(vectors.dimensions, dtype=np.float32))
        model = Predictor(settings, mean_only, None, ADDITIVE, mean_share=0.3)
    else:
        model = Predictor(settings, fit_tuned_a_la_carte(material), None)
        history = train_network(model, material, on_metrics)
        scores = {method: float(reciprocal_ranks(model, dev, method).mean()) for method in (HICE, TUNED, ADDITIVE)}
        model.method = max(scores, key=scores.__getitem__)
        choose_trust_in_spelling(model, dev)
        choose_mean_share(model, dev)
    calibrate(model, material, dev)
    model.facts = {
        "tokens": len(material.text.store.tokens),
        "targets": targets,
        "steps": history.steps,
        "vectors": origin,
        "episodes": material.targets.settings.model_dump(),
        "reserved": material.targets.table["word"].gather(material.targets.numbers("benchmark")).to_list(),
        "dev_words": len(dev),
        "dev_mrr": scores,
        "curve": history.curve,
    }
    log.info("%s", verdict(model))
    return model, history
