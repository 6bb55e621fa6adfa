"""Sentences as a pretrained model reads them: cut at each mention of a word, or of another word with its stem."""

import re
from collections.abc import Sequence

import polars as pl

from fewword.text.tokens import normalise
from fewword.words.data.episodes import stems_of

SLOT_PATTERN = "_{3,}"


def mention_pattern(word: str) -> str:
    """Matches the word, or the phrase with any gaps between its parts, but not inside a longer word."""
    parts = [re.escape(part) for part in re.split(r"[\s_]+", word.strip()) if part]
    if not parts:
        return SLOT_PATTERN
    return r"(?<![^\W_])" + r"[\W_]*".join(parts) + r"(?![^\W_])"


def _without_relatives(sentence: str, word: str, stem: str, mention: re.Pattern[str]) -> str:
    """A word with the same stem would give the hidden word away, so it is taken out."""
    start = re.escape(stem[:-2] if len(stem) > 4 else stem[0])  # A stemmer may change a word's last letters.

    def unless_related(found: re.Match[str]) -> str:
        is_relative = stems_of([found[0]]) == [stem] and not mention.search(found[0])
        return "" if is_relative else found[0]

    return re.sub(rf"\b{start}\w*", unless_related, sentence, flags=re.IGNORECASE)


def hidden_in(words: Sequence[str], sentences: Sequence[str], relatives: bool = True) -> list[list[str]]:
    """Each sentence cut at its word and at any slot. With `relatives`, words with the same stem are hidden too.

    A sentence that holds neither stays in one part.
    """
    words = normalise(pl.Series(words, dtype=pl.String)).to_list()
    sentences = normalise(pl.Series(sentences, dtype=pl.String)).to_list()
    contexts = []
    for word, stem, sentence in zip(words, stems_of(words), sentences, strict=True):
        mention = re.compile(f"{SLOT_PATTERN}|{mention_pattern(word)}", re.IGNORECASE)
        shown = _without_relatives(sentence, word, stem, mention) if relatives and word.isalpha() else sentence
        contexts.append(mention.split(shown))
    return contexts
