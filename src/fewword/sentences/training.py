"""Training a sentence encoder on a user's running text, with its held-out score."""

import logging
from os import PathLike
from pathlib import Path

import polars as pl

from fewword.devices import on_device
from fewword.errors import InputError
from fewword.sentences.api import SentenceEncoder
from fewword.sentences.domain_adaptation import adapted
from fewword.sentences.evaluate.baselines import with_baselines
from fewword.sentences.evaluate.next_sentence import retrieval_rows
from fewword.sentences.pretrained import PretrainedPredictor
from fewword.sentences.settings import EncoderSettings
from fewword.sentences.skip_thought.fit import fit
from fewword.sentences.skip_thought.pairs import Pairs
from fewword.settings import TrainingBudget
from fewword.text.corpus import Corpus, corpus_paths, read_corpus
from fewword.text.documents import titled_sentences
from fewword.text.sentence_splitting import IngestSettings
from fewword.text.token_store import TokenStore
from fewword.text.tokeniser import Tokeniser
from fewword.training.loop import OnMetrics
from fewword.vectors.files import read_vectors
from fewword.vectors.skipgram import VectorSettings, train_skipgram
from fewword.words.lookup import Lookup

log = logging.getLogger(__name__)


def train_on_store(
    store: TokenStore, pairs: Pairs, lookup: Lookup, settings: EncoderSettings, on_metrics: OnMetrics | None = None
) -> SentenceEncoder:
    lookup.read_by(store.rules)
    lookup.report_coverage(store.words, store.counts)
    model = fit(store, pairs, lookup, settings, on_metrics)
    model.facts["held_out"] = retrieval_rows(store, pairs.held_out, with_baselines(model))
    encoder = SentenceEncoder(model)
    log.info("%s", encoder.verdict)
    return encoder


def adapt_to_sentences(
    sentences: pl.DataFrame, language: str, name: str, settings: TrainingBudget, on_metrics: OnMetrics | None = None
) -> SentenceEncoder:
    """`sentences` has a `document` and a `text` for each."""
    model = adapted(PretrainedPredictor.named(name), sentences, language, settings, on_metrics)
    encoder = SentenceEncoder(model)
    log.info("%s", encoder.verdict)
    return encoder


def train(
    corpus: Corpus,
    out: str | PathLike[str],
    *,
    vectors: str | PathLike[str] | None = None,
    words_model: str | PathLike[str] | None = None,
    encoder: str | PathLike[str] | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    text_column: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    language: str | None = None,
    seed: int = 0,
    preset: str | None = None,
    device: str | None = None,
) -> SentenceEncoder:
    """Train a sentence encoder on files or folders of running text, save it in the folder `out`, and return it.

    `encoder` is a pretrained one to adapt, by hub name or folder; it learns from tables too. Without it, and with
    neither `vectors` nor `words_model` (a model folder), skip-gram vectors are trained on the corpus first.
    `preset="paper"` trains Skip-Thought at its authors' size.
    """
    budget = {"steps": steps, "minutes": minutes, "seed": seed}
    paths = corpus_paths(corpus)
    reading = IngestSettings.of(text_column, encoding, sheet, language)
    if encoder:
        if vectors or words_model:
            raise InputError("A pretrained --encoder has words of its own. Leave out --vectors and --words-model.")
        if preset:
            raise InputError("The paper's model starts from no pretrained encoder. Leave out --encoder or --preset.")
        adapting = TrainingBudget.parse(budget, "train")
        SentenceEncoder.check_target(out, [*paths, Path(encoder) if Path(encoder).is_dir() else None])
        with on_device(device):
            adapt_to_sentences(*titled_sentences(paths, reading), str(encoder), adapting).save(out)
            return SentenceEncoder.open(Path(out))
    settings = EncoderSettings.parse(budget | {"preset": preset}, "train").with_preset()
    vector_file = Path(vectors) if vectors else None
    words_folder = Path(words_model) if words_model else None
    SentenceEncoder.check_target(out, [*paths, vector_file, words_folder])
    lookup = Lookup.of(read_vectors(vector_file) if vector_file else None, words_folder)
    tokeniser = lookup.new_tokeniser() if lookup else Tokeniser.new()
    with on_device(device), read_corpus(paths, reading, tokeniser, without=[vector_file]) as (store, name):
        pairs = Pairs.of(store, name)
        lookup = lookup or Lookup(train_skipgram(store, VectorSettings(seed=seed), name).vectors)
        trained = train_on_store(store, pairs, lookup, settings)
    trained.save(out)
    return trained
