"""What a masked language model makes of the places where a word or a phrase is used."""

import numpy as np
import polars as pl
import torch

from fewword.glossary.corpus import GlossaryText
from fewword.glossary.models import Models
from fewword.pretrained.substitutes import ContextReader, SubstituteScorer
from fewword.pretrained.vocabulary import pieces_of
from fewword.text.arrays import splitmix64
from fewword.text.frequencies import zipf_of
from fewword.text.languages import stems_in, stop_words

SIDE_TOKENS = 7  # that are read on each side of a use
CONTEXTS_A_BATCH = 256
LIKE_WORDS = 5
PROPOSED = 150  # substitutes for each phrase
LIKENESS = 12.0  # the weight of a substitute's cosine with the phrase, beside its logit
DISCOUNT = 0.6  # Logit adjustment: the share of a substitute's prior logit that is subtracted.


def sample_of(text: GlossaryText, uses: pl.DataFrame, by: str, most: int | pl.Expr) -> pl.DataFrame:
    """At most so many uses for each value of `by`. Those with words on both sides come first, and repeats last."""
    positions = uses["position"].to_numpy()
    sentences = text.sentence[positions]
    room = np.minimum(positions - text.sentence_starts[sentences], text.sentence_starts[sentences + 1] - positions - 1)
    is_repeat = ~text.sentences["text"].is_first_distinct().to_numpy()[sentences]
    order = np.lexsort((splitmix64(positions), -room.clip(max=2), is_repeat))
    return uses[order].filter(pl.int_range(pl.len()).over(by) < most)


def _states(text: GlossaryText, reader: ContextReader, uses: pl.DataFrame) -> torch.Tensor:
    first = uses["position"].to_numpy()
    last = first + uses["length"].to_numpy() - 1
    sentences = text.sentence[first]
    opening = text.start[np.maximum(first - SIDE_TOKENS, text.sentence_starts[sentences])]
    closing = text.end[np.minimum(last + SIDE_TOKENS, text.sentence_starts[sentences + 1] - 1)]
    written = text.sentences["text"].gather(sentences)
    before = written.str.slice(pl.Series(opening), pl.Series(text.start[first] - opening))
    after = written.str.slice(pl.Series(text.end[last]), pl.Series(closing - text.end[last]))
    return torch.from_numpy(reader.read(list(zip(before, after, strict=True))))


def mean_logits(text: GlossaryText, reader: ContextReader, positions: np.ndarray) -> np.ndarray:
    """For each of the model's tokens, its mean logit in the places of these words."""
    states = _states(text, reader, pl.DataFrame({"position": positions, "length": 1}))
    weights, biases = reader.word_table(np.arange(reader.splitter.get_vocab_size()))
    return weights @ states.mean(dim=0).numpy() + biases


def slot_fits(text: GlossaryText, reader: ContextReader, uses: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """For each pair of a `word` and what it `means`: the log of the chance that the meaning fills the word's slots.

    `fit` is its mean over the word's uses. A meaning in pieces is judged by the first.
    """
    meanings = pairs["means"].unique()
    pieces = pieces_of(meanings.to_list(), reader.splitter)
    tokens = pl.DataFrame({"means": meanings, "pieces": pl.Series(pieces, dtype=pl.List(pl.Int64))})
    tokens = tokens.select("means", token=pl.col("pieces").list.first(), in_pieces=pl.col("pieces").list.len() != 1)
    asked = pairs.select("word", "means").join(tokens, "means").join(uses.with_row_index("use"), "word").sort("use")
    weights, biases = map(torch.from_numpy, reader.word_table(np.arange(reader.splitter.get_vocab_size())))
    states = _states(text, reader, uses)
    fits = []
    for (batch,), some in asked.group_by(pl.col("use") // CONTEXTS_A_BATCH, maintain_order=True):
        first = batch * CONTEXTS_A_BATCH
        chances = torch.nn.functional.linear(states[first : first + CONTEXTS_A_BATCH], weights, biases).log_softmax(1)
        fits.append(chances.numpy()[some["use"].to_numpy() - first, some["token"].fill_null(0).to_numpy()])
    asked = asked.with_columns(fit=np.concatenate(fits))
    return asked.group_by("word", "means").agg(pl.mean("fit"), pl.first("in_pieces"))


def like_words(text: GlossaryText, models: Models, uses: pl.DataFrame, phrases: pl.Series) -> list[list[str]]:
    """For each phrase, the known words that could stand in its place, best first. Each use names its phrase's `row`.

    Contexts propose the words. The encoder then prefers those that are close to the phrase in meaning.
    """
    reader = models.reader
    words, ids = reader.whole_words
    lower = pl.Series(words).str.to_lowercase()
    is_real = (zipf_of(lower, text.language) >= 2.5) & lower.str.contains(r"^\p{L}{3}|^[\p{Han}\p{Hangul}]").to_numpy()
    is_real &= ~lower.is_in(pl.Series(stop_words(text.language), dtype=pl.String).implode()).to_numpy()
    shown = np.flatnonzero(is_real) if is_real.sum() >= PROPOSED else np.arange(len(words))
    scorer = SubstituteScorer(reader, ids[shown], stems_in(text.language, lower.gather(shown).to_list()), DISCOUNT)
    owners = torch.from_numpy(uses["row"].to_numpy().astype(np.int64))
    states = _states(text, reader, uses)
    means = torch.zeros(len(phrases), states.shape[1]).index_add_(0, owners, states) / owners.bincount()[:, None]
    stems = stems_in(text.language, phrases.str.to_lowercase().to_list())
    best = [scores.topk(min(PROPOSED, len(shown))) for scores in scorer.in_parts(means, stems)]
    logits = torch.cat([each.values for each in best]).numpy()
    used, places = np.unique(torch.cat([each.indices for each in best]).numpy(), return_inverse=True)
    proposed = np.array(words)[shown[used]]
    ours, theirs = models.encode(phrases.to_list()), models.encode(proposed.tolist())
    batches = np.array_split(np.arange(len(ours)), 1 + len(ours) // CONTEXTS_A_BATCH)
    cosines = np.concatenate([np.einsum("ik,ijk->ij", ours[rows], theirs[places[rows]]) for rows in batches])
    scores = logits + LIKENESS * cosines
    chosen = np.take_along_axis(places, np.argsort(-scores, axis=1)[:, : 3 * LIKE_WORDS], axis=1)
    return proposed[chosen].tolist()
