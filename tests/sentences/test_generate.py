"""Skip-Thought's decoder, kept in the model's folder."""

import numpy as np
import pytest

from fewword import load
from fewword.sentences.settings import EncoderSettings
from fewword.sentences.skip_thought.fit import perplexity
from fewword.sentences.training import train_on_store
from fewword.words.lookup import Lookup


@pytest.fixture(scope="module")
def writer(corpus, language, tmp_path_factory):
    small = {"width": 48, "word_width": 16, "batch_size": 96, "learning_rate": 0.02, "steps": 150}
    encoder = train_on_store(*corpus, Lookup(language.vectors), EncoderSettings(preset="paper", **small).with_preset())
    encoder.save(folder := tmp_path_factory.mktemp("writer") / "model")
    return folder


def test_the_decoder_needs_the_sentence_before(writer, corpus):
    store, pairs = corpus
    model = load(writer).predictor
    inputs = model.reader.read(store)
    own = perplexity(model, model.decoder, inputs, pairs.held_out)
    assert own < 0.8 * perplexity(model, model.decoder, inputs, pairs.held_out, lambda vectors: vectors.flip(0))


def test_a_text_is_continued_on_its_topic(cli, writer, language):
    def words_after(topic, seed=0):
        ran = cli(
            "sentences",
            "generate",
            language.sentences(topic, 1)[0],
            "--model",
            writer,
            "--sentences",
            1,
            "--seed",
            seed,
        )
        return ran.out.lower().rstrip(".\n").split()

    assert np.mean([language.share_in_topic(words_after(topic), topic) for topic in range(6)]) > 0.3
    assert words_after(0) == words_after(0) != words_after(0, seed=1)


def test_what_cannot_be_continued_is_refused(cli, writer, encoder_folder):
    cli("sentences", "generate", "It rains.", "--model", encoder_folder).refused("no decoder", "--preset paper")
    cli("sentences", "generate", "...", "--model", writer).refused("no word")
