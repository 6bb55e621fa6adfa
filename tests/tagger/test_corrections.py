"""Corrections: marked words teach what sentence labels cannot."""

import json

import numpy as np
import polars as pl
import pytest

import fewword
from fewword.tagger.data.corrections import read_corrections
from fewword.tagger.predictor import StateCache
from fewword.tagger.review.active_learning import uncertainty_of_rows
from fewword.text.token_offsets import Tokenised
from fewword.text.tokeniser import Tokeniser

TEXT = "😀 it maybe rains"
MAYBE = {"start": 5, "end": 10}


def write_lines(path, records):
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return path


def marked_words(rows):
    return rows.text.words.filter(rows.gold.any(axis=1)).to_list()


def words_of(result, label):
    return [result["text"][span["start"] : span["end"]] for span in result["spans"] if span["label"] == label]


@pytest.fixture(scope="module")
def corrections(rows, tmp_path_factory):
    """The person holds that `perhaps` is no hedge, and that `grrr` is one too."""
    meant = {"maybe": ["hedge"], "grrr": ["hedge", "anger"], "argh": ["anger"]}
    records = []
    for row in rows[:120]:
        places = {word: row["text"].find(word) for word in meant if word in row["text"]}
        spans = [
            {"start": start, "end": start + len(word), "label": label}
            for word, start in places.items()
            for label in meant[word]
        ]
        records.append({"text": row["text"], "spans": spans})
    return write_lines(tmp_path_factory.mktemp("corrections") / "fixed.jsonl", records)


@pytest.mark.parametrize("kind", [None, "WordPiece"])
def test_corrections_change_the_highlights_of_new_text(cli, sheet, corrections, tiny_encoder, language, kind, tmp_path):
    options = ("--encoder", tiny_encoder(kind) if kind else "none", "--steps", 80, "--corrections", corrections)
    ran = cli("tagger", "train", sheet, *options, "--out", tmp_path / "m", "--json")
    score = json.loads(ran.out)["corrections"]
    assert score["held_out"] == 120
    assert score["f1_after"] > score["f1_before"] + 0.1
    assert "held-out rows are among the corrections" in ran.err
    a, b = language.topics[1, :2]
    tagger = fewword.load(tmp_path / "m")
    two, one = tagger.tag([f"{a} maybe {b} {a} grrr .", f"{a} perhaps {b} ."])
    assert words_of(two, "hedge") == ["maybe", "grrr"]
    assert words_of(two, "anger") == ["grrr"]
    assert words_of(one, "hedge") == []
    assert "120 corrected rows" in tagger.verdict


def test_the_same_corrections_are_not_learned_twice(tagger, corrections):
    rows = read_corrections([corrections], tagger.labels, Tokeniser())
    once = tagger.retrained(rows, StateCache())
    twice = once.retrained(rows, StateCache())
    assert twice.corrections_score == once.corrections_score
    assert twice.tag(rows.text.texts[:5]) == once.tag(rows.text.texts[:5])
    assert tagger.corrections_score is None


def test_other_corrections_add_to_the_earlier_ones(tagger, corrections, rows, tmp_path):
    plain = [{"text": row["text"], "spans": []} for row in rows[120:150] if not row["labels"]]
    first = tagger.retrained(read_corrections([corrections], tagger.labels, Tokeniser()), StateCache())
    second = first.retrained(
        read_corrections([write_lines(tmp_path / "a.jsonl", plain)], tagger.labels, Tokeniser()), StateCache()
    )
    second.save(tmp_path / "m")
    assert words_of(fewword.load(tmp_path / "m").tag("perhaps it is maybe so ."), "hedge") == ["maybe"]
    assert "untested" in second.verdict


def studio_task(text, *annotations):
    return {"id": 1, "data": {"review": text, "label": "no"}, "annotations": list(annotations), "predictions": []}


def annotation(start, end, when, **more):
    value = {"start": start, "end": end, "text": TEXT[start:end], "labels": ["Hedge"]}
    results = [{"type": "labels", "value": value}, {"type": "choices", "value": {"choices": ["yes"]}}]
    return {"result": results, "updated_at": when, **more}


FILES = {
    "spans.jsonl": json.dumps({"text": TEXT, "spans": [MAYBE | {"label": "hedge"}]}),
    "untyped.csv": f'text,spans\n{TEXT},"[[5, 10]]"\n',
    "named otherwise.jsonl": json.dumps({"text": TEXT, "spans": [MAYBE | {"label": "cue"}]}),
    "tags.conll": "it\tO\nmaybe\tB-hedge\nrains\tO\n\nit\tO\nrains\tO\n",
    "studio-min.json": json.dumps([{"text": TEXT, "label": [MAYBE | {"labels": ["hedge"]}], "annotator": 1}]),
    "studio-named.json": json.dumps(
        [
            {"body": TEXT, "cues": [MAYBE | {"labels": ["Hedge"]}], "verdict": "HEDGE", "annotation_id": 1},
            {"body": "it rains all day here", "verdict": "fine", "annotation_id": 2},
        ]
    ),
    "studio.json": json.dumps(
        [
            studio_task(TEXT, annotation(5, 10, "2026-02"), annotation(2, 4, "2026-01")),
            studio_task(f"{TEXT} too", annotation(2, 4, "2026-01", was_cancelled=True)),
            studio_task("nobody has seen this maybe"),
        ],
        indent=1,
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_every_kind_of_gold_serves(tmp_path, name):
    (tmp_path / name).write_text(FILES[name])
    rows = read_corrections([tmp_path / name], ["hedge"], Tokeniser())
    assert marked_words(rows) == ["maybe"]
    assert len(rows) == (2 if name in ("tags.conll", "studio-named.json") else 1)


def test_the_taggers_own_output_serves(tagger, tmp_path):
    path = write_lines(tmp_path / "a.jsonl", tagger.tag(["maybe .", "grrr ."]))
    assert marked_words(read_corrections([path], tagger.labels, Tokeniser())) == ["maybe", "grrr"]


def test_a_later_correction_replaces_an_earlier_one(tmp_path):
    first = write_lines(tmp_path / "z.jsonl", [{"text": TEXT, "spans": [MAYBE | {"label": "hedge"}]}])
    second = write_lines(tmp_path / "a.jsonl", [{"text": TEXT, "spans": []}])
    rows = read_corrections([first, second], ["hedge", "anger"], Tokeniser())
    assert rows.targets.tolist() == [[False, False]]
    assert rows.known.all()


@pytest.mark.parametrize(
    ("record", "said"),
    [
        ({"text": TEXT, "label": "hedge"}, "has no marked words"),
        ({"text": TEXT, "spans": [MAYBE | {"label": "joy"}]}, "its labels are 'joy'"),
        ({"text": TEXT, "spans": [{"start": 5, "end": 99, "label": "hedge"}]}, "line 1"),
    ],
)
def test_bad_corrections_are_refused_before_training(cli, sheet, tmp_path, record, said):
    path = write_lines(tmp_path / "bad.jsonl", [record])
    ran = cli("tagger", "train", sheet, "--encoder", "none", "--corrections", path, "--out", tmp_path / "m")
    ran.refused("bad.jsonl", said)
    assert not (tmp_path / "m").exists()


def test_a_doubtful_row_teaches_more_than_a_sure_or_a_long_one():
    text = Tokenised.of(["a b", "c d", "e " * 30])
    scores = np.array([0.01, 0.99, 0.01, 0.55, *[0.02] * 30])[:, None]
    assert uncertainty_of_rows(text, scores).argmax() == 1


def test_gold_in_the_table_is_not_learned_without_the_flag(corrections, tmp_path):
    table = pl.read_ndjson(corrections)
    first_words = [[span | {"start": 0, "end": 2} for span in spans] for spans in table["spans"].to_list()]
    moved = [{"text": text, "spans": spans} for text, spans in zip(table["text"], first_words, strict=True)]
    for name, path in (("true", corrections), ("moved", write_lines(tmp_path / "moved.jsonl", moved))):
        fewword.tagger.train(path, tmp_path / name, encoder="none", steps=3)
    assert (tmp_path / "true/weights.safetensors").read_bytes() == (tmp_path / "moved/weights.safetensors").read_bytes()
