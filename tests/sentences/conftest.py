"""Running text in the made-up language: a document keeps to one topic for four sentences."""

import numpy as np
import pytest

import fewword
from fewword.sentences.settings import EncoderSettings
from fewword.sentences.skip_thought.pairs import Pairs
from fewword.sentences.training import train_on_store
from fewword.text.corpus import read_corpus
from fewword.text.sentence_splitting import IngestSettings
from fewword.text.tokeniser import Tokeniser
from fewword.words.lookup import Lookup


@pytest.fixture(scope="session")
def books(language, tmp_path_factory):
    """The last word of each topic never occurs, so only the base vectors know it."""
    folder = tmp_path_factory.mktemp("books")
    rng = np.random.default_rng(0)
    for book in range(60):
        topics = np.repeat(rng.integers(len(language.topics), size=25), 4)
        lines = [" ".join(rng.choice(language.topics[topic, :-1], rng.integers(2, 7))) + " ." for topic in topics]
        (folder / f"{book}.txt").write_text("\n".join(lines))
    return folder


@pytest.fixture(scope="session")
def corpus(books):
    with read_corpus([books], IngestSettings(), Tokeniser()) as (store, name):
        yield store, Pairs.of(store, name)


@pytest.fixture(scope="session")
def encoder_folder(corpus, model_folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("sentences") / "model"
    encoder = train_on_store(
        *corpus, Lookup.of(None, model_folder), EncoderSettings(width=32, steps=60, batch_size=128)
    )
    encoder.save(out)
    return out


@pytest.fixture(scope="session")
def encoder(encoder_folder):
    return fewword.load(encoder_folder)
