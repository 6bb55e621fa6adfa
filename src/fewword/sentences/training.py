"""Training a sentence encoder on a user's running text, with its held-out score."""

import logging
from os import PathLike
from pathlib import Path

from fewword.formats.output import atomic_folder, check_output
from fewword.lookup import Lookup
from fewword.sentences.api import SentenceEncoder
from fewword.sentences.card import verdict
from fewword.sentences.data.pairs import Pairs
from fewword.sentences.evaluate import baselines
from fewword.sentences.evaluate.next_sentence import retrieval_rows
from fewword.sentences.fit.fitting import fit
from fewword.sentences.folder import FILES, OPTIONAL, save_model
from fewword.sentences.predictor import Predictor
from fewword.sentences.settings import EncoderSettings
from fewword.text.ingest import IngestSettings
from fewword.text.reading import Corpus, corpus_paths, read_corpus
from fewword.text.store import TokenStore
from fewword.training.loop import OnMetrics
from fewword.vectors.base_vectors import VectorSettings, train_skipgram
from fewword.vectors.files import read_vectors

log = logging.getLogger(__name__)


def simple_methods(model: Predictor) -> dict[str, baselines.Features]:
    return {
        baselines.OURS: model.encode,
        baselines.TF_IDF: baselines.tf_idf,
        baselines.MEAN_VECTORS: baselines.mean_vectors(model.reader.lookup),
    }


def fit_to_store(
    store: TokenStore, pairs: Pairs, lookup: Lookup, settings: EncoderSettings, on_metrics: OnMetrics | None = None
) -> Predictor:
    lookup.report_coverage(store.words, store.counts)
    model = fit(store, pairs, lookup, settings, on_metrics)
    model.facts["held_out"] = retrieval_rows(store, pairs.held_out, simple_methods(model))
    log.info("%s", verdict(model))
    return model


def train_to_folder(
    corpus: Corpus,
    out: Path,
    settings: EncoderSettings,
    vectors: Path | None,
    words_model: Path | None,
    text_column: str | None,
) -> Predictor:
    paths = corpus_paths(corpus)
    check_output(out, [*paths, vectors, words_model], folder_of=FILES, optional=OPTIONAL)
    lookup = Lookup.of(read_vectors(vectors) if vectors else None, words_model)
    with read_corpus(paths, IngestSettings(text_column=text_column), without=[vectors]) as (store, name):
        pairs = Pairs.of(store, name)
        lookup = lookup or Lookup(train_skipgram(store, VectorSettings(seed=settings.seed), name).vectors)
        model = fit_to_store(store, pairs, lookup, settings)
    with atomic_folder(out) as draft:
        save_model(model, draft)
    return model


def train(
    corpus: Corpus,
    out: str | PathLike[str],
    *,
    vectors: str | PathLike[str] | None = None,
    words_model: str | PathLike[str] | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    text_column: str | None = None,
    seed: int = 0,
) -> SentenceEncoder:
    """Train a sentence encoder on files or folders of running text, save it in the folder `out`, and return it.

    With neither `vectors` nor `words_model` (a model folder), skip-gram vectors are trained on the corpus first.
    """
    settings = EncoderSettings.parse({"steps": steps, "minutes": minutes, "seed": seed}, "train")
    source, words = (Path(path) if path else None for path in (vectors, words_model))
    return SentenceEncoder(train_to_folder(corpus, Path(out), settings, source, words, text_column))
