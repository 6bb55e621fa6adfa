"""A file's encoding is the one given, or else a guess that is named. Bytes that do not fit it are refused."""

import gzip
import zipfile

import pytest

from fewword.errors import InputError, Tally
from fewword.formats.input_files import open_source, sources

ASCII_LINES = "So it is.\n" * 30_000
RUSSIAN = "Суп был холодный, и официант нас не замечал.\n"


def read(tmp_path, content, encoding=None):
    """The text of a file with this content, and the encoding that was used."""
    path = tmp_path / "a.txt"
    path.write_bytes(content)
    with open_source(path, encoding) as source:
        text = source.text(Tally()).read()
    return text, source.encoding


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (RUSSIAN, "cp1251"),
        ("スープは冷たく、店員は私たちを無視した。\n", "cp932"),
        ("Zażółć gęślą jaźń, proszę pana. To jest bardzo dobry pomysł.\n", "cp1250"),
        ("The café was open and we didn’t pay for the tea.\nThe café didn’t open in the morning.\n", "mac-roman"),
        ("naïve", "cp1252"),
        ("café", "cp1252"),
        ("Il est à Paris.", "cp1252"),
        ("città è più bella", "cp1252"),
        ("It costs £5, at 50°C.", "cp1252"),
    ],
)
def test_a_guess_is_right_and_is_named_once(tmp_path, caplog, text, encoding):
    assert read(tmp_path, text.encode(encoding)) == (text, encoding)
    assert caplog.messages == [f"{tmp_path / 'a.txt'}: read as {encoding}, which is a guess; --encoding overrides it."]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_needs_no_warning(tmp_path, caplog, encoding):
    assert read(tmp_path, RUSSIAN.encode(encoding)) == (RUSSIAN, encoding)
    assert not caplog.messages


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("plain_bytes", [65_535, 65_536, 300_000])
def test_the_first_accent_may_come_late(tmp_path, encoding, plain_bytes):
    text = ASCII_LINES[:plain_bytes] + "été, it wasn’t.\n"
    assert read(tmp_path, text.encode(encoding)) == (text, encoding)


@pytest.mark.parametrize("encoding", ["cp866", "utf-16-le", "utf-32"])
def test_a_given_encoding_is_obeyed(tmp_path, caplog, encoding):
    assert read(tmp_path, gzip.compress(RUSSIAN.encode(encoding)), encoding) == (RUSSIAN, encoding)
    assert not caplog.messages


def test_a_mark_is_no_part_of_the_text(tmp_path):
    assert read(tmp_path, RUSSIAN.encode("utf-8-sig"), "utf-8")[0] == RUSSIAN


def test_a_given_encoding_reaches_the_members_of_an_archive(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.txt", RUSSIAN.encode("cp866"))
    assert [source.text(Tally()).read() for source in sources([tmp_path], "cp866")] == [RUSSIAN]


@pytest.mark.parametrize(
    ("content", "encoding", "message"),
    [
        (b"So it is.", "klingon", "a.txt: --encoding klingon is not known"),
        (b"So it is.", "base64", "a.txt: --encoding base64 is not known"),
        (b"So.\nCaf\xe9 au lait.\n", "utf-8", "a.txt, line 2: not valid utf-8.*--encoding"),
        (b"So.\rSo.\rCaf\xc3", "utf-8", "a.txt, line 3: not valid utf-8.*--encoding"),
        (f"Café\n{ASCII_LINES}".encode() + b"Caf\xe9.\n", None, "a.txt, line 30002: not valid utf-8.*--encoding"),
    ],
    ids=["unknown", "not for text", "wrong", "cut off", "mixed"],
)
def test_what_does_not_fit_is_refused(tmp_path, content, encoding, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content, encoding)


def test_a_stray_byte_is_refused_at_its_line_and_garbles_no_other(tmp_path):
    with pytest.raises(InputError, match="line 21: not valid utf-8"):
        read(tmp_path, "It’s the café’s best soup.\n".encode() * 20 + b"So it\x92s said.\n")


def test_japanese_in_seven_bits(tmp_path, caplog):
    text = "スープは冷たく、店員は私たちを無視した。\n"
    assert read(tmp_path, text.encode("iso2022_jp"))[0] == text
    assert "--encoding" in caplog.text
