"""The words of a corpus that a subword tokeniser splits into pieces, with their spellings and their sentences."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from tokenizers import Tokenizer

from fewword.errors import Tally
from fewword.formats.scripts import UNSPACED, has_unspaced
from fewword.glossary.synonyms import judged_meanings
from fewword.pretrained.add_tokens import can_be_tokens
from fewword.pretrained.vocabulary import pieces_of, unknown_id
from fewword.text.arrays import numbered, text_hashes, uniform_hash
from fewword.text.characters import normalise
from fewword.text.frequencies import zipf_of
from fewword.text.languages import ENGLISH
from fewword.text.token_store import TokenStore, find_occurrences
from fewword.text.tokeniser import Rules, Tokeniser, Words
from fewword.words.data.mentions import hidden_in, mention_pattern
from fewword.words.data.new_words import allowed_words, real_words
from fewword.words.settings import TokenSettings

log = logging.getLogger(__name__)

ANY_WORD = re.compile(r"\w")
ADDRESS = r"(?i)(https?://|www\.)\S+|\S+@\S+\.\S+"
CONTRACTION = r"(?i)\w+n't\b"  # Its first part, such as `didn`, is no word.

MOST_WORDS = 1_000  # Reading their contexts takes a few minutes. `max_words` sets another limit.
CODE = r"\d|_|.\p{Lu}"  # such as `ca2` and `mTOR`
KNOWN_ZIPF = 1.5
UNFIT = "words that the tokeniser cannot hold as a new token"


@dataclass
class WordUses:
    """A word with some of its sentences, each cut at the word's mentions."""

    word: str
    contexts: list[list[str]]

    def part(self, some: slice) -> "WordUses":
        return WordUses(self.word, self.contexts[some])


def _with_spaces(sentences: pl.Series, language: str) -> pl.Series:
    """In a script without spaces, a run of letters would be a whole clause."""
    unspaced = np.flatnonzero(sentences.str.contains(f"[{UNSPACED}]"))
    words = Tokeniser(Rules(language=language)).lists(sentences.gather(unspaced))
    return sentences.clone().scatter(unspaced, pl.Series(map(" ".join, words), dtype=pl.String))


class WordCorpus:
    """A word is a run of letters and digits, as it is for a token that matches whole words. Case is ignored."""

    def __init__(self, sentences: pl.Series, seed: int = 0, language: str = ENGLISH) -> None:
        self.sentences = normalise(sentences).unique(maintain_order=True)
        self.language = language
        self._seed = seed
        runs = _with_spaces(self.sentences, language).str.replace_all(f"{ADDRESS}|{CONTRACTION}", " ")
        self._store = TokenStore.of_words(Words.of_lists(runs.str.extract_all(r"\w+")))
        self._number: dict[str, int] = {}
        self._word_of = numbered((spelling.lower() for spelling in self._store.words), self._number)
        self.spellings = pl.DataFrame(
            {"spelling": self._store.words, "word": [word.lower() for word in self._store.words]},
            schema={"spelling": pl.String, "word": pl.String},
        ).with_columns(count=self._store.counts)

    def counts(self, words: Sequence[str]) -> np.ndarray:
        totals = np.append(np.bincount(self._word_of, self._store.counts, len(self._number)), 0)
        return totals[[self._number.get(word.lower(), -1) for word in words]].astype(np.int64)

    def mentions(self, entries: Sequence[str]) -> np.ndarray:
        """`counts`, for phrases and names with punctuation too."""
        counts = self.counts(entries)
        for at in np.flatnonzero(counts == 0).tolist():
            pattern = re.compile(mention_pattern(entries[at]), re.IGNORECASE)
            counts[at] = sum(len(pattern.findall(sentence)) for sentence in self._holding(entries[at]))
        return counts

    def _sentences_of(self, words: Sequence[str], most: int) -> list[list[str]]:
        """A hash-based sample, so it is stable across queries and changes little as the corpus grows."""
        owner = np.full(len(self._number) + 1, -1, np.int32)
        owner[[self._number.get(word.lower(), -1) for word in words]] = np.arange(len(words))
        found = find_occurrences(self._store, owner[self._word_of], len(words))
        numbers = np.split(self._store.sentence_of(found.positions), found.offsets[1:-1])
        chosen = []
        for word, own in zip(words, numbers, strict=False):
            texts = self.sentences.gather(own) if word.lower() in self._number else self._holding(word)
            order = np.argsort(uniform_hash(text_hashes(texts), self._seed), kind="stable")
            chosen.append(texts.gather(order[:most]).to_list())
        return chosen

    def _holding(self, phrase: str) -> pl.Series:
        """For a phrase, or a name with punctuation. A quick search finds the sentences that may hold it."""
        longest = max(phrase.lower().replace("_", " ").split(), key=len, default="")
        likely = self.sentences.filter(self.sentences.str.to_lowercase().str.contains(longest, literal=True))
        pattern = re.compile(mention_pattern(phrase), re.IGNORECASE)
        return pl.Series([sentence for sentence in likely if pattern.search(sentence)], dtype=pl.String)

    def uses(self, words: Sequence[str], most: int) -> list[WordUses]:
        uses = []
        for word, sentences in zip(words, self._sentences_of(words, most), strict=True):
            contexts = hidden_in([word] * len(sentences), sentences)
            uses.append(
                WordUses(word, [parts for parts in contexts if len(parts) > 1 and ANY_WORD.search("".join(parts))])
            )
        return uses


def in_pieces(spellings: Sequence[str], tokeniser: Tokenizer) -> np.ndarray:
    """Marks the spellings that the tokeniser has no single token for."""
    unknown = unknown_id(tokeniser)
    split = np.array([len(ids) > 1 or ids == [unknown] for ids in pieces_of(spellings, tokeniser)], bool)
    # A word of a script without spaces has no space before it, so a bare piece is its token.
    is_a_piece = [has_unspaced(word) and tokeniser.token_to_id(word) is not None for word in spellings]
    return split & ~np.array(is_a_piece, bool)


def _with_tokens(spellings: pl.DataFrame, tokeniser: Tokenizer) -> pl.DataFrame:
    """A row for each word. Spellings that the tokeniser itself would fold together give one token."""
    fold = tokeniser.normalizer.normalize_str if tokeniser.normalizer else str
    folded = pl.Series([fold(spelling).strip() for spelling in spellings["spelling"]], dtype=pl.String)
    distinct = spellings.filter(folded.is_first_distinct())
    usable = distinct.filter(pl.Series(can_be_tokens(distinct["spelling"].to_list(), tokeniser), dtype=pl.Boolean))
    return usable.group_by("word", maintain_order=True).agg(tokens="spelling")


def _may_be_guessed(words: pl.DataFrame, corpus: WordCorpus, tally: Tally) -> pl.DataFrame:
    """An encoder has met the language's own words. A code differs from its siblings in just its spelling."""
    is_code = pl.col("spelling").str.contains(CODE)
    codes = corpus.spellings.group_by("word").agg(is_code=pl.col("count").filter(is_code).sum() > pl.sum("count") / 2)
    uncoded = words.join(codes.filter("is_code"), "word", "anti", maintain_order="left")
    new = uncoded.filter(zipf_of(uncoded["word"], corpus.language) < KNOWN_ZIPF) if len(uncoded) else uncoded
    tally.dropped["codes, and short forms with no sure meaning"] = len(words) - len(uncoded)
    tally.dropped["words of the language at large"] = len(uncoded) - len(new)
    return new


def candidates_in(
    corpus: WordCorpus, tokeniser: Tokenizer, settings: TokenSettings, tally: Tally, without: pl.Series
) -> pl.DataFrame:
    """`word`, `count` and `tokens` for the most frequent new words that fall into pieces however they are written."""
    spellings = corpus.spellings.sort("count", "spelling", descending=[True, False])
    spellings = spellings.filter(~pl.col("word").is_in(without.implode()))
    spellings = spellings.with_columns(split=in_pieces(spellings["spelling"].to_list(), tokeniser))
    words = spellings.group_by("word").agg(pl.col("count").sum(), pl.col("split").all()).filter("split").drop("split")
    words = words.filter(pl.Series(in_pieces(words["word"].to_list(), tokeniser), dtype=pl.Boolean))
    words = real_words(words.sort("count", "word", descending=[True, False]), settings.min_count, tally)
    words = _may_be_guessed(words, corpus, tally)
    limits = settings.model_copy(update={"max_words": settings.max_words or MOST_WORDS})
    words = words.filter(allowed_words(words["word"].to_list(), limits, tally))
    tokens = _with_tokens(spellings.join(words, "word", how="semi", maintain_order="left"), tokeniser)
    tally.dropped[UNFIT] = len(words) - len(tokens)
    return words.join(tokens, "word", maintain_order="left")


def listed_candidates(
    listed: Sequence[str], corpus: WordCorpus, tokeniser: Tokenizer, settings: TokenSettings, tally: Tally
) -> pl.DataFrame:
    """The same for words and phrases that the user named. Each gets its spellings in the corpus too."""
    named = normalise(pl.Series("spelling", [" ".join(entry.split()) for entry in listed], dtype=pl.String))
    entries = named.unique(maintain_order=True).to_frame().with_columns(word=pl.col("spelling").str.to_lowercase())
    split = entries.filter(pl.Series(in_pieces(entries["spelling"].to_list(), tokeniser), dtype=pl.Boolean))
    tally.dropped["listed words that are tokens already"] = len(entries) - len(split)
    split = split.filter(allowed_words(split["spelling"].to_list(), settings, tally))
    in_corpus = corpus.spellings.join(split, "word", how="semi", maintain_order="left").drop("count")
    spellings = pl.concat([split, in_corpus])
    spellings = spellings.filter(pl.Series(in_pieces(spellings["spelling"].to_list(), tokeniser), dtype=pl.Boolean))
    tokens = _with_tokens(spellings, tokeniser)
    if unfit := sorted(set(split["word"]) - set(tokens["word"])):
        tally.dropped[UNFIT] = len(unfit)
        log.warning("No token for %s: the tokeniser has an old piece of that spelling, or splits it.", ", ".join(unfit))
    return tokens.with_columns(count=pl.Series(corpus.mentions(tokens["word"].to_list()), dtype=pl.Int64))


def _units(corpus: WordCorpus) -> pl.Series:
    """The words in lower case that mostly follow a number, as `ppm` does."""
    after_number = corpus.sentences.str.extract_all(r"\d \p{Ll}+\b").explode().drop_nulls().str.slice(2)
    uses = after_number.alias("spelling").value_counts(name="as_unit").join(corpus.spellings, "spelling")
    return uses.filter(pl.col("as_unit") > 1, pl.col("as_unit") >= pl.col("count") / 2)["word"]


def explained_candidates(meanings: pl.DataFrame, corpus: WordCorpus, tokeniser: Tokenizer) -> pl.DataFrame:
    """The glossary's sure meanings, a row for each `word`, the most frequent first. Its `tokens` may be null."""
    judged = judged_meanings(meanings, corpus.language).filter("is_sure")
    judged = judged.with_columns(word=pl.col("term").str.to_lowercase()).unique(
        "word", keep="first", maintain_order=True
    )
    is_also_unit = pl.col("word").is_in(_units(corpus).implode()) & (pl.col("word") != pl.col("term"))
    judged = judged.with_columns(pl.col("is_ambiguous") | is_also_unit)
    terms = judged.select("word", spelling="term")
    plurals = terms.with_columns(pl.col("spelling") + "s").join(corpus.spellings, "spelling", "semi")
    written = corpus.spellings.join(terms, "word", "semi").select("word", "spelling").sort("spelling")
    others = pl.concat([written, plurals.filter(pl.col("spelling").str.contains(r"\p{Lu}s$")).sort("spelling")])
    others = others.filter(pl.Series(in_pieces(others["spelling"].to_list(), tokeniser), dtype=pl.Boolean))
    table = judged.join(_with_tokens(pl.concat([terms, others]), tokeniser), "word", "left")
    table = table.with_columns(count=pl.Series(corpus.mentions(table["word"].to_list()), dtype=pl.Int64))
    return table.sort("count", "word", descending=[True, False])
