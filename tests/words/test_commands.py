import json
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from gensim.models import KeyedVectors

import fewword
from fewword.formats.atomic_output import folder_digest
from fewword.vectors.files import read_vectors, write_vectors
from fewword.vectors.word_vectors import Vectors


@pytest.fixture
def extend(cli, files, model_folder, tmp_path):
    """Extends the vectors with the model; gives the run, and the new words."""

    def run(*options, corpus=files / "new.txt", vectors=files / "vectors.txt", out=tmp_path / "out.txt"):
        ran = cli("words", "extend", corpus, "--vectors", vectors, "--model", model_folder, "--out", out, *options)
        return ran, read_vectors(out).words[1200:] if ran.code == 0 else None

    return run


def test_extend_keeps_the_old_records_and_places_the_new_words(extend, files, language, tmp_path):
    ran, new = extend()
    assert new == ["zorblat", "quux"]
    assert "No vector for lonely" in ran.err
    assert "1 words seen fewer than 2" in ran.err
    old_records = (files / "vectors.txt").read_bytes().partition(b"\n")[2]
    assert (tmp_path / "out.txt").read_bytes().startswith(b"1202 16\n" + old_records)
    loaded = KeyedVectors.load_word2vec_format(tmp_path / "out.txt")
    assert language.share_in_topic([word for word, _ in loaded.most_similar("zorblat")], 3) >= 0.8
    assert np.linalg.norm(loaded["quux"]) == pytest.approx(np.median(np.linalg.norm(loaded.vectors[:1200], axis=1)))
    table = pl.read_parquet(tmp_path / "out.words.parquet")
    assert table.select("word", "count", "contexts_used").rows() == [
        ("zorblat", 6, 6),
        ("quux", 4, 4),
        ("lonely", 2, 0),
    ]
    assert table["error"].is_null().to_list() == [True, True, False]
    assert language.share_in_topic(table["neighbours"][1].to_list(), 9) >= 0.8


def test_a_vector_file_in_the_corpus_folder_is_not_text_and_dated_names_stay_apart(extend, files, tmp_path):
    (folder := tmp_path / "project").mkdir()
    for name in ("new.txt", "vectors.txt"):
        shutil.copy(files / name, folder)
    ran, _ = extend(corpus=folder, vectors=folder / "vectors.txt", out=tmp_path / "vectors.2026.01")
    assert "1 files" in ran.err
    assert (tmp_path / "vectors.2026.01.words.parquet").exists()


def test_the_output_is_next_months_input(extend, language, tmp_path):
    extend()
    (tmp_path / "later.txt").write_text("\n".join(language.sentences(7, 3, "blip") + language.sentences(1, 3, "quux")))
    _, new = extend(corpus=tmp_path / "later.txt", vectors=tmp_path / "out.txt", out=tmp_path / "later.vec")
    assert new == ["zorblat", "quux", "blip"]
    assert (read_vectors(tmp_path / "later.vec").matrix[:-1] == read_vectors(tmp_path / "out.txt").matrix).all()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--min-count", 1], ["zorblat", "quux", "once"]),
        (["--exclude", "^z"], ["quux"]),
        (["--max-words", 1], ["zorblat"]),
        (["--min-count", 99], []),
        (["--min-confidence", 1], []),
    ],
)
def test_filters(extend, options, expected):
    assert extend(*options)[1] == expected


def test_min_confidence_keeps_the_surer_word(extend):
    unsure, sure = sorted(json.loads(extend("--json")[0].out)[:2], key=lambda row: row["confidence"])
    ran, new = extend("--min-confidence", (unsure["confidence"] + sure["confidence"]) / 2)
    assert new == [sure["word"]]
    assert "1 words below the minimum confidence" in ran.err


def test_listed_words_and_phrases(extend, model, language, tmp_path):
    known = language.vectors.words[0]
    sentences = language.sentences(4, 5, f"Heart {known}")
    (tmp_path / "text.txt").write_text("\n".join([*sentences, *language.sentences(8, 9, "heart ___")]))
    (tmp_path / "list.txt").write_text(f"heart {known}\nabsent\nC++\n{known}\n")
    ran, _ = extend("--words", tmp_path / "list.txt", "--new-only", corpus=tmp_path / "text.txt")
    written = read_vectors(tmp_path / "out.txt")
    assert written.words == [f"heart_{known}"]
    assert "No vector for absent, c++: not found" in ran.err
    assert written.matrix[0] == pytest.approx(model.infer(f"heart {known}", sentences, placed=True).vector, abs=1e-5)


def test_extend_from_python_uses_the_models_own_vectors(model, files, language, tmp_path):
    table = model.extend(files / "new.txt", tmp_path / "out.bin")
    loaded = KeyedVectors.load_word2vec_format(tmp_path / "out.bin", binary=True)
    assert (loaded.vectors[:1200] == language.vectors.matrix).all()
    inferred = model.infer("zorblat", language.sentences(3, 6, "Zorblat"), placed=True)
    assert loaded["zorblat"] == pytest.approx(inferred.vector, abs=1e-5)
    assert table["confidence"][0] == pytest.approx(inferred.confidence, abs=1e-4)


def test_a_small_corpus_gets_a_baseline_and_is_told(cli, files, language, tmp_path):
    ran = cli("words", "extend", files / "new.txt", "--vectors", files / "vectors.txt", "--out", tmp_path / "out.txt")
    assert "too small" in ran.err
    assert "simple baseline" in ran.err
    near = KeyedVectors.load_word2vec_format(tmp_path / "out.txt").most_similar("quux")
    assert language.share_in_topic([word for word, _ in near], 9) >= 0.8


def test_a_baseline_that_wins_on_held_out_words_is_used(cli, files, tmp_path):
    ran = cli(
        "words",
        "train",
        files / "corpus.txt",
        "--vectors",
        files / "vectors.txt",
        "--out",
        tmp_path / "m",
        "--steps",
        1,
        "--json",
    )
    rows = json.loads(ran.out)
    best = max(rows, key=lambda row: row["dev MRR"])
    assert [row["method"] for row in rows if row["used"]] == [best["method"]] != ["HiCE"]
    assert "A simple baseline did better" in ran.err


def test_the_same_seed_gives_the_same_model(files, tmp_path):
    for name, seed in (("first", 0), ("again", 0), ("other", 1)):
        fewword.words.train(files / "corpus.txt", tmp_path / name, vectors=files / "vectors.txt", steps=4, seed=seed)
    assert folder_digest(tmp_path / "again") == folder_digest(tmp_path / "first")
    assert folder_digest(tmp_path / "other") != folder_digest(tmp_path / "first")


def test_infer_answers_each_line_in_order(cli, model, model_folder, language, tmp_path):
    queries = [
        {"word": "zorb", "contexts": [*language.sentences(2, 3, "___"), "It is not here."]},
        {"word": "zorb", "contexts": ["zorb xyzzy"]},
        {"word": "blip", "contexts": []},
        {"word": "blip", "contexts": language.sentences(6, 40, "Blip")},
    ]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, queries)))
    ran = cli("words", "infer", "--input", tmp_path / "in.jsonl", "--model", model_folder, "--no-spelling")
    lines = [json.loads(line) for line in ran.out.splitlines()]
    assert list(lines[0]) == ["word", "vector", "confidence", "contexts_used", "neighbours", "error", "means"]
    assert [(line["contexts_used"], line["vector"] is None, bool(line["error"])) for line in lines] == [
        (3, False, False),
        (0, True, True),
        (0, True, True),
        (40, False, False),
    ]
    assert language.share_in_topic(lines[3]["neighbours"], 6) >= 0.8
    assert 0 < lines[3]["confidence"] < 1
    assert lines[0]["vector"] == pytest.approx(
        model.infer("other", queries[0]["contexts"], spelling=False).vector, abs=1e-5
    )
    assert model.infer_many([]) == []
    assert model.infer("x", []).error


def test_the_explanation_weighs_usable_sentences_and_escapes_text(cli, model_folder, language, tmp_path):
    word = "<b>zorb"
    page = tmp_path / "why.html"
    ran = cli(
        "words", "infer", word, *language.sentences(2, 2, "___"), "Not here.", "--model", model_folder, "--html", page
    )
    html = page.read_text()
    assert "2 of 3" in ran.out
    assert word not in html
    assert "&lt;b&gt;zorb" in html
    assert sum(float(part.partition('"')[0]) for part in html.split('<meter value="')[1:]) == pytest.approx(1, abs=0.01)
    assert html.count("not usable") == 1
    assert "tuned à la carte" in html
    assert "rgba(255, 150, 0, 0.85)" in html


def test_bad_input_gets_one_line_and_leaves_nothing(cli, extend, files, model_folder, language, tmp_path):
    inputs = tmp_path / "in"
    inputs.mkdir()
    (inputs / "empty.txt").touch()
    (inputs / "binary.txt").write_bytes(bytes(range(256)))
    (inputs / "other.txt").write_text("Nothing here is known.")
    (inputs / "bad.jsonl").write_text('{"word": "a", "contexts": []}\n{"word": "a", "contexts": [1]}')
    write_vectors(inputs / "moved.txt", Vectors(language.vectors.words, language.vectors.matrix[::-1]))
    extend(corpus=inputs / "absent")[0].refused("absent: no such file")
    extend(corpus=inputs / "empty.txt")[0].refused("empty.txt: empty")
    extend(corpus=inputs / "binary.txt")[0].refused("binary.txt: this is a binary file")
    extend(corpus=inputs / "other.txt")[0].refused("none of its words has a vector")
    extend(vectors=inputs / "moved.txt")[0].refused("not the vectors that the model was trained on")
    extend(out=files / "vectors.txt")[0].refused("would overwrite the input")
    extend("--exclude", "(")[0].refused("exclude: not a regular expression")
    extend("--min-count", "many")[0].refused("--min-count")
    cli("words", "train", inputs / "other.txt", "--out", tmp_path / "m").refused("too little text")
    cli("words", "infer", "\udce9", "b", "--model", model_folder).refused("not valid Unicode")
    cli("words", "infer", "a", "b", "--model", inputs).refused("not a fewword model folder")
    cli("words", "infer", "a", "no mention", "--model", model_folder).refused("no sentence holds the word")
    cli("words", "infer", "--input", inputs / "bad.jsonl", "--model", model_folder).refused("line 2: `contexts`")
    assert list(tmp_path.iterdir()) == [inputs]


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("model.json", lambda data: data.replace(b'"format": 2', b'"format": 99'), "Upgrade fewword"),
        ("weights.safetensors", lambda data: data[:999], "weights.safetensors: damaged"),
        ("words.json", lambda data: b'["a"]', "words.json: damaged"),
    ],
)
def test_a_damaged_model_names_the_part(model_folder, tmp_path, name, change, message):
    copy = shutil.copytree(model_folder, tmp_path / "m")
    (copy / name).write_bytes(change((copy / name).read_bytes()))
    with pytest.raises(fewword.InputError, match=message):
        fewword.load(copy)


def test_help_imports_nothing_heavy():
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "fewword", "--help"], capture_output=True, text=True
    )
    imported = {line.split("|")[-1].strip() for line in ran.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "prefect", "dvc", "mlflow"}


def test_a_definition_in_the_corpus_is_a_clue_for_the_vector(model, language, tmp_path):
    meaning = language.topics[7, :3].tolist()
    short = "".join(word[0] for word in meaning).upper() + "K"
    definition = f"{language.sentences(3, 1)[0][:-1]} {' '.join(meaning)} ({short})."
    (tmp_path / "text.txt").write_text("\n".join([definition, *language.sentences(3, 8, short)]))
    likeness = []
    for glossary in ("none", None):
        table = model.extend(tmp_path / "text.txt", tmp_path / "plus.txt", glossary=glossary)
        written = read_vectors(tmp_path / "plus.txt")
        likeness.append(written.directions[-1] @ written.directions[written.index[meaning[0]]])
    assert table["means"].to_list() == [" ".join(meaning)]
    assert likeness[1] > likeness[0] + 0.1
