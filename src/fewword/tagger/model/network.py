"""The network of Rei & Søgaard (2018), and the two ways in which its token scores answer for the sentence label."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewword.tagger.model.inputs import ALPHABET, Batch, InputReader
from fewword.tagger.settings import TaggerSettings

LETTER_VECTOR = 16
WORD_DROPOUT = 0.1
LEAK = 0.1  # at the start, this share of a label's rate belongs to no token
LEAK_SPEED = 10.0


class TokenOutputs(NamedTuple):
    in_context: Tensor  # (tokens, labels): logits
    shares: Tensor  # (tokens, labels, k): what each token adds to its text. Their sum decides the text's label


class Letters(nn.Module):
    """The character encoder: a filter over three letters, and its greatest value in the word."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.embed = nn.Embedding(ALPHABET, LETTER_VECTOR)
        self.filter = nn.Linear(3 * LETTER_VECTOR, width)

    def forward(self, letters: Tensor) -> Tensor:
        return self.filter(self.embed(letters.unfold(1, 3, 1)).flatten(2)).max(dim=1).values.tanh()


class BiLSTM(nn.Module):
    """Both directions start at a real token and meet the padding last, so padding changes nothing."""

    def __init__(self, inputs: int, width: int, outputs: int) -> None:
        super().__init__()
        self.directions = nn.ModuleList(nn.LSTM(inputs, width) for _ in range(2))
        self.out = nn.Identity() if 2 * width == outputs else nn.Linear(2 * width, outputs)

    def forward(self, tokens: Tensor, batch: Batch) -> Tensor:
        blank = tokens.new_zeros(batch.grid[0] * batch.grid[1], tokens.shape[1])
        states = []
        for lstm, cells in zip(self.directions, (batch.forwards, batch.backwards), strict=True):
            grid = blank.index_copy(0, cells, tokens).unflatten(0, batch.grid)  # (longest, pieces, inputs)
            states.append(lstm(grid)[0].flatten(0, 1).index_select(0, cells))
        return self.out(torch.cat(states, dim=1))  # (tokens, outputs)


def _scorer(width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(width, width // 2), nn.Tanh(), nn.Linear(width // 2, outputs))


def sum_by_text(values: Tensor, owners: Tensor, texts: int) -> Tensor:
    return values.new_zeros(texts, *values.shape[1:]).index_add(0, owners, values)


class Network(nn.Module):
    """Words and letters, a BiLSTM, and a score for each token and label. Subclasses add the objective."""

    def __init__(self, settings: TaggerSettings, reader: InputReader, labels: int) -> None:
        super().__init__()
        self.settings = settings
        self.words = nn.Embedding(len(reader.vocabulary) + 1, settings.word_width)
        nn.init.normal_(self.words.weight, std=0.1)
        self.letters = Letters(settings.letter_width)
        self.dropout = nn.Dropout(settings.dropout)
        self.project = nn.Linear(reader.dimensions + settings.word_width + settings.letter_width, settings.hidden)
        self.pretrained = nn.Linear(reader.encoder.width, settings.hidden) if reader.encoder else None
        self.lstm = BiLSTM(settings.hidden, settings.lstm_width, settings.hidden)
        self.score = _scorer(settings.hidden, labels)

    def embed(self, batch: Batch) -> Tensor:
        """(forms, hidden). Now and then a word loses its learned vector, so that its letters and base vector count."""
        words = batch.words
        if self.training:
            words = words.where(torch.rand_like(words, dtype=torch.float) > WORD_DROPOUT, 0)
        parts = torch.cat([batch.vectors, self.words(words), self.letters(batch.letters)], dim=1)
        return functional.gelu(self.project(self.dropout(parts)))

    def with_encoder(self, tokens: Tensor, batch: Batch) -> Tensor:
        """(tokens, hidden), with what a pretrained encoder made of each token, if there is one."""
        if self.pretrained is None:
            return tokens
        return tokens + functional.gelu(self.pretrained(self.dropout(batch.states)))

    def start_at(self, rates: Tensor, length: float) -> None:
        """Begin at the labels' frequencies: `rates` is -log(1 - share of the texts), for texts of this length."""

    def token_scores(self, outputs: TokenOutputs) -> Tensor:
        return outputs.in_context.sigmoid()

    def text_scores(self, sums: Tensor) -> Tensor:
        """sums: (texts, labels, k), of the tokens' shares. Returns (texts, labels)."""
        raise NotImplementedError

    def loss(self, outputs: TokenOutputs, owners: Tensor, targets: Tensor) -> Tensor:
        raise NotImplementedError


class NoisyOr(Network):
    """Each token has a chance of carrying the label, and the text has it if any token does.

    A BiLSTM may put its evidence on a neighbour of the word that earned it. So each word is also scored alone, both
    scores must explain the labels, and a token is marked only as far as the two agree.
    """

    def __init__(self, settings: TaggerSettings, reader: InputReader, labels: int) -> None:
        super().__init__(settings, reader, labels)
        self.score_alone = _scorer(settings.hidden, labels)
        self.leak = nn.Parameter(torch.zeros(labels))  # without it, a full stop stands for a label that most texts have

    @torch.no_grad()
    def start_at(self, rates: Tensor, length: float) -> None:
        self.leak.copy_((LEAK * rates).log() / LEAK_SPEED)
        for scorer in (self.score, self.score_alone):
            scorer.get_parameter("2.bias").copy_((rates / length).log())

    def forward(self, batch: Batch) -> TokenOutputs:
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

    def loss(self, outputs: TokenOutputs, owners: Tensor, targets: Tensor) -> Tensor:
        rates = self._rates(sum_by_text(outputs.shares, owners, len(targets))) + 1e-7  # (texts, labels, 2)
        return torch.where(targets[..., None] > 0, -torch.log(-torch.expm1(-rates)), rates).mean()


class Supervised(NoisyOr):
    """The same network, trained on token labels: the ceiling."""

    def token_scores(self, outputs: TokenOutputs) -> Tensor:
        return outputs.in_context.sigmoid()

    def loss(self, outputs: TokenOutputs, owners: Tensor, targets: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(outputs.in_context, targets)  # targets: by token


class Attention(Network):
    """As published: the token scores, divided by their sum, weight the states into a vector that predicts the label."""

    def __init__(self, settings: TaggerSettings, reader: InputReader, labels: int) -> None:
        super().__init__(settings, reader, labels)
        self.judges = nn.ModuleList(_scorer(settings.hidden, 1) for _ in range(labels))

    def from_tokens(self, tokens: Tensor, batch: Batch) -> TokenOutputs:
        states = self.lstm(self.with_encoder(tokens, batch), batch)
        logits = self.score(states)
        weights = logits.sigmoid().pow(self.settings.attention_power)[..., None]  # (tokens, labels, 1)
        return TokenOutputs(logits, weights * functional.pad(states, (1, 0), value=1.0)[:, None])

    def forward(self, batch: Batch) -> TokenOutputs:
        return self.from_tokens(self.embed(batch).index_select(0, batch.form), batch)

    def text_scores(self, sums: Tensor) -> Tensor:
        pooled = sums[..., 1:] / (sums[..., :1] + 1e-9)  # (texts, labels, hidden)
        return torch.cat([judge(pooled[:, label]) for label, judge in enumerate(self.judges)], dim=1).sigmoid()

    def loss(self, outputs: TokenOutputs, owners: Tensor, targets: Tensor) -> Tensor:
        """Three squared losses: the text's prediction; its lowest token to 0; its highest token to its label."""
        scores = outputs.in_context.sigmoid()
        text_of_score = owners[:, None].expand_as(scores)
        lowest = torch.zeros_like(targets).scatter_reduce(0, text_of_score, scores, "amin", include_self=False)
        highest = torch.zeros_like(targets).scatter_reduce(0, text_of_score, scores, "amax", include_self=False)
        predicted = self.text_scores(sum_by_text(outputs.shares, owners, len(targets)))
        text_loss = (predicted - targets) ** 2
        token_loss = lowest**2 + (highest - targets) ** 2
        return (text_loss + self.settings.token_loss_weight * token_loss).mean()


NETWORKS: dict[str, type[Network]] = {"noisy-or": NoisyOr, "attention": Attention, "tokens": Supervised}
