"""The BiLSTM taggers, one for each objective: noisy-or, attention pooling, and supervised token labels."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewword.tagger.model.bilstm import Network, Recurrent, TokenOutputs, scorer_of, sum_by_text
from fewword.tagger.model.inputs import InputReader, PieceBatch
from fewword.tagger.settings import TaggerSettings

LEAK = 0.1  # at the start, this share of a label's rate belongs to no token
LEAK_SPEED = 10.0  # The leak's log is stored divided by this, which multiplies its learning rate.


class NoisyOr(Recurrent):
    """Leaky noisy-or: each token carries the label with some probability, and the text has it if any token does.

    A BiLSTM may put its evidence on a neighbour of the word that earned it. So each word is also scored alone, both
    scores must explain the labels, and a token is marked only as far as the two agree.
    """

    def __init__(self, settings: TaggerSettings, reader: InputReader, labels: int) -> None:
        super().__init__(settings, reader, labels)
        self.score_alone = scorer_of(settings.hidden, labels)
        self.leak = nn.Parameter(torch.zeros(labels))  # without it, a full stop stands for a label that most texts have

    @torch.no_grad()
    def start_at(self, rates: Tensor, length: float) -> None:
        self.leak.copy_((LEAK * rates).log() / LEAK_SPEED)
        for scorer in (self.score, self.score_alone):
            scorer.get_parameter("2.bias").copy_((rates / length).log())

    def forward(self, batch: PieceBatch) -> TokenOutputs:
        forms = self.embed(batch)
        alone = self.score_alone(forms).index_select(0, batch.form)
        tokens = self.with_encoder(forms.index_select(0, batch.form), batch)
        in_context = self.score(tokens + self.lstm(tokens, batch))
        return TokenOutputs(in_context, functional.softplus(torch.stack([in_context, alone], dim=-1)))

    def token_scores(self, outputs: TokenOutputs) -> Tensor:
        return -torch.expm1(-outputs.shares.prod(dim=-1).sqrt())

    def _rates(self, sums: Tensor) -> Tensor:
        return sums + (LEAK_SPEED * self.leak).exp()[:, None]  # -log of the chance that nothing carries the label

    def text_scores(self, sums: Tensor) -> Tensor:
        return -torch.expm1(-self._rates(sums)[..., 0])

    def losses(self, outputs: TokenOutputs, owners: Tensor, targets: Tensor) -> Tensor:
        rates = self._rates(sum_by_text(outputs.shares, owners, len(targets))) + 1e-7  # (texts, labels, 2)
        return torch.where(targets[..., None] > 0, -torch.log(-torch.expm1(-rates)), rates).mean(dim=-1)


class Supervised(NoisyOr):
    """The same network, trained on token labels: the supervised upper bound."""

    def token_scores(self, outputs: TokenOutputs) -> Tensor:
        return outputs.in_context.sigmoid()

    def losses(self, outputs: TokenOutputs, owners: Tensor, targets: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(outputs.in_context, targets, reduction="none")  # by token


class AttentionLosses(Network):
    """The published objective: attention pooling, whose weights are the token scores divided by their sum."""

    judges: nn.ModuleList

    def weighted(self, states: Tensor, logits: Tensor) -> TokenOutputs:
        weights = logits.sigmoid().pow(self.settings.attention_power)[..., None]  # (tokens, labels, 1)
        return TokenOutputs(logits, weights * functional.pad(states, (1, 0), value=1.0)[:, None])

    def text_scores(self, sums: Tensor) -> Tensor:
        pooled = sums[..., 1:] / (sums[..., :1] + 1e-9)  # (texts, labels, hidden)
        return torch.cat([judge(pooled[:, label]) for label, judge in enumerate(self.judges)], dim=1).sigmoid()

    def losses(self, outputs: TokenOutputs, owners: Tensor, targets: Tensor) -> Tensor:
        """Three squared losses: the text's prediction; its lowest token to 0; its highest token to its label."""
        scores = outputs.in_context.sigmoid()
        text_of_score = owners[:, None].expand_as(scores)
        lowest = torch.zeros_like(targets).scatter_reduce(0, text_of_score, scores, "amin", include_self=False)
        highest = torch.zeros_like(targets).scatter_reduce(0, text_of_score, scores, "amax", include_self=False)
        predicted = self.text_scores(sum_by_text(outputs.shares, owners, len(targets)))
        text_loss = (predicted - targets) ** 2
        token_loss = lowest**2 + (highest - targets) ** 2
        return text_loss + self.settings.token_loss_weight * token_loss


class AttentionTagger(AttentionLosses, Recurrent):
    """The paper's objective on the small LSTM."""

    def __init__(self, settings: TaggerSettings, reader: InputReader, labels: int) -> None:
        super().__init__(settings, reader, labels)
        self.judges = nn.ModuleList(scorer_of(settings.hidden, 1) for _ in range(labels))

    def from_tokens(self, tokens: Tensor, batch: PieceBatch) -> TokenOutputs:
        states = self.lstm(self.with_encoder(tokens, batch), batch)
        return self.weighted(states, self.score(states))

    def forward(self, batch: PieceBatch) -> TokenOutputs:
        return self.from_tokens(self.embed(batch).index_select(0, batch.form), batch)


NETWORKS: dict[str, type[Recurrent]] = {"noisy-or": NoisyOr, "attention": AttentionTagger, "tokens": Supervised}
