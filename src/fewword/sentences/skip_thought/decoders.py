"""Skip-Thought's decoders, which write a sentence's neighbours from its vector."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewword.sentences.settings import EncoderSettings
from fewword.sentences.skip_thought.encoder import GRU
from fewword.sentences.skip_thought.inputs import PackedBatch

CONDITION_LENGTH = 4.0  # the norm of each part of a sentence's vector, as a decoder is given it
OUTPUT_LENGTH = 3.0  # the initial norm of a word's output embedding
COMMON_WORDS = (1_000, 5_000)  # the adaptive softmax's clusters


class ConditionalGRU(nn.Module):
    """The reset gate, the update gate and the candidate each get their own projection of the sentence vector."""

    def __init__(self, inputs: int, width: int, condition: int) -> None:
        super().__init__()
        self.gru = GRU(inputs, width)
        self.condition = nn.Linear(condition, 3 * width, bias=False)  # Cr, Cz and C
        nn.init.zeros_(self.condition.weight)  # The vectors say nothing yet, and would only be noise.

    def forward(self, inputs: Tensor, sizes: list[int], vectors: Tensor) -> Tensor:
        """inputs: (tokens, word width), packed by step; vectors: (sentences, condition). Returns (tokens, width)."""
        condition = self.condition(vectors)
        steps = (step + condition[: len(step)] for step in self.gru.read(inputs).split(sizes))
        return torch.cat(list(self.gru(steps)))


class Decoders(nn.Module):
    """Skip-Thought: one decoder writes the next sentence and one the previous, a word at a time and then its end."""

    def __init__(self, settings: EncoderSettings, words: int, word_width: int, condition: int, sides: int = 2) -> None:
        super().__init__()
        self.end = words + 1  # the number of the mark that ends a sentence
        self.sides = nn.ModuleList(ConditionalGRU(word_width, settings.width, condition) for _ in range(sides))
        cutoffs = [cutoff for cutoff in COMMON_WORDS if cutoff < words]
        if settings.softmax == "adaptive" and cutoffs:
            self.softmax: nn.Module = nn.AdaptiveLogSoftmaxWithLoss(settings.width, words + 2, cutoffs, div_value=2.0)
        else:
            self.softmax = nn.Linear(settings.width, words + 2)

    def _word_rows(self) -> list[Tensor]:
        """The softmax's weights for each cluster of words, less its first two rows: the end and the unknown word."""
        if isinstance(self.softmax, nn.Linear):
            return [self.softmax.weight[2:]]
        softmax: Any = self.softmax
        return [softmax.head.weight[2 : softmax.shortlist_size], *(tail[1].weight for tail in softmax.tail)]

    @torch.no_grad()
    def start_at(self, base: Tensor) -> None:
        """Initialise the output embeddings from the base vectors. base: (words, dimensions), the commonest first.

        Like words are then likely together, before either has been seen. A row may be narrower than a base vector, so
        it takes the principal components, after one number for the word's frequency by Zipf's law.
        """
        _, axes = torch.linalg.eigh(base.T @ base)
        frequency = -torch.arange(1.0, len(base) + 1).log()
        rows = torch.cat([frequency[:, None], OUTPUT_LENGTH * base @ axes.flip(1)], dim=1)
        tables = self._word_rows()
        for table, part in zip(tables, rows.split([len(table) for table in tables]), strict=True):
            width = min(table.shape[1], part.shape[1])
            table[:, :width] += (part - part.mean(dim=0))[:, :width]

    def _cross_entropy(self, states: Tensor, words: Tensor) -> Tensor:
        words = (words + 1) % (self.end + 1)  # the end mark is common, so it goes first
        if isinstance(self.softmax, nn.Linear):
            return functional.cross_entropy(self.softmax(states), words)
        with torch.autocast(states.device.type, enabled=False):
            return self.softmax(states.float(), words).loss

    def next_word_scores(self, written: Tensor, vector: Tensor) -> Tensor:
        """The log-probability of each word's number, and last of the end. written: (words so far, word width)."""
        inputs = functional.pad(written, (0, 0, 1, 0))
        state = self.sides[0](inputs, [1] * len(inputs), vector[None] * CONDITION_LENGTH)[-1:]
        if isinstance(self.softmax, nn.AdaptiveLogSoftmaxWithLoss):
            return self.softmax.log_prob(state)[0].roll(-1)
        return self.softmax(state)[0].log_softmax(dim=0).roll(-1)

    def forward(self, vectors: Tensor, pairs: Tensor, batch: PackedBatch, forms: Tensor) -> Tensor:
        return self.losses(vectors, pairs, batch, forms).sum()

    def losses(self, vectors: Tensor, pairs: Tensor, batch: PackedBatch, forms: Tensor) -> Tensor:
        """Each decoder's cross-entropy per word. pairs: (2, pairs), the places of a sentence and of the one after."""
        sizes = [len(vectors), *batch.sizes]  # a step of zeros goes first, from which the first word is written
        lengths = batch.sentence.bincount()
        inputs = torch.cat([forms.new_zeros(len(vectors), forms.shape[1]), forms.index_select(0, batch.forms[0])])
        sentence = torch.cat([torch.arange(len(vectors), device=vectors.device), batch.sentence])
        step = torch.repeat_interleave(torch.tensor(sizes, device=vectors.device))
        words = torch.full_like(sentence, self.end)
        words[step < lengths[sentence]] = batch.words[batch.forms[0]]
        losses = []
        for decoder, (source, target) in zip(self.sides, (pairs, pairs.flip(0)), strict=False):
            conditions = torch.zeros_like(vectors).index_copy(0, target, vectors[source]) * CONDITION_LENGTH
            is_target = torch.isin(sentence, target)
            losses.append(self._cross_entropy(decoder(inputs, sizes, conditions)[is_target], words[is_target]))
        return torch.stack(losses)
