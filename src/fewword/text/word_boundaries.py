"""Where tokens start and end: Unicode's word rules as ICU applies them, with the few changes that vectors call for."""

import re
from collections.abc import Iterable

import numpy as np
from icu4py.breakers import WordBreaker

from fewword.formats.scripts import SPACED_LETTER, UNSPACED
from fewword.text.arrays import ranges

# The marks that end words in the scripts of India, and in Hebrew and Arabic, are not letters to Python.
_WORD_END = rf"(?:{SPACED_LETTER}|[\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0981-\u0dff\u200c\u200d])"
_ADDRESS_PART = rf"""[^\s{UNSPACED}\u3000-\u303f\uff00-\uffef<>"“”]"""

# Each pattern opens with a plain character where it can, because Python then finds it many times faster.
_JOINED = (  # No token ends inside such a match, or at either side of it.
    rf"-(?<={_WORD_END}-)(?={SPACED_LETTER})",  # IL-2
    rf"[²³¹⁰-⁹₀-₉](?<={SPACED_LETTER}.)(?={SPACED_LETTER})",  # H₂O
    rf"'(?<=\d')(?={SPACED_LETTER})",  # 1990'da
    r"[.,](?<=[A-Za-z].)(?=\d)",  # p.12
)
_JOINED_LEFT = (rf"[²³¹⁰-⁹₀-₉](?<={SPACED_LETTER}.)",)
_JOINED_RIGHT = (rf"[#@](?<!{SPACED_LETTER}.)(?={SPACED_LETTER})",)
_APART = (  # Such a match is a token by itself.
    rf"_(?:(?<![\w]_)(?<!{_WORD_END}_)_*|_*(?!\w)|_+)",  # _italics_, and the slot
    r"\.(?<=[a-z]{2}\.)(?=[A-Z](?![A-Z]))",  # a full stop that lacks its space
    r"[;\u202f]",  # Unicode lets these stand inside a number.
    r":(?!in(?:nen)?\b)",  # German writes Lehrer:innen.
    rf"'[sS](?!-?{SPACED_LETTER})",
)
_ADDRESS_STARTS = (r"www\.(?<![A-Za-z]....)", "https?://")
_ADDRESSES = [rf"""{start}{_ADDRESS_PART}*(?![.,;:!?)\]']){_ADDRESS_PART}""" for start in _ADDRESS_STARTS]
_MAIL = r"(?<![A-Za-z0-9._+-])[A-Za-z0-9][A-Za-z0-9._+-]*+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+"
LONGEST_MAIL_PART = 64

# Elision: in French, Italian and Catalan these words lose their vowel and attach to the next word.
ELIDING_LANGUAGES = ("ca", "fr", "it")
ELISIONS = (
    *("c", "d", "j", "l", "m", "n", "s", "t", "qu", "jusqu", "lorsqu", "puisqu", "quoiqu"),
    *("un", "all", "dall", "dell", "nell", "sull", "quell", "quest", "nessun"),
)


def _places(patterns: Iterable[str], text: str) -> np.ndarray:
    """(2, matches): the starts and the ends."""
    spans = [found.span() for pattern in patterns for found in re.finditer(pattern, text)]
    return np.array(spans, np.int64).reshape(-1, 2).T


def _mail_addresses(text: str) -> np.ndarray:
    """As `_places`. Only the text around each @ is searched."""
    mail = re.compile(_MAIL)
    signs = _places([rf"@(?<={SPACED_LETTER}@)"], text)[0].tolist()
    near = (mail.finditer(text, max(at - LONGEST_MAIL_PART, 0), at + LONGEST_MAIL_PART) for at in signs)
    spans = {
        found.span() for at, some in zip(signs, near, strict=True) for found in some if found.start() < at < found.end()
    }
    return np.array(sorted(spans), np.int64).reshape(-1, 2).T


def leaning_patterns(elisions: Iterable[str], endings: Iterable[str]) -> list[str]:
    """Patterns for clitics: the elision `l` matches `l'` in `l'homme`, and the ending `n't` matches in `won't`."""
    patterns = []
    if heads := "|".join(map(re.escape, elisions)):
        patterns.append(rf"(?i)(?<!{SPACED_LETTER})(?:{heads})'(?={SPACED_LETTER})")
    if tails := "|".join(map(re.escape, endings)):
        patterns.append(rf"(?i)(?:{tails})(?!{SPACED_LETTER})")
    return patterns


def cuts_in(text: str, language: str, apart: Iterable[str] = ()) -> np.ndarray:
    """For each place from 0 to the text's length, whether a token ends there. `apart` has further patterns."""
    cuts = np.zeros(len(text) + 1, bool)
    cuts[0] = True
    cuts[np.fromiter(map(len, WordBreaker(text, language)), np.int64).cumsum()] = True
    cuts[_places([*_JOINED, *_JOINED_LEFT], text)[0]] = False
    cuts[_places([*_JOINED, *_JOINED_RIGHT], text)[1]] = False
    wholes = [_places([pattern], text) for pattern in (*apart, *_APART, *_ADDRESSES)]
    for starts, ends in (*wholes, _mail_addresses(text)):
        cuts[ranges(starts, ends - starts)] = False
        cuts[starts] = True
        cuts[ends] = True
    return cuts
