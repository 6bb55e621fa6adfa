"""HiCE as Hu et al. (2019) built it: at the vectors' full width, with dropout, and with spelling learned jointly."""

from math import ceil

import torch
from torch import Tensor, nn

from fewword.devices import Dropout
from fewword.vectors.word_vectors import Vectors
from fewword.words.data.contexts import CHARACTERS
from fewword.words.model.hice import MARKS, AttentionWeights, FixedTable, HiCE
from fewword.words.settings import TrainSettings

INNER_DROPOUT = 0.1  # of the inputs, the attention weights and the feed-forward layer
OUTER_DROPOUT = 0.3  # of what each layer adds, and of the character filters
FILTER_WIDTHS = (2, 4, 6, 8)


class Block(nn.Module):
    """A post-norm transformer layer. Its input is packed: the tokens that are present, without padding."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        inner = heads * ceil(width / heads)
        self.project = nn.Linear(width, 3 * inner)
        self.merge = nn.Linear(inner, width)
        self.feed = nn.Sequential(
            nn.Linear(width, 2 * width), nn.ReLU(inplace=True), Dropout(INNER_DROPOUT), nn.Linear(2 * width, width)
        )
        self.inner_dropout = Dropout(INNER_DROPOUT)
        self.outer_dropout = Dropout(OUTER_DROPOUT)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))

    def attend(self, x: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        """The weights, (n, heads, queries, keys), and the values."""
        # x: (tokens, width), row after row; present: (n, length), True for each of those tokens
        projected = self.project(x)
        grid = projected.new_zeros(present.numel(), projected.shape[1]).index_copy(0, _cells(present), projected)
        query, key, value = grid.view(*present.shape, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        scores = query @ key.mT * key.shape[-1] ** -0.5
        return scores.masked_fill(~present[:, None, None], -1e4).softmax(dim=-1), value

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        weights, value = self.attend(x, present)
        mixed = (self.inner_dropout(weights) @ value).transpose(1, 2)  # (n, length, heads, size)
        added = self.merge(mixed.reshape(present.numel(), -1).index_select(0, _cells(present)))
        x = self.norms[0](x + self.outer_dropout(added))
        return self.norms[1](x + self.outer_dropout(self.feed(x)))


def _cells(present: Tensor) -> Tensor:
    return present.flatten().nonzero()[:, 0]


def _sinusoids(length: int, width: int) -> Tensor:
    angles = torch.arange(length)[:, None] / 10_000 ** (torch.arange(width) // 2 * 2 / width)
    return torch.where(torch.arange(width) % 2 == 0, angles.sin(), angles.cos()) / width**0.5


class CharacterCNN(nn.Module):
    """Its vector is blended with that of the contexts, by a gate that knows only their number."""

    trust: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.characters = nn.Embedding(CHARACTERS, width, padding_idx=0)
        self.filters = nn.ModuleList(nn.Conv1d(width, width, size) for size in FILTER_WIDTHS)
        self.join = nn.Sequential(Dropout(OUTER_DROPOUT), nn.Linear(4 * width, width), nn.LayerNorm(width))
        self.out = nn.Linear(width, width)  # Also the network's last layer, so the blend commutes with it.
        self.gate = nn.Parameter(torch.tensor([0.1, 0.1]))
        self.register_buffer("trust", torch.ones(()))

    def forward(self, from_contexts: Tensor, letters: Tensor, shots: Tensor) -> Tensor:
        x = self.characters(letters).mT  # (words, width, characters)
        found = torch.cat([layer(x).amax(dim=-1) for layer in self.filters], dim=-1).relu()
        share = torch.sigmoid(-self.gate[0] * shots - self.gate[1]) * self.trust * (letters[:, 0] > 0)
        return from_contexts + share[:, None] * (self.out(self.join(found)) - from_contexts)


class PublishedHiCE(HiCE):
    learns_with_spelling = True
    position: Tensor

    def __init__(self, settings: TrainSettings, vectors: Vectors) -> None:
        width = vectors.dimensions
        super().__init__(settings, width)
        self.vectors = FixedTable(torch.tensor(vectors.matrix))
        self.position_weight = nn.Parameter(torch.ones(2 * self.window, 1))
        self.register_buffer("position", _sinusoids(2 * self.window, width), persistent=False)
        self.dropout = Dropout(INNER_DROPOUT)
        self.blocks = [Block(width, settings.heads) for _ in range(2 * max(settings.layers, 1))]
        self.encoder = nn.ModuleList(self.blocks[: len(self.blocks) // 2])
        self.aggregator = nn.ModuleList(self.blocks[len(self.blocks) // 2 :])
        self.out = nn.Linear(width, width) if self.spelling is None else self.spelling.out

    def new_spelling(self, dimensions: int) -> CharacterCNN:
        return CharacterCNN(dimensions)

    def _embed(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        """The tokens that have a vector, context after context; and where they stand."""
        contexts = windows.flatten(0, 1)
        present = contexts >= 0
        place = present.nonzero()[:, 1]
        x = self.vectors(contexts[present] + MARKS) * self.position_weight.index_select(0, place) + self.position[place]
        return self.dropout(x), present

    def _encode(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        """A vector for each context, (words * K, width), and their grid for the aggregator."""
        x, present = self._embed(windows)
        for block in self.encoder:
            x = block(x, present)
        sums = x.new_zeros(len(present), x.shape[1]).index_add(0, present.nonzero()[:, 0], x)
        return sums / present.sum(dim=1, keepdim=True).clamp(min=1), present.new_ones(windows.shape[:2])

    def forward(self, windows: Tensor, seen: Tensor | None = None) -> Tensor:
        x, present = self._encode(windows)
        for block in self.aggregator:
            x = block(x, present)
        return self.out(x.unflatten(0, present.shape).mean(dim=1))

    def attention(self, windows: Tensor) -> AttentionWeights:
        x, present = self._embed(windows)
        weights = self.blocks[0].attend(x, present)[0].mean(dim=1)  # (contexts, queries, keys)
        tokens = (weights * present[..., None]).sum(dim=1) / present.sum(dim=1, keepdim=True).clamp(min=1)
        contexts = self.blocks[len(self.encoder)].attend(*self._encode(windows))[0].mean(dim=(1, 2))
        return AttentionWeights(tokens.view(windows.shape), contexts)
