"""A made-up language whose words belong to topics, so that a tiny model has something real to learn."""

import contextlib
import functools
import gc
import io
import logging
import os
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import Phase, settings

import fewword
from fewword.vectors.files import write_vectors
from fewword.vectors.word_vectors import Vectors
from tests.release.archives import unpack

# A failing example is reported as it was drawn, because making it smaller can take minutes.
PHASES = (Phase.explicit, Phase.generate)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None, phases=PHASES)
settings.load_profile("seeded")
os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", DVC_NO_ANALYTICS="1", DO_NOT_TRACK="1")
for variable in ("MLFLOW_TRACKING_URI", "PREFECT_API_URL", "PREFECT_HOME"):  # never a developer's own services
    os.environ.pop(variable, None)

gc.set_threshold(100_000)  # The command line does the same: the libraries make many objects as they are imported.

TOPICS = 60
WORDS_A_TOPIC = 20
DIMENSIONS = 16


class Language:
    """A sentence is six words of one topic, and the vectors of a topic's words lie together."""

    def __init__(self):
        rng = np.random.default_rng(0)
        syllables = [first + second for first in "bdfgkmpt" for second in "aiou"]
        names = [syllables[n % 32] + syllables[n // 32 % 32] + syllables[n // 1024] + "k" for n in range(2048)]
        self.topics = rng.permutation(names)[: TOPICS * WORDS_A_TOPIC].reshape(TOPICS, WORDS_A_TOPIC)
        centres = rng.normal(size=(TOPICS, 1, DIMENSIONS))
        matrix = (centres + 0.3 * rng.normal(size=(TOPICS, WORDS_A_TOPIC, DIMENSIONS)) + 0.5).reshape(-1, DIMENSIONS)
        self.vectors = Vectors(self.topics.ravel().tolist(), matrix.astype(np.float32))

    def sentences(self, topic, count, word=None, seed=0):
        """Of words of one topic, with `word` in the middle."""
        rows = np.random.default_rng([seed, topic]).choice(self.topics[topic], (count, 6)).astype(object)
        if word:
            rows[:, 3] = word
        return [" ".join(row) + "." for row in rows]

    def corpus(self, sentences_a_topic=60, seed=0):
        lines = [line for topic in range(TOPICS) for line in self.sentences(topic, sentences_a_topic, seed=seed)]
        return "\n".join(np.random.default_rng(seed).permutation(lines)) + "\n"

    def share_in_topic(self, words, topic):
        return np.isin(words, self.topics[topic]).mean()


@pytest.fixture(scope="session")
def language():
    return Language()


@pytest.fixture(scope="session")
def files(language, tmp_path_factory):
    folder = tmp_path_factory.mktemp("language")
    (folder / "corpus.txt").write_text(language.corpus())
    write_vectors(folder / "vectors.txt", language.vectors)
    new = [*language.sentences(3, 6, "Zorblat"), *language.sentences(9, 4, "quux"), *language.sentences(5, 1, "once")]
    (folder / "new.txt").write_text("\n".join([*new, "Lonely.", "Lonely!", ""]))
    return folder


@pytest.fixture(scope="session")
def model_folder(files):
    """HiCE is forced into use: in so simple a language, a mean of the contexts is hard to beat."""
    from fewword.words.folder import open_model, save_model

    fewword.words.train(files / "corpus.txt", files / "fitted", vectors=files / "vectors.txt", steps=40)
    model = open_model(files / "fitted")
    model.method = "HiCE"
    model.network.spelling.trust.fill_(0.25)
    (files / "model").mkdir()
    save_model(model, files / "model")
    return files / "model"


@pytest.fixture(scope="session")
def model(model_folder):
    return fewword.load(model_folder)


@pytest.fixture(scope="session")
def tiny_encoder(language, tmp_path_factory):
    """Gives the folder of a tiny encoder of the kind that is named."""
    from tests.tiny_encoders import make_encoder

    return functools.cache(lambda kind: make_encoder(kind, tmp_path_factory.mktemp("encoder") / "tiny", language))


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    """What the first release stored: small models of format 1, their inputs, and a workspace."""
    return unpack("33e83ef", tmp_path_factory.mktemp("release"))


@dataclass
class Ran:
    code: int
    out: str
    err: str

    def refused(self, *phrases):
        """A non-zero exit whose last line is the one message, with no traceback."""
        last = self.err.strip().splitlines()[-1]
        assert self.code != 0
        assert "Traceback" not in self.err
        assert last.startswith("fewword: "), last
        assert all(phrase in last for phrase in phrases), last


@pytest.fixture
def cli(monkeypatch):
    """The command line, in this process."""
    from fewword.cli.main import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["fewword", *map(str, arguments)])
        out = io.StringIO()
        err = io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err), pytest.raises(SystemExit) as stopped:
            main()
        return Ran(stopped.value.code or 0, out.getvalue(), err.getvalue())

    yield run
    logger = logging.getLogger("fewword")
    logger.handlers = []
    logger.propagate = True


@pytest.fixture(scope="module")
def browser():
    from tests.browser import chromium

    with chromium() as opened:
        yield opened
