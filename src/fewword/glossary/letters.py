"""How well the letters of a short form fit a phrase: the best alignment, found by Viterbi for many pairs at once."""

import numpy as np
import polars as pl
from rapidfuzz import process
from rapidfuzz.distance import LCSseq

from fewword.glossary.corpus import GlossaryText
from fewword.text.characters import code_points, lengths_of

PAIRS_A_BATCH = 20_000
LONGEST_PHRASE = 120  # in characters
LONGEST_FORM = 8  # in words, of a phrase that is looked for by its initials
MOST_PHRASES = 8  # with the same initials
MOST_USES = 4
NO_FIT = -30.0

# The log of each step's odds against a letter that is drawn by chance.
INITIAL = 2.8  # a word gives its first letter
NEXT = 0.7  # and the letter after one that it gave
INNER = 0.0  # or a later letter
INNER_ONLY = -2.0  # a word gives a later letter, but not its first
STOP_INITIAL = 1.5
SKIPPED_WORD = -2.8
SKIPPED_PART = -1.5  # of a compound, or a number
SKIPPED_STOP = -0.5
UNEXPLAINED = -4.0  # a letter of the short form that is not in the phrase
UNEXPLAINED_DIGIT = -2.5

# Each word of a marked phrase follows one of these.
WORD, PART, STOP = "\x01", "\x02", "\x03"
NUMERALS = {"one": "1", "two": "2", "three": "3", "four": "4", "five": "5", "ii": "2", "iii": "3", "iv": "4"}
GREEK = {"α": "alpha", "β": "beta", "γ": "gamma", "δ": "delta", "κ": "kappa"}


def folded(texts: pl.Series) -> pl.Series:
    """In lower case and without accents, since an abbreviation often drops them."""
    plain = texts.str.normalize("NFKD").str.replace_all(r"[\u0300-\u036f]", "")
    return plain.str.to_lowercase().str.replace_many(GREEK)


def letters_of(shorts: pl.Series) -> pl.Series:
    """The letters and digits that must be explained: not the `s` of a plural."""
    singular = shorts.str.replace(r"(\p{Lu}.*[\p{Lu}\d])'?s$", "$1")
    return folded(singular).str.replace_all(r"[^\p{L}\p{N}]", "")


def _marked(phrases: pl.Series, stop_words: list[str]) -> pl.Series:
    """Each phrase's letters and digits, with a mark before each word that says what kind it is."""
    parted = phrases.str.replace_all(r"(\p{Ll})(\p{Lu})|(\p{L})(\d)|(\d)(\p{L})", "$1$3$5-$2$4$6")
    text = " " + folded(parted).str.replace_all(r"'s\b", "").str.replace_all(r"[^\p{L}\p{N}\s]+", "-")
    text = text.str.replace_all(r"-*\s[\s-]*", WORD * 2).str.replace_all("-", PART * 2) + WORD
    stops = folded(pl.Series(stop_words, dtype=pl.String)).str.replace_all(r"\W", "").unique()
    marks = (WORD, PART)
    swaps = {f"{a}{word}{b}": f"{STOP}{word}{b}" for word in stops if word for a in marks for b in marks}
    swaps |= {f"{a}{word}{b}": f"{a}{word}{digit}{b}" for word, digit in NUMERALS.items() for a in marks for b in marks}
    text = text.str.replace_many(swaps).str.replace_all(f"[{WORD}{PART}]([{WORD}{PART}{STOP}])", "$1")
    return text.str.replace_all(rf"{WORD}(\d)", f"{PART}$1").str.strip_chars_end(WORD + PART)


def padded(texts: pl.Series) -> np.ndarray:
    """(characters, texts), with zeros after each text's end."""
    width = max(int(lengths_of(texts).max()), 1)
    return np.ascontiguousarray(code_points("".join(texts.str.pad_end(width, "\0"))).reshape(len(texts), width).T)


def _one_letter_on(scores: np.ndarray) -> np.ndarray:
    return np.concatenate([np.full_like(scores[:1], -np.inf), scores[:-1]])


def _aligned(letters: pl.Series, phrases: pl.Series) -> np.ndarray:
    """Each array is (letters explained so far, pairs). There is one for each state that the present word can be in."""
    short = np.pad(padded(letters), ((1, 0), (0, 0)), constant_values=ord(" "))
    is_digit = (short >= ord("0")) & (short <= ord("9"))
    left_out = np.where(is_digit, UNEXPLAINED_DIGIT, UNEXPLAINED).astype(np.float32)
    never = np.full(short.shape, -np.inf, np.float32)
    gave_none, gave_some, just_gave = never.copy(), never.copy(), never.copy()
    gave_some[0] = 0
    skipping = np.zeros(len(letters), np.float32)
    initial = np.zeros(len(letters), np.float32)
    is_first_letter = np.zeros(len(letters), bool)
    for characters in np.pad(padded(phrases), ((0, 1), (0, 0))):
        is_mark = characters <= ord(STOP)
        gave_some, gave_last = np.maximum(gave_some, just_gave), just_gave
        between_words = np.maximum(gave_some, gave_none + skipping)
        between_words = np.maximum(between_words, _one_letter_on(between_words) + left_out)
        giving = np.maximum(gave_some + INNER, gave_last + NEXT)
        giving = np.maximum(giving, gave_none + np.where(is_first_letter, initial, np.float32(INNER_ONLY)))
        just_gave = np.where(short == characters, _one_letter_on(giving), never)
        is_going = is_mark & ((skipping != 0) | (characters > 0))  # It is false after the first of the padding.
        gave_none = np.where(is_going, between_words, gave_none)
        gave_some = np.where(is_mark, never, gave_some)
        just_gave = np.where(is_mark, never, just_gave)
        costs = np.array([0, SKIPPED_WORD, SKIPPED_PART, SKIPPED_STOP], np.float32)
        skipping = np.where(is_mark, costs.take(characters, mode="clip"), skipping)
        initial = np.where(characters == ord(STOP), np.float32(STOP_INITIAL), np.float32(INITIAL))
        is_first_letter = is_mark
    return gave_none[lengths_of(letters), np.arange(len(letters))]


def letter_fit(shorts: pl.Series, phrases: pl.Series, stop_words: list[str]) -> np.ndarray:
    """The log of the odds that each short form was made from its phrase, against chance."""
    pairs = pl.DataFrame({"letters": letters_of(shorts), "phrase": phrases})
    distinct = pairs.unique().sort(pl.col("phrase").str.len_chars())
    spellings = distinct["phrase"].unique()
    marked = distinct["phrase"].replace_strict(spellings, _marked(spellings, stop_words), return_dtype=pl.String)
    shared = process.cpdist(distinct["letters"].to_list(), marked.to_list(), scorer=LCSseq.similarity)
    sizes = lengths_of(distinct["letters"])
    may_fit = np.flatnonzero((shared >= sizes - 1) & (shared > 0) & (lengths_of(marked) <= LONGEST_PHRASE))
    fits = np.full(len(distinct), NO_FIT)
    for first in range(0, len(may_fit), PAIRS_A_BATCH):
        rows = may_fit[first : first + PAIRS_A_BATCH]
        fits[rows] = _aligned(distinct["letters"].gather(rows), marked.gather(rows)).clip(min=NO_FIT)
    distinct = distinct.with_columns(fit=fits)
    return pairs.join(distinct, ["letters", "phrase"], "left", maintain_order="left")["fit"].to_numpy()


def _in_alphabet_order(texts: pl.Series) -> pl.Series:
    """polars sorts many short lists far more slowly than this."""
    ordered = {text: "".join(sorted(text)) for text in texts.unique()}
    return texts.replace_strict(ordered, return_dtype=pl.String)


def shared_initials(shorts: pl.Series, phrases: pl.Series, stop_words: list[str]) -> np.ndarray:
    """The Dice overlap of a short form's letters with a phrase's initials, in any order: `OTAN` has that of `NATO`."""
    distinct = phrases.unique()
    initials = _marked(distinct, stop_words).str.replace_all(f"[{WORD}{PART}](.)|.", "$1")
    theirs = phrases.replace_strict(distinct, _in_alphabet_order(initials), return_dtype=pl.String)
    ours = _in_alphabet_order(letters_of(shorts))
    shared = process.cpdist(ours.to_list(), theirs.to_list(), scorer=LCSseq.similarity)
    return 2 * shared / (lengths_of(ours) + lengths_of(theirs)).clip(min=1)


def phrases_with_initials(text: GlossaryText, wanted: pl.Series, gives_letter: np.ndarray) -> pl.DataFrame:
    """For each of the wanted `letters`, the commonest phrases that have them as initials.

    Each has its `length`, its `count` and a list with the `position` of a few uses. Only marked tokens give a letter.
    """
    parts = folded(text.words["word"]).str.extract_all(r"[\p{L}']+|\d")
    initials = parts.list.eval(pl.element().str.head(1)).list.join("")
    beginnings = pl.concat(wanted.str.head(size) for size in range(1, LONGEST_FORM + 1)).unique().implode()
    positions = np.flatnonzero(gives_letter)
    growing = pl.DataFrame({"position": positions, "letters": initials.gather(text.ids[positions])})
    found = []
    for length in range(2, LONGEST_FORM + 1):
        growing = growing.filter(text.words_ahead[growing["position"]] >= length, pl.col("letters").is_in(beginnings))
        last = growing["position"].to_numpy() + length - 1
        added = pl.when(pl.Series(gives_letter[last])).then(initials.gather(text.ids[last])).otherwise(pl.lit(""))
        growing = growing.with_columns(pl.col("letters") + added)
        whole = growing.filter(gives_letter[last], pl.col("letters").is_in(wanted.implode()))
        whole = whole.with_columns(key=text.keys(whole["position"].to_numpy(), length))
        phrases = whole.group_by("letters", "key").agg(pl.col("position").head(MOST_USES), count=pl.len())
        found.append(phrases.with_columns(length=pl.lit(length, pl.Int64)))
    phrases = pl.concat(found).sort("count", "key", "letters", descending=True)
    return phrases.filter(pl.int_range(pl.len()).over("letters") < MOST_PHRASES)
