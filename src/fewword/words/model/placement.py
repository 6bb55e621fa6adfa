"""Adjusts a predicted vector so that it appears in its neighbours' top-ten lists, as a trained word does.

A prediction points towards its word, but is an anti-hub: no known word has it among its ten nearest. So a small
network gives a target cosine for each nearby known word, inside or outside that word's *reach* (its k-NN radius: the
cosine of its tenth nearest). Ridge regression solves for the vector. `spread` then reduces hubness among new words.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fewword.text.arrays import text_hashes, uniform_hash
from fewword.vectors.neighbours import cosines_with, nearest
from fewword.vectors.word_vectors import Vectors, unit
from fewword.words.data.contexts import Episodes, spell

CANDIDATES = 32
MOST_SHOTS = 30  # Further contexts do not count as further certainty.
WORDS_A_CALL = 256
SIGNALS = 15
WIDTH = 32
FIRST_LETTERS = 8
LAST_LETTERS = 4

ANCHORS = 16  # A word's nearest known words, whose order is kept.
KNOWN_PLACES = 7  # A new word enters another's list if it is nearer than that word's anchor of this rank.
PARTNERS = 3  # New words stay close if they are mutual nearest neighbours, at this k.
LISTERS = 4  # A word is a hub, and is moved, if more new words than this list it.
MARGIN = 1.4  # Random offsets are not quite orthogonal, so each word moves a little further than it must.
LEAST_KEPT = 0.5  # the lowest cosine of a moved vector with its original
WORDS_A_MOVE = 1_024


def ends_of(words: Sequence[str]) -> Tensor:
    """The first letters of each word, and then its last ones from the end."""
    first = spell([word[:FIRST_LETTERS] for word in words])[:, 1 : FIRST_LETTERS + 1]
    last = spell([word[::-1][:LAST_LETTERS] for word in words])[:, 1 : LAST_LETTERS + 1]
    return torch.from_numpy(np.hstack([first, last]).astype(np.uint8))


class Candidates(NamedTuple):
    """The known words that are nearest to each guess, nearest first. Each field starts with (words, candidates)."""

    directions: Tensor
    reach: Tensor
    traits: Tensor
    ends: Tensor


@dataclass
class Surroundings:
    """The known words among which new ones are placed."""

    vectors: Vectors
    counts: np.ndarray
    known_reach: np.ndarray  # Filled lazily, since a large vocabulary is slow to search; NaN until then.

    @classmethod
    def without(cls, hidden: np.ndarray, vectors: Vectors, counts: np.ndarray, reach: np.ndarray) -> Self:
        """`reach` is that of the words that are left."""
        rows = np.setdiff1d(np.arange(len(vectors)), hidden)
        return cls(Vectors([vectors.words[row] for row in rows], vectors.matrix[rows]), counts[rows], reach)

    def reach(self, rows: np.ndarray) -> np.ndarray:
        missing = np.unique(rows[np.isnan(self.known_reach[rows])])
        if len(missing):
            own = self.vectors.matrix[missing]
            tenth = nearest(own, self.vectors, missing)[0][:, -1:]
            # A search's own cosines vary in their last digit with the other words that it is asked for.
            self.known_reach[missing] = cosines_with(own, tenth, self.vectors)[:, 0]
        return self.known_reach[rows]

    @cached_property
    def mean(self) -> Tensor:
        return torch.from_numpy(unit(self.vectors.mean_direction))

    @cached_property
    def _traits(self) -> Tensor:
        """How common each word is, how long its vector is, and how near that lies to the mean."""
        traits = np.column_stack(
            [np.log1p(self.counts), self.vectors.lengths, self.vectors.directions @ self.mean.numpy()]
        )
        return torch.from_numpy((traits - traits.mean(axis=0)) / (traits.std(axis=0) + 1e-2)).float()

    @cached_property
    def _ends(self) -> Tensor:
        return ends_of(self.vectors.words)

    def candidates(self, rows: np.ndarray, reach: np.ndarray) -> Candidates:
        at = torch.from_numpy(rows)
        directions = F.embedding(at, torch.from_numpy(self.vectors.directions))
        return Candidates(directions, torch.from_numpy(reach), self._traits[at], self._ends[at])


class Guesses(NamedTuple):
    directions: Tensor  # (words, dimensions)
    shots: Tensor
    ends: Tensor


class Placed(NamedTuple):
    vectors: np.ndarray
    anchors: np.ndarray  # The rows of the candidates that each vector ends nearest to, nearest first.

    @classmethod
    def freely(cls, vectors: np.ndarray) -> Self:
        return cls(vectors, np.zeros((len(vectors), 0), np.int64))


def _votes(likeness: Tensor, within_reach: Tensor, belief: Tensor) -> Tensor:
    """Each candidate's expected cosine with the word, and chance of listing it, if it resembles those in `belief`."""
    return torch.cat([8 * (likeness @ belief) - 4, 5 * (within_reach @ belief)], dim=-1)


class Placer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.read = nn.Sequential(nn.Linear(SIGNALS, WIDTH), nn.GELU())
        self.believe = nn.Linear(WIDTH, 2)
        self.decide = nn.Sequential(nn.Linear(2 * WIDTH + 4, WIDTH), nn.GELU(), nn.Linear(WIDTH, 3))
        self.start = nn.Parameter(torch.tensor([0.45, 0.0]))  # These are the shares of the guess and of the mean.

    def _signals(self, guesses: Guesses, near: Candidates, cosines: Tensor) -> Tensor:
        """What is known of each candidate by itself, scaled to about one: (words, candidates, SIGNALS - 4)."""
        same = near.ends == guesses.ends[:, None]
        place = torch.arange(1, cosines.shape[1] + 1).log()
        columns = [
            8 * cosines - 3,
            10 * (cosines - cosines[:, :1]),
            8 * near.reach - 5,
            8 * near.reach.mean(dim=1, keepdim=True) - 5,
            same[..., :FIRST_LETTERS].cumprod(dim=-1).sum(dim=-1) / 4,
            same[..., FIRST_LETTERS:].cumprod(dim=-1).sum(dim=-1) / 2,
            guesses.shots.clamp(max=MOST_SHOTS).log()[:, None] / 2,
            place / 2 - 1,
        ]
        return torch.cat([torch.stack(torch.broadcast_tensors(*columns), dim=-1), near.traits], dim=-1)

    def forward(self, guesses: Guesses, near: Candidates, mean: Tensor) -> tuple[Tensor, Tensor]:
        """The written directions, and for each candidate the log-odds that it lists the true vector."""
        cosines = (near.directions @ guesses.directions[..., None])[..., 0]  # (words, candidates)
        gram = near.directions @ near.directions.mT  # (words, candidates, candidates)
        likeness = gram * (1 - torch.eye(gram.shape[1]))
        within_reach = (20 * (likeness - near.reach[..., None])).sigmoid()
        first_belief = torch.stack([20 * cosines, 60 * cosines], dim=-1).softmax(dim=1)
        signals = [self._signals(guesses, near, cosines), _votes(likeness, within_reach, first_belief)]
        states = self.read(torch.cat(signals, dim=-1))  # (words, candidates, WIDTH)
        votes = _votes(likeness, within_reach, self.believe(states).softmax(dim=1))
        summary = states.mean(dim=1, keepdim=True).expand_as(states)
        margin, slack, log_odds = self.decide(torch.cat([states, summary, votes], dim=-1)).unbind(-1)

        wanted = near.reach + 0.1 * margin - 0.08
        start = self.start[0] * guesses.directions + self.start[1] * mean
        shortfall = wanted - (near.directions @ start[..., None])[..., 0]
        ridge = torch.diag_embed((slack - 0.5).exp().clamp(1e-3, 100))
        shares = torch.linalg.solve(gram + ridge, shortfall)  # (words, candidates)
        return F.normalize(start + (shares[:, None] @ near.directions)[:, 0], dim=-1), log_odds - 2


@dataclass
class Placement:
    placer: Placer
    around: Surroundings

    @classmethod
    def restore(cls, tensors: Mapping[str, np.ndarray], vectors: Vectors, counts: np.ndarray) -> Self:
        with torch.random.fork_rng(devices=[]):
            placer = Placer()
        placer.load_state_dict({name: torch.from_numpy(tensors[name]) for name in placer.state_dict()})
        reach = np.full(len(vectors), np.nan, np.float32)
        reach[tensors["reach_rows"]] = tensors["reach"]
        return cls(placer, Surroundings(vectors, counts, reach))

    def tensors(self) -> dict[str, np.ndarray]:
        rows = np.flatnonzero(~np.isnan(self.around.known_reach))
        weights = {name: value.numpy() for name, value in self.placer.state_dict().items()}
        return weights | {"reach_rows": rows, "reach": self.around.known_reach[rows]}

    @torch.no_grad()
    def place(
        self, predicted: np.ndarray, episodes: Episodes, crowd: np.ndarray, around: Surroundings | None = None
    ) -> Placed:
        """Unit vectors, each independent of the other new words. `crowd` has the rows of the nearest known words."""
        around = around or self.around
        words = episodes.words
        rows = np.ascontiguousarray(crowd[:, :CANDIDATES])
        reach = around.reach(rows)
        shots = torch.from_numpy(episodes.counts).float()
        guesses = Guesses(torch.from_numpy(unit(predicted)).float(), shots, ends_of(words))
        placed = []
        order = []
        for first in range(0, len(words), WORDS_A_CALL):
            some = slice(first, first + WORDS_A_CALL)
            near = around.candidates(rows[some], reach[some])
            directions, _ = self.placer(Guesses(*(field[some] for field in guesses)), near, around.mean)
            placed.append(directions)
            order.append((near.directions @ directions[..., None])[..., 0].argsort(descending=True)[:, :ANCHORS])
        return Placed(torch.cat(placed).numpy(), np.take_along_axis(rows, torch.cat(order).numpy(), axis=1))


def _own_directions(directions: np.ndarray, words: list[str]) -> Tensor:
    """A random sign vector for each word, seeded by its spelling and correlated with its mutual neighbours'."""
    dimensions = directions.shape[1]
    cells = text_hashes(words)[:, None] * np.uint64(dimensions) + np.arange(dimensions, dtype=np.uint64)
    signs = torch.from_numpy(uniform_hash(cells) < 0.5).float() * 2 - 1
    numbers = np.arange(len(words))
    closest = nearest(directions, Vectors(words, directions), numbers, PARTNERS, rough=True)[0]
    is_mutual = torch.from_numpy((closest[closest] == numbers[:, None, None]).any(axis=-1)).float()
    partners = F.embedding_bag(torch.from_numpy(closest), signs, per_sample_weights=is_mutual, mode="sum")
    return signs + signs * partners


def _shares_kept(directions: np.ndarray, words: list[str], entry: np.ndarray) -> np.ndarray:
    """The cosine that each word keeps with its old direction. `entry` is the cosine at which it lists another."""
    searchers = Vectors(words, directions)
    searchers.directions = directions / entry.clip(0.1)[:, None]  # Above one, a product then means "is listed".
    pull = nearest(directions, searchers, np.arange(len(words)), LISTERS + 1, rough=True)[1][:, -1]
    return (pull.clip(min=1) ** -MARGIN).clip(min=LEAST_KEPT)


def spread(written: np.ndarray, words: list[str], anchors: np.ndarray, known: Vectors) -> np.ndarray:
    """Reduce hubness: move new words apart where they would be each other's only neighbours.

    A word moves at right angles to its `anchors`, the rows of its nearest known words, so their order stays.
    """
    if len(words) <= LISTERS + 1 or anchors.shape[1] < KNOWN_PLACES:
        return written
    directions = unit(written)
    entry = (directions * known.directions[anchors[:, KNOWN_PLACES - 1]]).sum(axis=1)
    kept = _shares_kept(directions, words, entry)
    moving = np.flatnonzero(kept < 1)
    asides = _own_directions(directions, words)
    table = torch.from_numpy(known.directions)
    for some in np.array_split(moving, len(moving) // WORDS_A_MOVE + 1):
        own = torch.from_numpy(directions[some])
        near = F.embedding(torch.from_numpy(anchors[some, : known.dimensions // 2]), table)
        fixed = torch.cat([near, own[:, None]], dim=1)  # (words, anchors + 1, dimensions)
        aside = asides[some]
        along = torch.linalg.solve(fixed @ fixed.mT + 1e-3 * torch.eye(fixed.shape[1]), fixed @ aside[..., None])
        aside = F.normalize(aside - (along.mT @ fixed)[:, 0], dim=1)
        share = torch.from_numpy(kept[some, None])
        directions[some] = (share * own + (1 - share**2).sqrt() * aside).numpy()
    return unit(directions) * np.linalg.norm(written, axis=1, keepdims=True)
