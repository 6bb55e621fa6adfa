"""What a word means to each group of a table: a vector a group, with intervals and a permutation test.

Every vector comes from the same number of contexts and without spelling, so a small group is no noisier than a
large one, and nothing but the contexts can tell the groups apart.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from pydantic import Field

from fewword.formats.vectors import unit
from fewword.settings import Settings

FEWEST_UNITS = 5  # rows or clusters; a group with fewer cannot be resampled


class CompareSettings(Settings):
    max_contexts: int = Field(default=1_000, ge=1)
    resamples: int = Field(default=999, ge=19)
    seed: int = Field(default=0, ge=0)


@dataclass
class Uses:
    """One word's contexts. A *unit* is what is resampled whole: a row, or a cluster of rows."""

    vectors: np.ndarray  # (contexts, dimensions): the word's vector from each context alone
    groups: np.ndarray  # (contexts,) numbered from zero
    units: np.ndarray  # (contexts,)


def draw_equally(groups: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """The numbers of as many contexts from each group as the smallest has, up to `most`: (groups, n)."""
    sizes = np.bincount(groups)
    order = np.argsort(groups + rng.random(len(groups)))
    return order[(np.cumsum(sizes) - sizes)[:, None] + np.arange(min(sizes.min(), most))]


def _distances(means: np.ndarray) -> np.ndarray:
    """The cosine distance of each pair of groups: (…, groups, dimensions) to (…, pairs)."""
    first, second = np.triu_indices(means.shape[-2], 1)
    directions = unit(means)
    return 1 - (directions @ directions.swapaxes(-1, -2))[..., first, second]


def shuffler(groups: np.ndarray, units: np.ndarray, rng: np.random.Generator) -> Callable[[], np.ndarray]:
    """Draws new group labels for the contexts, as they might be if the groups made no difference.

    A unit that lies in one group swaps labels with other such units. One that spans groups, such as a speaker over
    several years, has its labels shuffled within itself, a whole part at a time.
    """
    parts, part = np.unique(np.column_stack([units, groups]), axis=0, return_inverse=True)
    _, owner, spans = np.unique(parts[:, 0], return_inverse=True, return_counts=True)
    stratum = np.where(spans[owner] > 1, owner + 1, 0)
    places = np.argsort(stratum, kind="stable")

    def shuffled() -> np.ndarray:
        labels = np.empty(len(parts), np.int64)
        labels[places] = parts[np.argsort(stratum + rng.random(len(parts))), 1]
        return labels[part.ravel()]

    return shuffled


def permutation_test(
    uses: Uses, settings: CompareSettings, rng: np.random.Generator
) -> tuple[np.ndarray, float, float]:
    """The draw of contexts that was tested, the mean distance between groups that chance gives, and the p-value.

    Each shuffle draws its equal numbers of contexts afresh, exactly as the real labels did, so the test is exact.
    """
    shuffled = shuffler(uses.groups, uses.units, rng)

    def spread(drawn: np.ndarray) -> float:
        return float(_distances(uses.vectors[drawn].sum(axis=1)).mean())

    drawn = draw_equally(uses.groups, settings.max_contexts, rng)
    by_chance = np.array(
        [spread(draw_equally(shuffled(), settings.max_contexts, rng)) for _ in range(settings.resamples)]
    )
    return drawn, float(by_chance.mean()), float((1 + (by_chance >= spread(drawn) - 1e-6).sum()) / (1 + len(by_chance)))


def bootstrap_means(uses: Uses, drawn: np.ndarray, resamples: int, rng: np.random.Generator) -> np.ndarray:
    """Each group's vector over resamples of the units in the draw: (resamples, groups, dimensions)."""
    distinct, number = np.unique(uses.units[drawn], return_inverse=True)
    member = np.zeros((len(distinct), len(drawn)), bool)
    member[number, np.arange(len(drawn))[:, None]] = True
    kind = np.unique(member, axis=0, return_inverse=True)[
        1
    ].ravel()  # units are resampled among those in the same groups
    times = np.zeros((resamples, len(distinct)), np.float32)
    for alike in (np.flatnonzero(kind == value) for value in np.unique(kind)):
        times[:, alike] = rng.multinomial(len(alike), np.full(len(alike), 1 / len(alike)), resamples)
    return np.stack(
        [times[:, units] @ uses.vectors[contexts] for units, contexts in zip(number, drawn, strict=True)], axis=1
    )


def around(estimate: np.ndarray, resampled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A 95% interval as wide as the resamples are spread. They are not centred on the estimate, since resampling
    adds noise, and noise moves every cosine towards zero.
    """
    low, middle, high = np.percentile(resampled, [2.5, 50, 97.5], axis=0)
    return estimate + low - middle, estimate + high - middle


@dataclass
class Comparison:
    drawn: np.ndarray  # (groups, n)
    means: np.ndarray  # (groups, dimensions)
    resampled: np.ndarray  # (resamples, groups, dimensions)
    overall: dict[str, float]
    pairs: list[dict[str, Any]]


def compare_groups(uses: Uses, settings: CompareSettings) -> Comparison:
    """All the groups together, then each pair. The pairs' p-values are adjusted for their number (Holm)."""
    rng = np.random.default_rng(settings.seed)
    drawn, by_chance, p_value = permutation_test(uses, settings, rng)
    means, resampled = uses.vectors[drawn].sum(axis=1), bootstrap_means(uses, drawn, settings.resamples, rng)
    distances, others = _distances(means), _distances(resampled)

    def summary(distance: np.ndarray, again: np.ndarray, chance: float, p: float) -> dict[str, float]:
        low, high = np.clip(around(distance, again), 0, 2).tolist()
        return {"distance": float(distance), "low": low, "high": high, "by_chance": chance, "p_value": p}

    overall = summary(distances.mean(), others.mean(axis=-1), by_chance, p_value)
    pairs: list[dict[str, Any]] = []
    same_size = settings.model_copy(update={"max_contexts": drawn.shape[1]})
    for number, (first, second) in enumerate(combinations(range(len(drawn)), 2)):
        if len(drawn) > 2:
            both = drawn[[first, second]].ravel()
            pair = Uses(uses.vectors[both], (uses.groups[both] == second).astype(np.int64), uses.units[both])
            _, by_chance, p_value = permutation_test(pair, same_size, rng)
        pairs.append({"groups": (first, second), **summary(distances[number], others[:, number], by_chance, p_value)})
    adjusted = 0.0
    for place, pair_row in enumerate(sorted(pairs, key=lambda row: row["p_value"])):
        pair_row["p_value"] = adjusted = min(1.0, max(adjusted, (len(pairs) - place) * pair_row["p_value"]))
    return Comparison(drawn, means, resampled, overall, pairs)
