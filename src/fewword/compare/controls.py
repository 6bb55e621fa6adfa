"""Judges a word's distance between groups against those of control words of like frequency.

Two groups that differ in style differ a little in every word's contexts, so a permutation test alone calls every word
different. The controls are an empirical null (Efron 2004).
"""

from typing import NamedTuple

import numpy as np
from scipy import stats

CONTROLS = 80  # for each word
FEWEST_CONTROLS = 20


class Distances(NamedTuple):
    """An entry for each word."""

    counts: np.ndarray  # of its uses in the group that has the fewest
    between: np.ndarray  # the mean cosine distance between the groups
    by_chance: np.ndarray  # the same for shuffled groups


def chosen_controls(counts: np.ndarray, candidates: np.ndarray, wanted: int) -> np.ndarray:
    """The numbers of the `candidates` whose counts are nearest to the words' `counts`. Each word chooses in turn."""
    gaps = np.abs(np.log(counts)[:, None] - np.log(candidates))
    by_turn = np.argsort(gaps, axis=1, kind="stable")[:, :wanted].T.ravel()
    return by_turn[np.sort(np.unique(by_turn, return_index=True)[1])][:wanted]


def against_controls(words: Distances, is_control: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each word's excess distance beyond that of its controls, and its p-value. With too few controls, that is zero."""
    excess = words.between - words.by_chance
    controls = np.flatnonzero(is_control)
    if len(controls) <= FEWEST_CONTROLS:
        return excess, np.zeros(len(excess))
    gaps = np.abs(np.log(words.counts)[:, None] - np.log(words.counts[controls]))
    gaps[controls, np.arange(len(controls))] = np.inf  # No word is its own control.
    peers = controls[np.argsort(gaps, axis=1, kind="stable")[:, : min(CONTROLS, len(controls) - 1)]]
    ratios = np.log(words.between.clip(1e-9) / words.by_chance.clip(1e-9))
    # Quantiles are not moved by the few controls that really differ. The upper side is the wider one.
    middle, high = np.quantile(ratios[peers], [0.5, stats.norm.cdf(1)], axis=1)
    scores = (ratios - middle) / (high - middle).clip(1e-3)
    return excess - np.median(excess[peers], axis=1), stats.t.sf(scores, peers.shape[1] / 4)
