"""Nearest-neighbour search among word vectors, and how well predicted vectors fit among their true neighbours."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import conv2d

from fewword.devices import has_bfloat16, side_by_side
from fewword.metrics import f1_of_counts, ranks_of
from fewword.vectors.word_vectors import Vectors, unit

NEIGHBOURS = 10
BLOCK_BYTES = 25_000_000  # of cosines in memory at a time, for each thread
FEWEST_QUERIES = 32  # in a block, however many words there are
TILE = 64  # Products are fastest for a multiple of this many queries.
MANY_COSINES = 1_000_000  # From this many, a search in half precision comes first, where that is faster.
HALF_PRECISION = 0.005  # A cosine is then wrong by less than this.
SPARE = 14  # extra candidates that such a search keeps for exact rescoring
ROWS_IN_CACHE = 1_024
GROUP = 16  # words in each block of `_top_words`

MOST_COSINES = 3_000_000_000  # Beyond this, `HiddenWords` queries with an evenly spaced sample of the known words.


def _blocks(queries: np.ndarray, directions: Tensor) -> list[slice]:
    fitting = BLOCK_BYTES // (len(directions) * directions.element_size())
    step = max(fitting - fitting % TILE, FEWEST_QUERIES)
    return [slice(start, start + step) for start in range(0, len(queries), step)]


def _similarities(queries: np.ndarray, directions: Tensor) -> Tensor:
    """(queries, words), stored word by word.

    In float32, the product is written as a convolution, which torch gives to oneDNN: on AMD's processors, that is
    three times as fast as MKL's multiplication.
    """
    asked = torch.from_numpy(unit(queries)).to(directions.dtype)
    if directions.dtype == torch.bfloat16:
        return (directions @ asked.T).T
    words = directions[None, :, None].permute(0, 3, 1, 2)  # (1, dimensions, words, 1)
    return conv2d(words, asked[:, :, None, None])[0, :, :, 0]


def _highest(scores: Tensor, top: int) -> Tensor:
    """The places of each row's highest scores, in no order. numpy finds them several times as fast as torch."""
    return torch.from_numpy(np.argpartition(scores.float().contiguous().numpy(), -top)[:, -top:])


def _group_maxima(by_group: Tensor) -> Tensor:
    """Positive bfloat16 numbers are in the order of their bits, and integers are compared far faster."""
    if by_group.dtype == torch.bfloat16:
        return by_group.view(torch.int16).amax(dim=1).view(torch.bfloat16)
    return by_group.amax(dim=1)


def _top_words(cosines: Tensor, top: int) -> tuple[Tensor, Tensor]:
    """A faster `topk`: the best words lie in the groups that have the best maxima, or among the few left over."""
    queries, words = cosines.shape
    groups = words // GROUP
    if groups < 2 * top:
        return cosines.topk(top)
    maxima = _group_maxima(cosines.T[: groups * GROUP].unflatten(0, (groups, GROUP)))  # (groups, queries)
    members = (GROUP * _highest(maxima.T, top)[..., None] + torch.arange(GROUP)).flatten(1)
    left_over = torch.arange(groups * GROUP, words).expand(queries, -1)
    candidates = torch.cat([members, left_over], dim=1)
    best = candidates.gather(1, _highest(cosines.gather(1, candidates), top))
    values, order = cosines.gather(1, best).float().sort(descending=True)
    return values, best.gather(1, order)


def ranks(predicted: np.ndarray, rows: np.ndarray, vectors: Vectors) -> np.ndarray:
    """The rank of each true vector among all, by cosine with the prediction."""
    found = np.zeros(len(predicted))
    directions = torch.from_numpy(vectors.directions).float()
    for block in _blocks(predicted, directions):
        scores = _similarities(predicted[block], directions).numpy()
        found[block] = ranks_of(scores[np.arange(len(scores)), rows[block]], scores)
    return found


def cosines(predicted: np.ndarray, rows: np.ndarray, vectors: Vectors) -> np.ndarray:
    return (unit(predicted) * vectors.directions[rows]).sum(axis=-1)


def _search(
    queries: np.ndarray, vectors: Vectors, without: np.ndarray, top: int, rough: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    shape = (len(queries), min(top, len(vectors) - 1))
    rows = np.zeros(shape, np.int64)
    closeness = np.zeros(shape, np.float32)
    directions = vectors.rough_directions if rough else torch.from_numpy(vectors.directions).float()

    def search_block(block: slice) -> None:
        similarity = _similarities(queries[block], directions)
        known = np.flatnonzero(without[block] >= 0)
        similarity[known, without[block][known]] = -2  # below any cosine
        values, rows[block] = _top_words(similarity, shape[1])
        closeness[block] = values.float()

    side_by_side(search_block, _blocks(queries, directions))
    return rows, closeness


def cosines_with(queries: np.ndarray, rows: np.ndarray, vectors: Vectors) -> np.ndarray:
    """The cosine of each query with each of its own `rows`."""
    directions = unit(queries)
    found = np.zeros(rows.shape, np.float32)
    step = max(ROWS_IN_CACHE // rows.shape[1], 1)
    for first in range(0, len(rows), step):
        some = slice(first, first + step)
        found[some] = np.einsum("qrd,qd->qr", vectors.directions[rows[some]], directions[some])
    return found


def _best_of(queries: np.ndarray, rows: np.ndarray, vectors: Vectors, top: int) -> tuple[np.ndarray, np.ndarray]:
    """`nearest`, among each query's own `rows` alone."""
    values, places = torch.from_numpy(cosines_with(queries, rows, vectors)).topk(min(top, rows.shape[1]))
    return np.take_along_axis(rows, places.numpy(), axis=1), values.numpy()


def nearest(
    queries: np.ndarray, vectors: Vectors, without: np.ndarray | None = None, top: int = NEIGHBOURS, rough: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The rows and cosines of each query's nearest words, leaving out its row in `without` (-1 for none).

    `rough` lets a large search run in bfloat16 without rescoring, which is good to two digits.
    """
    without = np.full(len(queries), -1) if without is None else without
    is_large = len(queries) >= FEWEST_QUERIES and len(queries) * len(vectors) >= MANY_COSINES
    if not is_large or not has_bfloat16(torch.device("cpu")):
        return _search(queries, vectors, without, top)
    if rough:
        return _search(queries, vectors, without, top, rough=True)
    shortlist, estimates = _search(queries, vectors, without, top + SPARE, rough=True)
    rows, closeness = _best_of(queries, shortlist, vectors, top)
    beyond = estimates[:, -1].clip(min=0) + HALF_PRECISION  # No word outside the shortlist is nearer than this.
    unsure = np.flatnonzero(beyond > closeness[:, -1])
    rows[unsure], closeness[unsure] = _search(queries[unsure], vectors, without[unsure], top)
    return rows, closeness


def nearest_words(queries: np.ndarray, vectors: Vectors, without: np.ndarray | None = None) -> list[list[str]]:
    return [[vectors.words[row] for row in rows] for rows in nearest(queries, vectors, without)[0]]


def among(neighbours: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each of a word's neighbours, whether it is among that word's `others`. Both have a row for each word."""
    return (neighbours[:, :, None] == others[:, None, :]).any(axis=-1)


class Neighbourhoods:
    """The true neighbours of some words. Judges whether a prediction would sit among them in the vector file."""

    def __init__(self, rows: np.ndarray, vectors: Vectors) -> None:
        self._rows = rows
        self._vectors = vectors
        self._true = nearest(vectors.matrix[rows], vectors, rows)[0]  # (words, 10)
        distinct, number = np.unique(self._true, return_inverse=True)
        theirs, closeness = nearest(vectors.matrix[distinct], vectors, distinct, NEIGHBOURS + 1)
        # The cosine needed to enter each neighbour's own ten nearest, once the word itself is taken out.
        listed = (theirs[number, :-1] == rows[:, None, None]).any(axis=-1)
        self._entry = np.where(listed, closeness[number, -1], closeness[number, -2])

    def overlap(self, predicted: np.ndarray) -> np.ndarray:
        """The share of each prediction's ten nearest words that are among the true ten."""
        found = nearest(predicted, self._vectors, self._rows)[0]
        return among(found, self._true).mean(axis=-1)

    def found(self, predicted: np.ndarray) -> np.ndarray:
        """The share of the true ten that would have the prediction among their own ten nearest."""
        return (cosines(predicted[:, None], self._true, self._vectors) > self._entry).mean(axis=-1)


@dataclass
class Findings:
    """An entry for each hidden word. A *pair* is a reverse nearest neighbour: a known word with it in its top ten."""

    true_pairs: np.ndarray
    written_pairs: np.ndarray
    shared_pairs: np.ndarray
    overlap: np.ndarray  # The share of its ten nearest that are among the true ten.
    new_neighbours: np.ndarray  # The share of its ten nearest that are hidden words too.

    @property
    def counts(self) -> np.ndarray:
        return np.column_stack([self.shared_pairs, self.written_pairs, self.true_pairs]).astype(float)

    def summary(self) -> dict[str, float]:
        shared, written, true = self.counts.sum(axis=0).tolist()
        return {
            "precision": shared / max(written, 1),
            "recall": shared / max(true, 1),
            "f1": float(f1_of_counts(self.counts.sum(axis=0))),
            "overlap": float(self.overlap.mean()),
            "new_neighbours": float(self.new_neighbours.mean()),
            "most_lists": int(self.written_pairs.max()),
        }


class HiddenWords:
    """Held-out words, removed from a vocabulary. Scores the vector file that their predictions would make."""

    def __init__(self, rows: np.ndarray, vectors: Vectors) -> None:
        self._rows = rows
        self._vectors = vectors
        known_rows = np.setdiff1d(np.arange(len(vectors)), rows)
        known = Vectors([vectors.words[row] for row in known_rows], vectors.directions[known_rows])
        searchers = np.arange(0, len(known), len(known) ** 2 // MOST_COSINES + 1)
        self._searchers = known.matrix[searchers]
        self._rivals = nearest(self._searchers, known, searchers)[1]  # (searchers, 10)
        self.reach = np.full(len(known), np.nan, np.float32)  # The cosine of each known word's tenth nearest.
        self.reach[searchers] = self._rivals[:, -1]
        self._true_pairs = self._pairs(vectors.matrix[rows])
        self._true_neighbours = nearest(vectors.matrix[rows], vectors, rows)[0]

    def _pairs(self, written: np.ndarray) -> np.ndarray:
        """Each pair as one number: known word * number of hidden words + hidden word."""
        padded = np.vstack([written, written[:1] * 0])  # `nearest` always leaves room for one word to be left out.
        hidden, closeness = nearest(self._searchers, Vectors([""] * len(padded), padded))
        entry = np.sort(np.hstack([self._rivals, closeness]), axis=1)[:, -NEIGHBOURS:][:, :1]
        searcher, place = np.nonzero((closeness >= entry) & (hidden < len(written)))
        return searcher * len(written) + hidden[searcher, place]

    def findings(self, written: np.ndarray) -> Findings:
        words = len(written)
        pairs = self._pairs(written)
        shared = np.intersect1d(pairs, self._true_pairs)
        matrix = np.array(self._vectors.matrix)
        matrix[self._rows] = written
        neighbours = nearest(written, Vectors(self._vectors.words, matrix), self._rows)[0]
        return Findings(
            true_pairs=np.bincount(self._true_pairs % words, minlength=words),
            written_pairs=np.bincount(pairs % words, minlength=words),
            shared_pairs=np.bincount(shared % words, minlength=words),
            overlap=among(neighbours, self._true_neighbours).mean(axis=1),
            new_neighbours=np.isin(neighbours, self._rows).mean(axis=1),
        )
