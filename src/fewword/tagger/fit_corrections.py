"""Learns from corrections: L2-penalised logistic regression on frozen features, with the tagger's logits as prior."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fewword.metrics import f1
from fewword.tagger.data.rows import LabelledRows
from fewword.tagger.model.correction import Correction, logits_of, own_shifts, strongest, word_keys
from fewword.tagger.model.inputs import TaggerInputs
from fewword.tagger.model.sentence_rules import negated_tokens
from fewword.tagger.predictor import TaggerPredictor

VARIANCE = 1_536  # of all the features together
PENALTY = 400.0  # L2, on the feature weights
STEP = 0.1  # Preconditioning: the weights are this times the optimiser's parameters.
LINE = -1.0  # Added to the logits in the loss, so that 0 stands for a probability of about a quarter, which suits F1.
USUAL_MARKS = 4  # In a row with more marked words than this, each of them counts for less.
MARGIN = 1.5  # An overruled word's mean logit is moved this far past the threshold.
FOLDS = 5
ENOUGH_HELD_OUT = 200  # Once this many rows have been held out, the remaining folds are skipped.
TEXT_PRIOR = (1.0, 0.5, 0.0)
TEXT_PENALTY = 10.0
OnProgress = Callable[[float], None]


def _minimise(loss: Callable[[], Tensor], *parameters: Tensor) -> None:
    optimiser = torch.optim.LBFGS(parameters, max_iter=30, history_size=20, line_search_fn="strong_wolfe")

    def step() -> Tensor:
        optimiser.zero_grad()
        value = loss()
        value.backward()
        return value

    optimiser.step(step)


def _cross_entropy(logits: Tensor, wanted: Tensor, weights: Tensor | None = None) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, wanted, weights, reduction="sum")


@dataclass
class MarkedTokens:
    """All but the features have a row for each token and a column for each label."""

    features: Tensor
    old: Tensor  # the logits before the corrections
    gold: Tensor
    weights: Tensor
    keys: np.ndarray  # (tokens,)

    def logits(self, weights: Tensor, line: Tensor) -> np.ndarray:
        return (self.old * line[0] + self.features @ weights + line[1]).numpy()

    def overruled(self, chosen: np.ndarray, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The words that are always marked alike but still often predicted wrongly, with a logit shift for each.

        The weights are strongly regularised, so a word that was corrected twice or more gets a bias of its own.
        """
        words, word_of_token = np.unique(self.keys[chosen], return_inverse=True)
        known = self.weights.numpy()[chosen] > 0
        gold = self.gold.numpy()[chosen] > 0
        is_wrong = (logits[chosen] > 0) != gold
        sums = np.zeros((len(words), 4, gold.shape[1]))
        np.add.at(sums, word_of_token, np.stack([known, gold, is_wrong, logits[chosen]], axis=1) * known[:, None])
        uses, marks, mistakes, total = sums.transpose(1, 0, 2)
        obeys = ((marks == 0) | (marks == uses)) & (mistakes >= np.maximum(uses / 4, 2))
        shifts = obeys * (np.where(marks > 0, MARGIN, -MARGIN) - total / uses.clip(1))
        return words[obeys.any(axis=1)], shifts[obeys.any(axis=1)]

    def learn(self, chosen: np.ndarray) -> tuple[Tensor, Tensor]:
        """Fit on the chosen tokens. Returns the feature weights, and the slope and bias of the old logit."""
        features, old, gold, counts = (part[chosen] for part in (self.features, self.old, self.gold, self.weights))
        moved = torch.zeros(features.shape[1], gold.shape[1], requires_grad=True)
        line = torch.zeros(2, gold.shape[1], requires_grad=True)

        def loss() -> Tensor:
            logits = old * (1 + line[0]) + features @ moved * STEP + line[1] + LINE
            prior = PENALTY * (moved * STEP).square().sum() + 2 * line[0].square().sum() + line[1].square().sum() / 2
            return (_cross_entropy(logits, gold, counts) + prior) / len(gold)

        _minimise(loss, moved, line)
        return moved.detach() * STEP, line.detach() + torch.tensor([[1.0], [0.0]])


def _token_weights(rows: LabelledRows) -> np.ndarray:
    """Somebody who marks a whole sentence says little about each of its words."""
    assert rows.gold is not None
    marks = np.add.reduceat(rows.gold.astype(np.int64), rows.text.offsets[:-1])[rows.text.owners]
    return np.where(rows.gold, np.sqrt(USUAL_MARKS / marks.clip(USUAL_MARKS)), 1) * rows.known_tokens


def _text_line(rows: LabelledRows, old: np.ndarray, change: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Fit a text's new logit from its old one and the change in its highest token logit, on the rows' own labels."""
    parts = torch.from_numpy(np.stack([old, change, np.ones_like(old)]))  # (3, texts, labels)
    wanted = torch.from_numpy(rows.targets).double()
    weights = torch.from_numpy(rows.known & counted[:, None]).double()
    prior = torch.tensor(TEXT_PRIOR, dtype=torch.double)[:, None]
    moved = torch.zeros(3, len(rows.labels), dtype=torch.double, requires_grad=True)

    def loss() -> Tensor:
        logits = (parts * (prior + moved)[:, None]).sum(dim=0)
        return _cross_entropy(logits, wanted, weights) + TEXT_PENALTY * moved.square().sum()

    _minimise(loss, moved)
    return (prior + moved).detach().numpy()


def _without_its_own(model: TaggerPredictor, draws: np.ndarray) -> TaggerPredictor:
    """A copy without the corrections learned from an earlier version of these rows, so that none counts twice."""
    start = copy(model)
    start.corrections = list(model.corrections)
    while start.corrections and np.isin(start.corrections[-1].rows, draws).mean() > 0.5:
        start.corrections.pop()
    return start


def _marks_negated_words(rows: LabelledRows, inputs: TaggerInputs) -> np.ndarray:
    """For each label, whether two rows or more have it on a negated word. Then negation does not take it away."""
    assert rows.gold is not None
    marked = rows.gold & negated_tokens(rows.text, inputs.pieces)[:, None]
    return np.logical_or.reduceat(marked, rows.text.offsets[:-1]).sum(axis=0) >= 2


def corrected(
    model: TaggerPredictor,
    rows: LabelledRows,
    inputs: TaggerInputs | None = None,
    on_progress: OnProgress = lambda _: None,
) -> TaggerPredictor:
    """A copy of the model that has learned from the rows. Its facts hold the token F1 before and after.

    For that score each fold of the rows is held out in turn. The copy then learns from them all.
    """
    assert rows.gold is not None
    draws = rows.draws()
    owners = rows.text.owners
    model = _without_its_own(model, draws)
    inputs = inputs or model.reader.read(rows.text)
    model.negatable = model.negatable & ~_marks_negated_words(rows, inputs)
    scores = model.score(rows.text, inputs)
    old = logits_of(scores.tokens)
    features = torch.from_numpy(model.features(inputs))
    centre = features.mean(dim=0)
    scale = (VARIANCE / ((features - centre).square().sum(dim=1).mean() + 1e-6)).sqrt()
    old_logits, gold, counts = (torch.from_numpy(part).float() for part in (old, rows.gold, _token_weights(rows)))
    tokens = MarkedTokens((features - centre) * scale, old_logits, gold, counts, word_keys(rows.text.lower))

    fold_of_row = (draws * FOLDS).astype(int)
    held_out = np.zeros(len(rows), bool)
    new = old.copy()
    for fold in range(FOLDS):
        inside = (fold_of_row == fold)[owners]
        if held_out.sum() < ENOUGH_HELD_OUT and inside.any() and not inside.all():
            logits = tokens.logits(*tokens.learn(~inside))
            new[inside] = logits[inside] + own_shifts(tokens.keys[inside], *tokens.overruled(~inside, logits))
            held_out |= fold_of_row == fold
        on_progress((fold + 1) / (FOLDS + 1))

    everywhere = np.ones(len(owners), bool)
    weights, line = tokens.learn(everywhere)
    overruled = tokens.overruled(everywhere, tokens.logits(weights, line))
    weights *= scale
    line[1] -= centre @ weights
    change = strongest(new, owners, len(rows)) - strongest(old, owners, len(rows))
    text_line = _text_line(rows, logits_of(scores.texts), change, held_out)

    for earlier in model.corrections:
        held_out &= ~np.isin(draws, earlier.rows)
    judged = held_out[owners, None] & rows.known_tokens
    score: dict[str, Any] = {"rows": len(rows), "held_out": int(held_out.sum()), "marks": int(rows.gold[judged].sum())}
    score |= {"f1_before": f1(old[judged] > 0, rows.gold[judged]), "f1_after": f1(new[judged] > 0, rows.gold[judged])}
    model.corrections.append(Correction(weights.numpy(), line.numpy(), text_line, draws, *overruled))
    model.facts = model.facts | {"corrections": score}
    return model
