import json

import polars as pl
import pytest

from fewword.errors import InputError
from fewword.tagger.data.labelled import read_labelled
from fewword.tagger.settings import Columns

TEXTS = ["the first sentence here", "a second one here", "and then a third", "at last the fourth"]


def read(tmp_path, columns, **options):
    pl.DataFrame({"Sentence": TEXTS, **columns}).write_csv(tmp_path / "a.csv")
    data = read_labelled(tmp_path / "a.csv", Columns(**options))
    return dict(zip(data.labels, data.targets.T.astype(int).tolist(), strict=True))


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1", "0", "1.0", "0.0"], {}, {"Rude": [1, 0, 1, 0]}),
        (["Yes", " no", "TRUE", "false"], {}, {"Rude": [1, 0, 1, 0]}),
        (["yes", "no", "", "no"], {}, {"Rude": [1, 0, 0]}),
        (["1", "0", "NA", "1"], {"label_columns": ["Rude"], "positive": [1]}, {"Rude": [1, 0, 1]}),
        (["a;b", "['b']", "", "a;b"], {"label_columns": ["Rude"]}, {"a": [1, 0, 0, 1], "b": [1, 1, 0, 1]}),
        (["a_b", "c", "A b", "c"], {"positive": ["a b"]}, {"a_b": [1, 0, 1, 0]}),
        (["a, b", "a, c", "d", "e"], {"label_columns": ["Rude"], "positive": ["a, b"]}, {"a, b": [1, 0, 0, 0]}),
        (["a, b", "a", "d", "e"], {"label_columns": ["Rude"], "positive": ["a"]}, {"a": [1, 1, 0, 0]}),
        (["x", "", "X", ""], {}, {"Rude": [1, 0, 1, 0]}),
        (["1", "-1", "1", "-1"], {}, {"Rude": [1, 0, 1, 0]}),
        (["yes", "no", "yes", "no"], {"positive": ["no"]}, {"not Rude": [0, 1, 0, 1]}),
        (["spam", "ham", "Spam ", "spam"], {"positive": ["SPAM"]}, {"spam": [1, 0, 1, 1]}),
        (["b", "a", "c", "a"], {"label_columns": ["rude"]}, {"a": [0, 1, 0, 1], "b": [1, 0, 0, 0], "c": [0, 0, 1, 0]}),
        (["a; b", "a", "none", '["b"]'], {"label_columns": ["Rude"]}, {"a": [1, 1, 0, 0], "b": [1, 0, 0, 1]}),
    ],
)
def test_labels_as_people_write_them(tmp_path, cells, options, expected):
    assert read(tmp_path, {"id": [1, 2, 3, 4], "Rude": cells}, **options) == expected


def test_several_columns_are_several_labels(tmp_path):
    columns = {"rude": [1, 0, 0, 1], "funny": ["no", "yes", "no", "yes"]}
    assert read(tmp_path, columns, label_columns=["rude", "funny"]) == {"rude": [1, 0, 0, 1], "funny": [0, 1, 0, 1]}
    with pytest.raises(InputError, match=r"'rude', 'funny' with --label-column"):
        read(tmp_path, columns)


@pytest.mark.parametrize(
    ("options", "message"),
    [({}, "'ham', 'spam'.*--positive"), ({"positive": ["eggs"]}, "no row has the label 'eggs'.*'ham', 'spam'")],
)
def test_two_names_need_the_positive_one(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, {"label": ["spam", "ham"] * 2}, **options)


def test_a_stray_answer_is_named_with_its_line(tmp_path):
    (tmp_path / "a.csv").write_text("text,label\n" + "a b c,yes\nd e f,no\n" * 10 + "g h i,mabye\n")
    with pytest.raises(InputError, match="line 22: 'mabye' in the yes/no column"):
        read_labelled(tmp_path / "a.csv", Columns())


@pytest.mark.parametrize("suffix", ["tsv", "xlsx", "parquet", "jsonl"])
def test_every_format_gives_the_same_rows(tmp_path, suffix):
    frame = pl.DataFrame({"text": TEXTS, "rude": [True, False, False, True]})
    path = tmp_path / f"a.{suffix}"
    writers = {"xlsx": frame.write_excel, "parquet": frame.write_parquet, "jsonl": frame.write_ndjson}
    writers.get(suffix, lambda path: frame.write_csv(path, separator="\t"))(path)
    data = read_labelled(path, Columns())
    assert data.text.texts == TEXTS
    assert data.labels == ["rude"]
    assert data.targets[:, 0].tolist() == frame["rude"].to_list()


@pytest.mark.parametrize(
    "record",
    [
        {"text": "you are an idiot", "spans": [11, 12, 13, 14, 15]},
        {"text": "you are an idiot", "spans": [[12, 14]]},
        {"text": "you are an idiot", "spans": [{"start": 11, "end": 16, "label": "rude"}]},
        {"tokens": ["you", "are", "an", "idiot"], "tags": ["O", "O", "O", "B-rude"]},
        {"tokens": ["you", "are", "an", "idiot"], "labels": [0, 0, 0, 1]},
        {"text": "you are an idiot", "label": [[11, 16, "rude"]]},
        {"text": "you are an idiot", "label": 1, "spans": [[11, 13, "a"], [13, 16, "b"]]},
        {"sentence": "you are an idiot", "label_seq": [0, 0, 0, 1]},
    ],
)
def test_gold_comes_as_spans_or_tags(tmp_path, record):
    (tmp_path / "a.jsonl").write_text(json.dumps(record))
    data = read_labelled(tmp_path / "a.jsonl", Columns())
    assert data.gold.tolist() == [[False], [False], [False], [True]]
    assert data.targets.tolist() == [[True]]


def test_files_with_unrelated_labels_are_not_mixed(tmp_path):
    for name in ("label", "class"):
        pl.DataFrame({"text": TEXTS, name: [1, 0, 0, 1]}).write_csv(tmp_path / f"{name}.csv")
    with pytest.raises(InputError, match="different labels"):
        read_labelled(tmp_path, Columns())


def test_a_span_beyond_its_text_is_refused(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "a b c", "spans": []}\n{"text": "a b c", "spans": [[2, 9]]}')
    with pytest.raises(InputError, match=r"line 2: \[2, 9\] is no span"):
        read_labelled(tmp_path / "a.jsonl", Columns())


def test_a_row_stays_on_its_side_as_the_table_grows(sheet):
    data = read_labelled(sheet, Columns())
    (train, held_out) = data.split()
    (_, fewer) = data.select(data.targets[:, 0]).split()
    assert set(fewer.text.texts) < set(held_out.text.texts)
    assert not set(train.text.texts) & set(held_out.text.texts)
