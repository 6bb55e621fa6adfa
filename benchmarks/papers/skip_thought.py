"""Skip-Thought, narrow enough for two cores: its perplexity, its nearest sentences and words, and what it writes."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch

from benchmarks.papers.common import large_vectors, write_tables
from benchmarks.papers.language_model import unconditioned
from fewword.report.tables import Table
from fewword.sentences.settings import EncoderSettings
from fewword.sentences.skip_thought.fit import fit, perplexity
from fewword.sentences.skip_thought.inputs import SentenceInputs
from fewword.sentences.skip_thought.pairs import Pairs
from fewword.sentences.skip_thought.predictor import GRUPredictor, continuation
from fewword.text.token_store import TokenStore
from fewword.vectors.neighbours import nearest_words
from fewword.vectors.word_vectors import Vectors
from fewword.words.lookup import Lookup
from fewword.workspace.layout import Workspace
from fewword.workspace.stage_outputs import written_sentences

MINUTES = 25.0  # for it, and again for the language model
NARROW: dict[str, Any] = {
    "directions": "uni",
    "width": 256,
    "word_width": None,
    "softmax": "adaptive",
    "batch_size": 96,
    "run_length": 5,
    "learning_rate": 0.004,
    "minutes": MINUTES,
}
SEARCHED_SENTENCES = 50_000
SEARCHED_WORDS = 200_000
QUERIES = 6
RARE_WORDS = ("choreograph", "modulation", "vindicate", "neuronal", "screwy", "Mykonos", "Tupac")
OPENINGS = ("She opened the door and looked at him.", "The city was founded in the twelfth century.")


def _nearest_sentences(model: GRUPredictor, inputs: SentenceInputs, store: TokenStore, pairs: Pairs) -> Table:
    """Held-out sentences of ordinary length, drawn at random, are sought among training sentences."""
    rng = np.random.default_rng(0)
    lengths = inputs.lengths(pairs.held_out)
    queries = rng.choice(pairs.held_out[(lengths >= 6) & (lengths <= 16)], QUERIES, replace=False)
    searched = rng.choice(pairs.train, SEARCHED_SENTENCES, replace=False)
    best = (model.vectors_of(inputs, queries) @ model.vectors_of(inputs, searched).T).argmax(axis=1)
    found = zip(store.as_written(queries), store.as_written(searched[best]), strict=True)
    return [{"sentence": query, "its nearest": nearest} for query, nearest in found]


@torch.no_grad()
def _nearest_words(model: GRUPredictor) -> Table:
    """In the encoder's own space of words, which those outside its vocabulary enter through the linear map."""
    common = pl.Series(model.reader.lookup.vectors.words[:SEARCHED_WORDS])
    spellings = pl.concat([pl.Series(RARE_WORDS), common.filter(common.str.contains("^[A-Za-z]+$"))])
    words = spellings.filter(spellings.str.to_lowercase().is_first_distinct()).to_list()
    inputs = model.reader.read(model.reader.store_of(words), infer=False)
    batch = inputs.batch(np.arange(len(words)), model.device, most=1)
    matrix = model.encoders[0].embed(batch)[batch.forms[0]][batch.places].cpu().numpy()
    rows = np.arange(len(RARE_WORDS))
    near = nearest_words(matrix[rows], Vectors(words, matrix), rows)
    return [
        {
            "word": word,
            "in training": "yes" if word.lower() in model.reader.vocabulary else "no",
            "nearest": ", ".join(found[:6]),
        }
        for word, found in zip(RARE_WORDS, near, strict=True)
    ]


def run(workspace: Workspace, out: Path) -> None:
    store = replace(TokenStore.open(workspace.output("corpus")), written=written_sentences(workspace))
    lookup = Lookup(large_vectors(workspace))
    pairs = Pairs.of(store, "the corpus")
    settings = EncoderSettings(preset="paper").with_preset().model_copy(update=NARROW)
    unchecked = replace(pairs, held_out=pairs.held_out[:0])
    paper = fit(store, unchecked, lookup, settings)
    inputs = paper.reader.read(store, infer=False)
    plain, steps = unconditioned(paper.reader, inputs, pairs, settings)
    shuffled = np.random.default_rng(0).permutation(pairs.held_out)
    assert paper.decoder is not None
    own = perplexity(paper, paper.decoder, inputs, shuffled)
    wrong = perplexity(paper, paper.decoder, inputs, shuffled, lambda vectors: vectors.flip(0))
    found = [
        ("unconditioned", steps, plain),
        ("given the sentence before", paper.facts["steps"], own),
        ("given a wrong sentence", paper.facts["steps"], wrong),
    ]
    rows = [{"decoder": name, "steps": f"{count:,}", "perplexity": f"{value:.1f}"} for name, count, value in found]
    written = [{"text": text, "goes on": " ".join(continuation(paper, text, 3, seed=0))} for text in OPENINGS]
    tables = {
        f"Perplexity of {len(shuffled):,} held-out next sentences, after {MINUTES:.0f} minutes each": rows,
        f"The nearest of {SEARCHED_SENTENCES:,} sentences": _nearest_sentences(paper, inputs, store, pairs),
        f"The nearest words, after expansion to {len(lookup.vectors):,}": _nearest_words(paper),
        "Continuations": written,
    }
    write_tables(out, tables)
