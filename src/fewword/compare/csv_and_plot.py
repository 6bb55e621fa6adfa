"""The files that `words compare` writes: a CSV, and a plot in fonts that can show the user's words."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import matplotlib
import polars as pl
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font

from fewword.compare.groups import TEST_FIELDS
from fewword.errors import Tally
from fewword.formats.atomic_output import atomic_write
from fewword.formats.write_sheets import without_formulas

log = logging.getLogger(__name__)

OWN_FAMILY = "DejaVu Sans"

GROUP_COLUMNS = ("word", "kind", "group", "other_group", "count", "contexts_used")
COLUMNS = (*GROUP_COLUMNS, *TEST_FIELDS, "neighbours", "typical_sentences", "vector")
FURTHER_COLUMNS = ("term", "towards", "away_from")


def _drawn_by(path: str, characters: set[str]) -> set[str]:
    with suppress(OSError, RuntimeError):  # A font of coloured pictures cannot be opened.
        font = FT2Font(path)
        return {character for character in characters if font.scalable and font.get_char_index(ord(character))}
    return set()


def families_for(text: str) -> list[str]:
    """matplotlib's font, and then as many of those installed as the text needs."""
    missing = {character for character in text if character.isprintable()}
    missing -= _drawn_by(font_manager.findfont(OWN_FAMILY), missing)
    families = [OWN_FAMILY]
    # matplotlib's own list is kept from its first run, and lacks the fonts that were installed since.
    installed = font_manager.findSystemFonts() if missing else []
    for path in sorted(installed, key=lambda path: ("Sans" not in path, "Regular" not in path, path)):
        if missing and (drawn := _drawn_by(path, missing)):
            font_manager.fontManager.addfont(path)
            families.append(FT2Font(path).family_name)
            missing -= drawn
    if missing:
        shown = " ".join(sorted(missing)[:5])
        log.warning(
            "No installed font has %s, so the plot shows boxes. The Noto fonts have nearly every script.", shown
        )
    return families


def plot_path(out: Path) -> Path:
    return out.with_suffix(".png")


def _listed(words: list[dict[str, Any]], figure: str = "lead") -> str:
    return "; ".join(f"{each['word']} {each[figure]:.3f} [{each['low']:.3f}, {each['high']:.3f}]" for each in words)


def _rows(result: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A row for each group, for each pair, for all the groups together, and for each term of the regression."""
    word = result["word"]
    for group in result["groups"]:
        yield group | {
            "word": word,
            "kind": "group",
            "neighbours": _listed(group["neighbours"], "cosine"),
            "typical_sentences": " | ".join(group["typical_sentences"]),
            "vector": " ".join(f"{value:.6g}" for value in group["vector"]),
        }
    for pair in result["pairs"]:
        names = {"word": word, "kind": "pair", "group": pair["groups"][0], "other_group": pair["groups"][1]}
        yield pair | names | {"towards": _listed(pair["separating"][0]), "away_from": _listed(pair["separating"][1])}
    if result["groups"]:
        yield result | {"kind": "all groups"}
    for term in result["regression"]:
        words = {"towards": _listed(term["towards"]), "away_from": _listed(term["away_from"])}
        yield term | words | {"word": word, "kind": f"regression: {term['kind']}"}


def _plotted(result: dict[str, Any]) -> list[dict[str, Any]]:
    """The terms of a regression, where there is one, and otherwise the pairs of groups."""
    tests = result["regression"] or [pair | {"term": "\u200e and ".join(pair["groups"])} for pair in result["pairs"]]
    return [test | {"word": result["word"]} for test in tests]


def _label(test: dict[str, Any]) -> str:
    """The invisible marks keep a right-to-left word from reordering what stands beside it."""
    return f"\u200e{test['word']}\u200e: {test['term']}\u200e (p = {test['p_value']:.3f})"


def _figure(pairs: list[dict[str, Any]]) -> Figure:
    labels = list(map(_label, pairs))
    lines = range(len(pairs))
    figure = Figure(figsize=(9, min(1.6 + 0.32 * len(pairs), 200)), layout="constrained")
    axes = figure.subplots()
    axes.hlines(lines, [pair["low"] for pair in pairs], [pair["high"] for pair in pairs])
    axes.plot([pair["excess"] for pair in pairs], lines, "o")
    axes.axvline(0, color="grey", linewidth=1)
    axes.set_yticks(lines, labels)
    axes.set_xlabel("cosine distance beyond chance, with its 95% interval")
    axes.set_ylim(len(pairs) - 0.5, -0.5)
    return figure


def write_comparison(results: list[dict[str, Any]], out: Path) -> None:
    columns = [*COLUMNS, *FURTHER_COLUMNS]
    table = pl.DataFrame([row for result in results for row in _rows(result)], columns, infer_schema_length=None)
    table = without_formulas(table.drop("vector"), Tally()).with_columns(table["vector"]).select(columns)
    text = table.write_csv(float_precision=4)
    with atomic_write(out) as csv, atomic_write(plot_path(out)) as plot:
        csv.write_bytes(text.encode("utf-8" if text.isascii() else "utf-8-sig"))  # Excel needs the BOM for accents.
        tests = [test for result in results for test in _plotted(result)]
        style: Any = {"text.parse_math": False, "font.family": families_for("".join(map(_label, tests)))}
        with matplotlib.rc_context(style), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # `families_for` has said so once.
            _figure(tests).savefig(plot, dpi=130)


def write_ranking(rows: list[dict[str, Any]], out: Path) -> None:
    cells = [
        row | {"neighbours": "; ".join(f"{group}: {', '.join(near)}" for group, near in row["neighbours"].items())}
        for row in rows
    ]
    with atomic_write(out) as draft:
        without_formulas(pl.DataFrame(cells), Tally()).write_csv(draft, include_bom=True)
