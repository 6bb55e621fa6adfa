"""Labels and spans as annotation tools export them."""

import json
import logging

import polars as pl
import pytest

from fewword.errors import InputError
from fewword.tagger import baselines, evaluate
from fewword.tagger.data.corrections import read_corrections
from fewword.tagger.data.labelled import read_labelled
from fewword.tagger.predictor import Scores
from fewword.tagger.settings import Columns, TaggerSettings
from fewword.tagger.training import train_on_rows
from fewword.text.corpus import read_corpus
from fewword.text.sentence_splitting import IngestSettings
from fewword.text.tokeniser import Tokeniser

TOKENS = ["The", "ferry", "left", "Bergen", "Harbour"]
TAGS = ["O", "O", "O", "B-LOC", "I-LOC"]
INNER = ["O", "O", "O", "B-CITY", "O"]
CHUNKS = ["B-NP", "I-NP", "B-VP", "B-NP", "I-NP"]


def marked_words(data):
    return data.text.words.filter(data.gold.any(axis=1)).to_list()


def read_records(tmp_path, *records, **options):
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    return read_labelled(tmp_path / "a.jsonl", Columns(**options))


@pytest.mark.parametrize(
    ("name", "comment", "separator", "columns"),
    [
        ("a.conll", "", "\t", [range(5), TOKENS, TAGS]),
        ("a.txt", "", " ", [range(1, 6), TOKENS, TAGS]),
        ("a.iob2", "# sent_id = 1\n", "\t", [range(1, 6), TOKENS, TAGS, "-----", ["ann"] * 5]),
        ("a.tsv", "#\tsource\t[2009]\n", "\t", [range(1, 6), TOKENS, TAGS, INNER]),
        ("a.conll", "", "\t", [TOKENS, TAGS, INNER]),
        ("a.conll", "# TODO\n", " ", [TOKENS, TAGS]),
        ("a.conll", "#TODO check\n", " ", [TOKENS, TAGS]),
        ("a.conll", "index\ttoken\ttag\n", "\t", [range(5), TOKENS, TAGS]),
        ("a.conll", "", "\t", [[1, 2, 3, 5, 6], TOKENS, TAGS]),
        ("a.conll", "", "\t", [[7] * 5, range(5), TOKENS, TAGS]),
        ("a.bio", "", "\t", [TAGS, TOKENS]),
        ("a.conll", "", " ", [TOKENS, ["I-NP", "I-NP", "I-VP", "I-NP", "I-NP"], TAGS]),
        ("a.conll", "", "\t", [TOKENS, ["B-X", "O", "O", "O", "O"], ["none"] * 3 + ["LOC"] * 2]),
        ("a.conll", "# TODO check this\n", "\t", [TOKENS, TAGS]),
        ("a.txt", "-DOCSTART- -X- O O\n\n", " ", [TOKENS, ["NN"] * 5, CHUNKS, TAGS]),
    ],
)
def test_conll_in_its_dialects(tmp_path, name, comment, separator, columns):
    sentence = "".join(separator.join(map(str, row)) + "\n" for row in zip(*columns, strict=True))
    (tmp_path / name).write_text(f"{comment}{sentence}\n" * 3)
    data = read_labelled(tmp_path / name, Columns())
    assert data.text.texts == [" ".join(TOKENS)] * 3
    assert data.labels == ["LOC"]
    assert marked_words(data) == ["Bergen", "Harbour"] * 3


@pytest.mark.parametrize("separator", ["\t", " "])
def test_a_token_may_be_a_hash_or_a_number(tmp_path, separator):
    (tmp_path / "a.conll").write_text("# O\n1 O\n#rain HT\nnow O\n".replace(" ", separator))
    assert read_labelled(tmp_path / "a.conll", Columns()).text.texts == ["# 1 #rain now"]


@pytest.mark.parametrize("line_end", ["today.\n\n", "today .\n\n", "today.\nthe guest got a warm tea today.\n\n"])
def test_equally_long_lines_are_running_text(tmp_path, line_end):
    text = f"the owner wanted a cold tea {line_end}" * 20
    (tmp_path / "a.txt").write_text(text)
    with read_corpus([tmp_path / "a.txt"], IngestSettings(), Tokeniser()) as (store, _):
        assert len(store.tokens) == len(text.replace(".", "").split())


@pytest.mark.parametrize(
    ("cells", "counts"),
    [
        (["price", "price#delay", "taste#delay", "delay"], {"delay": 3, "price": 2, "taste": 1}),
        (["price#delay", "price#taste", "delay#taste"], {"delay": 2, "price": 2, "taste": 2}),
        (["price", '{"choices": ["price", "delay"]}'], {"delay": 1, "price": 2}),
        (["FOOD#PRICE", "FOOD#TASTE", "FOOD"], {"FOOD": 1, "FOOD#PRICE": 1, "FOOD#TASTE": 1}),
        (["C#", "C##Java", "Java", "F#"], {"C#": 2, "F#": 1, "Java": 2}),
        (["FOOD#PRICE", "FOOD#TASTE", "WINE#PRICE"], {"FOOD#PRICE": 1, "FOOD#TASTE": 1, "WINE#PRICE": 1}),
    ],
)
def test_labels_joined_by_a_hash(tmp_path, cells, counts):
    data = read_records(tmp_path, *({"text": "one two three", "label": cell} for cell in cells))
    assert dict(zip(data.labels, data.targets.sum(axis=0), strict=True)) == counts


@pytest.mark.parametrize("start", ["", "🍲 ", "🍲🍞🥗🍰🥧🍵 ", "é "])
@pytest.mark.parametrize(
    ("encoding", "unit", "with_text"), [("utf-32-le", 4, False), ("utf-16-le", 2, False), ("utf-8", 1, True)]
)
def test_offsets_in_any_unit(tmp_path, start, encoding, unit, with_text):
    before = f"{start}maybe the soup is "
    offset = len(before.encode(encoding)) // unit
    span = {"start": offset, "end": offset + 5, "labels": ["hedge"]} | ({"text": "maybe"} if with_text else {})
    data = read_records(tmp_path, {"text": f"{before}maybe excessively cold", "label": [span]})
    assert data.text.start[data.gold[:, 0]].tolist() == [len(before)]


def test_a_spans_own_text_decides(tmp_path):
    span = {"start": 1, "end": 6, "text": "maybe", "labels": ["hedge"]}
    assert marked_words(read_records(tmp_path, {"text": "Edited: it maybe is", "label": [span]})) == ["maybe"]
    with pytest.raises(InputError, match="line 1: the span 'maybe' is not in the text"):
        read_records(tmp_path, {"text": "It surely is", "label": [span]})


@pytest.mark.parametrize(
    ("span", "positive"), [([4, 7], ["toxic"]), ([4, 7, "insult"], ["toxic"]), ([4, 7, "toxic"], [])]
)
def test_a_label_column_counts_beside_spans(tmp_path, span, positive):
    rows = [("you oaf", "toxic", [span]), ("go away", "toxic", []), ("thank you", "none", [])]
    records = [dict(zip(("text", "verdict", "spans"), row, strict=True)) for row in rows]
    data = read_records(tmp_path, *records, positive=positive)
    assert data.labels == ["toxic"]
    assert data.targets[:, 0].tolist() == [True, True, False]
    assert marked_words(data) == ["oaf"]


def test_a_file_without_spans_costs_the_others_no_gold_and_no_precision(tmp_path):
    pl.DataFrame({"text": ["you oaf", "hello"], "rude": [1, 0], "spans": ["[[4, 7]]", "[]"]}).write_csv(
        tmp_path / "a.csv"
    )
    pl.DataFrame({"text": ["big oaf", "thanks"], "rude": [1, 0]}).write_csv(tmp_path / "b.csv")
    data = read_labelled(tmp_path, Columns())
    assert marked_words(data) == ["oaf"]
    perfect = Scores(data.targets * 1.0, (data.text.words == "oaf").to_numpy()[:, None] * 1.0)
    (row,) = evaluate.method_rows(data, {baselines.OURS: perfect})
    assert row["precision"] == 1
    assert row["recall"] == 1


def test_a_label_that_a_file_lacks_is_unknown_there(rows, tmp_path):
    table = pl.DataFrame(
        {"text": row["text"], "hedge": "hedge" in row["labels"], "anger": "anger" in row["labels"]} for row in rows
    )
    table.head(120).write_csv(tmp_path / "a.csv")
    table.tail(280).drop("anger").write_csv(tmp_path / "b.csv")
    data = read_labelled(tmp_path, Columns(label_columns=["hedge", "anger"]))
    assert data.known.sum(axis=0).tolist() == [400, 120]
    tagger = train_on_rows(data, TaggerSettings(steps=120, hidden=32, lstm_width=16, learning_rate=0.01), None)
    assert tagger.held_out[1]["rows"] < tagger.held_out[0]["rows"] / 2
    never_told = table.tail(280).filter("anger")["text"]
    assert min(result["scores"]["anger"] for result in tagger.tag(never_told.to_list())) > 0.8


def span_of(word, text, label="toxic"):
    return {"start": text.index(word), "end": text.index(word) + len(word), "text": word, "labels": [label]}


def write_export(path, records):
    """As JSON, or as a CSV file with JSON in its cells and headings that someone has tidied."""
    if path.suffix == ".json":
        path.write_text(json.dumps(records))
    else:
        cells = [
            {key: json.dumps(cell) if isinstance(cell, list) else cell for key, cell in row.items()} for row in records
        ]
        pl.DataFrame(cells).rename(lambda name: name.replace("_", " ").title()).write_csv(path)
    return path


def corrections_in(path):
    return read_corrections([path], ["toxic"], Tokeniser())


@pytest.mark.parametrize("other", ["Toxic", "toxic ", "\u00a0TOXIC", "\uff54oxic"])
def test_a_spans_label_may_differ_in_case_and_spaces(tmp_path, other):
    labels = {"oaf": "toxic", "clown": other, "muppet": "toxic"}
    records = [{"text": word, "spans": [span_of(word, word, label)]} for word, label in labels.items()]
    assert read_records(tmp_path, *records).labels == ["toxic"]
    assert marked_words(corrections_in(tmp_path / "a.jsonl")) == list(labels)


@pytest.mark.parametrize("name", ["a.json", "a.csv"])
@pytest.mark.parametrize("times", [("2024-03-01T09:00:00.5Z", "2024-03-01T10:00:00+01:00"), (None, None)])
def test_a_flat_export_gives_the_newest_annotation_of_each_annotated_task(tmp_path, caplog, name, times):
    caplog.set_level(logging.INFO, "fewword")
    text = "What a muppet you are."
    numbers = (9, 10) if times[0] else (10, 9)
    records = [
        {"id": 1, "text": text, "label": [span_of(word, text)], "annotation_id": number, "updated_at": time}
        for word, number, time in zip(("muppet", "What"), numbers, times, strict=True)
    ]
    records += [{"id": 2, "text": "Go away, you clown."}, {"id": 3, "text": "A fine day.", "annotation_id": 11}]
    path = write_export(tmp_path / name, records)
    for rows in (corrections_in(path), read_labelled(path, Columns())):
        assert rows.text.texts == [text, "A fine day."]
        assert marked_words(rows) == ["muppet"]
    assert "1 earlier annotations of a task, 1 tasks that are skipped or not annotated" in caplog.text


@pytest.mark.parametrize("target", ["reply", "text", "answer", None])
@pytest.mark.parametrize("post", ["My son wants a muppet.", "It has no such word."])
def test_spans_stay_on_the_field_that_was_marked(tmp_path, target, post):
    """A project may show the field `reply` under any name, and a flat export gives none."""
    fields = {"text": post, "reply": "What a muppet you are."}
    span = span_of("muppet", fields["reply"])
    full = {"data": fields, "annotations": [{"result": [{"to_name": target, "type": "labels", "value": span}]}]}
    flat = fields | {"annotation_id": 1, "label": [span]}
    rows = corrections_in(write_export(tmp_path / "a.json", [full if target else flat]))
    assert rows.text.texts == [fields["reply"]]
    assert marked_words(rows) == ["muppet"]


@pytest.mark.parametrize("is_flat", [False, True])
def test_two_marked_fields_are_two_rows(tmp_path, is_flat):
    fields = {"post": "You oaf.", "reply": "Go away, you clown."}
    spans = {"post": span_of("oaf", fields["post"]), "reply": span_of("clown", fields["reply"])}
    full = {"data": fields, "annotations": [{"result": [{"to_name": key, "value": spans[key]} for key in spans]}]}
    flat = fields | {"annotation_id": 1, "in_post": [spans["post"]], "in_reply": [spans["reply"]]}
    rows = corrections_in(write_export(tmp_path / "a.json", [flat if is_flat else full]))
    assert rows.text.texts == list(fields.values())
    assert marked_words(rows) == ["oaf", "clown"]


@pytest.mark.parametrize(
    "span", [{"label": "toxic", "start_offset": 4, "end_offset": 7, "user": 1}, [4.0, "7", "toxic"]]
)
def test_doccano_calls_its_spans_annotations(tmp_path, span):
    records = [{"id": 1, "text": "You oaf.", "annotations": [span]}, {"id": 2, "text": "Hello.", "annotations": []}]
    for rows in (read_records(tmp_path, *records), corrections_in(tmp_path / "a.jsonl")):
        assert rows.targets[:, 0].tolist() == [True, False]
        assert marked_words(rows) == ["oaf"]


def test_a_null_text_is_a_blank_cell(cli, tagger_folder, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "maybe"}\n{"text": null}\n{"text": "grrr"}\n')
    ran = cli("tagger", "tag", tmp_path / "a.jsonl", "--model", tagger_folder)
    assert [json.loads(line)["text"] for line in ran.out.splitlines()] == ["maybe", "", "grrr"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("Суп был холодный, и официант нас не замечал.", "cp1251"), ("スープは冷たく、店員は私たちを無視した。", "cp932")],
)
def test_another_code_page_is_read_and_named(cli, tagger_folder, tmp_path, text, encoding):
    (tmp_path / "a.csv").write_bytes(f'id,text\r\n1,"{text}"\r\n'.encode(encoding))
    ran = cli("tagger", "tag", tmp_path / "a.csv", "--model", tagger_folder)
    assert json.loads(ran.out)["text"] == text
    assert f"read as {encoding}, which is a guess; --encoding" in ran.err


def test_a_column_that_disagrees_with_the_spans_is_named(tmp_path, caplog):
    rows = [("you oaf", "toxic", [[4, 7]])] * 2 + [("go away", "toxic", []), ("thank you", "ok", [])]
    read_records(tmp_path, *(dict(zip(("text", "toxicity", "spans"), row, strict=True)) for row in rows))
    assert "'toxicity' looks like labels" in caplog.text
