"""Where a sentence starts among a text's tokens, and which tokens an English negation reaches."""

import re

import numpy as np
import polars as pl

from fewword.text.arrays import offsets_of
from fewword.text.characters import code_points, without_surrogates
from fewword.text.languages import ENGLISH
from fewword.text.token_offsets import Tokenised, numbers_among

NAME_SHARE = 0.1  # A word with a capital inside a sentence in more of its uses than this may be a name.
_STOP = r"^[\p{Sentence_Terminal}…]+$"
_WORD = r"[\p{L}\p{N}]"
_CAPITAL = r"^\p{Lu}(?:\p{Ll}|'\p{Ll}|$)"
_SYMBOL = r"^\p{Extended_Pictographic}"
_ABBREVIATION = r"^(?:(?:\p{LC}{1,2}\.)*\p{LC}|Mrs?|Ms|Dr|Prof|St|vs|al)$"

# English negation is found by a pattern over one letter for each token: the first of these roles that its word has.
ROLES = {
    "X": r"(is|are|was|were|ai)n'?t",
    "N": r"not|n't|never|no|nobody|none|neither|(do|does|did|would|has|have)n'?t",
    "B": r"am|is|are|was|were|been|'m|'re|'s|(i|you|he|she|it|we|they|that)'(m|re|s)",
    "S": r"thinks?|thought|says?|said|saying|calls?|called|calling|considers?|finds?",
    "p": r"i|you|he|she|it|we|they|him|her|them|this",
    "a": r"an?",
    "f": r"at|all|so|that|very|really|exactly|ever|even|here|one|of|us",  # fillers
    "o": r"n?or",
    "i": r"if",
    "t": r"than|enough",
    "w": rf".*{_WORD}.*",
    ".": r"(?s).*",
}
_DENIAL = r"(?<!ip)(?:Bf?N|X|Nf*B)"  # "are not", "isn't", "nobody is"; but not "if you weren't"
_DENIED_REPORT = r"[NX]f*Sf?(?:pB?|w?B)"  # "nobody thinks you are", "never called him"
_PREDICATE = r"f*(?:aww|a?w)(?:oa?w)*(?!t)"  # "so dumb", "an utter fool or a liar"; but not "dumber than"
_NEGATED = re.compile(f"(?:{_DENIAL}|{_DENIED_REPORT}){_PREDICATE}")


def _line_numbers(text: Tokenised) -> np.ndarray:
    """Each token's line, counted through all the texts. Each text starts a new line."""
    points = code_points(without_surrogates("\n".join(text.texts)))
    text_starts = offsets_of(np.array([len(each) + 1 for each in text.texts], np.int64))
    return np.searchsorted(np.flatnonzero(points == ord("\n")), text_starts[text.owners] + text.start)


def _marked_starts(text: Tokenised) -> np.ndarray:
    """The tokens that open a line, or follow a stop and the punctuation that clings to it."""
    ends_abbreviation = (text.words == ".") & text.words.str.contains(_ABBREVIATION).shift(fill_value=False)
    is_stop = (text.words.str.contains(_STOP) & ~ends_abbreviation).to_numpy()
    is_word = text.words.str.contains(_WORD).to_numpy()
    opens_line = np.diff(_line_numbers(text), prepend=-1) > 0
    follows_space = text.start > np.roll(text.end, 1)
    may_open = np.flatnonzero(opens_line | is_word | (follows_space & ~is_stop))
    follows_stop = np.diff(np.cumsum(is_stop)[may_open], prepend=0) > 0
    return may_open[opens_line[may_open] | follows_stop]


def common_words_in(text: Tokenised) -> list[str]:
    """The words that are seen twice, and have a capital hardly anywhere but at the start of a sentence."""
    is_first = np.isin(np.arange(len(text.start)), _marked_starts(text))
    uses = pl.DataFrame({"word": text.lower, "is_name": text.words.str.contains(_CAPITAL) & pl.Series(~is_first)})
    words = uses.group_by("word").agg(pl.len(), pl.col("is_name").mean())
    return words.filter(pl.col("len") >= 2, pl.col("is_name") <= NAME_SHARE)["word"].sort().to_list()


def sentence_starts(text: Tokenised, common_words: list[str]) -> np.ndarray:
    """The marked starts, and those that only a capital shows: "great stuff Thank you", or "great stuff 😂 Kim won".

    Unlike `split_sentences`, this looks at neighbours alone. So texts that are joined keep their own sentences.
    """
    has_capital = text.words.str.contains(_CAPITAL)
    in_title = has_capital.shift(fill_value=False) & has_capital.shift(-1, fill_value=False)
    is_common = numbers_among(text.lower, common_words) > 0
    follows_symbol = text.words.str.contains(_SYMBOL).shift(fill_value=False).to_numpy()
    follows_space = text.start > np.roll(text.end, 1)
    is_unmarked = (has_capital & ~in_title).to_numpy() & follows_space & (is_common | follows_symbol)
    return np.union1d(_marked_starts(text), np.flatnonzero(is_unmarked))


def _roles(text: Tokenised) -> np.ndarray:
    """Each token's letter in `ROLES`. In other languages than English no token has a role."""
    if text.rules.language != ENGLISH:
        return np.full(len(text.start), b".")
    word = pl.col("word")
    roles = pl.coalesce(
        pl.when(word.str.contains(f"^(?:{words})$")).then(pl.lit(role)) for role, words in ROLES.items()
    )
    spellings = text.lower.unique()
    by_spelling = pl.DataFrame({"word": spellings}).select(roles).to_series().to_numpy().astype("S1")
    return by_spelling[numbers_among(text.lower, spellings) - 1]


def has_negator(text: Tokenised) -> np.ndarray:
    """(texts,): whether each has a word such as "not"."""
    return np.bincount(text.owners[np.isin(_roles(text), [b"N", b"X"])], minlength=len(text)) > 0


def negated_tokens(text: Tokenised, pieces: np.ndarray) -> np.ndarray:
    """Marks each denial with its predicate, as in "you [are not stupid]". None reaches beyond its piece."""
    roles = np.insert(_roles(text), pieces[:-1], b"|").tobytes().decode()
    marked = _NEGATED.sub(lambda found: "-" * len(found[0]), roles).replace("|", "")
    return code_points(marked) == ord("-")
