import numpy as np
import polars as pl
import pytest

from fewword.metrics import paired_difference
from fewword.text.token_store import TokenStore
from fewword.text.tokeniser import Rules
from fewword.vectors.lexicon import UNKNOWN
from fewword.vectors.neighbours import Neighbourhoods, ranks
from fewword.vectors.word_vectors import Vectors
from fewword.words.data.contexts import MASKED, PADDING, Episodes, Text
from fewword.words.data.episodes import EpisodeSettings, TrainingData, splits_of
from fewword.words.data.mentions import locate
from fewword.words.fit.batches import EpisodeSampler
from fewword.words.model.a_la_carte import Additive, Weighting, fit_a_la_carte, fit_tuned_a_la_carte
from fewword.words.settings import TrainSettings

ABC = Vectors(["a", "b", "c", "cello"], np.eye(4, dtype=np.float32))


@pytest.fixture(scope="module")
def data(language):
    store = TokenStore.of_texts(language.corpus().splitlines())
    fresh = np.arange(len(store.sentences) - 1) % 3 > 0
    return TrainingData.of(Text(store, language.vectors), fresh, reserved=[word + "s" for word in language.topics[0]])


def test_a_window_masks_the_word_and_stays_in_its_sentence():
    text = Text(TokenStore.of_texts(["Cello a CELLO zzz bass-cello", "b cello"]), ABC)
    assert text.windows(np.array([0, 6]), 4).tolist() == [
        [PADDING] * 4 + [0, MASKED, UNKNOWN, MASKED],
        [PADDING] * 3 + [1] + [PADDING] * 4,
    ]


def test_words_phrases_and_slots_are_located():
    queries = [
        ("heart attack", ["a Heart attack b heart attack", "heart c attack"]),
        ("zzz", ["no mention", "zzz alone"]),
        ("cello", ["c ___ cello bass-cello"]),
        ("C++", ["c, not C++, b"]),
    ]
    found = locate(queries, ABC, 2)
    assert (found.numbers.tolist(), found.mentions.tolist()) == ([0, 2, 3], [1, 1, 1, 1])
    assert found.episodes.windows.tolist() == [
        [PADDING, 0, 1, MASKED],
        [PADDING, 2, MASKED, MASKED],
        [2, UNKNOWN, 1, PADDING],
    ]


def test_a_name_is_not_the_common_word_that_it_resembles():
    cased = Vectors(["a", "B", "zoom", "net"], ABC.matrix)
    queries = [("Zoom", ["a zoom", "a Zoom"]), ("Blip", ["a blip", "a Blip"]), (".NET", ["a net", "a .NET"])]
    assert locate(queries, cased, 2).mentions.tolist() == [1, 2, 1]


def test_words_of_one_stem_share_a_split():
    words = [f"cell{letter}{other}o" for letter in "bcdfg" for other in "hklmnp"]
    single, plural = (splits_of(Rules().stems(word + end for word in words), EpisodeSettings()) for end in ("", "s"))
    assert (single == plural).all()
    assert len(set(single)) > 1


def test_held_out_contexts_are_distinct_fresh_sentences(data):
    sentences = data.frozen.with_columns(s=data.text.store.sentence_of(data.frozen["position"].to_numpy()))
    assert set(sentences["split"]) == {"dev", "gate", "test"}
    assert (sentences["s"] % 3 > 0).all()
    assert not sentences.select("word", "s").is_duplicated().any()
    assert sentences.select(pl.col("text").str.contains(pl.col("word"), literal=True).all()).item()


def test_training_never_meets_held_out_or_benchmark_words(data, language):
    sampler = EpisodeSampler(data, TrainSettings())
    table = data.targets.table
    met = {int(row) for step in range(20) for batch in [sampler.draw(step)] for row in (*batch.rows, *batch.negatives)}
    assert met == set(table.filter(pl.col("split") == "train")["row"])
    assert not met & {language.vectors.index[word] for word in language.topics[0]}
    assert sampler.draw(3, spent=0.5).seen.any()
    assert not sampler.draw(3, spent=0.9).seen.any()
    assert (sampler.draw(3).windows == sampler.draw(3).windows).all()


def test_additive_by_hand():
    episodes = Episodes.even(["x"], np.array([[[0, 1, MASKED, 2], [PADDING, 1, UNKNOWN, PADDING]]]))
    counts = np.array([1.0, 2, 1, 0])
    assert Additive(ABC, counts, Weighting()).predict(episodes)[0] == pytest.approx([0.25, 0.5, 0.25, 0])
    weighted = Additive(ABC, counts, Weighting(rarity=0.25, distance=1.0)).predict(episodes)[0]
    assert weighted == pytest.approx(np.array([1 / 4, 2 / 3, 1 / 4, 0]) / (7 / 6))


def test_a_la_carte_learns_and_the_tuned_one_drops_the_mean(data):
    test = data.held_out("test")
    vectors = data.vectors
    plain, tuned = (fit(data).predict(test.episodes(4, 12)) for fit in (fit_a_la_carte, fit_tuned_a_la_carte))
    assert np.median(ranks(plain, test.rows, vectors)) < 20 > np.median(ranks(tuned, test.rows, vectors))
    assert np.abs(tuned @ vectors.directions.mean(axis=0)).max() < 1e-4


def test_tied_words_share_the_middle_of_their_ranks():
    predicted = np.array([[1, 0.5, 0, 0], [1, 0.5, 0, 0], [0, 0, 0, 0]], np.float32)
    assert ranks(predicted, np.array([0, 1, 0]), ABC).tolist() == [1, 2, 2.5]


def test_neighbour_measures_agree_with_editing_the_file(language):
    vectors = language.vectors
    rows = np.arange(0, 1200, 97)
    predicted = vectors.matrix[rows] + np.random.default_rng(0).normal(0, 0.3, (len(rows), 16)).astype(np.float32)
    truth = Neighbourhoods(rows, vectors)

    def ten_nearest(matrix, row):
        directions = Vectors(vectors.words, matrix).directions
        return set(np.argsort(-directions @ directions[row])[1:11])

    for row, guess, overlap, found in zip(
        rows, predicted, truth.overlap(predicted), truth.found(predicted), strict=True
    ):
        edited = vectors.matrix.copy()
        true = ten_nearest(vectors.matrix, row)
        edited[row] = guess
        assert overlap == len(true & ten_nearest(edited, row)) / 10
        assert found == sum(row in ten_nearest(edited, other) for other in true) / 10


def test_an_interval_resamples_whole_clusters():
    gains = np.random.default_rng(0).normal(0.1, 1, 400)
    plain = paired_difference(gains, np.zeros(400))
    repeated = paired_difference(gains.repeat(9), np.zeros(3600), clusters=np.arange(400).repeat(9))
    assert plain.high - plain.low == pytest.approx(2 * 1.96 * gains.std() / 20, rel=0.1)
    assert repeated == pytest.approx(plain)
