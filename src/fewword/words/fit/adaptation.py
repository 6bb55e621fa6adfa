"""Adapt a words model to a new corpus, and keep the result only if that corpus's held-out words gain."""

import logging
import math
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from fewword.devices import choose_device
from fewword.metrics import paired_difference, short_of_a_gain
from fewword.text.token_store import TokenStore
from fewword.training.loop import Budget, OnMetrics, make_optimisers, run_training
from fewword.training.maml import authors_meta_loss, meta_loss, take_adam_steps
from fewword.vectors.skipgram import set_aside
from fewword.words.data.episodes import FEW_HELD_OUT, HeldOut, TrainingData, read_through
from fewword.words.fit.batches import EpisodeBatch, EpisodeSampler
from fewword.words.fit.fit_model import FEW_TRAINING_WORDS, calibrate, choose_mean_share, choose_trust_in_spelling
from fewword.words.fit.losses import EpisodeLoss
from fewword.words.model.hice import HiCE
from fewword.words.predictor import HICE, WordsPredictor
from fewword.words.settings import AdaptSettings

log = logging.getLogger(__name__)

CHANGE = "MRR went from {before:.3f} to {after:.3f} ({difference}) on {words:,} held-out words of the new corpus"


def training_data_for(
    model: WordsPredictor,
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
    model: WordsPredictor,
    new: TrainingData,
    source: TrainingData,
    settings: AdaptSettings,
    on_metrics: OnMetrics | None = None,
) -> HiCE:
    """A copy of the network after plain fine-tuning on the new corpus, or after MAML: then its weights are θ*."""
    assert model.network is not None
    network = deepcopy(model.network)
    training = model.settings.model_copy(update={"batch_size": settings.batch_size, "seed": settings.seed})
    loss = EpisodeLoss(network, model.vectors, training).to(choose_device())
    old_words = EpisodeSampler(source, training)
    new_words = EpisodeSampler(new, training, rivals=source)
    optimisers = make_optimisers([], network.parameters(), settings.learning_rate, 0.0)
    train = partial(run_training, network, optimisers, label=settings.method, on_metrics=on_metrics)
    torch.manual_seed(settings.seed)  # for dropout

    def old_batches(number: int, count: int) -> Iterator[EpisodeBatch]:
        return (old_words.draw(number * count + inner) for inner in range(count))

    def exact_loss(step: int) -> Tensor:
        inner = list(old_batches(step, settings.inner_steps))
        return meta_loss(loss, inner, new_words.draw(step), settings.inner_rate, second_order=True)

    def authors_loss(update: int) -> Tensor:
        numbers = range(update * settings.meta_batches, (update + 1) * settings.meta_batches)
        trials = [(old_batches(number, settings.adam_steps), new_words.draw(number)) for number in numbers]
        return authors_meta_loss(loss, trials, settings.adam_rate)

    if settings.method == "fine-tune":
        if settings.second_order:
            log.warning("second_order is a kind of MAML, and does nothing until the method is maml.")
        train(lambda step, _: new_words.draw(step), loss, Budget(settings.steps, settings.minutes))
    elif settings.second_order:
        train(lambda step, _: step, exact_loss, Budget(settings.steps, settings.minutes))
    else:  # `steps` counts the batches of the new corpus, so that both methods read as much of it.
        updates = math.ceil(settings.steps / settings.meta_batches)
        train(lambda update, _: update, authors_loss, Budget(updates, settings.minutes))
        torch.manual_seed(settings.seed)
        take_adam_steps(loss.train(), old_batches(settings.steps, settings.adam_steps), settings.adam_rate)
    return network.eval()


def compare_on(before: WordsPredictor, after: WordsPredictor, held_out: HeldOut) -> dict[str, Any]:
    """MRR from contexts alone, averaged over K = 2, 4 and 6."""
    old = before.reciprocal_ranks(held_out, before.method)
    new = after.reciprocal_ranks(held_out, after.method)
    difference = paired_difference(new, old, held_out.table["stem"].to_numpy())
    return {"words": len(held_out), "before": float(old.mean()), "after": float(new.mean()), "difference": difference}


def _keep_original(
    model: WordsPredictor, outcome: dict[str, Any], reason: str
) -> tuple[WordsPredictor, dict[str, Any]]:
    verdict = f"Kept the original weights: {reason}."
    log.info("%s", verdict)
    return model, outcome | {"verdict": verdict}


def adapt_model(
    model: WordsPredictor,
    new: TrainingData,
    source: TrainingData,
    settings: AdaptSettings,
    on_metrics: OnMetrics | None = None,
) -> tuple[WordsPredictor, dict[str, Any]]:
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
        return _keep_original(model, outcome, f"{change}, which is {short_of_a_gain(outcome['difference'])}")

    choose_trust_in_spelling(adapted, judges)
    choose_mean_share(adapted, judges)
    calibrate(adapted, new, judges)
    outcome |= {"adapted": True, "verdict": f"Adapted: {change}."}
    log.info("%s", outcome["verdict"])
    record = outcome | {"settings": settings.model_dump()}
    adapted.facts = model.facts | {"adaptations": [*model.facts.get("adaptations", []), record]}
    return adapted, outcome
