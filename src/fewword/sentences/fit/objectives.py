"""What the encoder is trained for: to write its neighbouring sentences, or to pick them out."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewword.sentences.model.inputs import Batch
from fewword.sentences.model.network import GRU
from fewword.sentences.settings import EncoderSettings

HEAD_WIDTH = 256
COMMON_WORDS = (1_000, 5_000)  # the adaptive softmax's clusters


class ConditionalGRU(nn.Module):
    """The reset gate, the update gate and the candidate each get their own projection of the sentence vector."""

    def __init__(self, inputs: int, width: int, condition: int) -> None:
        super().__init__()
        self.gru = GRU(inputs, width)
        self.condition = nn.Linear(condition, 3 * width, bias=False)  # Cr, Cz and C

    def forward(self, inputs: Tensor, sizes: list[int], vectors: Tensor) -> Tensor:
        """inputs: (tokens, word width), packed by step; vectors: (sentences, condition). Returns (tokens, width)."""
        condition = self.condition(vectors)
        steps = (step + condition[: len(step)] for step in self.gru.read(inputs).split(sizes))
        return torch.cat(list(self.gru(steps)))


class Decoders(nn.Module):
    """Skip-Thought: one decoder writes the next sentence and one the previous, a word at a time and then its end."""

    def __init__(self, settings: EncoderSettings, words: int, word_width: int, condition: int) -> None:
        super().__init__()
        self.end = words + 1  # the number of the mark that ends a sentence
        self.sides = nn.ModuleList(ConditionalGRU(word_width, settings.width, condition) for _ in range(2))
        cutoffs = [cutoff for cutoff in COMMON_WORDS if cutoff < words]
        if settings.softmax == "adaptive" and cutoffs:
            self.softmax: nn.Module = nn.AdaptiveLogSoftmaxWithLoss(settings.width, words + 2, cutoffs, div_value=2.0)
        else:
            self.softmax = nn.Linear(settings.width, words + 2)

    def _surprise(self, states: Tensor, words: Tensor) -> Tensor:
        words = (words + 1) % (self.end + 1)  # the end mark is common, so it goes first
        if isinstance(self.softmax, nn.Linear):
            return functional.cross_entropy(self.softmax(states), words)
        with torch.autocast(states.device.type, enabled=False):
            return self.softmax(states.float(), words).loss

    def forward(self, vectors: Tensor, pairs: Tensor, batch: Batch, forms: Tensor) -> Tensor:
        """pairs: (2, pairs), the places of a sentence and of the one after it."""
        sizes = [len(vectors), *batch.sizes]  # a step of zeros goes first, from which the first word is written
        lengths = batch.sentence.bincount()
        inputs = torch.cat([forms.new_zeros(len(vectors), forms.shape[1]), forms.index_select(0, batch.forms[0])])
        sentence = torch.cat([torch.arange(len(vectors), device=vectors.device), batch.sentence])
        step = torch.repeat_interleave(torch.tensor(sizes, device=vectors.device))
        words = torch.full_like(sentence, self.end)
        words[step < lengths[sentence]] = batch.words[batch.forms[0]]
        losses = []
        for decoder, (source, target) in zip(self.sides, (pairs, pairs.flip(0)), strict=True):
            conditions = torch.zeros_like(vectors).index_copy(0, target, vectors[source]) * vectors.shape[1] ** 0.5
            is_target = torch.isin(sentence, target)
            losses.append(self._surprise(decoder(inputs, sizes, conditions)[is_target], words[is_target]))
        return torch.stack(losses).sum()


class Contrastive(nn.Module):
    """Quick-Thoughts (Logeswaran & Lee 2018): pick the neighbouring sentence among the batch.

    It is picked twice. By the cosine of the vectors themselves, which is what search uses; and through a pair of
    heads that know which sentence comes first, so that the vector also keeps what differs between neighbours.
    """

    def __init__(self, settings: EncoderSettings, width: int) -> None:
        super().__init__()
        self.sharpness = settings.sharpness
        self.heads = nn.Linear(width, 2 * HEAD_WIDTH)

    def _choice(self, before: Tensor, after: Tensor, pairs: Tensor) -> Tensor:
        logits = (functional.normalize(before, dim=1) @ functional.normalize(after, dim=1).T).float() * self.sharpness
        logits = logits.fill_diagonal_(-torch.inf)
        first, second = pairs
        return functional.cross_entropy(logits[first], second) + functional.cross_entropy(logits.T[second], first)

    def forward(self, vectors: Tensor, pairs: Tensor, batch: Batch, forms: Tensor) -> Tensor:
        before, after = self.heads(vectors).chunk(2, dim=1)
        return (self._choice(vectors, vectors, pairs) + self._choice(before, after, pairs)) / 4
