import json
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
import transformers
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import fewword
from fewword.sentences import encode_file
from fewword.sentences.image_ranking import margin_loss, recalls


@pytest.fixture
def sentences(cli, encoder_folder):
    return lambda *arguments: cli("sentences", *arguments, "--model", encoder_folder)


@pytest.fixture
def table(language, tmp_path):
    texts = [text for topic in range(3) for text in language.sentences(topic, 20)]
    frame = pl.DataFrame({"id": range(100, 40, -1), "text": texts, "topic": np.repeat(["a", "b", "c"], 20)})
    frame.write_parquet(tmp_path / "rows.parquet")
    return frame


def test_train_ends_with_retrieval_beside_the_baselines(cli, books, files, encoder, table, sentences, tmp_path):
    ran = cli(
        "sentences", "train", books, "--vectors", files / "vectors.txt", "--steps", 2, "--out", tmp_path / "m", "--json"
    )
    rows = json.loads(ran.out)
    assert [row["method"] for row in rows] == [
        "fewword",
        "TF-IDF",
        "mean word vectors",
    ]
    assert "The corpus is small" in ran.err
    assert rows[0]["mrr"] > 5 * np.log(rows[0]["pairs"]) / rows[0]["pairs"]
    sentences("encode", tmp_path / "rows.parquet", "--out", tmp_path / "v.parquet")
    cli("sentences", "search", table["text"][0], "--in", tmp_path / "v.parquet", "--model", tmp_path / "m").refused(
        "another model"
    )


def test_rows_of_a_table_are_not_neighbours(cli, language, tmp_path):
    pl.DataFrame({"text": language.sentences(0, 900)}).write_csv(tmp_path / "a.csv")
    cli("sentences", "train", tmp_path / "a.csv", "--out", tmp_path / "m").refused(
        "a.csv: only 0 pairs", "running text"
    )


def test_encode_keeps_ids_and_order_across_batches(sentences, encoder, table, tmp_path, monkeypatch):
    monkeypatch.setattr(encode_file, "TEXTS_A_BATCH", 7)
    for name in ("v.npy", "v.parquet"):
        assert sentences("encode", tmp_path / "rows.parquet", "--out", tmp_path / name).code == 0
    written = pl.read_parquet(tmp_path / "v.parquet")
    expected = encoder.encode(table["text"])
    assert written.drop("vector").equals(table)
    assert written["vector"].to_numpy() == pytest.approx(expected, abs=1e-5)
    assert np.load(tmp_path / "v.npy") == pytest.approx(expected, abs=1e-5)
    found = [
        json.loads(sentences("search", table["text"][45], "--in", tmp_path / name, "--top", 5, "--json").out)
        for name in ("v.parquet", "rows.parquet")
    ]
    assert [row["id"] for row in found[0]] == [row["id"] for row in found[1]]
    assert {row["topic"] for row in found[0]} == {"c"}
    assert (found[0][0]["row"], found[0][0]["id"], found[0][0]["score"]) == (46, 55, pytest.approx(1, abs=1e-5))
    sentences("search", table["text"][0], "--in", tmp_path / "v.npy").refused("no text")
    sentences("search", "zorb?", "--in", tmp_path / "v.parquet").refused("no word")


def test_the_class_encodes_a_file_and_searches_it(encoder, table, tmp_path):
    encoder.encode_file(str(tmp_path / "rows.parquet"), str(tmp_path / "v.parquet"))
    (found,) = encoder.search(table["text"][45], tmp_path / "v.parquet", top=1)
    assert found == {"score": pytest.approx(1, abs=1e-5), "row": 46, "text": table["text"][45], "id": 55, "topic": "c"}
    with pytest.raises(fewword.InputError, match="top: must be 1 or more"):
        encoder.search(table["text"][45], tmp_path / "v.parquet", top=0)


def test_encode_refuses_an_output_of_another_kind_or_inside_the_model(sentences, encoder_folder, table, tmp_path):
    sentences("encode", tmp_path / "rows.parquet", "--out", tmp_path / "v.csv").refused("must end in .npy or .parquet")
    sentences("encode", tmp_path / "rows.parquet", "--out", encoder_folder / "v.npy").refused("inside the input folder")


def test_an_empty_cell_keeps_its_row(sentences, tmp_path):
    (tmp_path / "a.csv").write_text('text\none\n""\nthree\n\n')
    assert "dropped 1 empty rows" in sentences("encode", tmp_path / "a.csv", "--out", tmp_path / "v.npy").err
    assert np.load(tmp_path / "v.npy").any(axis=1).tolist() == [True, False, True]


def test_a_blank_line_keeps_its_row_and_is_counted(sentences, tmp_path):
    (tmp_path / "a.txt").write_text("one\n\nthree\n")
    assert "1 texts with no word" in sentences("encode", tmp_path / "a.txt", "--out", tmp_path / "v.parquet").err
    written = pl.read_parquet(tmp_path / "v.parquet")
    assert written["id"].to_list() == [1, 2, 3]
    assert written["vector"].to_numpy().any(axis=1).tolist() == [
        True,
        False,
        True,
    ]


def test_memory_does_not_grow_with_the_file(sentences, language, tmp_path, monkeypatch):
    monkeypatch.setattr(encode_file, "TEXTS_A_BATCH", 500)
    peaks = []
    for lines in (2_000, 20_000):
        (tmp_path / "a.txt").write_text("\n".join(language.sentences(0, lines)))
        tracemalloc.start()
        sentences("encode", tmp_path / "a.txt", "--out", tmp_path / "v.npy")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < np.load(tmp_path / "v.npy").nbytes / 5


def test_evaluate_compares_on_the_users_labels(sentences, table, tmp_path):
    pl.concat(
        [
            table,
            table.head(2).with_columns(pl.col("text").str.to_uppercase()),
            table.tail(1).with_columns(text=pl.lit("odd"), topic=pl.lit("z")),
        ]
    ).write_csv(tmp_path / "a.csv")
    ran = sentences("evaluate", tmp_path / "a.csv", "--json")
    ours, *_, majority = json.loads(ran.out)
    assert ours["accuracy"] > 0.95
    assert majority["accuracy"] == pytest.approx(1 / 3)
    assert majority["lead"][1] > 0.4
    assert "2 repeated texts" in ran.err
    assert "1 rows of labels with under 5 rows" in ran.err


def test_the_transformer_works_in_a_pipeline(encoder_folder, encoder, table):
    pipeline = make_pipeline(fewword.SentenceVectorizer(encoder_folder), LogisticRegression())
    texts = table["text"].to_list()
    topics = table["topic"].to_list()
    assert cross_val_score(pipeline, texts, topics, cv=2).min() > 0.9
    again = pickle.loads(pickle.dumps(pipeline.fit(texts, topics)))
    assert np.array_equal(again[0].transform(pd.DataFrame({"text": texts})), encoder.encode(texts))


def test_recalls_and_the_margin_by_hand():
    by_image, by_sentence = recalls(np.array([[0.1, 0.8, 0.9], [0.5, 0.2, 0.7]]), np.array([0, 0, 1]))
    assert (by_image["recall@1"], by_image["median_rank"], by_sentence["recall@1"]) == (0.5, 1.5, 1 / 3)
    loss = margin_loss(torch.tensor([[0.5, 0.4], [0.6, 0.9]]), torch.tensor([[0, 1], [0, 0]]))
    assert loss.item() == pytest.approx((0.1 + 0.3) / 2)


def test_ranking_learns_from_ready_features(sentences, language, tmp_path):
    rows = [{"image": f"{topic}.jpg", "caption": text} for topic in range(60) for text in language.sentences(topic, 3)]
    pl.DataFrame(rows).write_csv(tmp_path / "a.csv")
    np.save(tmp_path / "f.npy", language.vectors.matrix.reshape(60, 20, -1).mean(axis=1))
    ran = sentences("images", tmp_path / "a.csv", "--features", tmp_path / "f.npy", "--json")
    after, _, before, *_ = json.loads(ran.out)
    assert after["recall@1"] > 0.7 > 0.4 > before["recall@1"]
    assert "too small for a score" in ran.err
    np.save(tmp_path / "f.npy", np.zeros((7, 2)))
    sentences("images", tmp_path / "a.csv", "--features", tmp_path / "f.npy").refused(
        "f.npy: shape (7, 2)", "60 images"
    )


def test_ranking_takes_an_image_folder_and_coco_captions(sentences, language, tmp_path):
    torch.manual_seed(0)
    transformers.ResNetModel(
        transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16], depths=[1])
    ).save_pretrained(tmp_path / "net")
    (tmp_path / "net/preprocessor_config.json").write_text(
        '{"image_processor_type": "ConvNextImageProcessor", "size": {"shortest_edge": 16}}'
    )
    for number, colour in enumerate(np.random.default_rng(0).integers(256, size=(10, 3)).tolist()):
        Image.new("RGB", (20, 30), tuple(colour)).save(tmp_path / f"{number}.png")
    captions = [{"image_id": number, "caption": language.sentences(number, 1)[0]} for number in range(10)]
    (tmp_path / "c.json").write_text(
        json.dumps({"images": [{"id": n, "file_name": f"{n}.png"} for n in range(10)], "annotations": captions})
    )
    command = ("images", tmp_path / "c.json", "--images", tmp_path, "--vision-model", tmp_path / "net", "--json")
    assert json.loads(sentences(*command).out)[-1]["recall@1"] > 0.7
    (tmp_path / "3.png").write_text("no picture")
    sentences(*command).refused("3.png: not a readable image")


def test_a_saved_copy_gives_the_same_vectors_in_the_same_space(encoder, language, tmp_path):
    encoder.save(tmp_path / "copy")
    copy = fewword.load(tmp_path / "copy")
    texts = language.sentences(0, 3, "zorb")
    assert copy.space_id == encoder.space_id
    assert copy.held_out == encoder.held_out
    assert copy.encode(texts).tolist() == encoder.encode(texts).tolist()


def test_save_leaves_a_folder_of_other_files_alone(encoder, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(fewword.InputError, match="already holds notes"):
        encoder.save(tmp_path)
