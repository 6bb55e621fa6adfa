"""Chooses the score below which a word's token is guessed from its contexts, on real jargon whose meaning is known."""

from pathlib import Path

import numpy as np
import polars as pl
import torch

from benchmarks.common import markdown
from benchmarks.glossary.sets import abbreviations, half_of, tweets
from benchmarks.tokens.common import original
from fewword.glossary.corpus import GlossaryText
from fewword.pretrained.encoder import open_encoder
from fewword.pretrained.load import FOR_ENGLISH
from fewword.pretrained.substitutes import ContextReader
from fewword.tokens.candidates import WordCorpus, in_pieces
from fewword.tokens.extend import FIRST_CONTEXTS, ContextScorer
from fewword.tokens.initializers import choose_initializer
from fewword.tokens.selection import FEWEST_CONTEXTS, KNOWLEDGE, share_of_pieces
from fewword.workspace.layout import Workspace

EDGES = [1.0, 2.0, 3.0, 4.0, 5.0]


@torch.no_grad()
def _gains(texts: list[str], meanings: dict[str, str]) -> pl.DataFrame:
    """For each word of the dev half: its score, and how much nearer to its meaning a guessed token would bring it."""
    encoder, reader = open_encoder(original()), ContextReader.load(FOR_ENGLISH.reader)
    corpus = WordCorpus(GlossaryText.of_texts(texts, "en").sentences["text"])
    words = [word for word in meanings if word.isalpha() and half_of(word) == "dev"]
    words = [word for word, split in zip(words, in_pieces(words, encoder.tokeniser), strict=True) if split]
    uses = [use for use in corpus.uses(words, FIRST_CONTEXTS) if len(use.contexts) >= FEWEST_CONTEXTS]
    with reader.in_bulk():
        table = ContextScorer(corpus, encoder, choose_initializer(corpus, encoder, reader)[0]).of(uses)
    pieces = encoder.embed_words(table["word"].to_list())
    kept = table.select(share_of_pieces()).min().item()
    token = kept * pieces + (1 - kept) * encoder.embed_rows(torch.tensor(table["row"].to_list()))
    meant = encoder.embed_words([meanings[word] for word in table["word"]])
    gains = torch.cosine_similarity(token, meant) - torch.cosine_similarity(pieces, meant)
    return table.select(score=KNOWLEDGE, gain=gains.numpy())


def run(workspace: Workspace, out: Path) -> None:
    data = workspace.data / "benchmarks"
    marked, slang = abbreviations(data, "ab3p"), tweets(data)
    long_forms = {short.lower(): long for pairs in marked.pairs for short, long in pairs}
    rows = []
    for name, gains in {"Ab3P": _gains(marked.texts, long_forms), "W-NUT": _gains(slang.texts, slang.slang)}.items():
        bands = np.digitize(gains["score"], EDGES)
        row = {"gain in cosine with the meaning (words)": name}
        for band, heading in enumerate([*(f"score to {edge:g}" for edge in EDGES), "above"]):
            own = gains["gain"].to_numpy()[bands == band]
            row[heading] = f"{own.mean():+.3f} ({len(own)})" if len(own) else ""
        rows.append(row)
    (out / "tables.md").write_text(markdown(rows) + "\n", "utf-8")
