"""Input beyond the documented limits is refused, at their real sizes; input within them is read."""

import gzip
import zipfile

import pytest
import xlsxwriter

from fewword.errors import InputError, Tally
from fewword.formats.input_files import open_source
from fewword.formats.limits import ALWAYS_UNPACKED, LONGEST_LINE
from fewword.text.sentence_splitting import IngestSettings, read_sentences
from fewword.vectors.files import read_vectors

MEGABYTE = b"So it is.\n" * 100_000


def read(path):
    return sum(map(len, read_sentences([path], IngestSettings(), Tally()).tables))


@pytest.mark.parametrize(
    ("name", "start"),
    [("a.jsonl", b'{"text": "A b."}\n'), ("a.csv", b"text\n"), ("a.conll", b"a\tO\n"), ("a.vec", b"a 1 2\n")],
)
def test_an_endless_line(tmp_path, name, start):
    path = tmp_path / name
    path.write_bytes(start + b"so " * (LONGEST_LINE // 3 + 50_000))
    reader = read_vectors if name == "a.vec" else read
    with pytest.raises(InputError, match=f"{name}, line 2: longer than the limit"):
        reader(path)


def test_files_that_unpack_without_end(tmp_path):
    megabytes = ALWAYS_UNPACKED // len(MEGABYTE) + 1
    bomb = gzip.compress(MEGABYTE) * megabytes
    (tmp_path / "a.gz").write_bytes(bomb)
    (tmp_path / "twice.gz").write_bytes(gzip.compress(bomb))
    with zipfile.ZipFile(tmp_path / "inner.zip", "w") as archive:
        archive.writestr("a.gz", bomb)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(megabytes):
            archive.writestr(f"{number}.txt", MEGABYTE)
    (tmp_path / "a.xlsx").write_bytes((tmp_path / "a.zip").read_bytes())
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match=f"{path.name}: unpacks to over"):
            read(path)


def test_a_small_file_may_unpack_to_any_multiple(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(MEGABYTE) * 30)
    with open_source(tmp_path / "a.gz") as source:
        assert source.stream.read() == MEGABYTE * 30


def test_layers_upon_layers_and_lists_within_lists(tmp_path):
    content = b"So it is."
    for _ in range(5):
        content = gzip.compress(content)
    (tmp_path / "a.gz").write_bytes(content)
    (tmp_path / "a.jsonl").write_text('{"text": ' + "[" * 100_000)
    for name, message in (("a.gz", "compressed over 4 times"), ("a.jsonl", "line 1: nested too deeply")):
        with pytest.raises(InputError, match=message):
            read(tmp_path / name)


@pytest.mark.parametrize("stray", ["x", None])
def test_a_stray_value_far_from_the_table(tmp_path, stray):
    path = tmp_path / "a.xlsx"
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["text", "So it is."])
        sheet.write("XFD1048576", stray, book.add_format({"bold": True}))
    if stray:
        with pytest.raises(InputError, match="a sheet spans over"):
            read(path)
    else:
        assert read(path) == 1
