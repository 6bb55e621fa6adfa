"""The simple methods that the glossary must beat."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl
from rapidfuzz import process
from rapidfuzz.distance import OSA

from benchmarks.glossary.sets import Pair, plain
from fewword.text.frequencies import general_words, zipf_of
from fewword.text.languages import stop_words

TOKEN = re.compile(r"\w+(?:[-']\w+)*|[^\w\s]")
BRACKET = re.compile(r"\(([^()\s]{2,10})\)")


def _runs(texts: Iterable[str], longest: int) -> tuple[Counter[str], Counter[str]]:
    """How often each run of words occurs, and how often with no content word beside it."""
    stops = set(stop_words("en"))
    counts: Counter[str] = Counter()
    free: Counter[str] = Counter()
    for text in texts:
        tokens = [".", *TOKEN.findall(text.lower()), "."]
        is_content = [token[0].isalpha() and token not in stops for token in tokens]
        for first in np.flatnonzero(is_content):
            for last in range(first, first + longest):
                if not tokens[last][0].isalpha():
                    break
                if is_content[last]:
                    run = " ".join(tokens[first : last + 1])
                    counts[run] += 1
                    free[run] += not (is_content[first - 1] or is_content[last + 1])
    return counts, free


def by_keyness(texts: Sequence[str]) -> list[str]:
    """Runs of up to four words: by their least key word, their own count, and how often they stand free."""
    counts, free = _runs(texts, 4)
    size = sum(len(text.split()) for text in texts)
    words = [run for run in counts if " " not in run]
    here = np.log10([counts[word] / size * 1e9 for word in words])
    keyness = dict(zip(words, here - zipf_of(pl.Series(words), "en").clip(min=2), strict=True))

    def score(run: str) -> float:
        least = min(keyness[word] for word in run.split() if word in keyness)
        return least + np.log10(counts[run]) + 0.5 * free[run] / counts[run]

    return sorted((run for run, count in counts.items() if count > 1 and len(run) > 2), key=score, reverse=True)


def _long_form(short: str, before: str) -> str | None:
    """Match the letters backwards. The first must start a word."""
    letters = plain(short)
    window = " ".join(before.split()[-min(len(letters) + 5, 2 * len(letters)) :])
    backwards = ".*?".join(map(re.escape, reversed(letters))) + r"(?![^\W_])"
    match = re.search(backwards, window[::-1], re.IGNORECASE)
    return window[-match.end() :] if match else None


def schwartz_hearst(texts: Iterable[str]) -> set[Pair]:
    """The rule of Schwartz & Hearst (2003), for a short form in round brackets."""
    brackets = ((match[1], text[: match.start()]) for text in texts for match in BRACKET.finditer(text))
    pairs = ((short, _long_form(short, before)) for short, before in brackets if re.match(r"\w*[^\W\d]", short))
    return {(short, long) for short, long in pairs if long and len(long) > len(short)}


def by_initials(texts: Iterable[str], shorts: Iterable[str]) -> dict[str, str]:
    """For each short form, the commonest phrase that has its letters as initials."""
    phrases = defaultdict(list)
    for run, _ in _runs(texts, 6)[0].most_common():
        phrases["".join(word[0] for word in re.split("[ -]", run))].append(run)
    return {short: phrases[plain(short)][0] for short in shorts if plain(short) in phrases}


def corrected(words: Sequence[str]) -> dict[str, str]:
    """A spelling corrector: of the commoner words with the fewest edits, the commonest."""
    usual = general_words("en").head(20_000)
    edits = process.cdist(words, usual["word"].to_list(), scorer=OSA.distance).astype(float)
    edits[(edits == 0) | (usual["zipf"].to_numpy() <= zipf_of(pl.Series(words), "en")[:, None])] = np.inf
    return dict(zip(words, usual["word"].gather(edits.argmin(axis=1)), strict=True))
