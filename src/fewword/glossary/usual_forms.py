"""The usual forms that a word may have, as far as its letters and the text itself show."""

from collections import Counter
from collections.abc import Collection

import numpy as np
import polars as pl

from fewword.glossary.choice import QUESTION, best_of_each, chance, logit
from fewword.glossary.contexts import sample_of
from fewword.glossary.corpus import GlossaryText
from fewword.glossary.letters import folded, phrases_with_initials
from fewword.glossary.models import Encode, Models
from fewword.glossary.spelling import SOUNDED_DIGITS, edits_of, nearest_usual, spelling_distance, without_repeats
from fewword.text.frequencies import general_words, zipf_of
from fewword.text.languages import ENGLISH, stems_in

SPELT = r"^[\p{Latin}\p{Cyrillic}\p{Greek}\p{M}]{1,18}$"
SPELT_WITH_DIGIT = r"^[a-z]*[248][a-z]*$"  # such as `b4` and `2day`
USUAL = r"^\p{L}[\p{L}\p{M}']{1,17}$"
TWO_WORDS = r"^[aiàyoe] \p{L}{2,4}$|^\p{L}{2,} \p{L}{2,}$"  # `alot` is two, but not `avascular`
USUAL_WORDS = 20_000  # of the language at large, beside the text's own
FARTHEST = 7.5  # by `spelling_distance`
CANDIDATES = 8  # for each word
USES_COUNTED = 20  # for the words beside them
WORDS_READ = 900  # The language model reads the likeliest words of each million.
LEAST_CHANCE = 0.01  # of a word that it reads
RARE_ZIPF = 3.5
FAMILY_ZIPF = 2.2
MOST_NEIGHBOURS = 2.0  # Their evidence would otherwise grow with the size of the text.

# `python -m benchmarks.glossary weights` fits them.
SCREENING_WEIGHTS = {
    "bias": -3.6,
    "distance": -1.2,  # between the spellings
    "zipf": -1.2,  # of the word, in the language at large
    "usual_zipf": 1.4,  # of its usual form
    "family": -0.5,
    "is_single": -0.5,  # The text has it once.
    "same_start": 1.1,
    "is_clipped": 1.5,
    "only_repeats": -0.8,  # They differ only in doubled letters, as `to` and `too` do.
    "long_repeat": -0.4,  # but not as `sooo` and `so` do
    "same_stem": 0.4,
    "capitals": -1.7,  # the share of its uses that are written as a name
    "neighbours": 1.6,
    "company": -1.8,  # how many rare words its sentences have, as those in other languages do
    "is_initials": 3.5,
    "initials_letters": 1.3,
    "is_run_together": 4.7,
    "cosine": 3.1,
    "known_cosine": 4.0,  # The cosine says more if the encoder has the word whole.
}


def _vocabulary(text: GlossaryText) -> tuple[pl.DataFrame, np.ndarray]:
    """A row for each `word` in lower case, and each token's row."""
    is_inside = text.is_inside & ~text.is_shouted
    spellings = text.words.with_columns(inside=np.bincount(text.ids, is_inside, len(text.words)))
    is_title = pl.col("word").str.contains(r"^\p{Lu}.*\p{Ll}")
    words = spellings.group_by("lower", maintain_order=True).agg(
        pl.sum("count"),
        pl.first("zipf"),
        capitals=(pl.col("inside") * is_title).sum() / (pl.sum("inside") + 0.5),
        is_acronym=(pl.col("inside") * pl.col("is_acronym")).sum() > 0.9 * pl.sum("inside") + 1,
    )
    words = words.rename({"lower": "word"}).with_row_index("row")
    return words, text.words["lower"].replace_strict(words["word"], words["row"]).to_numpy()[text.ids]


def _single_words(text: GlossaryText, asked: pl.DataFrame, vocabulary: pl.DataFrame) -> pl.DataFrame:
    own = vocabulary.filter(pl.col("count") >= 3).select("word", "zipf")
    usual = pl.concat([general_words(text.language).head(USUAL_WORDS), own]).unique(
        "word", keep="first", maintain_order=True
    )
    usual = usual.filter(pl.col("word").str.contains(USUAL))
    if not len(usual):
        usual = asked
    sounded = asked["word"].str.replace_many(SOUNDED_DIGITS)  # Only in English are words with digits asked about.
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
    joined = pl.DataFrame({"word": first + second, "means": first + " " + second, "apart": bigrams["count"]})
    joined = joined.filter(pl.col("means").str.contains(TWO_WORDS)).join(asked, "word")
    joined = joined.filter(2 * pl.col("apart") >= pl.col("count"))  # Otherwise the one word is the usual form.
    return pl.concat(
        [
            spelt_out.select("word", "means", is_initials=True, is_run_together=False),
            joined.select("word", "means", is_initials=False, is_run_together=True),
        ]
    )


def _neighbours(
    pairs: pl.DataFrame, uses: pl.DataFrame, vocabulary: pl.DataFrame, bigrams: pl.DataFrame
) -> pl.DataFrame:
    """How much likelier than by chance each meaning stands beside the word's neighbours elsewhere in the text."""
    counts = vocabulary["count"].to_numpy()
    rows = (
        pl.col("means")
        .str.split(" ")
        .list.eval(pl.element().replace_strict(vocabulary["word"], vocabulary["row"], default=None))
    )
    beside = (
        pairs.select("word", "means", opening=rows.list.first(), closing=rows.list.last())
        .drop_nulls()
        .join(uses, "word")
    )
    ratios = []
    for first, second in (("before", "opening"), ("closing", "after")):
        seen = beside.join(
            bigrams, left_on=[first, second], right_on=["first", "second"], how="left", maintain_order="left"
        )
        expected = counts[beside[first]] * counts[beside[second]].astype(float) / counts.sum()
        ratios.append(np.log((seen["count"].fill_null(0).to_numpy() + 0.3) / (expected + 0.3)))
    evidence = beside.with_columns(neighbours=ratios[0] + ratios[1]).group_by("word", "means")
    return evidence.agg((pl.sum("neighbours") / (pl.len() + 1)).clip(upper_bound=MOST_NEIGHBOURS))


def _family(words: pl.Series, language: str) -> np.ndarray:
    """The log of how many inflections each word has in the language at large. A real word has some: `bake`, `baked`."""
    general = general_words(language).filter(pl.col("zipf") >= FAMILY_ZIPF, pl.col("word").str.contains(SPELT))["word"]
    sizes = Counter(stems_in(language, general.to_list()))
    distinct = words.unique()
    counts = np.array([sizes[stem] for stem in stems_in(language, distinct.to_list())])
    others = counts - distinct.is_in(general.implode()).to_numpy()
    return words.replace_strict(distinct, np.log1p(others.clip(0, 3))).to_numpy()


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
    same_stem = word.replace_strict(stems) == means.replace_strict(stems)
    is_inflection = same_stem & (pl.col("zipf") >= 2) & (word != means.str.replace_all("'", ""))
    is_inflection |= (word == means + "s") | (means == word + "s")
    pairs = pairs.filter(is_phrase | is_commoner & ~is_inflection & ~pl.col("is_acronym"))
    return pairs.with_columns(
        word.alias(QUESTION),
        bias=1,
        is_single=pl.col("count") == 1,
        family=_family(pairs["word"], text.language),
        same_start=word.str.head(1) == means.str.head(1),
        is_clipped=means.str.starts_with(word),
        only_repeats=word.replace_strict(plain) == means.replace_strict(plain),
        same_stem=same_stem,
        is_known=is_known,
        initials_letters=pl.col("is_initials") * (word.str.len_chars().clip(upper_bound=4) - 2.0),
        long_repeat=word.str.len_chars() - word.replace_strict(plain).str.len_chars() > 1,
    )


def _with_cosines(pairs: pl.DataFrame, encode: Encode) -> pl.DataFrame:
    """A sentence encoder has met much slang, and reads a word by itself much as it reads the usual form."""
    spellings = pl.concat([pairs["word"], pairs["means"]]).unique().sort()
    vectors = encode(spellings.to_list())
    ours, theirs = (vectors[spellings.search_sorted(pairs[name]).to_numpy()] for name in ("word", "means"))
    pairs = pairs.with_columns(cosine=np.einsum("ij,ij->i", ours, theirs) - 0.5)
    return pairs.with_columns(known_cosine=pl.col("cosine") * pl.col("is_known"))


def _company(text: GlossaryText, uses: pl.DataFrame) -> pl.DataFrame:
    """For each word, the share of rare words among the others of its sentences."""
    has_letter = text.by_token("has_letter")
    is_rare = (text.by_token("zipf") < RARE_ZIPF) & has_letter
    positions = uses["position"].to_numpy()
    sentences = text.sentence[positions]
    others = np.bincount(text.sentence, is_rare)[sentences] - is_rare[positions]
    shares = (others + 0.2) / (np.bincount(text.sentence, has_letter)[sentences] + 1)
    return uses.with_columns(company=3 * shares).group_by("word").agg(pl.mean("company"))


def _sampled_uses(text: GlossaryText, asked: pl.DataFrame, vocabulary: pl.DataFrame, rows: np.ndarray) -> pl.DataFrame:
    positions = np.flatnonzero(np.isin(rows, asked["row"].to_numpy())).astype(np.int32)
    uses = sample_of(text, pl.DataFrame({"row": rows[positions], "position": positions}), "row", USES_COUNTED)
    positions = uses["position"].to_numpy()
    neighbours = {"before": rows[positions - 1], "after": rows.take(positions + 1, mode="clip")}
    return uses.with_columns(word=vocabulary["word"].gather(uses["row"]), length=1, **neighbours)


def candidates(text: GlossaryText, models: Models, listed: Collection[str] | None) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A row for each `word` and each usual form that it may have; and a row for some uses of those words.

    With `listed`, only those words are asked about.
    """
    vocabulary, rows = _vocabulary(text)
    word = pl.col("word")
    is_spelt = word.str.contains(SPELT) | (word.str.contains(SPELT_WITH_DIGIT) & (text.language == ENGLISH))
    is_wanted = pl.col("count") > 1 if listed is None else word.is_in(list(listed))
    asked = vocabulary.filter(is_spelt, is_wanted, word.str.contains(r"\p{L}"))
    if not len(asked):
        return asked, asked
    bigrams = pl.DataFrame({"first": rows[:-1], "second": rows[1:]}).group_by("first", "second").len("count")
    found = [_single_words(text, asked, vocabulary), _phrases(text, asked, vocabulary, bigrams)]
    pairs = pl.concat(found, how="diagonal").unique(["word", "means"], maintain_order=True)
    if len(pairs):
        pairs = _with_features(text, pairs, vocabulary, models.reader.whole_words[0])
    if not len(pairs):
        return pairs, pairs
    is_phrase = pl.col("is_initials") | pl.col("is_run_together")
    closeness = pl.when(is_phrase).then(np.inf).otherwise(pl.col("usual_zipf") - pl.col("distance"))
    pairs = best_of_each(pairs.with_columns(closeness=closeness), "closeness", 2 * CANDIDATES)
    uses = _sampled_uses(text, asked, vocabulary, rows)
    pairs = pairs.join(_company(text, uses), "word")
    pairs = pairs.join(_neighbours(pairs, uses, vocabulary, bigrams), ["word", "means"], "left")
    pairs = pairs.with_columns(pl.col("neighbours").fill_null(0), cosine=0.3, known_cosine=0.3 * pl.col("is_known"))
    if listed is None:  # The encoder is spared the words that would be unlikely even with a high cosine.
        pairs = screened(pairs, 4 * words_read(text), LEAST_CHANCE, 2 * CANDIDATES)
    return (_with_cosines(pairs, models.encode) if len(pairs) else pairs), uses


def words_read(text: GlossaryText) -> int:
    return int(WORDS_READ * max(len(text) / 1e6, 1) ** 0.5)


def screened(pairs: pl.DataFrame, most_words: int, least_chance: float, most_each: int = CANDIDATES) -> pl.DataFrame:
    """The best candidates of the words that are likeliest to be variants, as far as the text itself shows."""
    rough = pl.col("rough")
    pairs = pairs.with_columns(rough=chance(logit(SCREENING_WEIGHTS)))
    same_edit = rough.sum().over(edits_of(pairs["word"], pairs["means"]))
    pairs = pairs.with_columns(habit=(1 + same_edit - rough).log() * (pl.col("usual_zipf") > 0))
    words = pairs.group_by("word").agg(rough.sum().round(6), pl.first("count")).filter(rough >= least_chance)
    words = words.sort(rough * pl.col("count").sqrt(), "word", descending=True).head(most_words)
    return best_of_each(pairs.join(words, "word", "semi"), "rough", most_each)
