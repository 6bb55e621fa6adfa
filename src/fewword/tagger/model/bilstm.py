"""The base class of the tagger's networks, and the BiLSTM after Rei & Søgaard (2018)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewword.tagger.model.inputs import ALPHABET, InputReader, PieceBatch
from fewword.tagger.settings import TaggerSettings

LETTER_VECTOR = 16
WORD_DROPOUT = 0.1


class TokenOutputs(NamedTuple):
    in_context: Tensor  # (tokens, labels): logits
    shares: Tensor  # (tokens, labels, k): what each token adds to its text. Their sum decides the text's label


class Letters(nn.Module):
    """A character CNN: filters of width three, with max pooling."""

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

    def forward(self, tokens: Tensor, batch: PieceBatch) -> Tensor:
        blank = tokens.new_zeros(batch.grid[0] * batch.grid[1], tokens.shape[1])
        states = []
        for lstm, cells in zip(self.directions, (batch.forwards, batch.backwards), strict=True):
            grid = blank.index_copy(0, cells, tokens).unflatten(0, batch.grid)  # (longest, pieces, inputs)
            states.append(lstm(grid)[0].flatten(0, 1).index_select(0, cells))
        return self.out(torch.cat(states, dim=1))  # (tokens, outputs)


def scorer_of(width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(width, width // 2), nn.Tanh(), nn.Linear(width // 2, outputs))


def sum_by_text(values: Tensor, owners: Tensor, texts: int) -> Tensor:
    return values.new_zeros(texts, *values.shape[1:]).index_add(0, owners, values)


class Network(nn.Module):
    """Scores each token for each label, and pools those scores into the text's (multiple-instance learning)."""

    def __init__(self, settings: TaggerSettings) -> None:
        super().__init__()
        self.settings = settings

    def features(self, batch: PieceBatch) -> Tensor:
        """(tokens, width): each token's hidden representation. Corrections are learned on these."""
        raise NotImplementedError

    def start_at(self, rates: Tensor, length: float) -> None:
        """Initialise the biases to the label priors: `rates` is -log(1 - prior), for texts of this length."""

    def token_scores(self, outputs: TokenOutputs) -> Tensor:
        return outputs.in_context.sigmoid()

    def text_scores(self, sums: Tensor) -> Tensor:
        """sums: (texts, labels, k), of the tokens' shares. Returns (texts, labels)."""
        raise NotImplementedError

    def piece_scores(self, outputs: TokenOutputs, batch: PieceBatch, weights: Tensor) -> Tensor:
        """(pieces, labels): each piece's score as a text of its own. `weights` scale each token's shares."""
        return self.text_scores(sum_by_text(outputs.shares * weights[..., None], batch.piece, batch.grid[1]))

    def losses(self, outputs: TokenOutputs, owners: Tensor, targets: Tensor) -> Tensor:
        """One for each target."""
        raise NotImplementedError


class Recurrent(Network):
    """Words and letters, a BiLSTM, and a score for each token and label. Subclasses add the objective."""

    def __init__(self, settings: TaggerSettings, reader: InputReader, labels: int) -> None:
        super().__init__(settings)
        self.words = nn.Embedding(len(reader.vocabulary) + 1, settings.word_width)
        nn.init.normal_(self.words.weight, std=0.1)
        self.letters = Letters(settings.letter_width)
        self.dropout = nn.Dropout(settings.dropout)
        self.project = nn.Linear(reader.dimensions + settings.word_width + settings.letter_width, settings.hidden)
        self.pretrained = nn.Linear(reader.encoder.width, settings.hidden) if reader.encoder else None
        self.lstm = BiLSTM(settings.hidden, settings.lstm_width, settings.hidden)
        self.score = scorer_of(settings.hidden, labels)

    def embed(self, batch: PieceBatch) -> Tensor:
        """(forms, hidden). Word dropout hides some learned vectors, so that the letters and base vectors are used."""
        words = batch.words
        if self.training:
            words = words.where(torch.rand_like(words, dtype=torch.float) > WORD_DROPOUT, 0)
        parts = torch.cat([batch.vectors, self.words(words), self.letters(batch.letters)], dim=1)
        return functional.gelu(self.project(self.dropout(parts)))

    def with_encoder(self, tokens: Tensor, batch: PieceBatch) -> Tensor:
        """(tokens, hidden), with what a pretrained encoder made of each token, if there is one."""
        if self.pretrained is None:
            return tokens
        return tokens + functional.gelu(self.pretrained(self.dropout(batch.states)))

    def features(self, batch: PieceBatch) -> Tensor:
        words = self.embed(batch).index_select(0, batch.form)
        return torch.cat([self.lstm(self.with_encoder(words, batch), batch), words], dim=1)
