"""Slang, misspellings and other spellings. Letters propose the usual form, and contexts judge it."""

from collections.abc import Collection

import numpy as np
import polars as pl

from fewword.glossary.choice import QUESTION, best_of_each, chance, logit
from fewword.glossary.contexts import sample_of, slot_fits
from fewword.glossary.corpus import GlossaryText
from fewword.glossary.letters import folded, phrases_with_initials
from fewword.glossary.spelling import SOUNDED_DIGITS, nearest_usual, spelling_distance, without_repeats
from fewword.glossary.terms import Encode
from fewword.pretrained.substitutes import ContextReader
from fewword.text.frequencies import general_words, zipf_of
from fewword.text.languages import ENGLISH, stems_in

SPELT = r"^[\p{Latin}\p{Cyrillic}\p{Greek}\p{M}]{1,18}$"
SPELT_WITH_DIGIT = r"^[a-z]*[248][a-z]*$"  # such as `b4` and `2day`
USUAL = r"^\p{L}[\p{L}\p{M}']{1,17}$"
USUAL_WORDS = 20_000  # of the language at large, beside the text's own
FARTHEST = 7.5  # by `spelling_distance`
CANDIDATES = 8  # for each word
USES_COUNTED = 20  # for the words beside them
WORDS_READ = 900  # The language model reads the likeliest words of each million.
USES_READ = 5
LEAST_CHANCE = 0.01  # of a word that it reads
USUAL_SHARE = 0.3  # of the words that it reads, how many were variants where the weights were fitted

_both = """bias distance zipf usual_zipf usual_here unseen same_start is_clipped only_repeats only_apostrophe same_stem letters
is_known known_zipf capitals neighbours is_initials is_run_together phrase_count initials_letters long_repeat is_stop cosine high_cosine known_cosine silent_end""".split()
SCREENING_WEIGHTS = dict.fromkeys(_both, 0.0)
WEIGHTS = dict.fromkeys([*_both, "fit", "best_fit", "in_pieces", "own_fit"], 0.0)


def _vocabulary(text: GlossaryText) -> tuple[pl.DataFrame, np.ndarray]:
    """A row for each `word` in lower case, and each token's row."""
    is_inside = ~text.opens_sentence[:-1] & ~text.is_shouted
    spellings = text.words.with_columns(inside=np.bincount(text.ids, is_inside, len(text.words)))
    is_title = pl.col("word").str.contains(r"^\p{Lu}.*\p{Ll}")
    words = spellings.group_by("lower", maintain_order=True).agg(
        pl.sum("count"),
        pl.first("zipf", "is_stop"),
        capitals=(pl.col("inside") * is_title).sum() / (pl.sum("inside") + 0.5),
        acronyms=(pl.col("inside") * pl.col("is_acronym")).sum() / (pl.sum("inside") + 0.5),
    )
    words = words.rename({"lower": "word"}).with_row_index("row")
    return words, text.words["lower"].replace_strict(words["word"], words["row"]).to_numpy()[text.ids]


def _single_words(text: GlossaryText, asked: pl.DataFrame, vocabulary: pl.DataFrame) -> pl.DataFrame:
    own = vocabulary.filter(pl.col("count") >= 3).select("word", "zipf")
    usual = pl.concat([general_words(text.language).head(USUAL_WORDS), own]).unique("word", keep="first", maintain_order=True)
    usual = usual.filter(pl.col("word").str.contains(USUAL))
    if not len(usual):
        usual = asked
    sounded = asked["word"].str.replace_many(SOUNDED_DIGITS)
    nearest = nearest_usual(sounded, usual["word"], usual["zipf"].to_numpy())
    owners = np.repeat(np.arange(len(asked)), nearest.shape[1])
    means = usual["word"].gather(nearest.ravel())
    distances = spelling_distance(sounded.gather(owners), means)
    pairs = pl.DataFrame({"word": asked["word"].gather(owners), "means": means, "distance": distances})
    return pairs.filter(pl.col("distance") < FARTHEST, pl.col("word") != pl.col("means"))


def _phrases(text: GlossaryText, asked: pl.DataFrame, vocabulary: pl.DataFrame, bigrams: pl.DataFrame) -> pl.DataFrame:
    """The text's phrases that a word has the initials of, as `omg` has; or that it runs together, as `infact` does."""
    short = asked.filter(pl.col("word").str.len_chars() > 1).select("word")
    short = short.with_columns(letters=folded(short["word"]))
    spelt_out = phrases_with_initials(text, short["letters"], text.by_token("has_letter")).filter(pl.col("count") > 1)
    written = text.written(spelt_out["position"].list.first().to_numpy(), spelt_out["length"].to_numpy())
    spelt_out = spelt_out.with_columns(means=written.str.to_lowercase()).join(short, "letters")
    first, second = vocabulary["word"].gather(bigrams["first"]), vocabulary["word"].gather(bigrams["second"])
    joined = pl.DataFrame({"word": first + second, "means": first + " " + second, "count": bigrams["count"]})
    joined = joined.join(short, "word", "semi")
    return pl.concat(
        [
            spelt_out.select("word", "means", is_initials=True, is_run_together=False, phrase_count="count"),
            joined.select("word", "means", is_initials=False, is_run_together=True, phrase_count="count"),
        ]
    )


def _neighbours(pairs: pl.DataFrame, uses: pl.DataFrame, vocabulary: pl.DataFrame, bigrams: pl.DataFrame) -> pl.DataFrame:
    """How much likelier than by chance each meaning stands beside the word's neighbours elsewhere in the text."""
    counts = vocabulary["count"].to_numpy()
    rows = pl.col("means").str.split(" ").list.eval(pl.element().replace_strict(vocabulary["word"], vocabulary["row"], default=None))
    beside = pairs.select("word", "means", opening=rows.list.first(), closing=rows.list.last()).drop_nulls().join(uses, "word")
    ratios = []
    for first, second in (("before", "opening"), ("closing", "after")):
        seen = beside.join(bigrams, left_on=[first, second], right_on=["first", "second"], how="left", maintain_order="left")
        expected = counts[beside[first]] * counts[beside[second]].astype(float) / counts.sum()
        ratios.append(np.log((seen["count"].fill_null(0).to_numpy() + 0.3) / (expected + 0.3)))
    evidence = beside.with_columns(neighbours=ratios[0] + ratios[1]).group_by("word", "means")
    return evidence.agg(pl.sum("neighbours") / (pl.len() + 1))


def _with_features(text: GlossaryText, pairs: pl.DataFrame, vocabulary: pl.DataFrame, known: list[str]) -> pl.DataFrame:
    pairs = pairs.join(vocabulary, "word").join(vocabulary.select(means="word", usual_count="count"), "means", "left")
    word, means = pl.col("word"), pl.col("means")
    is_phrase = means.str.contains(" ")
    spellings = pl.concat([pairs["word"], pairs["means"]]).unique()
    stems = dict(zip(spellings, stems_in(text.language, spellings.to_list()), strict=True))
    plain = dict(zip(spellings, without_repeats(spellings), strict=True))
    is_known = word.is_in(pl.Series(known, dtype=pl.String).str.to_lowercase().implode())
    pairs = pairs.with_columns(
        pl.col("is_initials", "is_run_together").fill_null(False),
        pl.col("distance", "usual_count").fill_null(0),
        usual_zipf=pl.when(is_phrase).then(0).otherwise(pl.Series(zipf_of(pairs["means"], text.language))),
    )
    is_commoner = (pl.col("usual_zipf") > pl.col("zipf") - 0.3) & (pl.col("usual_zipf") > 2)
    is_commoner |= (pl.col("usual_count") > 4 * pl.col("count")) & (pl.col("zipf") < 2)
    is_plural = (word == means + "s") | (means == word + "s")
    pairs = pairs.filter(is_phrase | is_commoner & ~is_plural)
    return pairs.with_columns(
        word.alias(QUESTION),
        bias=1,
        usual_here=pl.when(is_phrase).then(0).otherwise(((pl.col("usual_count") + 0.5) / pl.col("count")).log().clip(-3, 3)),
        unseen=pl.col("zipf") < 1,
        same_start=word.str.head(1) == means.str.head(1),
        is_clipped=means.str.starts_with(word),
        only_repeats=word.replace_strict(plain) == means.replace_strict(plain),
        silent_end=(means == word + "g") | (means == word + "h"),
        only_apostrophe=word == means.str.replace_all("'", ""),
        same_stem=word.replace_strict(stems) == means.replace_strict(stems),
        letters=word.str.len_chars().log(),
        is_known=is_known,
        known_zipf=is_known * (pl.col("zipf") - 4),
        phrase_count=(pl.col("phrase_count") / pl.col("count")).log().clip(upper_bound=1).fill_null(0),
        initials_letters=pl.col("is_initials") * (word.str.len_chars().clip(upper_bound=4) - 2.0),
        long_repeat=word.str.len_chars() - word.replace_strict(plain).str.len_chars() > 1,
    )


def _with_cosines(pairs: pl.DataFrame, encode: Encode) -> pl.DataFrame:
    """A sentence encoder has met much slang, and reads a word by itself much as it reads the usual form."""
    spellings = pl.concat([pairs["word"], pairs["means"]]).unique().sort()
    vectors = encode(spellings.to_list())
    ours, theirs = (vectors[spellings.search_sorted(pairs[name]).to_numpy()] for name in ("word", "means"))
    pairs = pairs.with_columns(cosine=np.einsum("ij,ij->i", ours, theirs) - 0.5)
    return pairs.with_columns(high_cosine=(pl.col("cosine") - 0.3).clip(0), known_cosine=pl.col("cosine") * pl.col("is_known"))


def candidates(text: GlossaryText, known: list[str], encode: Encode, listed: Collection[str] | None) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A row for each `word` and each usual form that it may have; and a row for each use of those words.

    `known` are the words of a model that was trained on edited text. With `listed`, only those words are asked about.
    """
    vocabulary, rows = _vocabulary(text)
    word = pl.col("word")
    is_spelt = word.str.contains(SPELT) | (word.str.contains(SPELT_WITH_DIGIT) & (text.language == ENGLISH))
    is_wanted = pl.col("count") > 1 if listed is None else word.is_in(list(listed))
    asked = vocabulary.filter(is_spelt, is_wanted, word.str.contains(r"\p{L}"))
    bigrams = pl.DataFrame({"first": rows[:-1], "second": rows[1:]}).group_by("first", "second").len("count")
    pairs = pl.concat([_single_words(text, asked, vocabulary), _phrases(text, asked, vocabulary, bigrams)], how="diagonal")
    pairs = _with_features(text, pairs.unique(["word", "means"], maintain_order=True), vocabulary, known)
    pairs = best_of_each(pairs.with_columns(rough=pl.col("usual_zipf") - pl.col("distance") + 9 * (pl.col("usual_zipf") == 0)), "rough", 2 * CANDIDATES)
    pairs = _with_cosines(pairs, encode)
    positions = np.flatnonzero(np.isin(rows, asked["row"].to_numpy()))
    uses = pl.DataFrame({"row": rows[positions], "position": positions})
    uses = sample_of(text, uses, "row", USES_COUNTED)
    positions = uses["position"].to_numpy()
    uses = uses.with_columns(
        word=vocabulary["word"].gather(uses["row"]), length=1, before=rows[positions - 1], after=rows.take(positions + 1, mode="clip")
    )
    pairs = pairs.join(_neighbours(pairs, uses, vocabulary, bigrams), ["word", "means"], "left")
    return pairs.with_columns(pl.col("neighbours").fill_null(0)), uses


def screened(pairs: pl.DataFrame, most_words: int, least_chance: float = LEAST_CHANCE) -> pl.DataFrame:
    """The best candidates of the words that are likeliest to be variants, as far as the text itself shows."""
    pairs = pairs.with_columns(rough=chance(logit(SCREENING_WEIGHTS)))
    words = pairs.group_by("word").agg(pl.sum("rough"), pl.first("count")).filter(pl.col("rough") >= least_chance)
    words = words.sort(pl.col("rough") * pl.col("count").sqrt(), "word", descending=True).head(most_words)
    return best_of_each(pairs.join(words, "word", "semi"), "rough", CANDIDATES)


def in_context(text: GlossaryText, reader: ContextReader, pairs: pl.DataFrame, uses: pl.DataFrame) -> pl.DataFrame:
    """The pairs, with how well the meaning fits the word's places, and how well the word itself does."""
    read = uses.join(pairs, "word", "semi", maintain_order="left").filter(pl.int_range(pl.len()).over("word") < USES_READ)
    selves = pairs.select("word", means="word").unique()
    fits = slot_fits(text, reader, read, pl.concat([pairs.select("word", "means"), selves]))
    own = fits.filter(pl.col("word") == pl.col("means")).select("word", own_fit=(pl.col("fit") + 12).clip(0) * ~pl.col("in_pieces"))
    fits = fits.with_columns(pl.col("fit", "best_fit").clip(-14) + 8)
    fits = fits.with_columns(pl.when("in_pieces").then(0).otherwise(pl.col(name)).alias(name) for name in ("fit", "best_fit"))
    return pairs.join(fits, ["word", "means"]).join(own, "word")
