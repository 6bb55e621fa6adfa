"""The abbreviations that a text uses but never defines. Each is matched with the phrases that the text has."""

import numpy as np
import polars as pl
from scipy import sparse

from fewword.glossary.choice import QUESTION, best_of_each, chance, logit, prior_shift
from fewword.glossary.corpus import PLURAL_ACRONYM, GlossaryText
from fewword.glossary.letters import LONGEST_FORM, folded, letter_fit, letters_of, phrases_with_initials
from fewword.text.arrays import ranges
from fewword.text.frequencies import zipf_of
from fewword.text.languages import stop_words
from fewword.text.terms import rarity_of

ACRONYM = r"^[\p{L}\p{N}&.-]*(\p{Lu}.*\p{Lu}|\p{Lu}.*\d|[\p{Ll}\d].*\p{Lu})[\p{L}\p{N}+.-]*$"
CLIPPED = r"^\p{Lu}\p{Ll}{1,3}$"  # such as `Hb` and `Epo`
NUMBERED = r"\.\d"  # such as `Vol.39` and `B.1`
COMPOUND_END = r"-\p{Ll}{3,}$"  # The long form may end before this, as in `interleukin-2-activated`.
LONGEST_SHORT = 12  # in characters
MOST_LETTERS = 5  # Further letters are no further evidence, since many longer phrases hold them by chance.
PARAGRAPHS_ASKED = 4  # for each short form: those that use it most
BEFORE, AFTER = 300, 100  # tokens around its first use there, in which a long form is looked for
QUESTIONS_A_BATCH = 3_000
KEPT_FITS = 25  # for each question
USUAL_SHARE = 0.5  # Confidences fall where a smaller share of the questions seem to have an answer.

# `python -m benchmarks.glossary weights` fits them.
WEIGHTS = {
    "bias": -3.9,
    "fit": 1.3,  # of the letters
    "fit_short": -1.1,  # the same, for each letter
    "letters": -1.7,
    "in_paragraph": 3.3,  # The phrase is in the paragraph that is asked about.
    "is_topic": -1.0,  # That paragraph repeats the short form.
    "comes_before": 1.8,
    "distance": -0.3,
    "is_next_to": 0.1,
    "used_after": -1.2,  # Once they have a short form, writers stop using the long one.
    "likeness": 1.6,  # of the two paragraphs, if they differ
    "far_only": -3.1,
    "repeats": 0.7,
    "shared_paragraphs": 2.4,  # These three count the paragraphs with both, with the phrase, and with the short form.
    "own_paragraphs": -0.6,
    "short_paragraphs": -0.7,
    "free_before": 1.4,  # how often the phrase is not the end of a longer one
    "free_after": 0.8,
    "rarity": 0.8,  # of its words
    "stop_words": -0.9,
    "one_word": -0.2,
    "is_title": -0.2,
    "holds_acronym": -1.2,
    "ends_in_compound": -0.6,
    "is_trimmed": 0.4,
    "is_ordinary": -0.9,  # The short form is a common word.
    "is_clipped": -0.4,
}


def short_forms(text: GlossaryText) -> pl.DataFrame:
    """A row for each use of a word that is written like an abbreviation, alone or in a compound such as `CT-guided`."""
    words = text.words.select("word", "count").with_row_index("id").filter(pl.col("word").str.contains(r"\p{Lu}"))
    word = pl.col("word")
    is_compound = word.str.contains(r"(^|-)\p{L}\p{Ll}{2,}(-|$)") & word.str.contains("-")
    is_whole = ~is_compound | word.str.contains(r"-(alpha|beta|gamma)$")
    parts = words.with_columns(short=pl.when(is_whole).then(pl.concat_list(word)).otherwise(word.str.split("-")))
    short = pl.col("short")
    singular = pl.when(short.str.contains(PLURAL_ACRONYM)).then(short.str.strip_suffix("s")).otherwise(short)
    parts = parts.explode("short").with_columns(short=singular, is_clipped=short.str.contains(CLIPPED))
    parts = parts.with_columns(zipf=zipf_of(folded(parts["short"]), text.language))
    in_lower_case = short.str.to_lowercase().replace_strict(text.words["word"], text.words["count"], default=0)
    is_heading = short.str.contains(r"^\p{Lu}{5,}$") & (pl.col("zipf") > 3.5)
    is_heading |= short.str.contains(r"^\p{Lu}{4,}$") & (in_lower_case >= pl.col("count").sum().over("short"))
    parts = parts.with_columns(is_shouted=in_lower_case > pl.col("count").sum().over("short"))
    is_shaped = short.str.contains(ACRONYM) & ~is_heading | pl.col("is_clipped") & (pl.col("zipf") < 4.5)
    parts = parts.filter(is_shaped, short.str.len_chars() <= LONGEST_SHORT, ~short.str.contains(NUMBERED))
    positions = np.flatnonzero(np.isin(text.ids, parts["id"].to_numpy()) & ~text.is_shouted)
    uses = pl.DataFrame({"position": positions, "paragraph": text.paragraph[positions], "id": text.ids[positions]})
    return uses.join(parts.cast({"id": pl.Int32}), "id").drop("id", "word", "count").sort("position", "short")


def _questions(uses: pl.DataFrame) -> pl.DataFrame:
    """A short form is asked about in each of a few paragraphs, since it may mean something else in each."""
    places = uses.group_by("short", "paragraph").agg(
        pl.first("is_clipped", "zipf"), first_use=pl.min("position"), uses=pl.len()
    )
    places = places.sort("short", "uses", "first_use", descending=[False, True, False])
    places = places.with_columns(paragraphs=pl.len().over("short"))
    asked = places.filter(pl.int_range(pl.len()).over("short") < PARAGRAPHS_ASKED)
    return asked.with_columns(letters=letters_of(asked["short"])).with_row_index(QUESTION)


def _first_letters(words: pl.Series) -> np.ndarray:
    return folded(words).str.extract(r"(\p{L})").fill_null("").hash().to_numpy()


def _near(text: GlossaryText, questions: pl.DataFrame, initials: np.ndarray) -> pl.DataFrame:
    """The phrases around each question's first use that start with the short form's letter."""
    first_use = questions["first_use"].to_numpy()
    starts = (first_use - BEFORE).clip(min=0)
    sizes = (first_use + AFTER).clip(max=len(text)) - starts
    positions = ranges(starts, sizes)
    rows = np.repeat(np.arange(len(questions)), sizes)
    documents = text.sentences["document"].to_numpy()
    may_start = text.is_content[positions] & (
        initials[text.ids[positions]] == _first_letters(questions["letters"])[rows]
    )
    may_start &= documents[text.sentence[positions]] == documents[text.sentence[first_use]][rows]
    positions, rows = positions[may_start], rows[may_start]
    longest = np.minimum(text.words_ahead[positions], questions["letters"].str.len_chars().to_numpy()[rows] + 3)
    longest = longest.clip(max=LONGEST_FORM).astype(np.int64)
    phrases = {
        QUESTION: questions[QUESTION].gather(np.repeat(rows, longest)),
        "position": np.repeat(positions, longest),
        "length": ranges(np.ones_like(longest), longest),
    }
    return pl.DataFrame(phrases)


def _far(text: GlossaryText, questions: pl.DataFrame) -> pl.DataFrame:
    """The commonest phrases of the whole text whose content words have just the short form's letters as initials."""
    phrases = phrases_with_initials(text, questions["letters"], text.is_content).explode("position")
    return questions.join(phrases, "letters").select(QUESTION, "position", "length")


def _fitting(text: GlossaryText, questions: pl.DataFrame, phrases: pl.DataFrame) -> pl.DataFrame:
    """The uses of the phrases whose letters fit best."""
    last = phrases["position"].to_numpy() + phrases["length"].to_numpy() - 1
    may_end = text.words["word"].str.contains(r"^\d+$|^\p{Lu}$").to_numpy()[text.ids[last]]  # as in `kinase A`
    phrases = phrases.filter(text.is_content[last] | may_end).unique().join(questions, QUESTION)
    positions, lengths = phrases["position"].to_numpy(), phrases["length"].to_numpy()
    phrases = phrases.with_columns(means=text.written(positions, lengths), key=text.keys(positions, lengths))
    trimmed = phrases.filter(pl.col("means").str.contains(COMPOUND_END))
    trimmed = trimmed.with_columns(pl.col("means").str.replace(COMPOUND_END, ""), is_trimmed=True)
    phrases = pl.concat([phrases.with_columns(is_trimmed=False), trimmed])
    phrases = phrases.filter(
        pl.col("means").str.len_chars() > pl.col("short").str.len_chars() + 2,
        ~pl.col("means").str.contains(pl.col("short"), literal=True) | pl.col("is_clipped"),
    )
    phrases = phrases.with_columns(fit=letter_fit(phrases["short"], phrases["means"], stop_words(text.language)))
    return phrases.filter(pl.col("fit") > -3, pl.col("fit").rank("dense", descending=True).over(QUESTION) <= KEPT_FITS)


def _likeness(text: GlossaryText, ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """The TF-IDF cosine of each pair of paragraphs."""
    lemmas = text.words["lemma"].rank("dense").to_numpy()[text.ids[text.is_content]]
    shape = (int(text.paragraph.max()) + 1, len(text.words) + 1)
    counts = sparse.csr_matrix((np.ones(len(lemmas), np.float32), (text.paragraph[text.is_content], lemmas)), shape)
    counts.data = (1 + np.log(counts.data)) * rarity_of(counts)[counts.indices]  # scikit-learn is slow to import.
    vectors = sparse.diags(1 / np.sqrt(counts.power(2).sum(axis=1).A1).clip(1e-9)) @ counts
    batches = np.array_split(np.arange(len(ours)), 1 + len(ours) // 50_000)
    return np.concatenate([vectors[ours[rows]].multiply(vectors[theirs[rows]]).sum(axis=1).A1 for rows in batches])


def _phrase_figures(text: GlossaryText, phrases: pl.DataFrame, uses: pl.DataFrame) -> pl.DataFrame:
    """For each short form and phrase: how the whole text uses the phrase, and how often beside the short form."""
    figures = []
    for (length,), own in phrases.group_by("length"):
        starts = np.flatnonzero(text.words_ahead >= length)
        starts = starts[np.isin(text.keys(starts, 1), text.keys(own["position"].to_numpy(), 1))]
        found = pl.DataFrame({"key": text.keys(starts, length), "position": starts}).join(own, "key", "semi")
        before, after = text.stands_free(found["position"].to_numpy(), length)
        found = found.with_columns(paragraph=text.paragraph[found["position"]], before=before, after=after)
        totals = found.group_by("key").agg(
            count=pl.len(),
            phrase_paragraphs=pl.n_unique("paragraph"),
            free_before=(pl.sum("before") + 0.25) / (pl.len() + 0.5),
            free_after=(pl.sum("after") + 0.25) / (pl.len() + 0.5),
        )
        pairs = own.select("short", "key").unique()
        together = pairs.join(uses.select("short", "paragraph").unique(), "short").join(
            found, ["key", "paragraph"], "semi"
        )
        pairs = pairs.join(together.group_by("short", "key").len("together"), ["short", "key"], "left")
        figures.append(pairs.join(totals, "key").with_columns(pl.col("together").fill_null(0)))
    return pl.concat(figures)


def candidates(text: GlossaryText, uses: pl.DataFrame) -> pl.DataFrame:
    """A row for each question about these uses of short forms, and each phrase that may answer it."""
    questions = _questions(uses)
    initials = _first_letters(text.words["word"])
    far = _far(text, questions)
    batches = [questions.slice(first, QUESTIONS_A_BATCH) for first in range(0, len(questions), QUESTIONS_A_BATCH)]
    found = pl.concat(_fitting(text, some, pl.concat([_near(text, some, initials), far])) for some in batches)
    if not len(found):
        return found
    positions, lengths = found["position"].to_numpy(), found["length"].to_numpy()
    inside = ranges(positions, lengths)
    owners = np.repeat(np.arange(len(found)), lengths)
    gap = pl.col("first_use") - pl.col("position") - pl.col("length")
    in_paragraph = found["paragraph"].to_numpy() == text.paragraph[positions]
    found = found.with_columns(
        in_paragraph=in_paragraph,
        gap=pl.when(pl.Series(in_paragraph)).then(gap),
        likeness=_likeness(text, found["paragraph"].to_numpy(), text.paragraph[positions]) * ~in_paragraph,
        rarity=6 - np.bincount(owners, text.words["zipf"].to_numpy()[text.ids[inside]].clip(2, 6)) / lengths,
        stop_words=np.bincount(owners, ~text.is_content[inside]),
        sentence=text.sentence[positions],
    )
    gap = pl.col("gap")
    by_phrase = found.sort("position").group_by(QUESTION, "key", "is_trimmed", maintain_order=True)
    phrases = by_phrase.agg(
        pl.first("short", "means", "sentence", "position", "length", "letters", "paragraphs", "is_clipped", "zipf"),
        pl.first("first_use", "uses"),
        pl.max("fit", "in_paragraph", "likeness", "rarity", "stop_words"),
        comes_before=(gap >= 0).any(),
        distance=(gap.abs().min() + 3.0).log().fill_null(0),
        is_next_to=gap.is_between(0, 2).any(),
        used_after=((gap < 0).sum() + 1.0).log(),
    )
    phrases = phrases.join(_phrase_figures(text, phrases, uses), ["short", "key"])
    letters = pl.col("letters").str.len_chars().cast(pl.Int64)
    return phrases.with_columns(
        bias=1,
        is_topic=pl.col("uses") > 1,
        repeats=pl.col("count").clip(upper_bound=8).log(),
        far_only=~pl.col("in_paragraph") & (pl.col("count") == 1),
        shared_paragraphs=pl.col("together").clip(1).log(),
        own_paragraphs=(pl.col("phrase_paragraphs") / (pl.col("together") + 1)).clip(1).log(),
        short_paragraphs=pl.col("paragraphs").log(),
        one_word=pl.col("length") == 1,
        is_title=pl.col("means").str.contains(r"^\p{Lu}.* \p{Lu}\p{Ll}"),
        holds_acronym=pl.col("means").str.contains(r"\p{Lu}{2}"),
        is_ordinary=pl.col("zipf") > 4.5,
        ends_in_compound=pl.col("means").str.contains(COMPOUND_END),
        fit=pl.col("fit") * (MOST_LETTERS / letters).clip(upper_bound=1),
        fit_short=pl.col("fit") / letters,
        letters=letters.clip(upper_bound=MOST_LETTERS),
    )


def undefined(text: GlossaryText, uses: pl.DataFrame) -> pl.DataFrame:
    """A row for each question: what the `short` form most likely `means` in a `sentence`, and the `confidence`."""
    schema = {"short": pl.String, "means": pl.String, "confidence": pl.Float64, "sentence": pl.UInt32}
    found = candidates(text, uses) if len(uses) else uses
    if not len(found):
        return pl.DataFrame(schema=schema)
    best = best_of_each(
        found.with_columns(confidence=chance(logit(WEIGHTS) + prior_shift(found, WEIGHTS, USUAL_SHARE)))
    )
    best = best.with_columns(sentence=text.sentence[best["first_use"].to_numpy()])
    return best.select(pl.col(name).cast(kind) for name, kind in schema.items())
