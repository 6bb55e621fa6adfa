"""The mixture follows the collection, and judged queries can tune it."""

import json

import polars as pl
import pytest

from fewword.search.mixture import mixture_for
from fewword.search.query import Index


@pytest.fixture
def judge(cli, make_index, saved, language, tmp_path):
    """Each query has words of one topic, and some words of a document about another.

    The first are in capitals, so that none is taken for a typo.
    """
    texts = [language.sentences(topic, 1)[0] for topic in range(40)]
    rows = [f"d{topic},{text}" for topic, text in enumerate(texts)]
    make_index(saved("rows.csv", "\n".join(["id,text", *rows])))
    queries = []
    for topic, text in enumerate(texts):
        unused = [word for word in language.topics[topic] if word not in text]
        queries.append(f"q{topic}\t{' '.join(unused[:6]).upper()} {texts[topic - 1].split()[0]}")

    def run(shift, count=40):
        qrels = saved("qrels.txt", "\n".join(f"q{topic} 0 d{(topic + shift) % 40} 1" for topic in range(count)))
        files = ("--queries", saved("queries.tsv", "\n".join(["id\ttext", *queries])), "--qrels", qrels)
        return cli("sentences", "evaluate", "--in", tmp_path / "index", *files, "--tune", "--json")

    return run


def test_only_long_passages_borrow_from_their_neighbours():
    short, long = (mixture_for(pl.Series(["word " * words])) for words in (10, 300))
    assert short.neighbours < long.neighbours / 10
    assert short.of_keywords(2) < short.of_keywords(12)


@pytest.mark.parametrize("shift", [0, -1])
def test_tuning_follows_the_judgements_and_outlasts_a_rebuild(shift, judge, cli, tmp_path):
    before = Index(tmp_path / "index")
    ran = judge(shift)
    tuned = Index(tmp_path / "index").mixture
    assert "so the index keeps it" in ran.err
    assert (tuned.per_key > before.mixture.per_key) == (shift == -1)
    assert json.loads(ran.out)[0]["ndcg@10"] > 0.9
    assert "stays as it was" in judge(shift).err
    rebuilt = cli("sentences", "index", tmp_path / "rows.csv", "--out", tmp_path / "index", "--json")
    assert json.loads(rebuilt.out)[0]["embedded"] == 0
    assert Index(tmp_path / "index").mixture == tuned


def test_too_few_queries_tune_nothing(judge, tmp_path):
    judge(0, count=19).refused("needs 20 queries", "19")
    assert not Index(tmp_path / "index").mixture.is_tuned
