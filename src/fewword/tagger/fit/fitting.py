"""Training. It is given the texts and their labels, and so cannot see token labels, except for the ceiling."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fewword.lookup import Lookup
from fewword.pretrained.token_features import Pretrained
from fewword.tagger.model.inputs import Batch, Reader
from fewword.tagger.predictor import Predictor
from fewword.tagger.settings import TaggerSettings
from fewword.text.spans import Tokenised
from fewword.text.store import ranges
from fewword.training import peers
from fewword.training.devices import choose_device, has_bfloat16
from fewword.training.loop import Budget, OnMetrics, run_training

ENCODER_RATE = 1e-4
OWN_WORDS_SPEED = 10  # with no other vectors to lean on, the learned ones must move fast
WEIGHT_DECAY = 0.05
ALIKE = 8  # batches that are sorted by length together, to save padding
CAUTION = 0.55
CALIBRATION_ROWS = 3_000


def _shuffled_batches(lengths: np.ndarray, size: int, seed: int) -> Callable[[int], np.ndarray]:
    """The rows of each step: a pass over all rows after another, each in an order of its own."""
    per_pass = -(-len(lengths) // size)

    @lru_cache(maxsize=1)
    def one_pass(number: int) -> list[np.ndarray]:
        rng = np.random.default_rng([seed, number])
        rows = rng.permutation(len(lengths))
        batches = np.array_split(rows[np.lexsort((lengths[rows], np.arange(len(rows)) // (size * ALIKE)))], per_pass)
        return [batches[at] for at in rng.permutation(per_pass)]

    return lambda step: one_pass(step // per_pass)[step % per_pass]


def _best_guess(chances: np.ndarray) -> float:
    """The threshold with the best F1, if these chances are right. That is half of the F1 that it reaches."""
    ordered = np.sort(chances)[::-1]
    return float(np.max(np.cumsum(ordered) / (np.arange(1, len(ordered) + 1) + ordered.sum() + 1e-9)))


def set_thresholds(model: Predictor, text: Tokenised) -> None:
    """From the model's own chances on text that it was not trained on; no label of any kind is used.

    A token's threshold is a share of the chance that the model gives, on average, to the tokens that carry the label.
    So it is low for a label that is hard to pin down, where marking several likely words serves best.
    """
    whole, tokens = model.chances(model.reader.read(text), text.owners, len(text))[0]
    typical = (tokens**2).sum(axis=0) / (tokens.sum(axis=0) + 1e-9)
    by_token = CAUTION * typical if model.settings.objective == "noisy-or" else [_best_guess(each) for each in tokens.T]
    model.thresholds = np.clip([[_best_guess(each) for each in whole.T], by_token], 0.01, 0.99).astype(np.float64)


def fit(
    text: Tokenised,
    targets: np.ndarray,
    labels: list[str],
    unseen: Tokenised,
    settings: TaggerSettings,
    lookup: Lookup | None = None,
    on_metrics: OnMetrics | None = None,
) -> Predictor:
    """targets: (texts, labels); or (tokens, labels) for the objective `tokens`. Every text must have a token."""
    torch.manual_seed(settings.seed)
    device, by_token = choose_device(), settings.objective == "tokens"
    encoder = Pretrained.load(settings.encoder, settings.tune_encoder) if settings.encoder else None
    model = Predictor(settings, labels, Reader.fit(text, lookup, encoder))
    share = np.maximum.reduceat(targets, text.offsets[:-1]).mean(axis=0) if by_token else targets.mean(axis=0)
    for network in model.networks:
        network.start_at(torch.from_numpy(-np.log1p(-share.clip(1e-4, 0.99))), float(text.lengths.mean()))
    model.trainable.to(device)
    inputs = model.reader.read(text)
    groups: list[dict[str, Any]] = [
        {"params": [each for name, each in model.members.named_parameters() if ".words." not in name]},
        {
            "params": [network.words.weight for network in model.networks],
            "lr": settings.learning_rate * (1 if model.reader.dimensions else OWN_WORDS_SPEED),
        },
    ]
    if encoder and settings.tune_encoder:
        groups.append({"params": [each for each in encoder.parameters() if each.requires_grad], "lr": ENCODER_RATE})
    elif encoder:
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
            inputs.keep_states(device, torch.float16)
    size, steps = settings.sized_for(len(text))
    rows_of, first_piece = (
        _shuffled_batches(text.lengths, size, settings.seed),
        np.searchsorted(inputs.pieces, text.offsets),
    )

    def draw(step: int, _: float) -> tuple[Batch, Tensor, Tensor, float]:
        team, everyones = peers.current(), rows_of(step)
        rows = everyones[team.own(len(everyones))]
        with torch.autocast(device.type, torch.bfloat16, enabled=settings.tune_encoder and has_bfloat16(device)):
            batch = inputs.batch(ranges(first_piece[rows], first_piece[rows + 1] - first_piece[rows]), device)
        owners = np.repeat(np.arange(len(rows)), text.lengths[rows])
        wanted = targets[text.tokens_of(rows) if by_token else rows].astype(np.float32)
        return (
            batch,
            torch.from_numpy(owners).to(device),
            torch.from_numpy(wanted).to(device),
            team.share(len(everyones)),
        )

    def loss_of(drawn: tuple[Batch, Tensor, Tensor, float]) -> Tensor:
        batch, owners, wanted, weight = drawn
        return torch.stack([network.loss(network(batch), owners, wanted) for network in model.networks]).mean() * weight

    history = run_training(
        model.trainable,
        [torch.optim.AdamW(groups, settings.learning_rate, weight_decay=WEIGHT_DECAY, fused=True)],
        draw,
        loss_of,
        Budget(steps, settings.minutes),
        label="tagger",
        on_metrics=on_metrics,
        mixed_precision=False,  # these matrices are too small to gain from it
    )
    if settings.objective != "attention":
        sample = unseen if len(unseen) else text
        set_thresholds(model, sample.select(np.arange(0, len(sample), 1 + len(sample) // CALIBRATION_ROWS)))
    model.facts = {"rows": len(text), "steps": history.steps, "curve": history.curve}
    return model
