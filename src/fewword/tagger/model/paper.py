"""The network of Rei & Søgaard (2018), with the layers and the dropout of their own program."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence

from fewword.devices import Dropout
from fewword.tagger.model.bilstm import BiLSTM, TokenOutputs, scorer_of
from fewword.tagger.model.inputs import ALPHABET, InputReader, PieceBatch
from fewword.tagger.model.losses import AttentionLosses
from fewword.tagger.settings import TaggerSettings

SMALL_LAYER = 50  # width of the layer after the character LSTM, and of that before the sentence's score
VECTOR_SCALE = 0.4  # Base vectors arrive with a root mean square of one; this is GloVe's.


class PublishedTagger(AttentionLosses):
    """A word's embedding is its base vector plus a learned residual, so an unseen word keeps its base vector."""

    def __init__(self, settings: TaggerSettings, reader: InputReader, labels: int) -> None:
        super().__init__(settings)
        width = reader.dimensions or settings.word_width
        self.words = nn.Embedding(len(reader.vocabulary) + 1, width)
        self.letters = nn.Embedding(ALPHABET, settings.letter_width)
        self.speller = nn.LSTM(settings.letter_width, settings.letter_width, batch_first=True, bidirectional=True)
        self.spelt = nn.Linear(2 * settings.letter_width, SMALL_LAYER)
        self.dropout = Dropout(settings.dropout)
        self.lstm = BiLSTM(width + SMALL_LAYER, settings.lstm_width, 2 * settings.lstm_width)
        self.narrow = nn.Linear(2 * settings.lstm_width, settings.hidden)
        self.score = scorer_of(settings.hidden, labels)
        self.judges = nn.ModuleList(
            nn.Sequential(nn.Linear(settings.hidden, SMALL_LAYER), nn.Tanh(), nn.Linear(SMALL_LAYER, 1))
            for _ in range(labels)
        )
        self._draw_weights()

    @torch.no_grad()
    def _draw_weights(self) -> None:
        """Glorot initialisation, with zero biases except for a forget-gate bias of one."""
        for name, weights in self.named_parameters():
            if weights.ndim == 2:
                nn.init.xavier_uniform_(weights)
            else:
                weights.zero_()
            if "bias_ih" in name:
                weights.chunk(4)[1].fill_(1.0)

    def _embed(self, batch: PieceBatch) -> Tensor:
        """(forms, width + SMALL_LAYER)"""
        lengths = (batch.letters > 0).sum(dim=1).cpu()
        letters = pack_padded_sequence(self.letters(batch.letters), lengths, batch_first=True, enforce_sorted=False)
        _, (last, _) = self.speller(letters)  # (2, forms, letter width)
        words = self.words(batch.words)
        words = words + VECTOR_SCALE * functional.pad(batch.vectors, (0, words.shape[1] - batch.vectors.shape[1]))
        return torch.cat([words, self.spelt(last.transpose(0, 1).flatten(1)).tanh()], dim=1)

    def features(self, batch: PieceBatch) -> Tensor:
        states = self.lstm(self.dropout(self._embed(batch).index_select(0, batch.form)), batch)
        pieces = batch.grid[1]
        kept = self.dropout(states.new_ones(pieces, states.shape[1]))  # variational dropout: one mask for a piece
        return self.narrow(states * kept[batch.piece]).tanh()

    def forward(self, batch: PieceBatch) -> TokenOutputs:
        states = self.features(batch)
        return self.weighted(states, self.score(states))
