"""`words compare` as a ranking, by the default model: with words swapped in one half, no swap, and two styles."""

import re
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import markdown
from fewword.compare.ranking import FREQUENT, SIGNIFICANT, rank_words
from fewword.compare.table import GroupedText, Question
from fewword.glossary.corpus import GlossaryText
from fewword.text.languages import ENGLISH, stop_words
from fewword.text.sentence_splitting import IngestSettings
from fewword.text.tokeniser import Tokeniser
from fewword.words.default_model import default_predictor
from fewword.workspace.layout import Workspace

ROWS = 20_000
WORDS = 500
FEWER_WORDS = 150  # for the two trials in which nothing should be found
PAIRS = 10
# The second style: no capitals or commas, no articles, and fillers.
CASUAL = {r"\b(the|an?) ": "", r"[,;:]": "", r"\b(is|was|are|were) ": "$1 like ", r"^": "well ", r"\.$": " you know"}


def _grouped(texts: pl.Series) -> GroupedText:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.parquet")
        pl.DataFrame({"text": texts, "half": np.arange(len(texts)) % 2}).write_parquet(path)
        return GroupedText.read(path, Question("half"), IngestSettings(), Tokeniser.new((), []))


def _in_one_half(texts: pl.Series, changed: pl.Series) -> pl.Series:
    return changed.zip_with(pl.Series(np.arange(len(texts)) % 2 == 1), texts)


def run(workspace: Workspace, out: Path) -> None:
    sentences = GlossaryText.read([workspace.data / "domain/reddit"], IngestSettings()).sentences["text"]
    texts = sentences.filter(sentences.str.len_chars() > 50).sample(ROWS, shuffle=True, seed=0)
    counts = (
        _grouped(texts)
        .word_counts()
        .filter(pl.col("count") >= FREQUENT // 2, pl.col("word").str.contains("^[a-z]{3,}$"))
    )
    words = counts.filter(~pl.col("word").is_in(stop_words(ENGLISH))).head(WORDS)["word"].shuffle(0).to_list()
    swapped = words[: 2 * PAIRS]
    partner = dict(zip(swapped, swapped[PAIRS:] + swapped[:PAIRS], strict=True))
    with_swaps = pl.Series([re.sub(r"\w+", lambda word: partner.get(word[0].lower(), word[0]), text) for text in texts])
    casual = texts.str.to_lowercase()
    for pattern, replacement in CASUAL.items():
        casual = casual.str.replace_all(pattern, replacement)
    trials = {
        "ten pairs swapped": (_in_one_half(texts, with_swaps), words),
        "no swap": (texts, words[:FEWER_WORDS]),
        "another style": (_in_one_half(texts, casual), words[:FEWER_WORDS]),
    }
    rows = []
    for name, (changed, listed) in trials.items():
        started = time.perf_counter()
        model = default_predictor(ENGLISH)
        with model.in_bulk():
            ranked = pl.DataFrame(rank_words(listed, _grouped(changed), model)).with_row_index("rank")
        is_swapped = pl.col("word").is_in(swapped if listed is words else [])
        others = ranked.filter(~is_swapped)
        rows.append(
            {
                "in one half": name,
                "words": str(len(ranked)),
                "swapped words among the first 25": str(len(ranked.filter(is_swapped, pl.col("rank") < 25))),
                "others with p < .05": f"{(others['p_value'] < SIGNIFICANT).sum() / len(others):.1%}",
                "others called different": f"{(others['q_value'] <= SIGNIFICANT).sum() / len(others):.1%}",
                "seconds": f"{time.perf_counter() - started:.0f}",
            }
        )
    (out / "tables.md").write_text(markdown(rows) + "\n", "utf-8")
