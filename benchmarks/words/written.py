"""How searches meet the vectors that `extend` writes: for held-out words, and for the new words of another domain."""

import tempfile
from dataclasses import replace
from pathlib import Path

import polars as pl

from benchmarks.common import markdown, trained_model
from fewword.report.tables import findable_tables
from fewword.words.api import WordModel
from fewword.words.evaluate import AS_WRITTEN, MEAN_ADDED, findability_rows
from fewword.words.folder import open_model
from fewword.words.predictor import WordsPredictor
from fewword.workspace.data_stages import open_training_data
from fewword.workspace.layout import Workspace
from fewword.workspace.params import load_params


def _island(name: str, model: WordsPredictor, corpus: Path) -> dict[str, str]:
    """Enough words are added for a sixth of the file to be new."""
    with tempfile.TemporaryDirectory() as folder:
        table = WordModel(model).extend(corpus, Path(folder, "plus.bin"), max_words=len(model.vectors) // 5)
    added = table.filter(pl.col("error").is_null())
    neighbours = added["neighbours"].explode()
    hub, lists = neighbours.value_counts(sort=True).row(0)
    return {
        "method": name,
        "new words": f"{len(added):,}",
        "share of their ten nearest that are new": f"{neighbours.is_in(added['word'].implode()).to_numpy().mean():.1%}",
        "most listed word": f"{hub}, by {lists:,}",
    }


def run(workspace: Workspace, out: Path) -> None:
    model = open_model(trained_model(workspace))
    words = open_training_data(workspace).held_out(load_params(workspace).evaluate_words.split)
    corpus = workspace.data / "domain/biomedical"
    islands = [_island(AS_WRITTEN, model, corpus), _island(MEAN_ADDED, replace(model, placement=None), corpus)]
    tables = [*findable_tables(findability_rows(model, words)), ("New words of the biomedical text", islands)]
    text = [f"{len(words):,} held-out words among {len(model.vectors):,}."]
    text += [f"### {caption}\n\n{markdown(table)}" for caption, table in tables]
    (out / "tables.md").write_text("\n\n".join(text) + "\n", "utf-8")
