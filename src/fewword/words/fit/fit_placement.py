"""Trains the placer on the model's predictions for training words, each left out of the vocabulary in turn."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from fewword.vectors.neighbours import NEIGHBOURS, cosines_with, nearest
from fewword.vectors.word_vectors import unit
from fewword.words.data.episodes import HeldOut, TrainingData
from fewword.words.model.placement import CANDIDATES, Guesses, Placement, Placer, Surroundings, ends_of
from fewword.words.predictor import WordsPredictor

SHOTS = (2, 4, 6, 10, 30)
WORDS = 4_000  # at each K
MOST_COSINES = 10_000_000_000  # A very large vocabulary gets fewer words, since each brings searches of its own.
WATCHED = 128  # The loss covers this many neighbours, more than the placer sees, so that side effects count.
BATCH = 128
MOST_STEPS = 300
RATE = 0.02
SOFTNESS = 0.02  # temperature of the sigmoid that relaxes "is among the ten nearest"
IDENTITY = 0.2  # weight of the cosine with the original prediction, as a regulariser


@dataclass
class Examples:
    """Each field has a row for each guess, and all but the first a column for each watched word."""

    guesses: Guesses
    rows: np.ndarray
    reach: np.ndarray  # as it would be without the word
    lists_it: Tensor
    is_neighbour: Tensor

    @classmethod
    def of(cls, guesses: Guesses, own_rows: np.ndarray, around: Surroundings) -> Self:
        """Also fills in `around.known_reach` for every word that it searches."""
        vectors = around.vectors
        rows = nearest(guesses.directions.numpy(), vectors, own_rows, WATCHED)[0]
        searched = np.union1d(rows, own_rows)
        closeness = np.zeros((len(vectors), NEIGHBOURS + 1), np.float32)
        closeness[searched] = nearest(vectors.matrix[searched], vectors, searched, NEIGHBOURS + 1)[1]
        tenth = closeness[:, -2]
        around.known_reach[searched] = tenth[searched]
        true = cosines_with(vectors.matrix[own_rows], rows, vectors)
        lists_it = true >= tenth[rows] - 1e-5
        is_neighbour = true >= tenth[own_rows, None] - 1e-5
        reach = np.where(lists_it, closeness[rows, -1], tenth[rows])
        return cls(guesses, rows, reach, torch.from_numpy(lists_it).float(), torch.from_numpy(is_neighbour).float())


def _guesses(model: WordsPredictor, data: TrainingData) -> tuple[Guesses, np.ndarray]:
    """From fresh text and without spelling, which the network has partly memorised for these words."""
    table, occurrences, fresh = data.training_words()
    occurrences = occurrences.where(fresh)
    rng = np.random.default_rng(model.settings.seed)
    searches_anyway = len(model.vectors) ** 2 < MOST_COSINES
    most = WORDS if searches_anyway else max(MOST_COSINES // (len(model.vectors) * WATCHED * len(SHOTS)), 40)
    parts = []
    rows = []
    for k in SHOTS:
        eligible = np.flatnonzero(occurrences.counts >= k)
        if len(eligible):
            words = HeldOut.drawn(table, occurrences, rng.permutation(eligible)[:most], k, k, data.text)
            episodes = words.episodes(k, model.window)
            directions = torch.from_numpy(unit(model.predict(episodes, spelling=False, method=model.method)))
            parts.append((directions, torch.full((len(words),), float(k)), ends_of(episodes.words)))
            rows.append(words.rows)
    return Guesses(*map(torch.cat, zip(*parts, strict=True))), np.concatenate(rows)


def _loss(placer: Placer, examples: Examples, some: np.ndarray, around: Surroundings) -> Tensor:
    """Differentiable surrogates of the pair F1 and the neighbour overlap, plus an auxiliary cross-entropy."""
    guesses = Guesses(*(field[some] for field in examples.guesses))
    rows = examples.rows[some]
    reach = examples.reach[some]
    written, log_odds = placer(guesses, around.candidates(rows[:, :CANDIDATES], reach[:, :CANDIDATES]), around.mean)
    watched = F.embedding(torch.from_numpy(rows), torch.from_numpy(around.vectors.directions))
    cosines = (watched @ written[..., None])[..., 0]  # (words, watched)
    lists_it = examples.lists_it[some]

    listed = ((cosines - torch.from_numpy(reach)) / SOFTNESS).sigmoid()
    f1 = 2 * (listed * lists_it).sum() / (listed.sum() + NEIGHBOURS * len(some))  # On average, ten list a word.
    edge = cosines.topk(NEIGHBOURS + 1).values[:, -2:].mean(dim=1, keepdim=True)
    nearest_ten = ((cosines - edge) / SOFTNESS).sigmoid()
    overlap = ((nearest_ten * examples.is_neighbour[some]).sum(dim=1) / nearest_ten.sum(dim=1)).mean()
    surprise = F.binary_cross_entropy_with_logits(log_odds, lists_it[:, :CANDIDATES])
    return 0.5 * surprise - f1 - overlap - IDENTITY * (written * guesses.directions).sum(dim=1).mean()


def train_placer(guesses: Guesses, own_rows: np.ndarray, around: Surroundings, steps: int, seed: int) -> Placer:
    examples = Examples.of(guesses, own_rows, around)
    rng = np.random.default_rng(seed)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        placer = Placer()
    optimiser = torch.optim.Adam(placer.parameters(), RATE)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = RATE * min(10 * (step + 1) / steps, 1 - step / steps)
        optimiser.zero_grad()
        _loss(placer, examples, rng.integers(len(examples.rows), size=BATCH), around).backward()
        optimiser.step()
    return placer


def fit_placement(model: WordsPredictor, data: TrainingData, steps: int) -> Placement:
    """`steps` is the network's number of steps: a short training gets a short one here too."""
    around = Surroundings(model.vectors, model.linear.counts, np.full(len(model.vectors), np.nan, np.float32))
    placer = train_placer(*_guesses(model, data), around, min(steps, MOST_STEPS), model.settings.seed)
    return Placement(placer, around)
