"""Adapt a words model to a new corpus, and keep the result only if that corpus's held-out words gain."""

import logging
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor

from fewword.training.devices import choose_device
from fewword.training.loop import Budget, OnMetrics, run_training
from fewword.training.maml import meta_loss
from fewword.training.optimisers import make_optimisers
from fewword.training.statistics import paired_difference
from fewword.words.data.episodes import FEW_HELD_OUT, HeldOut
from fewword.words.data.training_data import TrainingData
from fewword.words.fit.batches import Batch, EpisodeSampler
from fewword.words.fit.fitting import (
    FEW_TRAINING_WORDS,
    calibrate,
    choose_mean_share,
    choose_trust_in_spelling,
    reciprocal_ranks,
)
from fewword.words.fit.losses import EpisodeLoss
from fewword.words.model.network import HiCE
from fewword.words.predictor import HICE, Predictor
from fewword.words.settings import AdaptSettings

log = logging.getLogger(__name__)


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
    old_words, new_words = EpisodeSampler(source, training), EpisodeSampler(new, training, rivals=source)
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
    old, new = (reciprocal_ranks(model, held_out, model.method) for model in (before, after))
    difference = paired_difference(new, old, held_out.table["stem"].to_numpy())
    return {
        "words": len(held_out),
        "before": float(np.mean(old)),
        "after": float(np.mean(new)),
        "difference": difference,
    }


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
    judges, result = new.held_out("dev", "gate"), model
    outcome: dict[str, Any] = {"method": settings.method, "adapted": False}
    if model.network is None:
        verdict = "the model is a simple baseline, with no network to adapt"
    elif len(judges) < FEW_HELD_OUT or len(new.training_words()[0]) < FEW_TRAINING_WORDS:
        verdict = f"the new corpus is too small to tell whether adapting helps ({len(judges)} held-out words)"
    else:
        candidate = replace(model, network=adapted_network(model, new, source, settings, on_metrics), method=HICE)
        outcome |= compare_on(model, candidate, judges)
        outcome["adapted"] = outcome["difference"].low > 0
        verdict = (
            "MRR went from {before:.3f} to {after:.3f} ({difference}) "
            "on {words:,} held-out words of the new corpus".format(**outcome)
        )
        if outcome["adapted"]:
            choose_trust_in_spelling(candidate, judges)
            choose_mean_share(candidate, judges)
            calibrate(candidate, new, judges)
            result = candidate
        else:
            verdict += ", which is no clear gain"
    outcome["verdict"] = f"{'Adapted' if outcome['adapted'] else 'Kept the original weights'}: {verdict}."
    log.info("%s", outcome["verdict"])
    if outcome["adapted"]:
        record = outcome | {"settings": settings.model_dump()}
        result.facts = model.facts | {"adaptations": [*model.facts.get("adaptations", []), record]}
    return result, outcome
