"""The scripts that put no spaces between words."""

import re
from collections.abc import Iterable

# These go between square brackets, and serve both Python's patterns and polars'.
HAN = "\u3005-\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
HIRAGANA = "\u3041-\u309f"
KATAKANA = "\u30a1-\u30fa\u30fc-\u30ff\uff66-\uff9f"
THAI_LAO_BURMESE_KHMER = "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ecd\u1000-\u103f\u1050-\u109f\u1780-\u17d3"
UNSPACED = HAN + HIRAGANA + KATAKANA + THAI_LAO_BURMESE_KHMER
SPACED_LETTER = rf"[^\W_{UNSPACED}]"  # a letter or digit of any other script
UNSPACED_WORD = f"[{HAN}{HIRAGANA}{KATAKANA}]{{2}}|[{THAI_LAO_BURMESE_KHMER}]{{4}}"  # about as long as a word
_FULL_WIDTH = HAN + HIRAGANA + KATAKANA + "、。，：；！？「」（）"
_BREAK_IN_WORD = re.compile(f"\n(?<=[{_FULL_WIDTH}]\n)(?=[{_FULL_WIDTH}])")


def joined_lines(lines: Iterable[str]) -> str:
    """With spaces, but for Chinese and Japanese lines, which may break inside a word."""
    text = "\n".join(lines)
    return (text if text.isascii() else _BREAK_IN_WORD.sub("", text)).replace("\n", " ")


def one_line(text: str) -> str:
    return " ".join(joined_lines(text.splitlines()).split())


def has_unspaced(text: str) -> bool:
    return re.search(f"[{UNSPACED}]", text) is not None


def rough_word_count(text: str) -> int:
    return len(re.sub(UNSPACED_WORD, " x ", text).split())


def as_whole_word(pattern: str, word: str) -> str:
    """The word's pattern, kept from matching inside a longer word. A script without spaces does not show that."""
    before = "" if has_unspaced(word[:1]) else f"(?<!{SPACED_LETTER})"
    after = "" if has_unspaced(word[-1:]) else f"(?!{SPACED_LETTER})"
    return before + pattern + after
