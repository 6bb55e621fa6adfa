"""`words compare` for many words: ranks them by how much their meaning differs between the groups."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import false_discovery_control
from tqdm import tqdm

from fewword.compare.controls import CONTROLS, FEWEST_CONTROLS, Distances, against_controls, chosen_controls
from fewword.compare.significance import FEWEST_UNITS, Uses, quick_test
from fewword.compare.table import GroupedText
from fewword.errors import InputError, Tally
from fewword.text.languages import stop_words
from fewword.vectors.neighbours import nearest_words
from fewword.words.data.mentions import own_rows_of
from fewword.words.data.new_words import real_words
from fewword.words.predictor import WordsPredictor

log = logging.getLogger(__name__)

FREQUENT = 20  # uses in each group
MOST_CONTEXTS = 100  # of a word, in each group
ALL_CONTEXTS = 16_000  # They are shared out among the words, as far as each keeps FREQUENT in a group.
WORDS_A_CALL = 50
SHOWN_NEIGHBOURS = 4
SIGNIFICANT = 0.05


def _content_words(text: GroupedText, fewest: int) -> pl.DataFrame:
    """Each `word` that all the groups use, with its `count` in the group that has it least."""
    words = real_words(text.word_counts(), fewest, Tally())
    return words.filter(~pl.col("word").is_in(stop_words(text.store.rules.language)))


def _measured(words: Sequence[str], text: GroupedText, model: WordsPredictor, seed: int) -> list[dict[str, Any]]:
    """A row for each word that two groups use often enough."""
    most = int(np.clip(ALL_CONTEXTS // (len(words) * len(text.large_groups)), FREQUENT, MOST_CONTEXTS))
    rows = []
    for first in tqdm(range(0, len(words), WORDS_A_CALL), desc="comparing words", unit="batch", delay=5, leave=False):
        for word, found, vectors in text.even_samples(words[first : first + WORDS_A_CALL], most, model, seed):
            names = found["group"].unique().sort()
            groups = found["group"].cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int64)
            means, test = quick_test(Uses(vectors, groups, found["unit"].to_numpy()), seed)
            rows.append({"word": word, "count": found["fewest"][0], "groups": names, "means": means, **test})
    return rows


def _with_neighbours(rows: list[dict[str, Any]], model: WordsPredictor) -> list[dict[str, list[str]]]:
    words = [row["word"] for row in rows for _ in row["groups"]]
    placed = model.place(np.concatenate([row["means"] for row in rows]))
    near = iter(nearest_words(placed, model.vectors, own_rows_of(words, model.vectors)))
    return [{group: next(near)[:SHOWN_NEIGHBOURS] for group in row["groups"]} for row in rows]


def _controls_for(listed: Sequence[str], text: GroupedText, model: WordsPredictor) -> list[str]:
    own = {part for entry in listed for part in entry.lower().split()}
    candidates = _content_words(text, FEWEST_UNITS).filter(~pl.col("word").is_in(own))
    counts = np.array([found["fewest"][0] for _, found in text.even_draws(listed, 1, model, 0)[0]])
    if len(candidates) < FEWEST_CONTROLS or not len(counts):
        return []
    wanted = min(CONTROLS, 2 * FEWEST_CONTROLS + len(listed))
    return candidates["word"].gather(chosen_controls(counts, candidates["count"].to_numpy(), wanted)).to_list()


def judged_words(
    listed: Sequence[str] | None, text: GroupedText, model: WordsPredictor, seed: int
) -> list[dict[str, Any]]:
    """A row for each listed word that can be used, or else for each frequent one."""
    words = _content_words(text, FREQUENT)["word"].to_list() if listed is None else list(listed)
    controls = [] if listed is None else _controls_for(listed, text, model)
    rows = _measured(words + controls, text, model, seed) if words else []
    if not rows:
        return []
    table = pl.DataFrame([{key: row[key] for key in ("word", "count", "distance", "by_chance", "p")} for row in rows])
    is_control = table["word"].is_in(words if listed is None else controls).to_numpy()
    has_controls = bool(is_control.sum() > FEWEST_CONTROLS)
    if not has_controls:
        log.warning("%s has too few control words, so a difference in style may pass for one in meaning.", text.name)
    distances = Distances(*(table[name].to_numpy() for name in ("count", "distance", "by_chance")))
    excess, p_values = against_controls(distances, is_control)
    judged = table.select("word", excess=excess, p_value=np.maximum(p_values, table["p"].to_numpy()), count="count")
    return [
        row | {"neighbours": near, "has_controls": has_controls}
        for row, near in zip(judged.to_dicts(), _with_neighbours(rows, model), strict=True)
        if row["word"] not in controls
    ]


def rank_words(
    listed: Sequence[str] | None, text: GroupedText, model: WordsPredictor, seed: int = 0
) -> list[dict[str, Any]]:
    """The most different first. `q_value` is the false discovery rate, by Benjamini and Hochberg."""
    if small := sorted(set(text.sentences["group"]) - set(text.large_groups)):
        log.warning("Groups that are left out for being too small: %s.", ", ".join(small))
        text = replace(text, set_aside=small)
    if listed is not None:
        listed = list({" ".join(word.lower().split()): word for word in reversed(listed)}.values())[::-1]
    rows = judged_words(listed, text, model, seed)
    seldom = f"in {FEWEST_UNITS} rows or clusters of two groups"
    if not rows and listed is None:
        raise InputError(f"{text.name}: no word is used {FREQUENT} times in each group. Name some with --words.")
    if not rows:
        raise InputError(f"{text.name}: none of the listed words is {seldom}.")
    usable = {row["word"] for row in rows}
    if unusable := [word for word in listed or [] if word not in usable]:
        log.warning("Left out for not being %s: %s.", seldom, ", ".join(unusable))
    for row, q_value in zip(rows, false_discovery_control([row["p_value"] for row in rows]), strict=True):
        row |= {"q_value": float(q_value), "count": row.pop("count"), "neighbours": row.pop("neighbours")}
        del row["has_controls"]
    different = sum(row["q_value"] <= SIGNIFICANT for row in rows)
    log.info("%s of %s words differ, at a false discovery rate of 5%%.", f"{different:,}", f"{len(rows):,}")
    return sorted(rows, key=lambda row: -row["excess"])
