"""Running text in the made-up language: a document keeps to one topic for four sentences."""

import numpy as np
import pytest

import fewword


@pytest.fixture(scope="session")
def books(language, tmp_path_factory):
    """The last word of each topic never occurs, so only the base vectors know it."""
    folder, rng = tmp_path_factory.mktemp("books"), np.random.default_rng(0)
    for book in range(60):
        topics = np.repeat(rng.integers(len(language.topics), size=25), 4)
        lines = [" ".join(rng.choice(language.topics[topic, :-1], rng.integers(2, 7))) + " ." for topic in topics]
        (folder / f"{book}.txt").write_text("\n".join(lines))
    return folder


@pytest.fixture(scope="session")
def encoder_folder(books, model_folder, tmp_path_factory):
    from fewword.sentences.settings import EncoderSettings
    from fewword.sentences.training import train_to_folder

    out = tmp_path_factory.mktemp("sentences") / "model"
    train_to_folder(books, out, EncoderSettings(width=32, steps=60, batch_size=128), None, model_folder, None)
    return out


@pytest.fixture(scope="session")
def encoder(encoder_folder):
    return fewword.load(encoder_folder)
