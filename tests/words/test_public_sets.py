"""Small made-up sets in the public sets' formats, whose right answers are known."""

import gzip

import numpy as np
import pytest

from fewword.datasets.benchmarks import benchmark_words
from fewword.words.benchmarks import evaluate_public_sets
from fewword.words.model.a_la_carte import Additive, Weighting

TRIALS = 12


@pytest.fixture(scope="module")
def folder(language, tmp_path_factory):
    folder = tmp_path_factory.mktemp("benchmarks")
    vectors = language.vectors
    for name in ("chimera", "nonce", "crw-dev/context"):
        (folder / name).mkdir(parents=True)
    original = []
    pairs = []
    pivots = language.topics[:TRIALS, 0]

    def similarity(first, second):
        return vectors.directions[vectors.index[first]] @ vectors.directions[vectors.index[second]]

    for k in (2, 4, 6):
        lines = ["99\t___ alone\tno,probe,here,has,a,vector\t1,2,3,4,5,6"]
        for topic, pivot in enumerate(pivots):
            probes = language.topics[topic : topic + 5 - topic % 2, 1]
            ratings = ",".join(str(similarity(pivot, probe)) for probe in probes)
            lines.append(
                f"{topic}\t{' @@ '.join(language.sentences(topic, k, '___'))}\t{','.join(probes)},gone\t{ratings},9"
            )
        original += [f"{n}_L{k}_A\tnonce\t\t\r\t\t\t\t\t{pivots[n % TRIALS]}_yam\t\t\t\t" for n in (*range(TRIALS), 99)]
        (folder / "chimera" / f"data.l{k}.txt").write_text("\n".join(lines))
    mixed_encodings = b"caf\xe9 it\x92s \xe2\x80\x9d\r\t"
    released = "\r\n".join(original).encode().replace(b"\r\t", mixed_encodings)
    (folder / "chimera" / "dataset.txt.gz").write_bytes(gzip.compress(released))
    definitions = [f"{word}\t___ {language.topics[topic, 5]}" for topic, word in enumerate(pivots)]
    for split in ("train", "test"):
        (folder / "nonce" / f"n2v.definitional.dataset.{split}.txt").write_text(
            "\n".join(["# note", "", *definitions, "gone\t___ a"])
        )
    for topic, pivot in enumerate(pivots):
        sentences = "\n".join(language.sentences(topic, 130, f"rare{topic}"))
        (folder / "crw-dev" / "context" / f"rare{topic}.txt.gz").write_bytes(gzip.compress(sentences.encode()))
        pairs += [f"{word}\trare{topic}\t{similarity(word, pivot)}" for word in language.topics[topic : topic + 4, 2]]
    (folder / "crw-dev" / "CRW-550.txt").write_text("\n".join(pairs))
    return folder


def test_scores_counts_and_the_spelling_that_a_model_sees(folder, language):
    additive = Additive(language.vectors, np.ones(1200), Weighting())
    spelt = set()

    def contrary(episodes):
        spelt.update(episodes.words if len(episodes.windows) in (24, 72) and "rare0" not in episodes.words else [])
        return -additive.predict(episodes)

    rows = evaluate_public_sets(
        folder, {"mean": additive.predict, "contrary": contrary}, ["mean"], language.vectors, 12
    )
    found = {(row["set"].split()[0], row["k"], row["method"]): row for row in rows}
    assert spelt == {"nonce"}
    assert found["Chimera", 4, "oracle"]["score"] == pytest.approx(1)
    assert found["Chimera", 4, "mean"]["score"] == pytest.approx(-found["Chimera", 4, "contrary"]["score"])
    assert found["Chimera", 4, "contrary"]["difference"].high < -1
    assert [
        found[key]["of"] - found[key]["items"] for key in (("Chimera", 2, "mean"), ("Definitional", 1, "mean"))
    ] == [1, 1]
    assert found["Definitional", 1, "mean"]["score"] > 1 / 25 > 1 / 1000 > found["Definitional", 1, "contrary"]["score"]
    assert found["Contextual", 128, "mean"]["score"] > 0.9


def test_their_words_are_reserved(folder, language):
    assert {language.topics[0, 0], language.topics[0, 1], "yam", "rare3", "gone"} <= benchmark_words(folder)
