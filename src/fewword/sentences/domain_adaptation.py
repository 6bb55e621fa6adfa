"""Adapts a frozen pretrained encoder to a corpus, by giving each token a topic vector that starts from LSA.

A pretrained encoder blurs the words of a field that it hardly knows; their co-occurrence in the corpus separates them.
The sum of a text's topic vectors is concatenated with its old vector, and projected back to the old width.
"""

import logging
import tempfile
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import polars as pl
import torch
from scipy import sparse
from tokenizers import Tokenizer
from torch import Tensor, nn

from fewword.errors import InputError
from fewword.metrics import ranks_of
from fewword.pretrained.vocabulary import whole_words
from fewword.sentences.evaluate.baselines import OURS, UNADAPTED
from fewword.sentences.evaluate.next_sentence import rank_rows
from fewword.sentences.pretrained import PretrainedPredictor, embed_passages
from fewword.settings import TrainingBudget
from fewword.text.arrays import offsets_of, text_hashes, uniform_hash
from fewword.text.documents import LONGEST_PASSAGE
from fewword.text.terms import rarity_of, stem_topics, terms_of
from fewword.training import data_parallel
from fewword.training.loop import Budget, OnMetrics, run_training
from fewword.vectors.word_vectors import unit

if TYPE_CHECKING:
    from fewword.pretrained.encoder import PretrainedEncoder

log = logging.getLogger(__name__)

MOST_CHARACTERS = 16_000_000
MOST_PASSAGES = 40_000
ASKED_SHARE = 0.3  # the share of passages from which a query sentence is held out
MOST_ASKED = 1_500
FEWEST_WORDS = 8  # A passage of one sentence is halved if it has this many.

NEIGHBOURS = 5
ROWS_A_STEP = 2_000

STEPS = 200
WINDOWS_A_STEP = 2_048
LEARNING_RATE = 0.003
PENALTY = 0.2  # L2, on the distance of the rows from their start
TOPIC_WEIGHT = 1.2  # the usual length of a window's topics, beside an old vector of length one
FEWEST_QUERIES = 20


def _grouped(sentences: pl.DataFrame) -> pl.DataFrame:
    """A row for each distinct passage: its `sentences`, and their `text` together."""
    part = pl.col("text").str.len_chars().cum_sum().over("document") // LONGEST_PASSAGE
    passages = sentences.group_by("document", part.alias("part"), maintain_order=True).agg(sentences="text")
    return passages.select("sentences", text=pl.col("sentences").list.join(" ")).unique("text", maintain_order=True)


def _sample(passages: pl.DataFrame) -> pl.DataFrame:
    """As many as the encoder can read in some minutes, chosen by their hashes."""
    drawn = passages[np.argsort(uniform_hash(text_hashes(passages["text"]), salt=1), kind="stable")]
    kept = drawn.filter(pl.col("text").str.len_chars().cast(pl.Int64).cum_sum() <= MOST_CHARACTERS).head(MOST_PASSAGES)
    if len(kept) < len(passages):
        log.warning("Learning from a sample of %s of the %s passages.", f"{len(kept):,}", f"{len(passages):,}")
    return kept


def _parts(sentences: list[str]) -> list[str]:
    words = sentences[0].split()
    if len(sentences) > 1 or len(words) < FEWEST_WORDS:
        return sentences
    return [" ".join(words[: len(words) // 2]), " ".join(words[len(words) // 2 :])]


@dataclass
class HeldOutSentences:
    """The inverse cloze task: a sentence is taken out of its passage, and must retrieve the rest of that passage."""

    passages: pl.Series  # without the held-out sentences
    queries: list[str]
    answers: list[int]  # for each query, the number of its passage

    @classmethod
    def of(cls, sentences: pl.DataFrame) -> Self:
        """Whether a passage gives up a sentence, and which, follows from its own text."""
        passages = _sample(_grouped(sentences))
        texts = passages["text"].to_list()
        draws = uniform_hash(text_hashes(texts)) / min(ASKED_SHARE, MOST_ASKED / len(passages))
        queries = []
        answers = []
        for number in np.flatnonzero(draws < 1).tolist():
            parts = _parts(passages["sentences"][number].to_list())
            query = parts[int(draws[number] * len(parts))]
            if rest := [part for part in parts if part != query]:
                texts[number] = " ".join(rest)
                queries.append(query)
                answers.append(number)
        return cls(pl.Series(texts, dtype=pl.String), queries, answers)

    def reciprocal_ranks(self, queries: np.ndarray, passages: np.ndarray) -> np.ndarray:
        cosines = queries @ passages.T
        return 1 / ranks_of(cosines[np.arange(len(queries)), self.answers], cosines)


def token_stems(tokeniser: Tokenizer, language: str) -> sparse.csr_matrix:
    """(tokens, stems). Whole words share their stem, and a piece is one by itself. Stop words and signs have none."""
    size = tokeniser.get_vocab_size()
    words, word_ids = whole_words(tokeniser)
    spellings = pl.Series(tokeniser.decode_batch([[number] for number in range(size)]))
    piece_ids = np.setdiff1d(np.flatnonzero(spellings.str.contains(r"[\p{L}\p{N}]")), word_ids)
    terms = terms_of(pl.Series(words, dtype=pl.String), language)
    stems = terms["stem"].rank("dense").to_numpy() - 1 + len(piece_ids)
    rows = np.concatenate([piece_ids, word_ids[terms["text"].to_numpy()]])
    columns = np.concatenate([np.arange(len(piece_ids)), stems])
    return sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, columns)), (size, columns.max() + 1))


def _with_neighbours(topics: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Smooth each passage's topics with those of its nearest neighbours, which often answer the same query."""
    both = torch.from_numpy(np.hstack([vectors, topics]))
    nearest = torch.cat([(some @ both.T).topk(NEIGHBOURS + 1).indices[:, 1:] for some in both.split(ROWS_A_STEP)])
    return unit(topics + topics[nearest.numpy()].mean(axis=1))


@dataclass
class TopicTargets:
    """What the new rows learn: for each window, the topics of its passage and of the passages most like it."""

    bags: sparse.csr_matrix  # (windows, stems): counts over the square root of the window's length, as in pooling
    owners: np.ndarray  # (windows,): the passage
    rarity: np.ndarray  # (stems,): inverse document frequency
    start: np.ndarray  # (stems, topics): latent semantic analysis
    targets: np.ndarray  # (passages, topics)
    vectors: np.ndarray  # (passages, dimensions): the encoder's own

    @classmethod
    def of(cls, model: "PretrainedEncoder", stems: sparse.csr_matrix, passages: pl.Series, vectors: np.ndarray) -> Self:
        windows = model.windows(passages.to_list(), "document")
        ids = [each.ids for each in model.tokeniser.encode_batch_fast(windows.texts)]
        lengths = np.array(list(map(len, ids)))
        uses = (np.ones(lengths.sum(), np.float32), np.concatenate(ids), offsets_of(lengths))
        counts = sparse.csr_matrix(uses, (len(ids), stems.shape[0])) @ stems
        owning = sparse.csr_matrix((np.ones(len(ids), np.float32), (windows.owners, np.arange(len(ids)))))
        by_passage = owning @ counts
        bags = sparse.diags(lengths.astype(np.float32) ** -0.5) @ counts
        start = stem_topics(by_passage).astype(np.float32)
        targets = _with_neighbours(unit(by_passage.log1p() @ start), vectors)
        start /= np.linalg.norm(bags @ start, axis=1).mean() + 1e-9
        return cls(bags.tocsr(), windows.owners, rarity_of(by_passage), start, targets, vectors)


class Learned(NamedTuple):
    model: "PretrainedEncoder"
    passage_vectors: np.ndarray  # of those that it learned from
    curve: list[dict[str, float]]


def _trained_rows(
    targets: TopicTargets, budget: Budget, seed: int, on_metrics: OnMetrics | None
) -> tuple[np.ndarray, list[dict[str, float]]]:
    """(stems, topics), and the loss curve. Updates are scaled by IDF, since rare stems tell passages apart."""
    windows = targets.bags.shape[0]
    ease = targets.rarity / np.sqrt((targets.bags.power(2) @ targets.rarity**2).mean() + 1e-9)
    bags = (targets.bags @ sparse.diags(ease)).tocsr()
    lacking = torch.from_numpy(targets.targets[targets.owners] - targets.bags @ targets.start)
    moves = nn.EmbeddingBag.from_pretrained(torch.zeros(targets.start.shape), False, mode="sum")
    size = min(WINDOWS_A_STEP, windows)

    def draw(step: int, _: float) -> np.ndarray:
        return np.random.default_rng([seed, step]).permutation(windows)[:size][data_parallel.current().own(size)]

    def loss_of(rows: np.ndarray) -> Tensor:
        some = bags[rows]
        given = moves(*map(torch.from_numpy, (some.indices, some.indptr[:-1], some.data)))
        error = (given - lacking[rows]).square().sum(dim=1).mean()
        return (error + PENALTY * moves.weight.square().sum() / windows) * data_parallel.current().share(size)

    optimiser = torch.optim.Adam(moves.parameters(), LEARNING_RATE, fused=True)
    history = run_training(
        moves, [optimiser], draw, loss_of, budget, label="adapting", on_metrics=on_metrics, mixed_precision=False
    )
    return targets.start + ease[:, None] * moves.weight.detach().numpy(), history.curve


def _main_directions(joined: np.ndarray, dimensions: int) -> np.ndarray:
    """Uncentred PCA back to the old width. A small prior favours the old axes where the corpus is too small."""
    old_first = (np.arange(joined.shape[1]) < dimensions) * 0.1 / dimensions
    _, directions = np.linalg.eigh(joined.T @ joined / len(joined) + np.diag(old_first))
    return directions[:, -dimensions:].astype(np.float32)


def _learned(
    model: "PretrainedEncoder",
    passages: pl.Series,
    vectors: np.ndarray,
    language: str,
    settings: TrainingBudget,
    on_metrics: OnMetrics | None,
) -> Learned:
    stems = token_stems(model.tokeniser, language)
    targets = TopicTargets.of(model, stems, passages, vectors)
    budget = Budget(settings.steps or STEPS, settings.minutes)
    rows, curve = _trained_rows(targets, budget, settings.seed, on_metrics)
    rows *= TOPIC_WEIGHT / (np.linalg.norm(targets.bags @ rows, axis=1).mean() + 1e-9)
    joined = unit(np.hstack([vectors[targets.owners], targets.bags @ rows]))
    directions = _main_directions(joined, model.dimensions)
    by_passage = np.add.reduceat(unit(joined @ directions), np.searchsorted(targets.owners, range(len(passages))))
    return Learned(model.with_token_rows(stems @ rows, directions.T), unit(by_passage), curve)


def adapted(
    original: PretrainedPredictor,
    sentences: pl.DataFrame,
    language: str,
    settings: TrainingBudget,
    on_metrics: OnMetrics | None,
) -> PretrainedPredictor:
    """The adapted encoder, in a scratch folder; or the original, if held-out sentences show no clear gain."""
    original.model.refuse_router()
    if original.model.is_static:
        raise InputError(
            f"{original.facts['encoder']['name']}: a static model cannot be adapted. "
            "Name a transformer, or give this one to `sentences index` as it is."
        )
    split = HeldOutSentences.of(sentences)
    kept = copy(original)
    kept.facts = original.facts | {"passages": len(split.passages), "language": language, "curve": []}
    if len(split.queries) < FEWEST_QUERIES:
        return kept
    vectors = np.concatenate([some for _, some in embed_passages(original.encode, split.passages)])
    learned = _learned(original.model, split.passages, vectors, language, settings, on_metrics)
    ranks = {
        OURS: split.reciprocal_ranks(learned.model.encode(split.queries, "query"), learned.passage_vectors),
        UNADAPTED: split.reciprocal_ranks(original.encode(split.queries, "query"), vectors),
    }
    kept.facts |= {"curve": learned.curve, "held_out": rank_rows(ranks, "queries")}
    _, lowest_lead, _ = kept.facts["held_out"][1]["lead"]
    if lowest_lead <= 0:
        return kept
    final = learned.model.model
    scratch = tempfile.TemporaryDirectory(prefix="fewword-", ignore_cleanup_errors=True)
    final.save(scratch.name, create_model_card=False)
    added = len(final) - len(original.model.model)
    return PretrainedPredictor(Path(scratch.name), kept.facts | {"added_modules": added}, kept_alive=scratch)
