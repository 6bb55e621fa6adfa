"""Fit a words model: the baseline, the network, the choice between them, and the calibration."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from fewword.devices import choose_device
from fewword.errors import InputError
from fewword.metrics import paired_difference
from fewword.pretrained.substitutes import ContextReader
from fewword.training.checkpoints import Progress
from fewword.training.loop import Budget, OnMetrics, Stopping, make_optimisers, run_training
from fewword.vectors.neighbours import Neighbourhoods, cosines, ranks
from fewword.words.data.episodes import FEW_HELD_OUT, HeldOut, TrainingData
from fewword.words.evaluate import AS_WRITTEN, MEAN_ADDED, FileWithout
from fewword.words.fit.batches import EpisodeSampler
from fewword.words.fit.fit_evidence import fit_evidence
from fewword.words.fit.fit_placement import fit_placement
from fewword.words.fit.losses import EpisodeLoss
from fewword.words.folder import verdict
from fewword.words.model.a_la_carte import WEIGHTED, Additive, fit_tuned_a_la_carte
from fewword.words.model.confidence import SIGNALS, Calibration
from fewword.words.model.inference import build_network, run_network
from fewword.words.predictor import ADDITIVE, HICE, TUNED, WordsPredictor
from fewword.words.settings import TrainSettings

log = logging.getLogger(__name__)

FEW_TRAINING_WORDS = 50
STEP_RANGE = (150, 4_500)  # of the automatic budget
OCCURRENCES_A_STEP = 1_000
FORECAST_WORDS = 8_000  # at each K
FORECAST_CELLS = 400_000_000  # the most words times vocabulary, so a very large vocabulary gets fewer words
PAPER_EPOCHS = 200
PAPER_STOPPING = Stopping(epoch=256, cut=0.5, is_cut_after=lambda epochs: epochs % 5 == 0, least_rate=0.01)
TRUSTS = (0.0, 0.25, 0.5, 0.75, 1.0)
MOST_JUDGES = 1_200  # dev words on which the encoder's evidence is fitted and judged
MEAN_SHARES = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0)


def train_network(model: WordsPredictor, data: TrainingData, on_metrics: OnMetrics | None) -> Progress:
    """Train `model.network`, and leave it at its best check on the dev words."""
    settings = model.settings
    dev = data.held_out("dev")
    sampler = EpisodeSampler(data, settings)
    network = build_network(settings, model.vectors, model.linear.counts)
    model.network = network
    loss = EpisodeLoss(network, model.vectors, settings).to(choose_device())

    keep_best = "dev_cosine" if settings.preset else "dev_mrr"

    def validate() -> dict[str, float]:
        shots = min(4, dev.shots[-1])
        if not settings.preset:
            return {"dev_mrr": float(model.reciprocal_ranks(dev, HICE, shots=(shots,)).mean())}
        raw = run_network(network, dev.episodes(shots, model.window), spelling=True)
        mrr = (1 / ranks(model.without_mean(raw), dev.rows, model.vectors)).mean()
        return {"dev_mrr": float(mrr), "dev_cosine": float(cosines(raw, dev.rows, model.vectors).mean())}

    steps = settings.steps or int(np.clip(sampler.occurrences // OCCURRENCES_A_STEP, *STEP_RANGE))
    stopping = PAPER_STOPPING if settings.preset and not (settings.steps or settings.minutes) else None
    if stopping:
        log.info("The authors' rule may train for a day on a laptop. --minutes or --steps sets a budget instead.")
        steps = PAPER_EPOCHS * stopping.epoch
    torch.manual_seed(settings.seed)  # for dropout
    return run_training(
        network,
        make_optimisers(network.matrices(), network.parameters(), settings.learning_rate, settings.weight_decay),
        sampler.draw,
        loss,
        Budget(steps, settings.minutes),
        label="HiCE",
        validate=validate,
        keep_best=keep_best,
        on_metrics=on_metrics,
        stopping=stopping,
    )


def _fit_forecast(calibration: Calibration, model: WordsPredictor, data: TrainingData, held_out: HeldOut) -> None:
    """Fit the rank regression on training words in fresh text that have as many contexts as `held_out`."""
    table, occurrences, fresh = data.training_words()
    occurrences = occurrences.where(fresh)
    eligible = np.flatnonzero(occurrences.counts >= held_out.positions.shape[1])
    if not len(eligible) or not held_out.shots:
        return
    rng = np.random.default_rng(0)
    most = min(FORECAST_WORDS, FORECAST_CELLS // len(model.vectors))
    if model.settings.architecture == "published":  # It is twenty times as slow.
        most //= 8
    all_signals = []
    all_ranks = []
    for k in held_out.shots:
        words = HeldOut.drawn(table, occurrences, rng.permutation(eligible)[:most], k, k, data.text)
        alone, signals, _ = model.signals(words.episodes(k, model.window), words.rows)
        all_signals.append(signals)
        all_ranks.append(ranks(alone, words.rows, model.vectors))
    calibration.fit_forecast(np.concatenate(all_signals), np.concatenate(all_ranks))


def calibrate(model: WordsPredictor, data: TrainingData, held_out: HeldOut) -> None:
    """Fit the confidence: the regression on training words, and Platt scaling on `held_out`, which may be empty."""
    model.calibration = Calibration.blank(model.vectors.dimensions)
    _fit_forecast(model.calibration, model, data, held_out)
    all_signals = [np.zeros((0, SIGNALS + model.vectors.dimensions))]
    ranks_alone = [np.zeros(0)]
    ranks_with_spelling = [np.zeros(0)]
    for k in held_out.shots:
        episodes = held_out.episodes(k, model.window)
        alone, signals, _ = model.signals(episodes, held_out.rows)
        all_signals.append(signals)
        ranks_alone.append(ranks(alone, held_out.rows, model.vectors))
        ranks_with_spelling.append(ranks(model.with_spelling(alone, episodes), held_out.rows, model.vectors))
    model.calibration.fit_chance(np.concatenate(all_signals), np.concatenate(ranks_alone), spelling=False)
    model.calibration.fit_chance(np.concatenate(all_signals), np.concatenate(ranks_with_spelling), spelling=True)


def choose_trust_in_spelling(model: WordsPredictor, dev: HeldOut) -> None:
    """Choose the character CNN's weight by dev MRR, since it overfits the spelling of its training words."""
    if model.network is None or model.network.spelling is None:
        return
    trust = model.network.spelling.trust

    episodes = [dev.episodes(k, model.window) for k in (2, 6) if k in dev.shots]
    alone = [model.predict(each, spelling=False, method=HICE) for each in episodes]
    with_network = replace(model, method=HICE)

    def mrr(value: float) -> float:
        trust.fill_(value)
        guesses = map(with_network.with_spelling, alone, episodes)
        return float(np.mean([1 / ranks(each, dev.rows, model.vectors) for each in guesses]))

    trust.fill_(max(TRUSTS, key=mrr))


def choose_mean_share(model: WordsPredictor, dev: HeldOut) -> None:
    """Adding the vocabulary's mean brings a vector nearer to its neighbours, but lowers MRR. Take the share with the
    best dev neighbourhoods, among those with 110% of tuned à la carte's MRR or 90% of the MRR without the mean.
    """
    episodes = dev.episodes(4, model.window)
    truth = Neighbourhoods(dev.rows, model.vectors)
    predicted = model.predict(episodes, method=model.method)
    placed = {share: model.place(predicted, share) for share in MEAN_SHARES}

    def mrr(vectors: np.ndarray) -> float:
        return float((1 / ranks(vectors, dev.rows, model.vectors)).mean())

    floor = min(1.1 * mrr(model.linear.predict(episodes)), 0.9 * mrr(predicted))
    neighbour_scores = {
        share: (truth.overlap(vectors) + truth.found(vectors)).mean()
        for share, vectors in placed.items()
        if mrr(vectors) >= floor
    }
    model.mean_share = max(neighbour_scores, key=neighbour_scores.__getitem__)


def choose_placement(model: WordsPredictor, data: TrainingData, dev: HeldOut, steps: int) -> dict[str, float]:
    """Train a placer, and keep it if it beats adding the mean on dev pair F1 plus overlap. Returns both F1s."""
    model.placement = fit_placement(model, data, steps)
    file = FileWithout(model, dev)
    found = {method: file.findings(method, min(4, dev.shots[-1])).summary() for method in (AS_WRITTEN, MEAN_ADDED)}
    if max(found, key=lambda method: found[method]["f1"] + found[method]["overlap"]) != AS_WRITTEN:
        model.placement = None
    return {"placed": found[AS_WRITTEN]["f1"], "mean_added": found[MEAN_ADDED]["f1"]}


def choose_evidence(model: WordsPredictor, reader: ContextReader, data: TrainingData, dev: HeldOut) -> dict[str, Any]:
    """Fit the encoder's evidence, and keep it if the dev words clearly gain. Gives the facts for the card."""
    judges = dev.at_most(MOST_JUDGES)
    with reader.in_bulk():
        model.evidence = fit_evidence(model, reader, data, judges)
        with_it = model.reciprocal_ranks(judges, spelling=True)
    without = model.reciprocal_ranks(judges, model.method, spelling=True)
    gain = paired_difference(with_it, without, judges.table["stem"].to_numpy())
    if gain.low <= 0:
        model.evidence = None
    return {**reader.origin, "used": gain.low > 0, "mrr": float(with_it.mean()), "gain": gain}


def fit_model(
    data: TrainingData, settings: TrainSettings, origin: dict[str, Any], on_metrics: OnMetrics | None = None
) -> tuple[WordsPredictor, Progress]:
    """HiCE, unless the dev words prefer a baseline or the corpus is too small to tell. A preset is always kept."""
    vectors = data.vectors
    dev = data.held_out("dev")
    targets = len(data.training_words().table)
    progress = Progress()
    scores = {}
    further: dict[str, Any] = {}
    # Loaded first, so that a wrong name is refused before training.
    reader = ContextReader.load(settings.encoder) if settings.encoder else None
    if targets < FEW_TRAINING_WORDS or len(dev) < FEW_HELD_OUT:
        if settings.preset:
            raise InputError(
                f"The corpus is too small for the paper's model: it has {targets} words to train on and {len(dev)} to "
                f"hold out, and needs {FEW_TRAINING_WORDS} and {FEW_HELD_OUT}. Add text, or leave out the preset."
            )
        mean_only = Additive(vectors, data.text.row_counts, WEIGHTED, np.eye(vectors.dimensions, dtype=np.float32))
        model = WordsPredictor(settings, mean_only, None, ADDITIVE, mean_share=0.3)
        if reader:
            further["encoder"] = {**reader.origin, "used": False}
    else:
        model = WordsPredictor(settings, fit_tuned_a_la_carte(data), None, removes_mean=settings.loss == "cosine")
        progress = train_network(model, data, on_metrics)
        scores = {method: float(model.reciprocal_ranks(dev, method).mean()) for method in (HICE, TUNED, ADDITIVE)}
        model.method = HICE if settings.preset else max(scores, key=scores.__getitem__)
        choose_trust_in_spelling(model, dev)
        choose_mean_share(model, dev)
        if settings.placement:
            further["dev_pair_f1"] = choose_placement(model, data, dev, progress.steps)
        if reader:
            further["encoder"] = choose_evidence(model, reader, data, dev)
    calibrate(model, data, dev)
    model.facts = {
        "tokens": len(data.text.store.tokens),
        "targets": targets,
        "steps": progress.steps,
        "vectors": origin,
        "episodes": data.targets.settings.model_dump(),
        "reserved": data.targets.table["word"].gather(data.targets.numbers("benchmark")).to_list(),
        "dev_words": len(dev),
        "dev_mrr": scores,
        "curve": progress.curve,
        **further,
    }
    log.info("%s", verdict(model))
    return model, progress
