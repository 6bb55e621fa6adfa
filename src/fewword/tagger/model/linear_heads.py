"""Two linear heads on a pretrained encoder: one reads a token in its context, and one reads its word alone."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewword.tagger.model.bilstm import Network, TokenOutputs, sum_by_text
from fewword.tagger.model.inputs import InputReader, PieceBatch
from fewword.tagger.settings import TaggerSettings
from fewword.training.linear_models import ridge

VARIANCE = 768  # of all of a head's inputs together, so that one penalty suits encoders of any width
PENALTY = 0.1  # L2
PENALTY_ROWS = 800  # With more rows than this the penalty falls.
WHITENING = 0.25  # Each direction of the states is divided by this power of its variance.
RIDGE = 0.05
LEAK = 0.01  # noisy-or's leak: the share of a label's rate that belongs to no word
OWN_WORD = 5.0  # the scale of the one-hot feature for each training word
BIAS_SPEED = 10.0  # Biases are stored divided by this, which multiplies their learning rate.
LARGEST_LOGIT = 15.0
LEAST_SHARPNESS = 2.0  # With less, two sentences that run together outscore each of them.
LEAST_ALONE_SHARE = 0.2
FOLLOWING = 0.1  # the rate of the moving average that updates `alone_share`


def _standardised(rows: Tensor) -> tuple[Tensor, Tensor]:
    """The rows with a mean of zero and a variance of one in each column, and the deviations that were divided out."""
    deviations = rows.std(dim=0, correction=0) + 1e-4
    return (rows - rows.mean(dim=0)) / deviations, deviations


class FixedMap(nn.Module):
    """Centres its input and multiplies it by a matrix. Both follow from the text alone, and are not trained."""

    mean: Tensor
    matrix: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("matrix", torch.zeros(inputs, outputs))

    def set(self, rows: Tensor, matrix: Tensor) -> Self:
        self.mean = rows.mean(dim=0)
        self.matrix = matrix * (VARIANCE / len(matrix.T)) ** 0.5
        return self

    def forward(self, rows: Tensor, weights: Tensor | None = None) -> Tensor:
        """With `weights`, the mapped rows times those. Multiplying the two matrices first is far cheaper."""
        return (rows - self.mean) @ (self.matrix if weights is None else self.matrix @ weights)


class LinearHeads(Network):
    """Multiple-instance learning. In context, a text's odds are the sum of its tokens'; the word alone uses noisy-or.

    Token logits interpolate the two heads. The word alone gains weight where nearly every row has the label, since
    there are too few negatives to train the context head. It also gains where it explains the labels by itself: a cue
    leaks into its neighbours' states, so the context head could settle on any of them.
    """

    alone_share: Tensor  # (labels,): the word-alone head's weight in a token's logit
    leak: Tensor  # (labels,)
    rates: Tensor  # (labels,): -log(1 - the share of the training rows that have the label)

    def __init__(self, settings: TaggerSettings, reader: InputReader, labels: int) -> None:
        super().__init__(settings)
        assert reader.encoder is not None
        width = reader.encoder.width
        self.whiten = FixedMap(width, width)
        self.usual_state = FixedMap(reader.dimensions, width)
        self.in_context = nn.Parameter(torch.zeros(width, labels))
        self.alone = nn.Parameter(torch.zeros(width, labels))
        self.own_words = nn.Parameter(torch.zeros(len(reader.vocabulary) + 1, labels))
        self.biases = nn.Parameter(torch.zeros(2, labels))
        self.text_line = nn.Parameter(torch.zeros(2, labels))  # Platt scaling of a text's logit: log slope and bias
        self.register_buffer("alone_share", torch.zeros(labels))
        self.register_buffer("leak", torch.zeros(labels))
        self.register_buffer("rates", torch.zeros(labels), persistent=False)
        self.strength = PENALTY
        self.least_sharpness = LEAST_SHARPNESS if reader.by_sentence else 1.0

    def _words(self, batch: PieceBatch) -> Tensor:
        return functional.layer_norm(batch.vectors, batch.vectors.shape[1:])

    @torch.no_grad()
    def fit_maps(self, sample: PieceBatch, rows: int) -> None:
        """Partly whiten the states, and fit a ridge regression from a word's embedding to its expected state."""
        assert sample.states is not None
        states, deviations = _standardised(sample.states)
        variances, directions = torch.linalg.eigh((states.T @ states / len(states)).cpu())
        scales = (variances.clamp(min=0) + 0.1) ** -WHITENING
        scales /= (variances * scales**2).mean().sqrt()
        self.whiten.set(sample.states, (directions * scales).to(states.device) / deviations[:, None])

        embeddings = self._words(sample)[sample.form]
        words, deviations = _standardised(embeddings)
        to_states = torch.from_numpy(ridge(words.cpu().numpy(), states.cpu().numpy(), RIDGE * len(words))).to(words)
        self.usual_state.set(embeddings, to_states / deviations[:, None])
        self.strength = PENALTY * min(PENALTY_ROWS / rows, 1) ** 0.5

    @torch.no_grad()
    def start_at(self, rates: Tensor, length: float) -> None:
        self.rates.copy_(rates)
        self.biases.copy_((rates / length).log().expand(2, -1) / BIAS_SPEED)
        self.leak.copy_(LEAK * rates)
        self.alone_share.copy_(self._due_share(torch.full_like(self.rates, torch.inf)))

    def _due_share(self, alone_loss: Tensor) -> Tensor:
        """The target `alone_share`. It rises once 70% of rows have the label, or 65% of its entropy is explained."""
        frequency = -torch.expm1(-self.rates)
        entropy = torch.special.entr(frequency) + torch.special.entr(1 - frequency)
        for_frequency = ((frequency - 0.7) / 0.25).clamp(0, 1)
        for_explaining = 0.6 * ((0.35 - alone_loss / entropy) / 0.25).clamp(0, 1)
        return LEAST_ALONE_SHARE + (1 - LEAST_ALONE_SHARE) * torch.maximum(for_frequency, for_explaining)

    def forward(self, batch: PieceBatch) -> TokenOutputs:
        biases = BIAS_SPEED * self.biases
        in_context = self.whiten(batch.states, self.in_context) + biases[0]  # (tokens, labels)
        own = OWN_WORD * self.own_words[batch.words] * (batch.words > 0)[:, None]
        alone = (self.usual_state(self._words(batch), self.alone) + own + biases[1]).index_select(0, batch.form)
        both = torch.lerp(in_context, alone, self.alone_share).detach()
        odds = in_context.clamp(max=LARGEST_LOGIT).exp()
        sharpened_odds = (self._sharpness * both.clamp(max=LARGEST_LOGIT)).exp()
        return TokenOutputs(both, torch.stack([odds, functional.softplus(alone), sharpened_odds], dim=-1))

    def features(self, batch: PieceBatch) -> Tensor:
        words = self.usual_state(self._words(batch)).index_select(0, batch.form)
        return torch.cat([self.whiten(batch.states), words], dim=1)

    @property
    def _sharpness(self) -> Tensor:
        """The inverse temperature of log-sum-exp pooling. It nears max pooling, since a sum would measure length."""
        return (1 + 3 * self.alone_share**2).clamp(min=self.least_sharpness)

    def _text_logits(self, sums: Tensor) -> Tensor:
        log_slope, bias = BIAS_SPEED * self.text_line
        return log_slope.exp().clamp(min=0.25) * (sums[..., 2] + 1e-30).log() / self._sharpness + bias

    def text_scores(self, sums: Tensor) -> Tensor:
        return self._text_logits(sums).sigmoid()

    def piece_scores(self, outputs: TokenOutputs, batch: PieceBatch, weights: Tensor) -> Tensor:
        return super().piece_scores(outputs, batch, weights**self._sharpness)  # as the odds were sharpened

    def losses(self, outputs: TokenOutputs, owners: Tensor, targets: Tensor) -> Tensor:
        sums = sum_by_text(outputs.shares, owners, len(targets))  # (texts, labels, 3)
        odds = sums[..., 0] + 1e-12
        rates = sums[..., 1] + self.leak
        in_context = odds.log1p() - targets * odds.log()
        alone = torch.where(targets > 0, -torch.log(-torch.expm1(-rates)), rates)
        text = functional.binary_cross_entropy_with_logits(self._text_logits(sums), targets, reduction="none")
        self.alone_share = self.alone_share.lerp(self._due_share(alone.detach().mean(dim=0)), FOLLOWING)
        sizes = [weights.square().sum(dim=0) for weights in (self.in_context, self.alone, self.own_words)]
        return in_context + alone + text + self.strength * (sizes[0] + 2 * sizes[1] + sizes[2])
