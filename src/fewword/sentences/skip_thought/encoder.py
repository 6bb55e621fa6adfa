"""Skip-Thought's encoder (Kiros et al. 2015): word vectors, a GRU, and one vector for the sentence."""

from collections.abc import Iterable, Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewword.sentences.settings import EncoderSettings
from fewword.sentences.skip_thought.inputs import PackedBatch

ROWS_TOGETHER = 16


class GRU(nn.Module):
    """r = σ(Wr x + Ur h), z = σ(Wz x + Uz h), h̄ = tanh(W x + U (r ⊙ h)), and h becomes (1 − z) ⊙ h + z ⊙ h̄.

    These are the paper's equations; torch's GRU applies r after U, and takes no condition.
    """

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.read = nn.Linear(inputs, 3 * width)  # Wr, Wz and W
        self.gates = nn.Linear(width, 2 * width, bias=False)  # Ur and Uz
        self.candidate = nn.Linear(width, width, bias=False)  # U

    def forward(self, steps: Iterable[Tensor]) -> Iterator[Tensor]:
        """steps: `read` of each step's inputs, (sentences still going, 3 × width). Yields each step's states."""
        state = None
        for step in steps:
            going = len(step)
            if self.training:  # each new shape costs the bfloat16 kernels more than a few idle rows do
                step = functional.pad(step, (0, 0, 0, -going % ROWS_TOGETHER))
            for_gates, for_candidate = step.split([2 * self.width, self.width], dim=1)
            state = step.new_zeros(len(step), self.width) if state is None else state[: len(step)]
            reset, update = torch.addmm(for_gates, state, self.gates.weight.T).sigmoid_().chunk(2, dim=1)
            state = state.lerp(torch.addmm(for_candidate, reset * state, self.candidate.weight.T).tanh_(), update)
            yield state[:going]


def by_step(table: Tensor, rows: Tensor, sizes: list[int]) -> Iterable[Tensor]:
    """One gather is cheaper to differentiate; a gather for each step needs no memory for a long text."""
    if torch.is_grad_enabled():
        return table.index_select(0, rows).split(sizes)
    return (table.index_select(0, part) for part in rows.split(sizes))


def pooled(states: Iterator[Tensor]) -> tuple[Tensor, Tensor]:
    """Last-state pooling and max pooling, each (sentences, width)."""
    last = next(states)
    greatest = last
    ended_lasts: list[Tensor] = []  # this and the next: of the sentences that have ended, longest first
    ended_greatests: list[Tensor] = []
    for state in states:
        if len(state) < len(last):
            greatest, ended = greatest.split([len(state), len(last) - len(state)])
            ended_lasts.insert(0, last[len(state) :])
            ended_greatests.insert(0, ended)
        last = state
        greatest = torch.maximum(greatest, state)
    return torch.cat([last, *ended_lasts]).float(), torch.cat([greatest, *ended_greatests]).float()


class GRUEncoder(nn.Module):
    """One uni- or bidirectional encoder. An unknown word enters by `expansion`, a linear map from its base vector."""

    expansion: Tensor

    def __init__(self, settings: EncoderSettings, directions: int, words: int, dimensions: int) -> None:
        super().__init__()
        self.settings = settings
        self.word_width = settings.word_width or dimensions
        self.words = nn.Embedding(words + 1, self.word_width)  # 0 is the unknown word
        self.register_buffer("expansion", torch.zeros(dimensions, self.word_width))
        self.grus = [GRU(self.word_width, settings.width // directions) for _ in range(directions)]
        self.directions = nn.ModuleList(self.grus)
        self.part_widths = [settings.width]  # in the order in which `features` joins the parts
        if settings.pooling == "max":
            self.part_widths.append(settings.width // directions)
        if settings.join_words:
            self.part_widths.append(self.word_width)
        self.width = sum(self.part_widths)
        self.norm = nn.BatchNorm1d(self.width, affine=False)  # fixed once training ends

    def embed(self, batch: PackedBatch) -> Tensor:
        return self.words(batch.words) + batch.vectors @ self.expansion  # (forms, word width)

    def features(self, batch: PackedBatch, forms: Tensor) -> Tensor:
        """(sentences, width), longest first: the pooled states, and the mean word vector.

        Max pooling forgets how a sentence opens, so it comes with the last state of the last direction.
        """
        readings = [gru(by_step(gru.read(forms), batch.forms[way], batch.sizes)) for way, gru in enumerate(self.grus)]
        lasts, greatests = zip(*map(pooled, readings), strict=True)
        parts = [*greatests, lasts[-1]] if self.settings.pooling == "max" else [*lasts]
        if self.settings.join_words:
            order = batch.sentence.argsort(stable=True)
            lengths = batch.sentence.bincount()
            parts.append(functional.embedding_bag(batch.forms[0][order], forms, lengths.cumsum(0) - lengths))
        return torch.cat(parts, dim=1)

    def standardised(self, features: Tensor) -> Tensor:
        """Batch normalisation, then L2 normalisation of each part."""
        parts = self.norm(features).split(self.part_widths, dim=1)
        return torch.cat([functional.normalize(part, dim=1) for part in parts], dim=1)

    def forward(self, batch: PackedBatch) -> Tensor:
        return self.standardised(self.features(batch, self.embed(batch)))
