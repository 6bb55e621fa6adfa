"""Two ways to initialise a new token's embedding from its contexts, and the choice between them."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from fewword.pretrained.encoder import PretrainedEncoder
from fewword.pretrained.substitutes import ContextReader, SubstituteScorer
from fewword.text.arrays import offsets_of, text_hashes, uniform_hash
from fewword.tokens.candidates import WordCorpus, WordUses

INVERSE_TEMPERATURE = 4.0  # inverse temperature of the softmax over substitutes
DISCOUNT = 0.5  # Logit adjustment: the share of a substitute's prior logit that is subtracted.
OWN_WORD = 0.3  # The penalty, times log count, on a word that the corpus uses: it is likelier a sibling than a synonym.
CLAIMED = 1.5  # The penalty on a substitute that fits another word better, times the gap between the two scores.
MOST_SHORTFALL = 3.0  # A larger gap counts as this.
CONTEXT_PIECES = 12

EPISODES = 150
FEW_EPISODES = 20
EPISODE_CONTEXTS = 4
SHORTEST_WORD = 4


class InitialRows(NamedTuple):
    rows: Tensor  # (words, width)
    like: list[list[str]]  # The known words that each guess is nearest to, best first.


class Initializer(Protocol):
    name: str

    def guess(self, uses: Sequence[WordUses]) -> InitialRows:
        """Every word must have a context. One that the encoder knows is never among its own neighbours."""


def _own_columns(uses: Sequence[WordUses], words: Sequence[str]) -> tuple[list[int], list[int]]:
    column = {word: at for at, word in enumerate(words)}
    known = [number for number, use in enumerate(uses) if use.word in column]
    return known, [column[uses[number].word] for number in known]


def _best(scores: Tensor, words: Sequence[str]) -> list[list[str]]:
    return [[words[column] for column in columns] for columns in scores.topk(min(5, len(words))).indices.tolist()]


class SubstituteMean:
    """Lexical substitution: the mean embedding of the words that a masked language model predicts in the slot."""

    name = "the reader's substitutes"

    def __init__(self, reader: ContextReader, encoder: PretrainedEncoder, corpus: WordCorpus) -> None:
        self._reader = reader
        theirs = dict(zip(*reader.whole_words, strict=True))
        shared = {word: token for word, token in zip(*encoder.whole_words, strict=True) if word in theirs}
        self.words = list(shared)
        self._rows = encoder.table[list(shared.values())].cpu()
        ids = np.array([theirs[word] for word in self.words], np.int64)
        self._scorer = SubstituteScorer(reader, ids, self.words, DISCOUNT)
        self._in_corpus = torch.from_numpy(np.log1p(corpus.counts(self.words))).float()

    def _mean_states(self, uses: Sequence[WordUses]) -> Tensor:
        states = torch.from_numpy(self._reader.read([context for use in uses for context in use.contexts]))
        return torch.stack([own.mean(dim=0) for own in states.split([len(use.contexts) for use in uses])])

    def calibrate(self, uses: Sequence[WordUses]) -> None:
        self._scorer.calibrate(self._mean_states(uses).mean(dim=0))

    def guess(self, uses: Sequence[WordUses]) -> InitialRows:
        scores = self._scorer.scores(self._mean_states(uses), [use.word for use in uses])  # (uses, known words)
        scores = (scores - OWN_WORD * self._in_corpus).log_softmax(dim=1)
        shortfall = (scores.amax(dim=0) - scores).clamp(max=MOST_SHORTFALL)
        scores -= CLAIMED * shortfall * (2 * scores).softmax(dim=1).amax(dim=0)
        shares = (INVERSE_TEMPERATURE * scores).softmax(dim=1)
        lengths = shares @ self._rows.norm(dim=1, keepdim=True)
        return InitialRows(F.normalize(shares @ self._rows, dim=1) * lengths, _best(scores, self.words))


class ContextMean:
    """The mean embedding of the surrounding tokens, with SIF weights. It needs no second model."""

    name = "the mean of the contexts"

    def __init__(self, encoder: PretrainedEncoder, corpus: WordCorpus) -> None:
        self._encoder = encoder
        self._table = encoder.table.cpu()
        self._mean = self._table.mean(dim=0)
        self._length = (self._table - self._mean).norm(dim=1).median()
        words, ids = encoder.whole_words
        counts = corpus.counts(words)
        self._weights = torch.zeros(len(self._table))
        self._weights[ids] = torch.from_numpy(1e-3 / (1e-3 + counts / max(counts.sum(), 1))).float()

    def _pieces_around(self, use: WordUses) -> list[int]:
        sides = [side for context in use.contexts for side in context[:2]]
        encoded = self._encoder.tokeniser.encode_batch_fast(sides, add_special_tokens=False)
        before = [side.ids[-CONTEXT_PIECES:] for side in encoded[0::2]]
        after = [side.ids[:CONTEXT_PIECES] for side in encoded[1::2]]
        return list(chain(*before, *after))

    def guess(self, uses: Sequence[WordUses]) -> InitialRows:
        bags = [self._pieces_around(use) for use in uses]
        ids = torch.tensor(list(chain(*bags)), dtype=torch.long)
        starts = torch.from_numpy(offsets_of(np.array([len(bag) for bag in bags]))[:-1])
        centred = F.normalize(self._table - self._mean, dim=1)
        sums = F.embedding_bag(ids, centred, starts, mode="sum", per_sample_weights=self._weights[ids])
        words, word_ids = self._encoder.whole_words
        scores = sums @ centred[word_ids].T
        scores[_own_columns(uses, words)] = -torch.inf
        return InitialRows(self._mean + self._length * F.normalize(sums, dim=1), _best(scores, words))


def _episodes(corpus: WordCorpus, encoder: PretrainedEncoder) -> tuple[list[WordUses], np.ndarray]:
    """Some whole-word tokens in their contexts, and their ids."""
    words, ids = encoder.whole_words
    suitable = np.array([len(word) >= SHORTEST_WORD and word == word.lower() for word in words], bool)
    eligible = np.flatnonzero(suitable & (corpus.counts(words) >= EPISODE_CONTEXTS))
    chosen = eligible[np.argsort(uniform_hash(text_hashes(words[number] for number in eligible)))[:EPISODES]]
    uses = corpus.uses([words[number] for number in chosen], EPISODE_CONTEXTS)
    found = np.array([bool(use.contexts) for use in uses], bool)
    return [use for use in uses if use.contexts], ids[chosen[found]]


def _closeness(initializer: Initializer, uses: list[WordUses], ids: np.ndarray, encoder: PretrainedEncoder) -> float:
    """The mean cosine of the guessed rows with the true ones, without the mean that all rows share."""
    table = encoder.table.cpu()
    mean = table.mean(dim=0)
    return float(F.cosine_similarity(initializer.guess(uses).rows - mean, table[ids] - mean).mean())


def choose_initializer(
    corpus: WordCorpus, encoder: PretrainedEncoder, reader: ContextReader | None
) -> tuple[Initializer, dict[str, Any]]:
    """The better initializer, and the facts for the card. With too few episodes to tell, substitutes are preferred."""
    initializers: list[Initializer] = [ContextMean(encoder, corpus)]
    uses, ids = _episodes(corpus, encoder)
    can_tell = len(uses) >= FEW_EPISODES
    if reader and (substitutes := SubstituteMean(reader, encoder, corpus)).words:
        initializers.insert(0, substitutes)
        if can_tell:
            substitutes.calibrate(uses)
    scores = {initializer.name: _closeness(initializer, uses, ids, encoder) for initializer in initializers if can_tell}
    best = max(initializers, key=lambda initializer: scores.get(initializer.name, 0))
    return best, {"guesser": best.name, "episodes": len(uses), "episode_cosines": scores}
