"""The baselines and the scoring that only the benchmarks use."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.words.skipgram_updates import SkipGramUpdates
from benchmarks.words.tagging import Split, TaggingTask, units
from fewword.metrics import f1_of_counts
from fewword.vectors.neighbours import nearest_words
from fewword.words.data.mentions import locate


@pytest.mark.parametrize("changes", [{}, {"decay": 70, "epochs": 1, "rate": 0.1}], ids=["word2vec", "nonce2vec"])
def test_skipgram_updates_find_the_topic(language, changes):
    vectors = language.vectors
    outputs = vectors.directions - vectors.directions.mean(axis=0)
    method = replace(SkipGramUpdates(vectors.matrix, outputs, np.ones(1200)), **changes)
    queries = [("x", language.sentences(topic, count, "___")) for topic, count in ((4, 3), (7, 9))]
    first, second = nearest_words(method.predict(locate(queries, vectors, 12).episodes), vectors)
    assert language.share_in_topic(first, 4) >= 0.8
    assert language.share_in_topic(second, 7) >= 0.8


def test_spans_and_their_f1():
    assert units(["B-a", "I-a", "O", "I-a", "I-b", "B-b"], spans=True) == {
        (0, 2, "a"),
        (3, 4, "a"),
        (4, 5, "b"),
        (5, 6, "b"),
    }
    assert units(["B", "I", "B"], spans=True) == {(0, 2, ""), (2, 3, "")}
    assert f1_of_counts(np.array([1, 2, 3])) == pytest.approx(0.4)


def test_the_tagger_can_use_nothing_but_the_vectors():
    """Words 2 and 3 are met only in the test split, and differ only by their vectors."""
    train = Split([[0, 1], [1, 0]], [[0, 1], [1, 0]])
    test = Split([[2, 3], [3, 2]], [[0, 1], [1, 0]])
    task = TaggingTask(list("abcd"), ["N", "V"], train, train, test, spans=False)
    unknown = np.arange(4) > 1
    with_vectors, without = (
        task.train_and_count(torch.cat([torch.eye(2), torch.eye(2) * scale]), unknown, seed=0) for scale in (1, 0)
    )
    assert f1_of_counts(with_vectors.sum(axis=0)).tolist() == [1, 1]
    assert f1_of_counts(without.sum(axis=0)).tolist() == [0.5, 0.5]
