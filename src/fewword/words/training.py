"""Training and adapting straight from a user's files, with no workspace."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from fewword.formats.output import atomic_folder, check_output
from fewword.text.ingest import IngestSettings
from fewword.text.reading import Corpus, corpus_paths, read_corpus
from fewword.text.store import TokenStore
from fewword.vectors.base_vectors import BaseVectors, VectorSettings, set_aside, train_skipgram
from fewword.vectors.files import read_vectors
from fewword.vectors.word_vectors import Vectors
from fewword.words.api import WordModel
from fewword.words.data.episodes import EpisodeSettings
from fewword.words.data.training_data import TrainingData, read_through
from fewword.words.fit.adapting import adapt_model
from fewword.words.fit.fitting import fit_model
from fewword.words.folder import FILES, open_model, save_model
from fewword.words.predictor import Predictor
from fewword.words.settings import AdaptSettings, TrainSettings


def fit_to_store(
    store: TokenStore, name: str, vectors: Vectors | None, settings: TrainSettings, reserved: Sequence[str] = ()
) -> Predictor:
    """Without `vectors`, skip-gram vectors are trained first."""
    if vectors is None:
        base = train_skipgram(store, VectorSettings(seed=settings.seed), name)
    else:
        base = BaseVectors.given(vectors, store)
    material = TrainingData.of(read_through(store, base.vectors, name), base.fresh, settings.seed, reserved)
    return fit_model(material, settings, base.origin)[0]


def train(
    corpus: Corpus,
    out: str | PathLike[str],
    *,
    vectors: str | PathLike[str] | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    text_column: str | None = None,
    seed: int = 0,
) -> WordModel:
    """Train a words model on files or folders of text, save it in the folder `out`, and return it.

    `vectors` is a word2vec, GloVe or fastText `.vec` file. Without one, skip-gram vectors are trained on the corpus.
    """
    settings = TrainSettings.parse({"steps": steps, "minutes": minutes, "seed": seed}, "train")
    paths, source = corpus_paths(corpus), Path(vectors) if vectors else None
    check_output(Path(out), [*paths, source], folder_of=FILES)
    given = read_vectors(source) if source else None
    with read_corpus(paths, IngestSettings(text_column=text_column), without=[source]) as (store, name):
        model = fit_to_store(store, name, given, settings)
    with atomic_folder(Path(out)) as draft:
        save_model(model, draft)
    return WordModel(model)


def material_for(
    model: Predictor,
    store: TokenStore,
    name: str,
    seed: int,
    trained_vectors: bool = False,
    reserved: Iterable[str] = (),
) -> TrainingData:
    """A corpus through the model's vectors, with the model's own split of the words.

    `trained_vectors` says that this is the corpus that the model's skip-gram vectors, if they are that, came from.
    """
    share = model.facts["vectors"].get("fresh_share") if trained_vectors else None
    fresh = set_aside(store, share)[1] if share else None
    settings = EpisodeSettings.parse(model.facts["episodes"], "the model")
    return TrainingData.of(
        read_through(store, model.vectors, name), fresh, seed, [*model.facts["reserved"], *reserved], settings
    )


def adapt_files(
    folder: Path, corpus: Corpus, source: Corpus, out: Path, settings: AdaptSettings, text_column: str | None
) -> dict[str, Any]:
    new_paths, old_paths, reading = corpus_paths(corpus), corpus_paths(source), IngestSettings(text_column=text_column)
    check_output(out, [*new_paths, *old_paths, folder], folder_of=FILES)
    model = open_model(folder)
    with read_corpus(new_paths, reading) as new, read_corpus(old_paths, reading) as old:
        materials = (
            material_for(model, *new, settings.seed),
            material_for(model, *old, settings.seed, trained_vectors=True),
        )
        model, outcome = adapt_model(model, *materials, settings)
    with atomic_folder(out) as draft:
        save_model(model, draft)
    return outcome
