"""Embedding regression, as conText does it: a word's vectors from single contexts, on a table's columns.

A term's coefficient is a vector: how the word's meaning moves with that term while the others are held fixed.
"""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from fewword.compare.significance import FEWEST_UNITS, CompareSettings, Uses, judge_distance
from fewword.errors import InputError
from fewword.formats.cell_types import as_numbers

log = logging.getLogger(__name__)

MOST_LEVELS = 40
_YEAR_LAST = r"^\D*\d{1,2}\D+(\d{1,2}\D+)?\d{4}"


class Term(NamedTuple):
    kind: str  # It is "group", "trend" or "covariate".
    name: str
    values: np.ndarray


def _order_key(level: str) -> list[str | int]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", level.lower())]


def in_order(cells: pl.Series, column: str) -> list[str]:
    """The values of an ordered column: by their numbers if only those differ, and else as they first come."""
    levels = cells.unique(maintain_order=True)
    if (numbers := as_numbers(levels)) is not None:
        return levels.gather(np.argsort(numbers, kind="stable")).to_list()
    if levels.str.contains(_YEAR_LAST).any():
        raise InputError(f"{column}: write the year first, as in 2024-03-31, so that the order of its values is clear.")
    if levels.str.replace_all(r"\d+", "0").n_unique() == 1:
        return sorted(levels, key=_order_key)
    log.info("%s: its values are taken in the order in which they first come: %s.", column, ", ".join(levels.head(12)))
    return levels.to_list()


def trend_term(cells: pl.Series, levels: Sequence[str]) -> Term:
    """It runs from 0 to 1, so its coefficient is the whole change from the first value to the last."""
    numbers = as_numbers(pl.Series(levels))
    places = np.arange(len(levels)) if numbers is None else numbers
    values = cells.replace_strict(levels, places).to_numpy()
    first = cells[int(values.argmin())]
    last = cells[int(values.argmax())]
    return Term("trend", f"from {first} to {last}", (values - values.min()) / max(np.ptp(values), 1e-12))


def level_terms(kind: str, column: str, cells: pl.Series) -> list[Term]:
    """Dummy coding, with the first level as the reference."""
    first, *others = sorted(set(cells))
    if len(others) >= MOST_LEVELS:
        raise InputError(
            f"{column}: has {len(others) + 1} values that are not all numbers; the limit is {MOST_LEVELS}."
        )
    return [Term(kind, f"{column}: {level} against {first}", (cells == level).to_numpy() * 1.0) for level in others]


def covariate_terms(column: str, cells: pl.Series) -> list[Term]:
    numbers = as_numbers(cells)
    if numbers is None or len(set(numbers)) <= 2:
        return level_terms("covariate", column, cells)
    return [Term("covariate", f"{column}: one standard deviation more", (numbers - numbers.mean()) / numbers.std())]


def as_design(terms: Sequence[Term], units: int, where: str) -> np.ndarray:
    """The design matrix, without an intercept. Refuses collinear terms."""
    if units < len(terms) + FEWEST_UNITS:
        raise InputError(f"{where}: it is in only {units} rows or clusters, too few for {len(terms)} terms.")
    design = np.column_stack([term.values for term in terms])
    centred = design - design.mean(axis=0)
    own_parts = np.abs(np.diag(np.linalg.qr(centred, mode="r")))
    for term, own_part in zip(terms, own_parts, strict=True):
        if own_part < 1e-6:
            raise InputError(f"{where}: the term '{term.name}' follows from the other columns. Leave one of them out.")
    return design


@dataclass
class Coefficient:
    vector: np.ndarray  # in units of the length of the word's mean vector
    resampled: np.ndarray  # (resamples, dimensions)
    test: dict[str, float]


def _unit_sums(units: np.ndarray) -> csr_array:
    """A matrix that adds up the rows of each unit."""
    numbers = np.unique(units, return_inverse=True)[1]
    return csr_array((np.ones(len(units)), (numbers, np.arange(len(units)))))


def _residuals(design: np.ndarray, values: np.ndarray) -> np.ndarray:
    return values - design @ np.linalg.lstsq(design, values)[0]


def _unit_shares(weights: np.ndarray, design: np.ndarray, vectors: np.ndarray, sums: csr_array) -> np.ndarray:
    """Each cluster's residual contribution to a coefficient, with an HC2-style correction for leverage."""
    basis = np.linalg.qr(design).Q
    leverage = np.square(sums @ basis).sum(axis=1) / sums.sum(axis=1)
    shares = sums @ (weights[:, None] * _residuals(design, vectors))
    return (shares / np.sqrt(1 - leverage.clip(max=0.9))[:, None]).astype(np.float32)


def _distance(coefficients: np.ndarray) -> np.ndarray:
    """Half the squared length, which for a small move is the cosine distance that it spans."""
    return np.square(coefficients).sum(axis=-1) / 2


def regress(uses: Uses, terms: np.ndarray, settings: CompareSettings) -> list[Coefficient]:
    """`terms` is the design matrix, (contexts, terms), of full rank and without an intercept.

    Intervals and p-values come from a wild cluster bootstrap, with one Rademacher sign for each unit.
    """
    vectors = uses.vectors / np.linalg.norm(uses.vectors.mean(axis=0))
    design = np.column_stack([terms, np.ones(len(terms))])
    sums = _unit_sums(uses.units)
    rng = np.random.default_rng(settings.seed)
    signs = rng.choice(np.array([-1, 1], np.float32), (settings.resamples, sums.shape[0]))
    coefficients = []
    for column in range(terms.shape[1]):
        others = np.delete(design, column, axis=1)
        own_part = _residuals(others, design[:, column])
        weights = own_part / (own_part @ own_part)
        vector = weights @ vectors
        without_effect = _distance(signs @ _unit_shares(weights, others, vectors, sums))
        noise = signs @ _unit_shares(weights, design, vectors, sums)
        test = judge_distance(_distance(vector), _distance(vector + noise), _distance(noise), without_effect)
        coefficients.append(Coefficient(vector, vector + noise, test))
    return coefficients
