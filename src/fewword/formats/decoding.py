"""Which encoding a file's bytes are in."""

import codecs
import re

# Each further candidate is one more way to misread a short file, so only encodings in wide use are guessed.
UNICODE = ("utf-8", "utf-8-sig", "utf-16")
LATIN = ("cp1252", "cp1250", "cp1254", "mac-roman")
OTHER_SCRIPTS = ("cp1251", "koi8-r", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "euc-jp", "gbk", "big5", "cp949")

# A few accents fit many code pages about equally well, and a lone one can pass for a word of another script.
# Such close calls go to the Latin code pages, and among them to Windows-1252, which is by far the commonest.
HEAD_START = dict.fromkeys(LATIN, 0.05) | {"cp1252": 0.1}


def detect_encoding(sample: bytes) -> str:
    """Python's name for the likeliest encoding. ASCII and binary data count as UTF-8."""
    if sample.isascii():
        return "utf-8"
    import chardet

    has_foreign_word = re.search(rb"[\x80-\xff]{2}", sample)  # A word of another script is several such bytes.
    candidates = UNICODE + LATIN + OTHER_SCRIPTS if has_foreign_word else UNICODE + LATIN
    guesses = chardet.detect_all(sample, ignore_threshold=True, compat_names=False, include_encodings=candidates)
    best = max(guesses, key=lambda guess: guess["confidence"] + HEAD_START.get(guess["encoding"] or "", 0))
    return codecs.lookup(best["encoding"] or "utf-8").name
