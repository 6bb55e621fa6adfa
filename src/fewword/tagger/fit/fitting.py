"""Training. It is given the texts and their labels, and so cannot see token labels, except for the ceiling."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from fewword.lookup import Lookup
from fewword.pretrained.token_features import TokenEncoder
from fewword.tagger.model.inputs import Batch, InputReader
from fewword.tagger.predictor import Predictor
from fewword.tagger.settings import TaggerSettings
from fewword.text.spans import Tokenised
from fewword.text.store import ranges
from fewword.training import peers
from fewword.training.devices import choose_device
from fewword.training.loop import Budget, OnMetrics, run_training
from fewword.vectors.precision import quickly

ENCODER_RATE = 1e-4
OWN_WORDS_SPEED = 10  # with no other vectors to lean on, the learned ones must move fast
WEIGHT_DECAY = 0.05
ALIKE = 8  # batches that are sorted by length together, to save padding
CAUTION = 0.55  # a token's threshold, as a share of the typical chance of a token that carries the label
CALIBRATION_ROWS = 3_000
TrainingBatch = tuple[Batch, Tensor, Tensor, float]  # inputs, each token's text, targets, and this process's weight


def _shuffled_batches(lengths: np.ndarray, size: int, seed: int) -> Callable[[int], np.ndarray]:
    """The rows of each step: a pass over all rows after another, each in an order of its own."""
    per_pass = math.ceil(len(lengths) / size)

    @lru_cache(maxsize=1)
    def one_pass(number: int) -> list[np.ndarray]:
        rng = np.random.default_rng([seed, number])
        rows = rng.permutation(len(lengths))
        group = np.arange(len(rows)) // (size * ALIKE)
        batches = np.array_split(rows[np.lexsort((lengths[rows], group))], per_pass)
        return [batches[at] for at in rng.permutation(per_pass)]

    return lambda step: one_pass(step // per_pass)[step % per_pass]


def _expected_best_threshold(chances: np.ndarray) -> float:
    """The threshold with the best F1, if these chances are right. That is half of the F1 that it reaches."""
    ordered = np.sort(chances)[::-1]
    return float(np.max(np.cumsum(ordered) / (np.arange(1, len(ordered) + 1) + ordered.sum() + 1e-9)))


def _set_thresholds(model: Predictor, text: Tokenised) -> None:
    """Set them from the model's own chances on text that it was not trained on; no label of any kind is used.

    A token's threshold is a share of the chance that the model gives, on average, to the tokens that carry the label.
    So it is low for a label that is hard to pin down, where marking several likely words serves best.
    """
    chances, _ = model.chances(model.reader.read(text), text.owners, len(text))
    for_texts = [_expected_best_threshold(column) for column in chances.texts.T]
    if model.settings.objective == "noisy-or":
        typical = (chances.tokens**2).sum(axis=0) / (chances.tokens.sum(axis=0) + 1e-9)
        for_tokens = CAUTION * typical
    else:
        for_tokens = [_expected_best_threshold(column) for column in chances.tokens.T]
    model.thresholds = np.clip([for_texts, for_tokens], 0.01, 0.99).astype(np.float64)


def _optimiser(model: Predictor) -> torch.optim.Optimizer:
    """The tagger's own word vectors, and an encoder that is tuned, learn at rates of their own."""
    rate = model.settings.learning_rate
    words_rate = rate if model.reader.dimensions else rate * OWN_WORDS_SPEED
    groups: list[dict[str, object]] = [
        {"params": [weight for name, weight in model.members.named_parameters() if ".words." not in name]},
        {"params": [network.words.weight for network in model.networks], "lr": words_rate},
    ]
    if model.reader.encoder and model.settings.tune_encoder:
        tuned = [weight for weight in model.reader.encoder.parameters() if weight.requires_grad]
        groups.append({"params": tuned, "lr": ENCODER_RATE})
    return torch.optim.AdamW(groups, rate, weight_decay=WEIGHT_DECAY, fused=True)


def fit(
    text: Tokenised,
    targets: np.ndarray,
    labels: list[str],
    unseen: Tokenised,
    settings: TaggerSettings,
    lookup: Lookup | None = None,
    on_metrics: OnMetrics | None = None,
) -> Predictor:
    """targets: (texts, labels), or (tokens, labels) for the objective `tokens`; NaN teaches nothing.

    Every text must have a token.
    """
    torch.manual_seed(settings.seed)
    device = choose_device()
    by_token = settings.objective == "tokens"
    encoder = TokenEncoder.load(settings.encoder, settings.tune_encoder) if settings.encoder else None
    model = Predictor(settings, labels, InputReader.fit(text, lookup, encoder))
    text_targets = np.maximum.reduceat(targets, text.offsets[:-1]) if by_token else targets
    rates = -np.log1p(-np.nanmean(text_targets, axis=0).clip(1e-4, 0.99))
    for network in model.networks:
        network.start_at(torch.from_numpy(rates), float(text.lengths.mean()))
    model.trainable.to(device)
    inputs = model.reader.read(text)
    if encoder and not settings.tune_encoder:
        with quickly(device):
            inputs.keep_states(device, torch.float16)
    batch_size, steps = settings.batch_size_and_steps(len(text))
    rows_of_step = _shuffled_batches(text.lengths, batch_size, settings.seed)
    first_piece = np.searchsorted(inputs.pieces, text.offsets)

    def draw(step: int, _: float) -> TrainingBatch:
        team = peers.current()
        all_rows = rows_of_step(step)
        rows = all_rows[team.own(len(all_rows))]
        with quickly(device, settings.tune_encoder):
            batch = inputs.batch(ranges(first_piece[rows], first_piece[rows + 1] - first_piece[rows]), device)
        owners = torch.as_tensor(np.repeat(np.arange(len(rows)), text.lengths[rows]), device=device)
        wanted = torch.as_tensor(targets[text.tokens_of(rows) if by_token else rows], device=device).float()
        return batch, owners, wanted, team.share(len(all_rows))

    def loss_of(drawn: TrainingBatch) -> Tensor:
        batch, owners, wanted, weight = drawn
        known = ~wanted.isnan()
        wanted = wanted.nan_to_num()
        losses = [(network.losses(network(batch), owners, wanted) * known).mean() for network in model.networks]
        return torch.stack(losses).mean() * weight

    history = run_training(
        model.trainable,
        [_optimiser(model)],
        draw,
        loss_of,
        Budget(steps, settings.minutes),
        label="tagger",
        on_metrics=on_metrics,
        mixed_precision=False,  # these matrices are too small to gain from it
    )
    if settings.objective != "attention":
        sample = unseen if len(unseen) else text
        _set_thresholds(model, sample.select(np.arange(0, len(sample), 1 + len(sample) // CALIBRATION_ROWS)))
    model.facts = {"rows": len(text), "steps": history.steps, "curve": history.curve}
    return model
