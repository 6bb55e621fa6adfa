"""Adapt a words model to a new corpus, and keep the result only if that corpus's held-out words gain."""

import logging
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace
from typing import Any

from torch import Tensor

from fewword.text.store import TokenStore
from fewword.training.devices import choose_device
from fewword.training.loop import Budget, OnMetrics, run_training
from fewword.training.maml import meta_loss
from fewword.training.optimisers import make_optimisers
from fewword.training.statistics import paired_difference
from fewword.vectors.base_vectors import set_aside
from fewword.words.data.episodes import FEW_HELD_OUT, HeldOut
from fewword.words.data.training_data import TrainingData, read_through
from fewword.words.fit.batches import Batch, EpisodeSampler
from fewword.words.fit.fitting import FEW_TRAINING_WORDS, calibrate, choose_mean_share, choose_trust_in_spelling
from fewword.words.fit.losses import EpisodeLoss
from fewword.words.model.network import HiCE
from fewword.words.predictor import HICE, Predictor
from fewword.words.settings import AdaptSettings

log = logging.getLogger(__name__)

CHANGE = "MRR went from {before:.3f} to {after:.3f} ({difference}) on {words:,} held-out words of the new corpus"


def training_data_for(
    model: Predictor,
    store: TokenStore,
    name: str,
    seed: int,
    trained_vectors: bool = False,
    reserved: Iterable[str] = (),
) -> TrainingData:
    """A corpus through the model's vectors, with the model's own split of the words.

    `trained_vectors` says that this is the corpus that the model's skip-gram vectors, if they are that, came from.
    """
    share = model.facts["vectors"].get("fresh_share") if trained_vectors else None
    fresh = set_aside(store, share)[1] if share else None
    text = read_through(store, model.vectors, name)
    return TrainingData.of(text, fresh, seed, [*model.facts["reserved"], *reserved], model.episode_settings)


def adapted_network(
    model: Predictor,
    new: TrainingData,
    source: TrainingData,
    settings: AdaptSettings,
    on_metrics: OnMetrics | None = None,
) -> HiCE:
    """A copy of the network after MAML, or after plain fine-tuning on the new corpus."""
    assert model.network is not None
    network = deepcopy(model.network)
    training = model.settings.model_copy(update={"batch_size": settings.batch_size, "seed": settings.seed})
    loss = EpisodeLoss(network, model.vectors, training).to(choose_device())
    old_words = EpisodeSampler(source, training)
    new_words = EpisodeSampler(new, training, rivals=source)
    inner_steps = settings.inner_steps if settings.method == "maml" else 0

    def draw(step: int, spent: float) -> tuple[list[Batch], Batch]:
        return [old_words.draw(step * inner_steps + inner) for inner in range(inner_steps)], new_words.draw(step)

    def loss_of(batches: tuple[list[Batch], Batch]) -> Tensor:
        return meta_loss(loss, *batches, settings.inner_rate, settings.second_order)

    optimisers = make_optimisers([], network.parameters(), settings.learning_rate, 0.0)
    budget = Budget(settings.steps, settings.minutes)
    run_training(network, optimisers, draw, loss_of, budget, label=settings.method, on_metrics=on_metrics)
    return network


def compare_on(before: Predictor, after: Predictor, held_out: HeldOut) -> dict[str, Any]:
    """MRR from contexts alone, averaged over K = 2, 4 and 6."""
    old = before.reciprocal_ranks(held_out, before.method)
    new = after.reciprocal_ranks(held_out, after.method)
    difference = paired_difference(new, old, held_out.table["stem"].to_numpy())
    return {"words": len(held_out), "before": float(old.mean()), "after": float(new.mean()), "difference": difference}


def _keep_original(model: Predictor, outcome: dict[str, Any], reason: str) -> tuple[Predictor, dict[str, Any]]:
    verdict = f"Kept the original weights: {reason}."
    log.info("%s", verdict)
    return model, outcome | {"verdict": verdict}


def adapt_model(
    model: Predictor,
    new: TrainingData,
    source: TrainingData,
    settings: AdaptSettings,
    on_metrics: OnMetrics | None = None,
) -> tuple[Predictor, dict[str, Any]]:
    """The better of the adapted model and the original, and the evidence.

    The choice rests on the new corpus's dev and gate words, which neither model has been trained on.
    """
    judges = new.held_out("dev", "gate")
    outcome: dict[str, Any] = {"method": settings.method, "adapted": False}
    if model.network is None:
        return _keep_original(model, outcome, "the model is a simple baseline, with no network to adapt")
    if len(judges) < FEW_HELD_OUT or len(new.training_words().table) < FEW_TRAINING_WORDS:
        reason = f"the new corpus is too small to tell whether adapting helps ({len(judges)} held-out words)"
        return _keep_original(model, outcome, reason)

    adapted = replace(model, network=adapted_network(model, new, source, settings, on_metrics), method=HICE)
    outcome |= compare_on(model, adapted, judges)
    change = CHANGE.format(**outcome)
    if outcome["difference"].low <= 0:
        return _keep_original(model, outcome, f"{change}, which is no clear gain")

    choose_trust_in_spelling(adapted, judges)
    choose_mean_share(adapted, judges)
    calibrate(adapted, new, judges)
    outcome |= {"adapted": True, "verdict": f"Adapted: {change}."}
    log.info("%s", outcome["verdict"])
    record = outcome | {"settings": settings.model_dump()}
    adapted.facts = model.facts | {"adaptations": [*model.facts.get("adaptations", []), record]}
    return adapted, outcome
