"""Ab3P as a search: a long form is the query, and the sentences of its abstract with only the short form are wanted."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from benchmarks.common import markdown
from benchmarks.glossary.sets import abbreviations
from benchmarks.tokens.common import encode, extended, original
from fewword.glossary.corpus import GlossaryText
from fewword.glossary.meanings import NO_GLOSSARY
from fewword.metrics import paired_difference
from fewword.search.index import IndexSettings, build_index
from fewword.search.query import Index
from fewword.text.sentence_splitting import IngestSettings
from fewword.workspace.layout import Workspace
from fewword.workspace.params import load_params


@dataclass
class LongFormSearch:
    abstracts: list[str]
    sentences: list[str]
    queries: list[str]
    wanted: list[set[int]]  # for each query, the numbers of its sentences

    @classmethod
    def of_half(cls, data: Path, half: str) -> Self:
        marked = abbreviations(data, "ab3p")
        chosen = [number for number, each in enumerate(marked.halves) if each == half]
        abstracts = [marked.texts[number] for number in chosen]
        table = GlossaryText.of_texts(abstracts, "en").sentences.with_row_index("number")
        by_abstract = table.select("document", "number", "text").rows_by_key("document")
        queries, wanted = [], []
        for document, number in enumerate(chosen):
            for short, long in dict.fromkeys(marked.pairs[number]):
                mention = re.compile(rf"(?<!\w){re.escape(short)}(?!\w)")
                own = {
                    at
                    for at, text in by_abstract[document]
                    if mention.search(text) and long.lower() not in text.lower()
                }
                if own:
                    queries.append(long)
                    wanted.append(own)
        return cls(abstracts, table["text"].to_list(), queries, wanted)

    def recall(self, found: Sequence[Sequence[int]]) -> np.ndarray:
        """Of each query's first ten sentences."""
        return np.array([len(own & set(rows[:10])) / len(own) for own, rows in zip(self.wanted, found, strict=True)])


def _by_encoder(search: LongFormSearch, model: Path) -> np.ndarray:
    cosines = encode(model, search.queries) @ encode(model, search.sentences).T
    return search.recall(np.argsort(-cosines, axis=1)[:, :10].tolist())


def _by_index(search: LongFormSearch, folder: Path, glossary: str | None) -> np.ndarray:
    table = folder / "sentences.parquet"
    pl.DataFrame({"text": search.sentences}).with_row_index("id").write_parquet(table)
    build_index([table], folder / "index", None, IngestSettings(), IndexSettings(glossary=glossary))
    index = Index(folder / "index")
    return search.recall([[int(row["id"]) for row in index.search(query)] for query in search.queries])


def run(workspace: Workspace, out: Path) -> None:
    search = LongFormSearch.of_half(workspace.data / "benchmarks", load_params(workspace).evaluate_words.split)
    with tempfile.TemporaryDirectory() as scratch:
        model, added, minutes = extended(search.abstracts, Path(scratch, "ours"))
        pairs = {
            "MiniLM, in sentence-transformers": (_by_encoder(search, original()), _by_encoder(search, model)),
            "the index": (_by_index(search, Path(scratch), NO_GLOSSARY), _by_index(search, Path(scratch), None)),
        }
    rows = [
        {"recall at 10": name, "without a glossary": f"{before.mean():.3f}", "with it": f"{after.mean():.3f}"}
        | {"difference": str(paired_difference(after, before))}
        for name, (before, after) in pairs.items()
    ]
    facts = f"{len(search.queries)} queries and {len(search.sentences):,} sentences."
    facts += f" `extend` took {minutes:.1f} minutes, and added {len(added)} words."
    (out / "tables.md").write_text(f"{facts}\n\n{markdown(rows)}\n", "utf-8")
