"""Training a sentence encoder on a user's running text, with its held-out score."""

import logging
from os import PathLike
from pathlib import Path

from fewword.lookup import Lookup
from fewword.sentences.api import SentenceEncoder
from fewword.sentences.data.pairs import Pairs
from fewword.sentences.evaluate.baselines import with_baselines
from fewword.sentences.evaluate.next_sentence import retrieval_rows
from fewword.sentences.fit.fitting import fit
from fewword.sentences.settings import EncoderSettings
from fewword.text.reading import Corpus, corpus_paths, read_corpus
from fewword.text.sentences import IngestSettings
from fewword.text.store import TokenStore
from fewword.training.loop import OnMetrics
from fewword.vectors.base_vectors import VectorSettings, train_skipgram
from fewword.vectors.files import read_vectors

log = logging.getLogger(__name__)


def train_on_store(
    store: TokenStore, pairs: Pairs, lookup: Lookup, settings: EncoderSettings, on_metrics: OnMetrics | None = None
) -> tuple[SentenceEncoder, list[dict[str, float]]]:
    """The encoder, and its training curve."""
    lookup.report_coverage(store.words, store.counts)
    model = fit(store, pairs, lookup, settings, on_metrics)
    model.facts["held_out"] = retrieval_rows(store, pairs.held_out, with_baselines(model))
    encoder = SentenceEncoder(model)
    log.info("%s", encoder.verdict)
    return encoder, model.facts["curve"]


def train(
    corpus: Corpus,
    out: str | PathLike[str],
    *,
    vectors: str | PathLike[str] | None = None,
    words_model: str | PathLike[str] | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    text_column: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    seed: int = 0,
) -> SentenceEncoder:
    """Train a sentence encoder on files or folders of running text, save it in the folder `out`, and return it.

    With neither `vectors` nor `words_model` (a model folder), skip-gram vectors are trained on the corpus first.
    """
    settings = EncoderSettings.parse({"steps": steps, "minutes": minutes, "seed": seed}, "train")
    paths = corpus_paths(corpus)
    vector_file = Path(vectors) if vectors else None
    words_folder = Path(words_model) if words_model else None
    SentenceEncoder.check_target(out, [*paths, vector_file, words_folder])
    lookup = Lookup.of(read_vectors(vector_file) if vector_file else None, words_folder)
    reading = IngestSettings(text_column=text_column, encoding=encoding, sheet=sheet)
    with read_corpus(paths, reading, without=[vector_file]) as (store, name):
        pairs = Pairs.of(store, name)
        lookup = lookup or Lookup(train_skipgram(store, VectorSettings(seed=seed), name).vectors)
        encoder, _ = train_on_store(store, pairs, lookup, settings)
    encoder.save(out)
    return encoder
