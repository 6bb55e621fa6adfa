"""The keys that keyword search compares. Nothing that a person may type is left out.

A word's key is its stem without accents. With an accent or a sign, as `pêche` and `C++` have, it gets a second key for
that very spelling. Chinese, Japanese and Korean are cut into pairs of characters, so particles do no harm.
"""

import re
from functools import lru_cache

import numpy as np
import polars as pl

from fewword.text.arrays import ranges
from fewword.text.characters import INVISIBLE, all_matches, lengths_of
from fewword.text.languages import stems_in, stop_words
from fewword.text.tokeniser import Rules, Tokeniser

IN_PAIRS = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}"
BY_DICTIONARY = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
LETTER = rf"[\p{{L}}\p{{N}}\p{{M}}--{IN_PAIRS}{BY_DICTIONARY}]"
RUN = rf"[{IN_PAIRS}]+|[{BY_DICTIONARY}]+|{LETTER}+(?:[+#]+|-\B)?"
EDGE = f"[^{LETTER}+#]"
LONG_WORD = 5  # In a shorter one, a last `s` is no plural.
SIGNS = "+#-"
PLAIN_LETTERS = {"ß": "ss", "ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "ı": "i", "ё": "е"}
STOP = "_"  # starts the key of a stop word. One in capitals, such as `WHO`, is its own key.


def _without_accents(words: pl.Series) -> pl.Series:
    """In other scripts, such marks are part of the letter."""
    apart = words.str.replace_many(PLAIN_LETTERS).str.normalize("NFD")
    return apart.str.replace_all(r"([\p{Latin}\p{Greek}])\p{M}+", "$1").str.normalize("NFC")


def _keys_of_words(runs: pl.Series, language: str) -> pl.DataFrame:
    bare = runs.str.strip_chars_end(SIGNS)
    lower = Rules(language=language).lower_all(bare)
    plain = _without_accents(lower)
    stems = pl.Series(stems_in(language, plain.to_list()), dtype=pl.String)
    is_stop = lower.is_in(pl.Series(stop_words(language), dtype=pl.String).implode())
    is_capitals = (bare == bare.str.to_uppercase()) & (bare != lower)
    stop_keys = bare.zip_with(is_capitals, STOP + lower)
    spelt = "=" + lower + runs.str.strip_prefix(bare)
    first = pl.DataFrame({"run": runs, "key": stop_keys.zip_with(is_stop, stems)})
    second = pl.DataFrame({"run": runs, "key": spelt}).filter((runs != bare) | ((plain != lower) & ~is_stop))
    return pl.concat([first, second])


def _keys_in_pairs(runs: pl.Series) -> pl.DataFrame:
    """A Han character is a key by itself too, and so is a run's first, which may be a Korean noun."""
    sizes = lengths_of(runs)
    starts = pl.Series(ranges(np.zeros_like(sizes), sizes))
    each = runs.gather(np.repeat(np.arange(len(runs)), sizes))
    pairs = pl.DataFrame({"run": each, "key": each.str.slice(starts, 2)}).filter(pl.col("key").str.len_chars() == 2)
    singles = pl.DataFrame({"run": each, "key": each.str.slice(starts, 1)})
    opens_word = (starts == 0) & (each.str.contains(r"^\p{Hangul}|^.$"))
    return pl.concat([pairs, singles.filter(pl.col("key").str.contains(r"\p{Han}") | opens_word)])


def _keys_by_dictionary(runs: pl.Series) -> pl.DataFrame:
    words = Tokeniser(Rules(language="th")).spans(runs)
    return pl.DataFrame({"run": runs.gather(words["text"]), "key": words["word"]})


def normalised(texts: pl.Series) -> pl.Series:
    return texts.str.normalize("NFKC").str.replace_all(f"[{INVISIBLE}]", "")


def keys_of(texts: pl.Series, language: str) -> pl.DataFrame:
    """A row for each use of a `key`, with the number of its `text`."""
    uses = pl.DataFrame({"run": all_matches(normalised(texts), RUN)}).with_row_index("text")
    uses = uses.explode("run").drop_nulls()
    runs = uses["run"].unique()
    if (runs.str.len_bytes() == runs.str.len_chars()).all():  # With ASCII alone, a query is read in half the time.
        return uses.join(_keys_of_words(runs, language), "run", maintain_order="left").drop("run")
    in_pairs = runs.str.contains(f"^[{IN_PAIRS}]")
    by_dictionary = runs.str.contains(f"^[{BY_DICTIONARY}]")
    keys = [
        _keys_of_words(runs.filter(~in_pairs & ~by_dictionary), language),
        _keys_in_pairs(runs.filter(in_pairs)),
        _keys_by_dictionary(runs.filter(by_dictionary)),
    ]
    return uses.join(pl.concat(keys), "run", maintain_order="left").drop("run")


def spellings_of(texts: pl.Series, language: str) -> pl.DataFrame:
    """Each `word` of letters alone, in lower case, with its `key`."""
    runs = normalised(texts).str.extract_all(f"{LETTER}+").explode().drop_nulls().unique()
    words = Rules(language=language).lower_all(runs.filter(~runs.str.contains(r"\d"))).unique()
    return _keys_of_words(words, language).unique("run", keep="first").rename({"run": "word"})


def certain_keys(phrase: str, language: str) -> list[str]:
    """Those that any passage with the phrase has. The others depend on case, or on the characters around it."""
    keys = keys_of(pl.Series([phrase]), language)["key"]
    is_unsure = keys.str.contains(rf"^[{STOP}=]|\p{{Lu}}|[{BY_DICTIONARY}]|^[{IN_PAIRS}--\p{{Han}}]$")
    return keys.filter(~is_unsure).to_list()


def _as_meant(query: str) -> str:
    """Capitals mean nothing in a query that has only capitals, or in a first word such as `A`."""
    if query.isupper() and len(query.split()) > 2:
        return query.lower()
    return re.sub(r"^\s*\w\s|\bI\b(?!\s*$)", lambda word: word[0].lower(), query)


@lru_cache(64)
def query_keys(query: str, language: str) -> list[str]:
    """Stop words count only if the query has nothing else."""
    keys = keys_of(pl.Series([_as_meant(query)]), language)["key"].to_list()
    return [key for key in keys if not key.startswith(STOP)] or keys


def phrase_pattern(query: str, language: str) -> str:
    """Matches the query's words side by side, in any case; but `who` is not `WHO`."""
    stops = set(stop_words(language))
    parts = []
    for word in all_matches(normalised(pl.Series([_as_meant(query)])), RUN)[0]:
        escaped = re.escape(word)
        if word.lower() not in stops or (len(word) == 1 and word.islower()):
            parts.append(f"(?i:{escaped})")
        else:
            parts.append(escaped if word.isupper() else f"(?i:{escaped[0]}){escaped[1:].lower()}")
    return f"(?:^|{EDGE})" + r"\W*".join(parts) + f"(?:$|{EDGE})"


def form_pattern(form: str, keeps_case: bool) -> str:
    """Matches a term or its plural. Its two groups are the characters on each side."""
    words = all_matches(normalised(pl.Series([form])), RUN)[0]
    if keeps_case or (len(words) == 1 and len(words[0]) < LONG_WORD):
        inner = r"\W*".join(map(re.escape, words)) + "s?"
    else:
        inner = r"\W*".join(re.escape(word.removesuffix("s") or word) + "(?:e?s)?" for word in words)
    return f"(^|{EDGE})" + (inner if keeps_case else f"(?i:{inner})") + f"($|{EDGE})"


def exact_pattern(phrase: str) -> str:
    """Matches the phrase as it was typed, but in any case, with any white space, apostrophe or hyphen."""
    typed = normalised(pl.Series([phrase.strip()]))
    escaped = typed.str.escape_regex().str.replace_all(r"\s+", r"\s+").str.replace_all("['’]", "['’]")
    escaped = escaped.str.replace_all(r"\\-|‐", "[-‐]")
    before = f"(?:^|[^{LETTER}])" if typed.str.contains(f"^{LETTER}")[0] else ""
    after = f"(?:$|[^{LETTER}])" if typed.str.contains(f"{LETTER}$")[0] else ""
    return f"{before}(?i:{escaped[0]}){after}"
