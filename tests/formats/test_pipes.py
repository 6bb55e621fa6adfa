"""A command opens a user's file once, so a pipe serves as well as a file."""

import os
import threading

import pytest

TABLE = "id,text\n" + "".join(f"t{number},bakik dokak mitok number {number}\n" for number in range(8))


def piped(path, text):
    """A second reading would find no writer, and so the pipe is taken away after the first."""
    os.mkfifo(path)

    def write():
        with path.open("w") as pipe:
            path.unlink()
            pipe.write(text)

    threading.Thread(target=write, daemon=True).start()
    return path


@pytest.mark.parametrize(
    "command",
    [("encode", "--out", "vectors.parquet"), ("index", "--out", "index"), ("search", "mitok", "--in")],
)
def test_a_table_may_come_through_a_pipe(cli, tiny_encoder, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    table = piped(tmp_path / "tickets.csv", TABLE)
    ran = cli("sentences", *command, table, "--model", tiny_encoder("sentence-transformers"))
    assert ran.code == 0, ran.err
    assert "8" in ran.err or "t7" in ran.out


def test_a_corpus_may_come_through_a_pipe(cli, model_folder, files, tmp_path):
    corpus = piped(tmp_path / "new.txt", (files / "new.txt").read_text())
    ran = cli("words", "extend", corpus, "--model", model_folder, "--new-only", "--out", tmp_path / "new.vec")
    assert ran.code == 0, ran.err
    assert "zorblat" in (tmp_path / "new.vec").read_text()
