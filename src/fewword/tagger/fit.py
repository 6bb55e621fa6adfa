"""Fits the tagger's networks and thresholds. It sees sentence labels only, except for the supervised ceiling."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from fewword.devices import choose_device, half_precision
from fewword.metrics import f1
from fewword.pretrained.token_features import TokenEncoder
from fewword.tagger.model.bilstm import Recurrent
from fewword.tagger.model.correction import strongest
from fewword.tagger.model.inputs import InputReader, PieceBatch, TaggerInputs
from fewword.tagger.model.linear_heads import LinearHeads
from fewword.tagger.model.meaning import fit_meaning
from fewword.tagger.model.sentence_rules import has_negator, negated_tokens
from fewword.tagger.predictor import THRESHOLD, TaggerPredictor
from fewword.tagger.settings import TaggerSettings
from fewword.text.arrays import ranges, text_hashes, uniform_hash
from fewword.text.characters import without_surrogates
from fewword.text.token_offsets import Tokenised
from fewword.training import data_parallel
from fewword.training.checkpoints import Progress
from fewword.training.loop import Budget, OnMetrics, Stopping, run_training
from fewword.words.lookup import Lookup

log = logging.getLogger(__name__)

DEV_SHARE = 0.1
SCORE = "dev_sentence_f1"

ENCODER_RATE = 1e-4
TOP_LAYERS_RATE = 2e-5
TUNING_BATCH = 32
TUNING_PASSES = 2
MAP_PIECES = 2_000  # The linear heads' fixed maps are fitted on at most this many pieces.
OWN_WORDS_SPEED = 10  # multiplies the embeddings' learning rate when there are no pretrained vectors
LINEAR_SPEED = 3
WEIGHT_DECAY = 0.05
ALIKE = 8  # length bucketing: this many batches are sorted together, to save padding
CAUTION = 0.55  # the token threshold, as a share of the expected probability of a positive token
LINEAR_CAUTION = 1.15  # For the linear heads the share is this times (1 - that probability), within limits.
CALIBRATION_ROWS = 3_000
NEARLY_ALL = 0.9
STRAY_SHARE = 0.01  # This share of a label's rows may be exceptions to a rule,
STRAY_ROWS = 2  # and so may this many.
# The inputs, each token's text, the targets, and this process's weight.
TrainingBatch = tuple[PieceBatch, Tensor, Tensor, float]


def dev_rows(text: Tokenised) -> np.ndarray:
    """A mask of the dev rows, by a hash of the text, so that duplicates fall in one split."""
    draws = uniform_hash(text_hashes(without_surrogates(each).casefold() for each in text.texts), salt=1)
    return draws < max(DEV_SHARE, np.unique(draws)[:2][-1])


@dataclass
class EarlyStopping:
    model: TaggerPredictor
    text: Tokenised
    inputs: TaggerInputs
    targets: np.ndarray
    rule: Stopping

    @classmethod
    def on(cls, model: TaggerPredictor, text: Tokenised, targets: np.ndarray, steps_an_epoch: float) -> Self:
        rule = Stopping(math.ceil(steps_an_epoch), cut=0.9, is_cut_after=lambda epochs: epochs > 3, patience=7)
        return cls(model, text, model.reader.read(text), targets, rule)

    def validate(self) -> dict[str, float]:
        chances = self.model.text_chances(self.text, self.inputs).texts
        marked = (chances > THRESHOLD) & ~np.isnan(self.targets)
        wanted = self.targets == 1
        mean_f1 = np.mean(list(map(f1, marked.T, wanted.T)))
        # On a small table F1 may stay at zero for many epochs, so the squared error breaks ties.
        return {SCORE: float(mean_f1 - 1e-4 * np.nanmean((chances - self.targets) ** 2))}


class Fitted(NamedTuple):
    model: TaggerPredictor
    inputs: TaggerInputs | None  # of the training rows, so that a frozen encoder need not read them again


def _shuffled_batches(lengths: np.ndarray, size: int, seed: int) -> Callable[[int], np.ndarray]:
    """The rows of each step: reshuffled at each epoch, and bucketed by length."""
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
    """The threshold that maximises expected F1 for calibrated probabilities: half that F1 (Lipton et al. 2014)."""
    ordered = np.sort(chances)[::-1]
    return float(np.max(np.cumsum(ordered) / (np.arange(1, len(ordered) + 1) + ordered.sum() + 1e-9)))


def _set_thresholds(model: TaggerPredictor, text: Tokenised) -> None:
    """Set the thresholds from the model's own probabilities, on unseen text if there is any. No label is used.

    A token's threshold is a share of the expected probability of a positive token, sum(p²) / sum(p).
    So it is low for a label that is hard to pin down, where marking several likely words serves best.
    """
    chances = model.text_chances(text, model.reader.read(text))
    for_texts = [_expected_best_threshold(column) for column in chances.texts.T]
    if model.settings.objective != "tokens":
        typical = (chances.tokens**2).sum(axis=0) / (chances.tokens.sum(axis=0) + 1e-9)
        caution = LINEAR_CAUTION * (1 - typical).clip(0.3) if model.settings.is_linear else CAUTION
        for_tokens = caution * typical
    else:
        for_tokens = [_expected_best_threshold(column) for column in chances.tokens.T]
    model.thresholds = np.clip([for_texts, for_tokens], 0.01, 0.99).astype(np.float64)


def _is_negatable(model: TaggerPredictor, text: Tokenised, targets: np.ndarray) -> np.ndarray:
    """For each label, whether a negation takes it away. It does unless the training rows show otherwise.

    They may show that negation is the signal ("does not work"), or that it makes no difference (a spelling mistake).
    """
    positives = targets == 1
    negatives = targets == 0
    allowed = np.maximum(STRAY_SHARE * positives.sum(axis=0), STRAY_ROWS)
    negates = has_negator(text)
    expected = positives.sum(axis=0) * negatives[negates].sum(axis=0) / negatives.sum(axis=0).clip(1)
    is_signal = positives[negates].sum(axis=0) > 2 * expected + allowed

    rows = np.unique(text.owners[negated_tokens(text, model.reader.pieces(text))])
    denials = text.select(rows)
    scores = model.score(denials).tokens
    is_negated = negated_tokens(denials, model.reader.pieces(denials))[:, None]
    inside = strongest(scores * is_negated, denials.owners, len(rows))
    outside = strongest(scores * ~is_negated, denials.owners, len(rows))
    has_negated_cue = inside > np.maximum(outside, THRESHOLD)
    lost = (has_negated_cue & positives[rows]).sum(axis=0) - (has_negated_cue & negatives[rows]).sum(axis=0)
    return ~is_signal & (lost <= allowed)


def _optimiser(model: TaggerPredictor) -> torch.optim.Optimizer:
    """The LSTM's own word vectors, and an encoder that is tuned with it, learn at rates of their own."""
    rate = model.settings.learning_rate
    if model.settings.is_linear:  # Their loss has its own L2 penalty.
        return torch.optim.Adam(model.members.parameters(), rate * LINEAR_SPEED, fused=True)
    if model.settings.is_published:
        return torch.optim.Adadelta(model.members.parameters(), rate, rho=0.95, eps=1e-8, foreach=True)
    words_rate = rate if model.reader.dimensions else rate * OWN_WORDS_SPEED
    own_vectors = [network.words.weight for network in model.networks if isinstance(network, Recurrent)]
    groups: list[dict[str, object]] = [
        {"params": [weight for name, weight in model.members.named_parameters() if ".words." not in name]},
        {"params": own_vectors, "lr": words_rate},
    ]
    if model.reader.encoder and model.settings.tune_encoder:
        groups.append({"params": model.reader.encoder.unfreeze(top_only=False), "lr": ENCODER_RATE})
    return torch.optim.AdamW(groups, rate, weight_decay=WEIGHT_DECAY, fused=True)


@dataclass
class Trainer:
    """A model with the rows that it learns from."""

    model: TaggerPredictor
    text: Tokenised
    targets: np.ndarray
    on_metrics: OnMetrics | None
    early: EarlyStopping | None = None

    def run(self, inputs: TaggerInputs, optimiser: torch.optim.Optimizer, batch_size: int, budget: Budget) -> Progress:
        model = self.model
        text = self.text
        device = model.device
        by_token = model.settings.objective == "tokens"
        rows_of_step = _shuffled_batches(text.lengths, batch_size, model.settings.seed)
        first_piece = np.searchsorted(inputs.pieces, text.offsets)
        runs_encoder = inputs.encoder is not None and inputs.states is None

        def draw(step: int, _: float) -> TrainingBatch:
            team = data_parallel.current()
            all_rows = rows_of_step(step)
            rows = all_rows[team.own(len(all_rows))]
            with half_precision(device, runs_encoder):
                batch = inputs.batch(ranges(first_piece[rows], first_piece[rows + 1] - first_piece[rows]), device)
            owners = torch.as_tensor(np.repeat(np.arange(len(rows)), text.lengths[rows]), device=device)
            wanted = torch.as_tensor(self.targets[text.tokens_of(rows) if by_token else rows], device=device).float()
            return batch, owners, wanted, team.share(len(all_rows))

        def loss_of(drawn: TrainingBatch) -> Tensor:
            batch, owners, wanted, weight = drawn
            known = ~wanted.isnan()
            wanted = wanted.nan_to_num()
            losses = [(network.losses(network(batch), owners, wanted) * known).mean() for network in model.networks]
            adds_up = model.settings.is_published  # Adadelta's first steps depend on the size of the loss.
            return torch.stack(losses).mean() * weight * (batch_size if adds_up else 1)

        return run_training(
            model.trainable if runs_encoder else model.members,
            [optimiser],
            draw,
            loss_of,
            budget,
            label="tagger",
            on_metrics=self.on_metrics,
            mixed_precision=False,  # these matrices are too small to gain from it
            validate=self.early.validate if self.early else dict,
            keep_best=SCORE if self.early else None,
            stopping=self.early.rule if self.early else None,
        )

    def tune_top_layers(self, inputs: TaggerInputs) -> None:
        """Fine-tune the top layers with the heads frozen. Otherwise the encoder could put its evidence anywhere."""
        encoder = self.model.reader.encoder
        assert encoder is not None
        optimiser = torch.optim.Adam(encoder.unfreeze(top_only=True), TOP_LAYERS_RATE, fused=True)
        settings = self.model.settings
        steps = settings.steps or math.ceil(TUNING_PASSES * len(self.text) / TUNING_BATCH)
        self.run(replace(inputs, states=None), optimiser, TUNING_BATCH, Budget(steps, settings.minutes))


def _prepare(model: TaggerPredictor, text: Tokenised, targets: np.ndarray, inputs: TaggerInputs) -> None:
    """Initialise the biases to the label priors, and fit the linear heads' fixed maps."""
    by_token = model.settings.objective == "tokens"
    text_targets = np.maximum.reduceat(targets, text.offsets[:-1]) if by_token else targets
    rates = -np.log1p(-np.nanmean(text_targets, axis=0).clip(1e-4, 0.99))
    pieces = len(inputs.pieces) - 1
    for network in model.networks:
        network.start_at(torch.from_numpy(rates), float(text.lengths.mean()))
        if isinstance(network, LinearHeads):
            network.fit_maps(inputs.batch(np.arange(0, pieces, 1 + pieces // MAP_PIECES), model.device), len(text))


def fit(
    text: Tokenised,
    targets: np.ndarray,
    labels: list[str],
    unseen: Tokenised,
    settings: TaggerSettings,
    lookup: Lookup | None = None,
    on_metrics: OnMetrics | None = None,
) -> Fitted:
    """targets: (texts, labels), or (tokens, labels) for the objective `tokens`; NaN is masked out of the loss.

    Every text must have a token.
    """
    torch.manual_seed(settings.seed)
    encoder = TokenEncoder.load(settings.encoder, to_middle=settings.is_linear) if settings.encoder else None
    model = TaggerPredictor(settings, labels, InputReader.fit(text, lookup, encoder))
    model.trainable.to(choose_device())
    rows = len(text)
    batch_size, steps = settings.batch_size_and_steps(rows)
    early = None
    if settings.is_published:
        is_dev = dev_rows(text)
        early = EarlyStopping.on(
            model, text.select(np.flatnonzero(is_dev)), targets[is_dev], (~is_dev).sum() / batch_size
        )
        text = text.select(np.flatnonzero(~is_dev))
        targets = targets[~is_dev]
    # Where nearly all rows have the label the word-alone head decides, and it learns more from states of whole texts.
    is_by_word = settings.is_linear and bool((np.nanmean(targets, axis=0) > NEARLY_ALL).all())
    inputs = model.reader.read(text, whole=is_by_word)
    if encoder and (settings.is_linear or not settings.tune_encoder):
        log.info("The encoder reads the %s training rows.", f"{len(text):,}")
        with half_precision(model.device):
            inputs.keep_states(model.device, torch.float16)
    _prepare(model, text, targets, inputs)
    trainer = Trainer(model, text, targets, on_metrics, early)
    history = trainer.run(inputs, _optimiser(model), batch_size, Budget(steps, settings.minutes))
    if settings.is_linear and inputs.states is not None:
        model.meaning = fit_meaning(inputs.states, text.offsets, targets)
    if settings.is_linear and settings.tune_encoder:
        replace(trainer, on_metrics=None).tune_top_layers(inputs)
    if settings.objective != "attention" or settings.token_loss_weight:  # Otherwise it is a plain classifier.
        sample = unseen if len(unseen) else text
        _set_thresholds(model, sample.select(np.arange(0, len(sample), 1 + len(sample) // CALIBRATION_ROWS)))
    if settings.objective == "noisy-or":
        some = np.arange(0, len(text), 1 + len(text) // CALIBRATION_ROWS)
        model.negatable = _is_negatable(model, text.select(some), targets[some])
    model.facts = {"rows": rows, "steps": history.steps, "curve": history.curve}
    return Fitted(model, None if settings.tune_encoder or early else inputs)
