"""HiCE (Hu et al. 2019): a context encoder, a multi-context aggregator and a character CNN.

`NarrowHiCE` uses a narrow network only for attention weights, which pool the frozen full-width vectors.
`LightHiCE` is a lighter form of the authors' network. The faithful one is `PublishedHiCE`, in `paper.py`.
"""

from collections.abc import Iterator
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fewword.vectors.word_vectors import Vectors
from fewword.words.data.contexts import CHARACTERS, PADDING, places
from fewword.words.settings import TrainSettings

MARKS = -PADDING  # window entries below zero: padding, the masked word, an unknown word
ROWS_IN_CACHE = 4_096

CONTEXTS_IN_CACHE = 192  # `LightHiCE` encodes this many at a time on a CPU
NEAR = 3  # tokens on each side that the narrow encoder reads in order


def working_type(like: Tensor) -> torch.dtype:
    device = like.device.type
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else like.dtype


def _in_parts(factor: Tensor, ids: Tensor, table: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    words = max(ROWS_IN_CACHE // ids.shape[1], 1) if ids.is_cpu else len(ids)
    return zip(factor.split(words), (F.embedding(some, table) for some in ids.split(words)), strict=True)


class _WeightedSums(torch.autograd.Function):
    """Weighted embedding sums, gathered in chunks and again in the backward pass. Storing the rows is slower."""

    @staticmethod
    def forward(ctx: Any, weights: Tensor, ids: Tensor, table: Tensor) -> Tensor:
        ctx.save_for_backward(ids, table)
        return torch.cat([some @ rows for some, rows in _in_parts(weights, ids, table)])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return torch.cat([some @ rows.mT for some, rows in _in_parts(gradient, *ctx.saved_tensors)]), None, None


class FixedTable(nn.Module):
    """A frozen embedding table with a zero row for each mark. It is rebuilt from the base vectors, never saved."""

    table: Tensor

    def __init__(self, rows: Tensor) -> None:
        super().__init__()
        self.register_buffer("table", F.pad(rows, (0, 0, MARKS, 0)), persistent=False)
        self._copies: dict[tuple[torch.dtype, torch.device], Tensor] = {}

    def _working(self) -> Tensor:
        key = (working_type(self.table), self.table.device)
        if key not in self._copies:
            self._copies[key] = self.table.to(key[0])
        return self._copies[key]

    def forward(self, ids: Tensor) -> Tensor:
        return F.embedding(ids, self._working())

    def sums(self, weights: Tensor, ids: Tensor) -> Tensor:
        # weights: (words, heads, tokens); ids: (words, tokens)
        table = self._working()
        return _WeightedSums.apply(weights.to(table.dtype), ids, table)  # (words, heads, dimensions)


class SelfAttention(nn.Module):
    """A pre-norm transformer block with no position encoding, so it is permutation-equivariant."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        inner = heads * ceil(width / heads)
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * inner))
        self.merge = nn.Linear(inner, width)
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(inplace=True), nn.Linear(2 * width, width)
        )

    def _attend(self, x: Tensor, present: Tensor | None) -> tuple[Tensor, Tensor]:
        """The weights, (n, heads, queries, keys), and the values. On so short an input, torch's own is far slower."""
        query, key, value = self.project(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4).contiguous()
        scores = (key @ query.mT).permute(2, 0, 1, 3).contiguous()  # the keys first, for a faster softmax
        absent = torch.zeros_like(x[..., 0]) if present is None else torch.where(present, 0, -torch.inf)
        scores = torch.add(absent.T[..., None, None].to(scores.dtype).contiguous(), scores, alpha=key.shape[-1] ** -0.5)
        return scores.softmax(dim=0).permute(1, 2, 0, 3).contiguous().mT, value

    def forward(self, x: Tensor, present: Tensor | None = None) -> Tensor:
        # x: (n, length, width); present: (n, length), at least one True in each row
        weights, value = self._attend(x, present)
        y = self.merge((weights @ value).transpose(1, 2).flatten(2).flatten(0, 1)).add_(x.flatten(0, 1))
        return self.feed(y).add_(y).view(x.shape)

    def received(self, x: Tensor, present: Tensor | None = None) -> Tensor:
        """The attention that each position gets, on average: (n, length)."""
        return self._attend(x, present)[0].mean(dim=(1, 2))


def _strongest(filters: Any, x: Tensor) -> Tensor:
    """A 1-D convolution with max-pooling over the characters. The weights are stored as a linear layer's."""
    return F.conv1d(x, filters.weight.unflatten(1, (x.shape[1], -1))).max(dim=-1).values + filters.bias


class Spelling(nn.Module):
    """The character CNN, added through a gate that closes as the contexts grow in number."""

    trust: Tensor

    def __init__(self, dimensions: int, width: int = 32, filters: int = 96) -> None:
        super().__init__()
        self.characters = nn.Embedding(CHARACTERS, width, padding_idx=0)
        self.filters = nn.ModuleList(nn.Linear(size * width, filters) for size in (2, 4, 6, 8))
        self.out = nn.Linear(4 * filters, dimensions)
        self.gate = nn.Parameter(torch.tensor([0.0, -0.5]))
        self.register_buffer("trust", torch.ones(()))  # set on the dev words, whose spelling it has not memorised

    def forward(self, from_contexts: Tensor, letters: Tensor, shots: Tensor) -> Tensor:
        # from_contexts: (words, dimensions); letters: (words, characters), all zero for no spelling; shots: (words,)
        x = self.characters(letters).to(working_type(self.gate)).mT  # (words, width, characters)
        found = torch.cat([_strongest(layer, x) for layer in self.filters], dim=-1)
        spelt = self.out(found.relu()) / from_contexts.shape[-1] ** 0.5
        gate = torch.sigmoid(self.gate[0] + self.gate[1] * shots.log()) * self.trust * (letters[:, 0] > 0)
        return from_contexts + (gate * from_contexts.norm(dim=-1))[:, None] * spelt


class AttentionWeights(NamedTuple):
    tokens: Tensor  # (words, K, 2 * window)
    contexts: Tensor  # (words, K)


class HiCE(nn.Module):
    """`forward` gives a vector from contexts alone; their order and the rest of the batch do not change it."""

    learns_with_spelling = False  # Otherwise spelling only corrects what the contexts miss.

    def __init__(self, settings: TrainSettings, dimensions: int) -> None:
        super().__init__()
        self.window = settings.window
        self.spelling = self.new_spelling(dimensions) if settings.spelling else None

    def new_spelling(self, dimensions: int) -> Any:
        """A module with a `trust` and a `forward` like those of `Spelling`."""
        return Spelling(dimensions)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def attention(self, windows: Tensor) -> AttentionWeights:
        raise NotImplementedError

    def matrices(self) -> list[nn.Parameter]:
        """The weights that Muon trains."""
        return []


class LightHiCE(HiCE):
    def __init__(self, settings: TrainSettings, vectors: Vectors) -> None:
        width = vectors.dimensions
        super().__init__(settings, width)
        matrix = torch.tensor(vectors.matrix)
        self.vectors = FixedTable(matrix / matrix.square().mean().sqrt())
        self.marks = nn.Embedding(MARKS + 1, width)
        nn.init.normal_(self.marks.weight, std=0.1)
        self.position_weight = nn.Parameter(torch.ones(2 * self.window, 1))
        self.position = nn.Parameter(0.1 * torch.randn(2 * self.window, width))
        self.encoder = nn.ModuleList(SelfAttention(width, settings.heads) for _ in range(settings.layers))
        self.aggregator = SelfAttention(width, settings.heads)
        self.out = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width))

    def _embed(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        ids = windows.flatten(0, -2) + MARKS
        dtype = working_type(self.position)
        x = self.vectors(ids) + F.one_hot(ids.clamp(max=MARKS), MARKS + 1).to(dtype) @ self.marks.weight
        return torch.addcmul(self.position.to(dtype), x, self.position_weight.to(dtype)), ids > 0

    def _encode_some(self, contexts: Tensor) -> Tensor:
        x, present = self._embed(contexts)
        for layer in self.encoder:
            x = layer(x, present)
        share = (present / present.sum(dim=1, keepdim=True)).to(x.dtype)
        return (share[:, None] @ x)[:, 0]

    def _encode(self, windows: Tensor) -> Tensor:
        contexts = windows.flatten(0, 1)
        parts = contexts.tensor_split(ceil(len(contexts) / CONTEXTS_IN_CACHE) if contexts.is_cpu else 1)
        encoded = torch.cat([self._encode_some(part) for part in parts])
        return encoded.unflatten(0, windows.shape[:2])  # (words, K, width)

    def forward(self, windows: Tensor, seen: Tensor | None = None) -> Tensor:
        return self.out(self.aggregator(self._encode(windows)).mean(dim=1))

    def attention(self, windows: Tensor) -> AttentionWeights:
        x, present = self._embed(windows)
        tokens = self.encoder[0].received(x, present) if self.encoder else present.to(x.dtype)  # type: ignore[operator]
        return AttentionWeights(tokens.view(windows.shape), self.aggregator.received(self._encode(windows)))


class NarrowHiCE(HiCE):
    whitening: Tensor

    def __init__(self, settings: TrainSettings, vectors: Vectors, counts: np.ndarray, whitening: Tensor | None) -> None:
        dimensions = vectors.dimensions
        width = settings.width
        heads = settings.heads
        super().__init__(settings, dimensions)
        centred = torch.from_numpy(vectors.directions - vectors.mean_direction)
        self.register_buffer("whitening", half_whitening(centred) if whitening is None else whitening)
        lengths = vectors.lengths
        traits = np.column_stack([(np.log1p(counts) - 5) / 3, (lengths - lengths.mean()) / (lengths.std() + 1e-2)])
        self.vectors = FixedTable(centred @ self.whitening)
        self.traits = FixedTable(torch.tensor(traits, dtype=torch.float32))
        rarity = (1e-3 / (1e-3 + counts / counts.sum())) ** 0.5
        self.rarity = FixedTable(torch.tensor(rarity[:, None], dtype=torch.float32))

        self.from_vector = nn.Linear(dimensions, width)
        self.from_traits = nn.Linear(2, width, bias=False)
        self.marks = nn.Parameter(0.1 * torch.randn(MARKS + 1, width))
        self.position = nn.Parameter(0.5 * torch.randn(2 * self.window, width))
        self.encoder = nn.ModuleList(SelfAttention(width, heads) for _ in range(settings.layers))
        self.slot = nn.Sequential(nn.Linear(2 * NEAR * width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width))
        self.setting = nn.Linear(2, width, bias=False)
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)
        self.token_score = nn.Linear(width, heads, bias=False)
        nearness = -0.5 * torch.tensor(np.abs(places(self.window)), dtype=torch.float32).log()
        self.position_score = nn.Parameter(nearness[:, None].repeat(1, heads))

        self.aggregator = SelfAttention(width, 2)
        self.context_score = nn.Linear(width, heads)
        self.out = nn.Linear(heads * dimensions, dimensions)
        self.from_summary = nn.Linear(width, dimensions)
        self.hidden = nn.Linear(dimensions + width, settings.hidden)
        self.refine = nn.Linear(settings.hidden, dimensions)
        with torch.no_grad():  # start as the weighted mean of the context vectors, which is already a fair guess
            for layer in (self.out, self.from_summary, self.refine, self.setting):
                layer.weight *= 0.1
            self.out.weight += torch.eye(dimensions).repeat(1, heads) / heads

    def _weigh(self, windows: Tensor, seen: Tensor | None) -> tuple[Tensor, Tensor]:
        """Each head's weight for each token, (words, K, tokens, heads), and each context's summary."""
        words, shots, _ = windows.shape
        ids = windows.flatten(0, 1) + MARKS
        dtype = working_type(self.position)
        distinct, number = ids.unique(return_inverse=True)  # a word is projected once, however often it occurs
        by_word = self.from_vector(self.vectors(distinct)) + self.from_traits(self.traits(distinct))
        by_word = by_word + F.embedding(distinct.clamp(max=MARKS), self.marks.to(dtype))
        x = F.embedding(number, by_word) + self.position.to(dtype)  # (contexts, tokens, width)

        # The context encoder: the slot, described by its nearest tokens, attends to the whole window.
        for layer in self.encoder:
            x = layer(x, ids > 0)
        setting = torch.full((len(ids), 2), np.log(shots), dtype=dtype, device=ids.device)
        setting[:, 1] = 0 if seen is None else seen.flatten()  # text that trained the base vectors is easier
        slot = self.slot(x[:, self.window - NEAR : self.window + NEAR].flatten(1)) + self.setting(setting)
        keys = (self.key(x) + self.query(slot)[:, None]).relu()
        weights = 2 * (self.token_score(keys) + self.position_score).sigmoid() * self.rarity(ids)  # zero for a mark
        summaries = slot + 0.2 * (weights[:, None, :, 0].to(dtype) @ keys)[:, 0]

        # The aggregator: the contexts attend to each other, and each is given a weight.
        summaries = self.aggregator(summaries.view(words, shots, -1))  # (words, K, width)
        weights = weights.unflatten(0, (words, shots)) * 2 * self.context_score(summaries).sigmoid()[:, :, None]
        energy = weights.square().sum(dim=(1, 2), keepdim=True).mean(-1, keepdim=True)
        return weights / (energy + 1e-3).sqrt(), summaries

    def forward(self, windows: Tensor, seen: Tensor | None = None) -> Tensor:
        # windows: (words, K, tokens) of vector rows and marks; seen: (words, K)
        weights, summaries = self._weigh(windows, seen)
        pooled = self.vectors.sums(weights.flatten(1, 2).mT, windows.flatten(1) + MARKS)  # (words, heads, dimensions)
        summary = summaries.mean(dim=1)
        y = self.out(pooled.flatten(1)) + self.from_summary(summary)
        y = y + self.refine(F.gelu(self.hidden(torch.cat([y, summary], dim=-1))))
        return y @ self.whitening

    def attention(self, windows: Tensor) -> AttentionWeights:
        tokens = self._weigh(windows, None)[0].mean(dim=-1)
        return AttentionWeights(tokens, tokens.sum(dim=-1))

    def matrices(self) -> list[nn.Parameter]:
        layers = [module for module in self.modules() if isinstance(module, nn.Linear)]
        return [layer.weight for layer in layers if min(layer.weight.shape) >= 32]  # type: ignore[misc]


def half_whitening(centred: Tensor) -> Tensor:
    """The covariance to the power -1/4, scaled so that the transformed vectors have a mean variance of one.

    Applied on the way in and again on the way out, it damps the few directions that most words share.
    """
    spread, axes = torch.linalg.eigh((centred.T @ centred).double() / len(centred))
    spread = spread.clamp(min=0.01 * spread.mean().item() + 1e-12)
    return (axes * spread**-0.25 @ axes.T / spread.sqrt().mean().sqrt()).float()
