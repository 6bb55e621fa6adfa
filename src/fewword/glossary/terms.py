"""Term extraction: ranks the words and phrases of a text by how much they belong to its field."""

import numpy as np
import polars as pl

from fewword.glossary.contexts import mean_logits
from fewword.glossary.corpus import GlossaryText
from fewword.glossary.models import Models
from fewword.pretrained.vocabulary import pieces_of
from fewword.vectors.word_vectors import unit

LONGEST_TERM = 4  # in words
LONGEST_NAME = 7
CANDIDATES = 4_000  # The encoder reads this many of the best phrases.
CORE_TERMS = 100  # The mean of their vectors stands for the field.
RAREST_ZIPF = 2.0  # Words below this count as equally rare, so that typos and symbols do not lead.
MOST_KEYNESS = 3.5
EVERYDAY_ZIPF, EVERYDAY_USES = 5.0, 10  # So common a word needs so many uses to be key: any short text has a few.
LEAST_STOP_SHARE = 0.4  # Running text has at least this much of the usual share of stop words.
PLAIN_WORD = r"^[\p{L}\p{M}][\p{L}\p{M}'-]{2,}$|^[\p{Han}\p{Hangul}\p{Katakana}ー]{2,}$"

WEIGHTS = {
    "keyness": 1.0,  # log of how much commoner its words are here than in the language at large
    "variety": 1.0,  # log of the number of different neighbours (accessor variety)
    "cohesion": 1.5,  # log of the share of its first and last words' uses that are in it
    "nested": -1.5,  # the share of its uses that are inside one longer phrase
    "ends_clauses": 1.0,  # how often its last word comes before punctuation, as nouns do
    "is_name": 1.5,
    "is_phrase": 1.5,
    "further_words": -0.5,  # beyond two
    "stop_words": -2.0,
    "has_symbol": -1.0,
}
CENTRALITY = 2.5  # the weight of its cosine with the field's core terms
SLOT_FIT = 0.5  # and of how well its first and last words fit where those terms' do
UNKNOWN_FIT = 0.5  # of a word that the model has only in pieces
SLOTS = 300  # of each kind are read


def _in_running_text(text: GlossaryText) -> np.ndarray:
    """By token. Headings, formulas, lists, other languages and repeated sentences say little about a term."""
    words = np.bincount(text.sentence, text.is_word, len(text.sentences))
    is_stop = (text.words["is_stop"] & ~text.words["word"].str.contains(r"^\p{Latin}$")).to_numpy()[text.ids]
    stops = np.bincount(text.sentence, is_stop, len(text.sentences))
    is_prose = stops >= LEAST_STOP_SHARE * words * stops.sum() / words.sum()
    return (is_prose & text.sentences["text"].is_first_distinct().to_numpy())[text.sentence]


def _by_spelling(text: GlossaryText, is_prose: np.ndarray) -> pl.DataFrame:
    """What each spelling gives to the phrases that hold it. The forms of a lemma share their figures."""
    ends_clause = np.append(~text.is_word[1:], True)
    words = text.words.with_columns(
        uses=np.bincount(text.ids, is_prose, len(text.words)),
        ends=np.bincount(text.ids, is_prose & ends_clause, len(text.words)),
    )
    uses = pl.col("uses").sum().over("lemma")
    zipf_here = ((uses + 0.5) / int(text.is_word.sum())).log10() + 9
    keyness = zipf_here - pl.col("zipf").max().over("lemma").clip(RAREST_ZIPF)
    is_chance = (pl.col("zipf").max().over("lemma") >= EVERYDAY_ZIPF) & (uses < EVERYDAY_USES)
    return words.select(
        keyness=keyness.clip(upper_bound=MOST_KEYNESS * ~is_chance),
        ends_clauses=(pl.col("ends").sum().over("lemma") + 0.15) / (uses + 1),
        is_symbol=~pl.col("word").str.contains(PLAIN_WORD),
        lemma_count=pl.col("count").sum().over("lemma"),
        lemma=pl.col("lemma").rank("dense").cast(pl.Int32),
    )


def _is_whole_name(text: GlossaryText, is_capital: np.ndarray, positions: np.ndarray, length: int) -> np.ndarray:
    """Whether each phrase has capitals throughout, and is no part of a longer run of such words."""
    after = positions + length
    is_name = is_capital[positions] & is_capital[after - 1]
    for step in range(1, length - 1):
        is_name &= is_capital[positions + step] | ~text.is_content[positions + step]
    goes_back = is_capital[positions - 1] & ~text.opens_sentence[positions]
    goes_on = is_capital.take(after, mode="clip") & ~text.opens_sentence[after]
    return is_name & ~goes_back & ~goes_on


def _repeated(keys: np.ndarray) -> np.ndarray:
    return pl.Series(keys).is_duplicated().to_numpy()


def _phrases(text: GlossaryText, length: int, spellings: pl.DataFrame, is_prose: np.ndarray) -> pl.DataFrame:
    """A row for each repeated phrase of this length that starts and ends with a content word, with its features."""
    is_capital = text.by_token("is_capitalised") & text.is_content & ~text.is_shouted
    positions = np.flatnonzero((text.words_ahead >= length) & text.is_content).astype(np.int32)
    positions = positions[text.is_content[positions + length - 1]]
    if length > LONGEST_TERM:
        positions = positions[_is_whole_name(text, is_capital, positions, length)]
    if length > 1:
        positions = positions[_repeated(text.keys(positions, length))]
    free_before, free_after = text.stands_free(positions, length)
    lemmas = spellings["lemma"].to_numpy()
    uses = {
        "key": text.keys(positions, length),
        "position": positions,
        "prose": is_prose[positions],
        "inside": is_prose[positions] & (text.is_inside[positions] | (length > 1)),
        "name": _is_whole_name(text, is_capital, positions, length),
        # Where a phrase stands free, it has a neighbour that no other use has.
        "before": np.where(free_before, -positions, lemmas[text.ids[positions - 1]]),
        "after": np.where(free_after, -positions, lemmas[text.ids.take(positions + length, mode="clip")]),
    }
    table = pl.DataFrame(uses)
    phrases = table.group_by("key").agg(
        pl.col("position").min(),
        count=pl.len(),
        is_name=(pl.col("name") & pl.col("inside")).sum() / (pl.col("inside").sum() + 0.5),
    )
    for side in ("before", "after"):
        neighbours = table.group_by("key", side).agg(pl.len(), pl.col("prose").any())
        most = neighbours.group_by("key").agg(pl.col("len").max().alias(f"most_{side}"), pl.sum("prose").alias(side))
        phrases = phrases.join(most, "key")
    return phrases.sort("position").with_columns(
        length=pl.lit(length, pl.Int32),
        variety=(pl.min_horizontal("before", "after") + 0.5).log10(),
        nested=pl.max_horizontal("most_before", "most_after") / pl.col("count"),
    )


def _scored(text: GlossaryText, phrases: pl.DataFrame, length: int, spellings: pl.DataFrame) -> pl.DataFrame:
    places = phrases["position"].to_numpy()[:, None] + np.arange(length)  # (phrases, words)
    ids = text.ids[places]
    is_content = text.is_content[places]
    keyness = np.ma.array(spellings["keyness"].to_numpy()[ids], mask=~is_content)
    edge_counts = np.log10(spellings["lemma_count"].to_numpy()[ids[:, [0, -1]]]).mean(axis=1)
    features = phrases.with_columns(
        cohesion=(pl.col("count").log10() - edge_counts) * (length > 1),
        further_words=max(length - 2, 0),
        keyness=np.asarray(keyness.mean(axis=1) + keyness.min(axis=1)) / 2,
        ends_clauses=spellings["ends_clauses"].to_numpy()[ids[:, -1]],
        is_phrase=length > 1,
        stop_words=(~is_content).sum(axis=1) * (1 - 0.75 * phrases["is_name"].to_numpy()),
        has_symbol=(spellings["is_symbol"].to_numpy()[ids] & is_content).any(axis=1),
    )
    score = pl.sum_horizontal(pl.col(name) * weight for name, weight in WEIGHTS.items())
    return features.select("key", "position", "length", "count", "is_name", "keyness", score=score)


def _centrality(text: GlossaryText, models: Models, best: pl.DataFrame) -> np.ndarray:
    written = text.written(best["position"].to_numpy(), best["length"].to_numpy())
    vectors = models.encode(written.str.to_lowercase().to_list())
    vectors = unit(vectors - vectors.mean(axis=0))
    core = vectors[np.argsort(best["is_name"].to_numpy() > 0.5, kind="stable")[:CORE_TERMS]]
    return vectors @ unit(core.mean(axis=0, keepdims=True))[0]


def _slot_fit(text: GlossaryText, models: Models, best: pl.DataFrame) -> np.ndarray:
    """It stands in for a tagger of parts of speech: `reduce corruption` starts with a word that few terms could."""
    firsts = best["position"].to_numpy()
    lasts = firsts + best["length"].to_numpy() - 1
    core = np.argsort(best["is_name"].to_numpy() > 0.5, kind="stable")[:SLOTS]
    content = np.flatnonzero(text.is_content)
    any_words = content[np.linspace(0, len(content) - 1, SLOTS).astype(int)]
    usual = mean_logits(text, models.reader, any_words)
    fits = []
    for positions in (firsts, lasts):
        preference = mean_logits(text, models.reader, positions[core]) - usual
        pieces = pieces_of(text.written(positions, 1).to_list(), models.reader.splitter)
        fits.append([preference[word[0]] if len(word) == 1 else UNKNOWN_FIT for word in pieces])
    return np.min(fits, axis=0).clip(-3, 1)


def scored_phrases(text: GlossaryText) -> pl.DataFrame:
    """Every content word and repeated phrase, best first: its `key`, first `position`, `length` and `score`."""
    is_prose = _in_running_text(text)
    spellings = _by_spelling(text, is_prose)
    lengths = range(1, LONGEST_NAME + 1)
    terms = pl.concat(_scored(text, _phrases(text, each, spellings, is_prose), each, spellings) for each in lengths)
    return terms.sort("score", "position", "length", descending=[True, False, False])


def ranked_terms(text: GlossaryText, models: Models) -> pl.DataFrame:
    """The same, once the pretrained models have judged the best."""
    terms = scored_phrases(text)
    best = terms.filter(pl.col("count") > 1).head(CANDIDATES)
    if len(best) <= CORE_TERMS:
        return terms
    gains = CENTRALITY * _centrality(text, models, best) + SLOT_FIT * _slot_fit(text, models, best)
    terms = terms.join(best.select("key", gain=gains), "key", "left")
    terms = terms.with_columns(pl.col("score") + pl.col("gain").fill_null(float(np.quantile(gains, 0.1))))
    return terms.drop("gain").sort("score", "position", "length", descending=[True, False, False])
