"""A query as people type it: words, "an exact phrase", and -without."""

import re
from typing import NamedTuple

from fewword.errors import InputError
from fewword.formats.scripts import SPACED_LETTER

MOST_OPERATORS = 20
PROSE_WORDS = 10  # With more words than this outside its quotes, a query is prose, and its quotes are punctuation.
QUOTES = {'"': '"”', "“": '”“"', "„": '“”"', "«": "»", "＂": "＂"}  # each with those that may close it
_QUOTED = "|".join(f"{opening}[^{closing}]*[{closing}]" for opening, closing in QUOTES.items())
# The sign of inches opens no phrase. A minus before a number or a single letter, as in `ls -l`, leaves nothing out.
_OPERATOR = re.compile(
    rf"(?<!\S)-(?P<without>{_QUOTED}|(?![A-Za-z](?![\w+#]))[^\W\d_]\S*)|(?<!{SPACED_LETTER})(?P<phrase>{_QUOTED})"
)


class Parsed(NamedTuple):
    words: str  # What the documents are ranked by. The phrases' words are among them.
    phrases: list[str]
    without_words: list[str]  # in any of their forms
    without_phrases: list[str]
    is_prose: bool = False  # It has quotes or a minus, which were not taken as operators.


def parsed(query: str) -> Parsed:
    """A quote that is never closed is only a character."""
    found = list(_OPERATOR.finditer(query))
    if len(_OPERATOR.sub("", query).split()) > PROSE_WORDS:
        return Parsed(query, [], [], [], is_prose=bool(found))
    if len(found) > MOST_OPERATORS:
        raise InputError(f"The query has {len(found)} phrases and words to leave out; the limit is {MOST_OPERATORS}.")
    phrases = [each["phrase"][1:-1] for each in found if each["phrase"]]
    without = [each["without"] for each in found if each["without"]]
    words = _OPERATOR.sub(lambda each: (each["phrase"] or "")[1:-1], query)
    if found and not words.strip():
        raise InputError(f"The query {query!r} has no word to look for.")
    return Parsed(
        words.strip() if found else query,
        [phrase for phrase in phrases if phrase.strip()],
        [word for word in without if word[0] not in QUOTES],
        [phrase[1:-1] for phrase in without if phrase[0] in QUOTES and phrase[1:-1].strip()],
    )
