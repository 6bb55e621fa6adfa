import gzip

import numpy as np
import pytest
from gensim.models import KeyedVectors

from fewword.errors import InputError
from fewword.formats.atomic_output import atomic_folder, atomic_write, check_output
from fewword.vectors.files import append_vectors, read_vectors, write_vectors
from fewword.vectors.word_vectors import Vectors

WORDS = ["cat", "naïve", "7"]
MATRIX = np.array([[1, 2.5, -3], [0.25, 0, 1e-5], [7, 8, 9]], np.float32)
RECORDS = "cat 1 2.50 -3\nnaïve 0.25 0 1e-05\n7 7 8 9\n".encode()
BINARY = [word.encode() + b" " + row.tobytes() for word, row in zip(WORDS, MATRIX, strict=True)]
FILES = {
    "word2vec.txt": b"3 3\n" + RECORDS,
    "glove.txt": RECORDS,
    "no-last-line-end.txt": RECORDS.rstrip(),
    "fasttext.vec": b"3 3\n" + RECORDS.replace(b"\n", b" \n"),
    "windows.txt": b"\xef\xbb\xbf3 3\r\n" + RECORDS.replace(b"\n", b"\r\n") + b"\r\n",
    "gensim.bin": b"3 3\n" + b"".join(BINARY),
    "original.bin": b"3 3\n" + b"\n".join(BINARY) + b"\n",
    "word2vec.txt.gz": gzip.compress(b"3 3\n" + RECORDS),
}


@pytest.mark.parametrize("name", FILES)
def test_each_layout_is_read_and_extended_in_kind(tmp_path, name):
    source = tmp_path / name
    source.write_bytes(FILES[name])
    vectors = read_vectors(source)
    assert vectors.words == WORDS
    assert (vectors.matrix == MATRIX).all()
    assert vectors.space_id == Vectors(WORDS, MATRIX).space_id

    new = Vectors(["zorb"], np.array([[1 / 3, -2, 1e-9]], np.float32))
    out = tmp_path / f"out-{name}"
    append_vectors(source, out, new)
    headless = FILES[name].startswith(b"cat")
    loaded = KeyedVectors.load_word2vec_format(out, binary=name.endswith("bin"), no_header=headless)
    assert loaded.index_to_key == [*WORDS, "zorb"]
    assert read_vectors(out).words == [*WORDS, "zorb"]
    assert (loaded.vectors == np.vstack([MATRIX, new.matrix])).all()
    if not name.endswith("gz"):
        assert FILES[name][FILES[name].index(b"cat") :].rstrip(b"\r\n") in out.read_bytes()


def test_odd_tokens_and_repeats(tmp_path, caplog):
    path = tmp_path / "v.txt"
    path.write_bytes(b"a 1 2\n. . . 3 4\nb\xff 5 6\na 7 8\nc d\t9 1\n")
    vectors = read_vectors(path)
    assert vectors.words == ["a", ". . .", "b\ufffd", "c d"]
    assert vectors.matrix[:, 0].tolist() == [1, 3, 5, 9]
    assert "1 repeats of a word" in caplog.text
    assert "1 words with broken UTF-8" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file is empty"),
        (RECORDS.replace(b"\n", b"\r"), "bare carriage return"),
        (b"Just some prose here.\n", "line 1: not a vector file"),
        (b"a 1 2 3\nb 1 2", "line 2: 2 numbers, where the file has 3"),
        (b"a 1.0 2.0\nb 1.0 2.0 3.0\n", "line 2: 3 numbers"),
        (b"a 1 2\nb nan 2\n", "line 2: a value is not a finite number"),
        (b"4 3\n" + RECORDS, "promises 4 words, but the file holds 3"),
        (FILES["gensim.bin"][:-2], "record 3: the file is cut off"),
        (b"3 3\n" + b"\n".join(BINARY).replace(b"cat", b"a cat"), "record 1: damaged, or its word has a space"),
        (b"PK\x03\x04", "an archive"),
        (b"\x80\x04pickle", "a pickle.*save_word2vec_format"),
        (b"\xba\x16\x4f\x2f\x0c", "fastText model is damaged"),
    ],
)
def test_bad_files(tmp_path, content, message):
    (tmp_path / "v").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_vectors(tmp_path / "v")


def test_a_square_block_is_not_transposed(tmp_path):
    write_vectors(tmp_path / "v.txt", Vectors(WORDS, MATRIX))
    assert (KeyedVectors.load_word2vec_format(tmp_path / "v.txt").vectors == MATRIX).all()


def test_a_failed_write_leaves_the_old_output_and_no_draft(tmp_path):
    (tmp_path / "file").write_text("old")
    for output, name in ((atomic_write, "file"), (atomic_folder, "folder")):
        with pytest.raises(RuntimeError), output(tmp_path / name) as draft:
            (draft / "part" if draft.is_dir() else draft).write_text("half")
            raise RuntimeError
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("file", "old")]


def test_outputs_that_would_destroy_something(tmp_path):
    source = tmp_path / "in.txt"
    source.write_text("x")
    (tmp_path / "link").symlink_to(source)
    for out, inputs in ((source, [source]), (tmp_path / "link", [source]), (tmp_path / "new", [tmp_path])):
        with pytest.raises(InputError, match="input"):
            check_output(out, inputs)
    check_output(tmp_path, replaceable=["in.txt", "link"])
    with pytest.raises(InputError, match="already holds"):
        check_output(tmp_path, replaceable=["in.txt"])
