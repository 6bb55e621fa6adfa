"""Training and adapting straight from a user's files, with no workspace."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from fewword.devices import on_device
from fewword.pretrained.load import pretrained_folder
from fewword.text.corpus import Corpus, corpus_paths, read_corpus
from fewword.text.sentence_splitting import IngestSettings
from fewword.text.token_store import TokenStore
from fewword.text.tokeniser import Tokeniser
from fewword.vectors.files import read_vectors
from fewword.vectors.skipgram import BaseVectors, VectorSettings, train_skipgram
from fewword.vectors.word_vectors import Vectors
from fewword.words.api import WordModel
from fewword.words.data.episodes import TrainingData, read_through
from fewword.words.extend import find_extension, read_inputs, write_extension
from fewword.words.fit.adaptation import adapt_model, training_data_for
from fewword.words.fit.fit_model import fit_model
from fewword.words.folder import open_model
from fewword.words.settings import AdaptSettings, ExtendSettings, TrainSettings


def fit_to_store(
    store: TokenStore, name: str, vectors: Vectors | None, settings: TrainSettings, reserved: Sequence[str] = ()
) -> WordModel:
    """Without `vectors`, skip-gram vectors are trained first. The `reserved` words are not trained on."""
    if vectors is None:
        base = train_skipgram(store, VectorSettings(seed=settings.seed), name)
    else:
        base = BaseVectors.given(vectors, store)
    data = TrainingData.of(read_through(store, base.vectors, name), base.fresh, settings.seed, reserved)
    return WordModel(fit_model(data, settings, base.origin)[0])


def train(
    corpus: Corpus,
    out: str | PathLike[str],
    *,
    vectors: str | PathLike[str] | None = None,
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
) -> WordModel:
    """Train a words model on files or folders of text, save it in the folder `out`, and return it.

    `vectors` is a word2vec, GloVe or fastText `.vec` file. Without one, skip-gram vectors are trained on the corpus.
    `encoder` is a pretrained transformer, by hub name or folder, that reads the contexts too. `language` is a code
    such as `de`; by default it is detected. `preset="paper"` trains the authors' own network.
    """
    chosen = {"steps": steps, "minutes": minutes, "seed": seed, "encoder": str(encoder) if encoder else None}
    settings = TrainSettings.parse(chosen | {"preset": preset}, "train").with_preset()
    paths = corpus_paths(corpus)
    source = Path(vectors) if vectors else None
    encoder_folder = pretrained_folder(settings.encoder) if settings.encoder else None
    WordModel.check_target(out, [*paths, source, encoder_folder])
    given = read_vectors(source) if source else None
    reading = IngestSettings.of(text_column, encoding, sheet, language)
    tokeniser = Tokeniser.new(given.words if given else ())
    with on_device(device), read_corpus(paths, reading, tokeniser, [source], bool(encoder)) as (store, name):
        model = fit_to_store(store, name, given, settings)
    model.save(out)
    return model


def train_and_extend(
    corpus: Corpus,
    out: Path,
    source: Path,
    words: Path | None,
    reading: IngestSettings,
    training: TrainSettings,
    settings: ExtendSettings,
    new_only: bool,
    glossary: str | None = None,
) -> pl.DataFrame:
    """`WordModel.extend`, with a model that is first fitted to the same corpus and is not kept."""
    with read_inputs(
        corpus, out, source, words, reading, as_written=bool(training.encoder), glossary=glossary
    ) as inputs:
        model = fit_to_store(inputs.store, inputs.name, inputs.known, training)
        extension = find_extension(model.predictor, inputs, settings)
    return write_extension(extension, inputs.known, inputs.file, out, new_only)


def adapt_files(
    folder: Path, corpus: Corpus, source: Corpus, out: Path, settings: AdaptSettings, reading: IngestSettings
) -> dict[str, Any]:
    """Adapt the model in `folder`, which was trained on `source`, to `corpus`. Saves it, and returns the evidence."""
    new_paths = corpus_paths(corpus)
    source_paths = corpus_paths(source)
    WordModel.check_target(out, [*new_paths, *source_paths, folder])
    predictor = open_model(folder)
    tokeniser = predictor.vectors.tokeniser
    with (
        read_corpus(new_paths, reading, tokeniser) as new_text,
        read_corpus(source_paths, reading, tokeniser) as source_text,
    ):
        new_data = training_data_for(predictor, *new_text, settings.seed)
        source_data = training_data_for(predictor, *source_text, settings.seed, trained_vectors=True)
        adapted, outcome = adapt_model(predictor, new_data, source_data, settings)
    WordModel(adapted).save(out)
    return outcome
