"""Skip-gram base vectors, trained with a share of the documents set aside as fresh text."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from pydantic import Field
from tqdm import tqdm

from fewword.errors import InputError
from fewword.formats.atomic_output import read_json, write_json
from fewword.settings import Settings
from fewword.text.arrays import uniform_hash
from fewword.text.token_store import TokenStore
from fewword.text.tokeniser_v1 import stored_rules
from fewword.vectors.phrases import PHRASES, phrases_in
from fewword.vectors.word_vectors import Vectors

log = logging.getLogger(__name__)

TOKENISER = "tokeniser"  # a key of the vectors' origin
LARGE_DOCUMENT = 0.05  # share of the corpus above which a document is split in blocks, not as a whole
BLOCK_SENTENCES = 20
SMALL_CORPUS = 2_000_000  # tokens
LINE_TOKENS = 5_000  # gensim cuts very long lines short, so a longer sentence is written in pieces


class VectorSettings(Settings):
    """`None` suits the value to the size of the corpus."""

    dimensions: int | None = Field(default=None, ge=2)
    window: int = Field(default=5, ge=1)
    min_count: int | None = Field(default=None, ge=1)
    negative: int = Field(default=5, ge=1)
    epochs: int | None = Field(default=None, ge=1)
    fresh_share: float = Field(default=0.25, gt=0, lt=1)
    workers: int = Field(default=1, ge=1)
    seed: int = Field(default=0, ge=0, lt=2**32)

    def for_gensim(self, tokens: int) -> dict[str, Any]:
        small = tokens < SMALL_CORPUS
        return {
            "sg": 1,
            "vector_size": self.dimensions or (100 if small else 300),
            "min_count": self.min_count or (5 if small else 10),
            "epochs": self.epochs or (10 if small else 5),
            "window": self.window,
            "negative": self.negative,
            "workers": self.workers,
            "seed": self.seed,
        }


def take_origin(vectors: Vectors, origin: dict[str, Any]) -> Vectors:
    """Set the vectors' tokeniser rules and phrase joining from their recorded origin."""
    vectors.joins_phrases = PHRASES in origin
    vectors.rules = stored_rules(origin.get(TOKENISER), "The base vectors")
    return vectors


@dataclass
class BaseVectors:
    """Vectors, and for each sentence of the corpus whether it is fresh: whether they never saw it."""

    vectors: Vectors
    fresh: np.ndarray
    origin: dict[str, Any]
    output_matrix: np.ndarray | None = None  # skip-gram's context vectors, for the baselines that continue it

    def __post_init__(self) -> None:
        take_origin(self.vectors, self.origin)

    @classmethod
    def given(cls, vectors: Vectors, store: TokenStore) -> Self:
        origin: dict[str, Any] = {"method": "given", TOKENISER: store.rules.model_dump()}
        vectors.rules = store.rules
        if len(phrases_in(vectors)[0]):
            origin[PHRASES] = "joined"
        return cls(vectors, np.ones(len(store.sentences) - 1, bool), origin)

    def save(self, folder: Path) -> None:
        self.vectors.save(folder)
        np.save(folder / "fresh.npy", self.fresh)
        write_json(folder / "origin.json", self.origin)
        if self.output_matrix is not None:
            np.save(folder / "output-matrix.npy", self.output_matrix)

    @classmethod
    def load(cls, folder: Path) -> Self:
        output = folder / "output-matrix.npy"
        matrix = np.load(output, mmap_mode="r") if output.exists() else None
        return cls(Vectors.load(folder), np.load(folder / "fresh.npy"), read_json(folder / "origin.json"), matrix)


def set_aside(store: TokenStore, share: float) -> tuple[np.ndarray, np.ndarray]:
    """For each sentence: does it train the vectors, and is it fresh? A copy of a training sentence is neither.

    A document's side follows from its first sentence, so it keeps that side when other documents come and go.
    """
    hashes = store.sentence_hashes()
    lengths = np.diff(store.documents)
    is_large = np.diff(store.sentences[store.documents]) > LARGE_DOCUMENT * len(store.tokens)
    document_start = np.repeat(store.documents[:-1], lengths)  # this and below: by sentence
    sentences = np.arange(len(document_start))
    block_start = sentences - (sentences - document_start) % BLOCK_SENTENCES
    deciding = np.where(np.repeat(is_large, lengths), block_start, document_start)
    aside = uniform_hash(hashes[deciding]) < share
    return ~aside, aside & ~np.isin(hashes, hashes[~aside])


@contextmanager
def lines_for_gensim(store: TokenStore, use: np.ndarray, omit: np.ndarray | None = None) -> Iterator[str]:
    """A scratch file of the sentences marked in `use`, in lower case, without the token ids marked in `omit`."""
    words = pl.Series(store.rules.lower_together(store.words))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "sentences.txt"
        with path.open("wb") as out:
            for start, ids, sentence in store.chunks():
                keep = use[sentence] if omit is None else use[sentence] & ~omit[ids]
                piece = (start + np.arange(len(ids)) - store.sentences[sentence]) // LINE_TOKENS
                frame = pl.DataFrame({"s": sentence[keep], "piece": piece[keep], "word": words.gather(ids[keep])})
                joined = frame.group_by("s", "piece", maintain_order=True).agg(pl.col("word").str.join(" "))
                joined.select("word").write_csv(out, include_header=False, quote_style="never")
        yield str(path)


def train_skipgram(store: TokenStore, settings: VectorSettings, name: str) -> BaseVectors:
    from gensim.models import Word2Vec
    from gensim.models.callbacks import CallbackAny2Vec

    class Progress(CallbackAny2Vec):
        def on_epoch_end(self, model: Word2Vec) -> None:
            bar.update()

    seen, fresh = set_aside(store, settings.fresh_share)
    options = settings.for_gensim(len(store.tokens))
    model = Word2Vec(**options)
    with lines_for_gensim(store, seen) as path:
        model.build_vocab(corpus_file=path)
        if len(model.wv) < 20:
            raise InputError(
                f"{name}: too little text to train base vectors: {len(model.wv)} words occur "
                f"{options['min_count']} times or more. Add text, or give your own vectors."
            )
        with tqdm(total=model.epochs, desc="skip-gram", unit="epoch") as bar:
            model.train(
                corpus_file=path, total_words=model.corpus_total_words, epochs=model.epochs, callbacks=[Progress()]
            )
    log.info("Trained %s vectors; %s of the sentences are fresh text.", f"{len(model.wv):,}", f"{fresh.mean():.0%}")
    origin = {"method": "skip-gram", "fresh_share": settings.fresh_share, **options}
    origin[TOKENISER] = store.rules.model_dump()
    return BaseVectors(Vectors(model.wv.index_to_key, model.wv.vectors), fresh, origin, model.syn1neg)
