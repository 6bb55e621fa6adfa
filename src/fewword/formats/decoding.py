"""Which encoding a file's bytes are in."""

import codecs
import re

# Each further candidate is one more way to misread a short file, so only encodings in wide use are guessed.
UNICODE = ("utf-8", "utf-8-sig", "utf-16")
LATIN = ("cp1252", "cp1250", "cp1254", "mac-roman")
OTHER_SCRIPTS = (
    "cp1251",
    "koi8-r",
    "cp1253",
    "cp1255",
    "cp1256",
    "cp874",
    "cp932",
    "euc-jp",
    "iso2022_jp_2",
    "gbk",
    "big5",
    "cp949",
)

# A few accents fit many code pages about equally well, and a lone one can pass for a word of another script.
# Such close calls go to the Latin code pages, and among them to Windows-1252, which is by far the commonest.
HEAD_START = dict.fromkeys(LATIN, 0.05) | {"cp1252": 0.1}


def is_plain(sample: bytes) -> bool:
    """ASCII, without the escape by which ISO-2022-JP turns to Japanese."""
    return sample.isascii() and b"\x1b$B" not in sample


def _is_mostly_utf8(sample: bytes) -> bool:
    """A stray byte must not turn a whole file into a code page. It is refused at its line instead."""
    text = sample.decode("utf-8", "replace")
    invalid = text.count("\ufffd")
    return 0 < 2 * invalid < len(re.findall(r"[^\x00-\x7f\ufffd]", text))


def detect_encoding(sample: bytes) -> str:
    """Python's name for the likeliest encoding. ASCII and binary data count as UTF-8."""
    if is_plain(sample) or _is_mostly_utf8(sample):
        return "utf-8"
    import chardet

    has_foreign_word = re.search(rb"[\x80-\xff]{2}|\x1b\$B", sample)  # A word of another script is several such bytes.
    candidates = UNICODE + LATIN + OTHER_SCRIPTS if has_foreign_word else UNICODE + LATIN
    guesses = chardet.detect_all(sample, ignore_threshold=True, compat_names=False, include_encodings=candidates)
    best = max(guesses, key=lambda guess: guess["confidence"] + HEAD_START.get(guess["encoding"] or "", 0))
    return codecs.lookup(best["encoding"] or "utf-8").name
